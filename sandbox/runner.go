package sandbox

import (
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/creack/pty"

	"example.com/loomtools/internal/base/hostpath"
)

// killDelay is how long a process has between SIGTERM and SIGKILL.
const killDelay = 1500 * time.Millisecond

// runner runs one command at a time. It is a subreaper, so all that the command
// starts stays its descendant, setsid or not, and no other command's does.
type runner struct {
	caller wire
	null   *os.File
	env    hostpath.Env
	shell  int           // the command's first process
	done   chan struct{} // closed when the command has no process left
}

func serveRunner(caller wire) error {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	r := &runner{caller: caller, null: null, done: make(chan struct{})}
	close(r.done)
	for {
		request, fds, err := caller.receive()
		switch {
		case err != nil: // the caller has gone, perhaps by SIGKILL
			r.stop(0)
			return nil //nolint:nilerr // that is how a runner ends
		case request.Op == opStop:
			r.stop(killDelay)
		default:
			r.run(request, fds)
		}
	}
}

func (r *runner) run(request *message, fds []int) {
	terminal, err := r.start(request, fds)
	closeAll(fds)
	// The next receive notices a caller that has gone.
	switch {
	case err != nil:
		_ = r.caller.send(&message{Op: opStarted, Error: err.Error()})
		return
	case terminal != nil:
		_ = r.caller.send(&message{Op: opStarted}, int(terminal.Fd()))
		terminal.Close()
	default:
		_ = r.caller.send(&message{Op: opStarted})
	}
	r.done = make(chan struct{})
	go r.wait(r.shell, r.done)
}

func (r *runner) start(request *message, fds []int) (terminal *os.File, err error) {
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
			attr.Files, fds = append(attr.Files, uintptr(fds[0])), fds[1:]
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
		attr.Files, attr.Sys.Setctty = []uintptr{inner.Fd(), inner.Fd(), inner.Fd()}, true
	}
	if r.shell, err = syscall.ForkExec(program, args, attr); err != nil && terminal != nil {
		terminal.Close()
	}
	return terminal, err
}

func (r *runner) wait(shell int, done chan struct{}) {
	last := &message{Op: opDone}
	for options := 0; ; {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, options, nil)
		switch {
		case errors.Is(err, syscall.ECHILD):
			awaitGroup(shell)
			close(done)
			_ = r.caller.send(last) // the next receive notices a caller that has gone
			return
		case pid == shell:
			// Look, without waiting, whether it left anything behind.
			last, options = &message{Op: opExited, Status: status, Alone: true}, syscall.WNOHANG
			if !groupGone(shell) {
				last, options = r.reportExit(last), 0
			}
		case pid == 0:
			last, options = r.reportExit(last), 0
		}
	}
}

// reportExit says that the program has ended and others go on.
func (r *runner) reportExit(exit *message) (last *message) {
	exit.Alone = false
	_ = r.caller.send(exit) // the next receive notices a caller that has gone
	return &message{Op: opDone}
}

// stop ends every process of the current command, if there is one.
func (r *runner) stop(grace time.Duration) {
	signals, wait := []syscall.Signal{syscall.SIGTERM, syscall.SIGCONT}, grace
	for {
		select {
		case <-r.done:
			return
		default:
		}
		if wait == 0 {
			signals, wait = []syscall.Signal{syscall.SIGKILL}, 10*time.Millisecond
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
