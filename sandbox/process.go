package sandbox

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"example.com/loomtools/internal/base/fault"
)

// Command is a program to run.
type Command struct {
	// Args holds the program, which is looked up in PATH, and its arguments.
	Args []string
	// Dir is absolute or relative to the root.
	Dir string
	// Env holds NAME=value pairs to set beside the filtered environment.
	Env []string
	// A nil file is /dev/null. The files may be closed once Start returns.
	Stdin, Stdout, Stderr *os.File
	// Terminal gives the command a new terminal instead of those files.
	Terminal bool
}

// Process is a command and everything that it starts.
type Process struct {
	terminal     *os.File
	status       syscall.WaitStatus
	exited, done chan struct{}

	session *session
	mu      sync.Mutex
	runner  *runnerConn // nil once done
	overdue *time.Timer
}

// Start starts a command, setting the sandbox up first if need be. The context
// covers the start alone; Stop ends the command.
func (s *Sandbox) Start(ctx context.Context, c Command) (*Process, error) {
	hasNUL := func(s string) bool { return strings.ContainsRune(s, 0) }
	if len(c.Args) == 0 || slices.ContainsFunc(c.Args, hasNUL) || slices.ContainsFunc(c.Env, hasNUL) {
		return nil, fault.New(fault.Invalid, "The command is empty, or holds a NUL")
	}
	if !filepath.IsAbs(c.Dir) {
		c.Dir = filepath.Join(s.config.Root, c.Dir)
	}
	// A helper may have died while idle. Then the command has not begun.
	var err error
	for range 2 + maxIdle {
		var p *Process
		if p, err = s.start(ctx, &c); err == nil {
			return p, nil
		}
		if !errors.Is(err, errInitLost) && !errors.Is(err, syscall.EPIPE) && !errors.Is(err, syscall.ECONNRESET) {
			break
		}
	}
	return nil, err
}

// maxIdle is how many runners are kept for later commands.
const maxIdle = 2

func (s *Sandbox) start(ctx context.Context, c *Command) (*Process, error) {
	p, err := s.reserve(ctx)
	if err != nil {
		return nil, err
	}
	request := &message{Op: opRun, Args: pack(c.Args), Dir: []byte(c.Dir), Terminal: c.Terminal}
	if p.runner.env == nil || !slices.Equal(p.runner.env, c.Env) {
		request.Env, p.runner.env = pack(p.session.env.With(c.Env...)), append([]string{}, c.Env...)
	}
	var fds []int
	for i, f := range []*os.File{c.Stdin, c.Stdout, c.Stderr} {
		if request.Files[i] = f != nil && !c.Terminal; request.Files[i] {
			fds = append(fds, int(f.Fd()))
		}
	}
	_ = p.runner.SetDeadline(time.Now().Add(helperTimeout)) // send reports a closed socket
	var reply *message
	if err = p.runner.send(request, fds...); err == nil {
		reply, fds, err = p.runner.receive()
	}
	runtime.KeepAlive(c)
	if err != nil {
		p.killRunner(p.runner.pid)
		s.release(p, false)
		return nil, fault.New(fault.IO, "The command's supervisor was lost: %w", err).WithHint("Check whether the command ran before you try again.")
	}
	if reply.Error != "" {
		s.release(p, true)
		return nil, fault.New(fault.IO, "Cannot start %s: %s", c.Args[0], reply.Error)
	}
	_ = p.runner.SetDeadline(time.Time{}) // watch reports a closed socket
	if len(fds) > 0 {
		_ = syscall.SetNonblock(fds[0], true) // only deadlines depend on it
		p.terminal = os.NewFile(uintptr(fds[0]), "terminal")
		closeAll(fds[1:])
	}
	go s.watch(p)
	return p, nil
}

// reserve brings the guards up to date, and sets a runner aside.
func (s *Sandbox) reserve(ctx context.Context) (*Process, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	live, err := s.ensureSession(ctx)
	if err != nil {
		return nil, err
	}
	// A new runner starts up while the guards are mounted. It runs nothing yet.
	runner, err := live.runner()
	if err != nil {
		return nil, fault.New(fault.Unavailable, "The sandbox cannot start a command: %w", err)
	}
	if err := s.refreshGuards(ctx, live); err != nil {
		runner.Close()
		return nil, fault.New(fault.Unavailable, "The sandbox cannot be brought up to date, so the command is not run: %w", err)
	}
	s.running++
	live.busy[runner] = true
	return &Process{session: live, runner: runner, exited: make(chan struct{}), done: make(chan struct{})}, nil
}

func (s *Sandbox) watch(p *Process) {
	m, fds, err := p.runner.receive()
	closeAll(fds)
	if p.status = syscall.WaitStatus(syscall.SIGKILL); err == nil {
		p.status = m.Status
	}
	if err == nil && !m.Alone {
		s.mu.Lock()
		s.removeAddedGitFiles()
		s.mu.Unlock()
		close(p.exited)
		_, fds, err = p.runner.receive()
		closeAll(fds)
	} else {
		defer close(p.exited)
	}
	if err != nil {
		p.killRunner(p.runner.pid) // this waits for what it left behind
	}
	s.release(p, err == nil)
	close(p.done)
}

func (s *Sandbox) release(p *Process, reusable bool) {
	p.mu.Lock()
	runner := p.runner
	if p.runner = nil; p.overdue != nil && !p.overdue.Stop() {
		reusable = false
	}
	p.mu.Unlock()

	s.mu.Lock()
	defer s.mu.Unlock()
	delete(p.session.busy, runner)
	s.removeAddedGitFiles()
	if s.running--; s.running == 0 {
		s.absent = nil
	}
	if live := p.session; reusable && !s.closed && live == s.session && len(live.idle) < maxIdle {
		live.idle = append(live.idle, runner)
	} else {
		runner.Close()
	}
}

// Exited is closed when the program itself has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Done is closed when everything that the program started has ended too. If it
// left nothing behind, Done is closed before Exited.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for the program itself. It returns its exit code, or -1 and the
// signal that killed it.
func (p *Process) Wait() (code int, signal syscall.Signal) {
	<-p.exited
	if p.status.Signaled() {
		return -1, p.status.Signal()
	}
	return p.status.ExitStatus(), 0
}

// Terminal returns the controlling side of the command's terminal, or nil. The
// caller closes it.
func (p *Process) Terminal() *os.File { return p.terminal }

// Stop begins to end every process of the command: SIGTERM first, and SIGKILL
// 1.5 s later. Done tells when they are gone.
func (p *Process) Stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.runner == nil || p.overdue != nil {
		return
	}
	_ = p.runner.send(&message{Op: opStop}) // watch notices a runner that has gone
	runner := p.runner
	p.overdue = time.AfterFunc(2*killDelay, func() { // the command may keep its runner from working
		p.killRunner(runner.pid)
		runner.Close()
	})
}

func (p *Process) killRunner(pid int) {
	_, _, _ = p.session.call(&message{Op: opKill, PID: pid}) // a lost init has been killed too
}

// lookPath is exec.LookPath for a command's own PATH.
func lookPath(program, path string) (string, error) {
	if strings.Contains(program, "/") {
		return program, nil
	}
	for _, dir := range filepath.SplitList(cmp.Or(path, "/usr/local/bin:/usr/bin:/bin")) {
		file := filepath.Join(dir, program)
		if info, err := os.Stat(file); err == nil && filepath.IsAbs(dir) && !info.IsDir() && info.Mode()&0o111 != 0 {
			return file, nil
		}
	}
	return "", errors.New("it is not in PATH")
}
