package helper

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"syscall"
	"time"

	"example.com/loomtools/internal/confine/kernel"
	"example.com/loomtools/internal/confine/policy"
	"example.com/loomtools/internal/confine/supervisor"
	"example.com/loomtools/internal/confine/wire"
)

// Runner is the caller's side of a runner. It runs one command at a time: Start,
// AwaitExit, AwaitRest if processes are left, and Finish.
type Runner struct {
	init *Init
	conn wire.Conn[runnerRequest, runnerEvent]
	pid  int      // as the init sees it
	env  []string // that of its last command

	ready      bool
	supervisor *supervisor.Supervisor // nil if it has none
}

// Command is a program for a runner.
type Command struct {
	Args []string
	Dir  string
	// Env is the whole environment.
	Env []string
	// Files are stdin, stdout and stderr. A nil file is /dev/null.
	Files [3]*os.File
	// Extra holds descriptor 3 and those after it. A nil file is closed.
	Extra []*os.File
	// Terminal gives the command a new terminal instead of those files.
	Terminal bool
	Console  *Console
	// Judge hears of the command's calls until Finish, if the runner is supervised.
	Judge supervisor.Judge
}

// StartError says why a program could not be started. The runner can be used again.
type StartError string

func (e StartError) Error() string { return string(e) }

// ErrNotInPath is the StartError of a program that was looked for, and not found.
const ErrNotInPath StartError = "it is not in PATH"

const errTooManyFiles StartError = "it has too many open files to pass on"

// Spawn starts a runner. It returns before the runner is ready.
func (in *Init) Spawn() (*Runner, error) {
	conn, theirs, err := wire.Pair[runnerRequest, runnerEvent]()
	if err != nil {
		return nil, err
	}
	defer syscall.Close(theirs)
	setup := &runnerSetup{Mode: in.mode, Supervised: supervisor.CanRead(in.mode == policy.Namespaces)}
	if err := conn.Send(runnerRequest{Setup: setup}); err != nil {
		conn.Close()
		return nil, err
	}
	reply, _, err := in.call(initRequest{Op: opSpawn}, theirs)
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &Runner{init: in, conn: conn, pid: reply.PID}, nil
}

// Supervised waits until the runner is ready, and reports whether its commands are
// supervised. After an error the runner is lost.
func (r *Runner) Supervised() (bool, error) {
	if r.ready {
		return r.supervisor != nil, nil
	}
	_ = r.conn.SetDeadline(time.Now().Add(replyTimeout)) // Receive reports a closed socket
	event, fds, err := r.conn.Receive()
	if err != nil {
		return false, err
	}
	if event.Error != "" {
		return false, errors.New(event.Error)
	}
	if len(fds) == 1 { // this process is out of descriptors
		wire.CloseAll(fds)
		return false, syscall.EMFILE
	}
	if len(fds) > 0 {
		r.supervisor, err = supervisor.Start(supervisor.Config{
			Listener:    fds[0],
			Root:        fds[1],
			RunnerPID:   r.pid,
			Loopback:    r.init.Loopback,
			UnixSockets: kernel.HasUnixSockets(),
		})
	}
	r.ready = err == nil
	return r.supervisor != nil, err
}

// Start starts a command, and returns the controlling side of its terminal if it
// has one. After any error but a StartError the runner is lost.
func (r *Runner) Start(c *Command) (terminal *os.File, err error) {
	supervised, err := r.Supervised()
	if err != nil {
		return nil, err
	}
	if supervised {
		r.supervisor.Follow(c.Judge)
	}
	request := runnerRequest{Args: pack(c.Args), Dir: []byte(c.Dir), Terminal: c.Terminal, Console: c.Console}
	if r.env == nil || !slices.Equal(r.env, c.Env) {
		request.Env = pack(c.Env)
		r.env = slices.Clone(c.Env)
	}
	var files []int
	for i, f := range c.Files {
		if f != nil && !c.Terminal {
			request.Files[i] = true
			files = append(files, int(f.Fd()))
		}
	}
	for i, f := range c.Extra {
		if f != nil {
			request.Extra = append(request.Extra, len(c.Files)+i)
			files = append(files, int(f.Fd()))
		}
	}
	if len(files) > wire.MaxDescriptors {
		r.env = nil // it has not been sent
		return nil, errTooManyFiles
	}
	_ = r.conn.SetDeadline(time.Now().Add(replyTimeout)) // Send reports a closed socket
	err = r.conn.Send(request, files...)
	runtime.KeepAlive(c)
	if err != nil {
		return nil, err
	}
	started, fds, err := r.conn.Receive()
	if err != nil {
		return nil, err
	}
	if started.Error != "" {
		return nil, StartError(started.Error)
	}
	_ = r.conn.SetDeadline(time.Time{}) // AwaitExit reports a closed socket
	if len(fds) > 0 {
		_ = syscall.SetNonblock(fds[0], true) // only deadlines depend on it
		terminal = os.NewFile(uintptr(fds[0]), "terminal")
		wire.CloseAll(fds[1:])
	}
	return terminal, nil
}

// AwaitExit waits for the program itself. alone means that it left no process behind.
// Meanwhile it tells suspended, if that has room, whenever the program is stopped.
func (r *Runner) AwaitExit(suspended chan<- struct{}) (status syscall.WaitStatus, alone bool, err error) {
	for {
		event, fds, err := r.conn.Receive()
		wire.CloseAll(fds)
		if !event.Suspended {
			return event.Status, event.Alone, err
		}
		select {
		case suspended <- struct{}{}:
		default:
		}
	}
}

// Signal sends a signal to the command's program, or to its process group.
func (r *Runner) Signal(signal syscall.Signal, toGroup bool) {
	_ = r.conn.Send(runnerRequest{Signal: signal, ToGroup: toGroup}) // as in Stop
}

// AwaitRest waits for the processes that the program left behind.
func (r *Runner) AwaitRest() error {
	_, fds, err := r.conn.Receive()
	wire.CloseAll(fds)
	return err
}

// Finish is called when a command has no process left. Once it returns, the
// command's judge hears of no more changes.
func (r *Runner) Finish() {
	if r.supervisor != nil {
		r.supervisor.Follow(nil)
	}
}

// Stop has the runner end its command: SIGTERM first, and SIGKILL after KillDelay.
func (r *Runner) Stop() {
	_ = r.conn.Send(runnerRequest{Stop: true}) // whoever awaits it notices a runner that has gone
}

// Kill has the init kill the runner, and waits for what that leaves behind.
func (r *Runner) Kill() {
	_, _, _ = r.init.call(initRequest{Op: opKill, PID: r.pid}) // a lost init has been killed too
}

// HangUp makes the runner kill its command and exit, even if the init has died.
// What it still reports can be awaited.
func (r *Runner) HangUp() {
	_ = r.conn.CloseWrite() // it may have gone already
}

// Close makes the runner exit.
func (r *Runner) Close() {
	r.conn.Close()
	if r.supervisor != nil {
		r.supervisor.Close()
	}
}
