package helper

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/creack/pty"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/kernel"
	"example.com/loomtools/internal/confine/wire"
)

// runner runs one command at a time. It is a subreaper, so all that the command
// starts stays its descendant, setsid or not, and no other command's does.
type runner struct {
	caller wire.Conn[runnerEvent, runnerRequest]
	null   *os.File
	env    hostpath.Env
	shell  int           // the command's first process
	done   chan struct{} // closed when the command has no process left
}

func serveRunner() error {
	caller, err := wire.Open[runnerEvent, runnerRequest](callerFD)
	if err != nil {
		return err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	if err := setUpRunner(caller); err != nil {
		return err
	}
	r := &runner{caller: caller, null: null, done: make(chan struct{})}
	close(r.done)
	for {
		request, fds, err := caller.Receive()
		switch {
		case err != nil: // the caller has gone, perhaps by SIGKILL
			r.stop(0)
			return nil //nolint:nilerr // that is how a runner ends
		case request.Stop:
			r.stop(KillDelay)
		case request.Signal != 0:
			r.signal(request.Signal, request.ToGroup)
		default:
			r.run(&request, fds)
		}
	}
}

// setUpRunner puts this process, and so every command, under the caller's supervisor.
func setUpRunner(caller wire.Conn[runnerEvent, runnerRequest]) error {
	request, _, err := caller.Receive()
	if err != nil {
		return err
	}
	if request.Setup == nil {
		return errors.New("the first request must set it up")
	}
	descriptors, err := kernel.Supervise(request.Setup.Mode, request.Setup.Supervised)
	// With the caller's the only listener, writes fail once the caller is killed.
	defer wire.CloseAll(descriptors)
	if err != nil {
		return errors.Join(err, caller.Send(runnerEvent{Error: err.Error()}))
	}
	return caller.Send(runnerEvent{}, descriptors...)
}

func (r *runner) run(request *runnerRequest, fds []int) {
	terminal, err := r.start(request, fds)
	wire.CloseAll(fds)
	// The next Receive notices a caller that has gone.
	switch {
	case err != nil:
		_ = r.caller.Send(runnerEvent{Error: err.Error()})
		return
	case terminal != nil:
		_ = r.caller.Send(runnerEvent{}, int(terminal.Fd()))
		terminal.Close()
	default:
		_ = r.caller.Send(runnerEvent{})
	}
	r.done = make(chan struct{})
	go r.wait(r.shell, r.done)
}

func (r *runner) start(request *runnerRequest, fds []int) (terminal *os.File, err error) {
	if request.Env != nil {
		r.env = hostpath.Env(unpack(request.Env)).With("PWD=")
	}
	r.env[len(r.env)-1] = "PWD=" + string(request.Dir)
	args := unpack(request.Args)
	program, err := lookPath(args[0], r.env.Get("PATH"))
	if err != nil {
		return nil, err
	}
	attr := &syscall.ProcAttr{Dir: string(request.Dir), Env: r.env, Sys: &syscall.SysProcAttr{Setsid: true}}
	for _, given := range request.Files {
		if given {
			attr.Files = append(attr.Files, uintptr(fds[0]))
			fds = fds[1:]
		} else {
			attr.Files = append(attr.Files, r.null.Fd())
		}
	}
	if request.Terminal {
		var inner *os.File
		if terminal, inner, err = pty.Open(); err != nil {
			return nil, err
		}
		defer inner.Close()
		_ = pty.Setsize(terminal, &pty.Winsize{Rows: 50, Cols: 200}) // programs assume a size if there is none
		attr.Files = []uintptr{inner.Fd(), inner.Fd(), inner.Fd()}
		attr.Sys.Setctty = true
	}
	if len(fds) != len(request.Extra) {
		return nil, syscall.EMFILE // the kernel has dropped those that found no room
	}
	for i, number := range request.Extra {
		place(attr, number, uintptr(fds[i]))
	}
	if request.Console != nil {
		var inner *os.File
		if terminal, inner, err = request.Console.open(attr, request.Files); err != nil {
			return nil, err
		}
		defer inner.Close()
	}
	r.shell, err = syscall.ForkExec(program, args, attr)
	if err != nil && terminal != nil {
		terminal.Close()
	}
	return terminal, err
}

// place gives a program a descriptor by a number. Lower numbers that have none are closed.
func place(attr *syscall.ProcAttr, number int, fd uintptr) {
	const closed = ^uintptr(0)
	for len(attr.Files) <= number {
		attr.Files = append(attr.Files, closed)
	}
	attr.Files[number] = fd
}

// wait reaps the command's processes, and reports on them. Its errors are left to
// the next Receive, which notices a caller that has gone.
func (r *runner) wait(shell int, done chan struct{}) {
	status := reapUntil(shell)
	for !status.Exited() && !status.Signaled() {
		_ = r.caller.Send(runnerEvent{Suspended: true})
		status = reapUntil(shell)
	}
	alone := groupGone(shell) && reapExited()
	if !alone {
		_ = r.caller.Send(runnerEvent{Status: status})
		reapUntil(0)
		awaitGroup(shell)
	}
	close(done)
	_ = r.caller.Send(runnerEvent{Status: status, Alone: true})
}

// reapUntil collects children until the given one has exited or stopped, or none is left.
func reapUntil(child int) (status syscall.WaitStatus) {
	for {
		pid, err := syscall.Wait4(-1, &status, syscall.WUNTRACED, nil)
		if pid == child || errors.Is(err, syscall.ECHILD) {
			return status
		}
	}
}

// reapExited collects the children that have exited, and reports whether that was all.
func reapExited() (noneLeft bool) {
	for {
		pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if pid == 0 || errors.Is(err, syscall.ECHILD) {
			return pid != 0
		}
	}
}

func (r *runner) signal(signal syscall.Signal, toGroup bool) {
	target := r.shell
	if toGroup {
		target = -r.shell
	}
	select {
	case <-r.done: // the number may be another process's by now
	default:
		_ = syscall.Kill(target, signal) // it may have exited
	}
}

// stop ends every process of the current command, if there is one.
func (r *runner) stop(grace time.Duration) {
	signals := []syscall.Signal{syscall.SIGTERM, syscall.SIGCONT}
	wait := grace
	for {
		select {
		case <-r.done:
			return
		default:
		}
		if wait == 0 {
			signals = []syscall.Signal{syscall.SIGKILL}
			wait = 10 * time.Millisecond
		}
		// One signal to a group also reaches what is being forked just now.
		for _, p := range descendants(nil) {
			for _, signal := range signals {
				if signal == syscall.SIGKILL && p.group == r.shell {
					_ = syscall.Kill(-p.group, signal)
				}
				_ = syscall.Kill(p.pid, signal) // it may have exited
			}
		}
		signalOrphans(r.shell, signals[0])
		select {
		case <-r.done:
		case <-time.After(wait):
			wait = 0
		}
	}
}

// lookPath is exec.LookPath for a command's own PATH.
func lookPath(program, path string) (string, error) {
	if strings.Contains(program, "/") {
		return program, nil
	}
	for _, dir := range filepath.SplitList(cmp.Or(path, "/usr/local/bin:/usr/bin:/bin")) {
		file := filepath.Join(dir, program)
		info, err := os.Stat(file)
		if err == nil && filepath.IsAbs(dir) && !info.IsDir() && info.Mode()&0o111 != 0 {
			return file, nil
		}
	}
	return "", ErrNotInPath
}
