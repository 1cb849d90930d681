package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"example.com/loomtools/internal/base/hostpath"
)

// helperTimeout bounds every wait for an init or a runner.
const helperTimeout = 20 * time.Second

// session is the caller's side of one init.
type session struct {
	plan   *setup
	env    hostpath.Env // what commands get
	init   *exec.Cmd
	exited chan struct{}

	callMu  sync.Mutex
	control wire

	// These are guarded by the sandbox's lock.
	idle        []*runnerConn
	busy        map[*runnerConn]bool
	guarded     []guard
	credentials watchList
	closers     []io.Closer
}

// runnerConn is the caller's side of one runner.
type runnerConn struct {
	wire
	pid int      // as the init sees it
	env []string // the extra variables of its last command; nil before the first
}

func (s *Sandbox) startSession(mode Mode) (*session, error) {
	if err := s.checkMode(mode); err != nil {
		return nil, err
	}
	plan := &setup{Mode: mode}
	if mode != Off {
		var err error
		if s.scratch == nil {
			if s.scratch, err = hostpath.NewScratch(s.config.StateDir); err != nil {
				return nil, err
			}
			s.caches = openCacheDir(s.config.StateDir, s.config.Root, s.scratch.Path)
		}
		if err := os.MkdirAll(s.privateTemp(), 0o700); err != nil {
			return nil, err
		}
		if plan, err = s.plan(mode); err != nil {
			return nil, err
		}
	}
	live, err := startInit(plan)
	if err != nil {
		return nil, withAdvice(mode, err)
	}
	reply, _, err := live.call(&message{Op: opSetup, Setup: plan})
	if err != nil {
		live.close()
		return nil, withAdvice(mode, err)
	}
	live.env = s.commandEnv(plan, reply.Failed)
	if mode == Namespaces {
		live.credentials = newWatchList(s.credentials())
	}
	return live, nil
}

// withAdvice says how to get namespaces, if they were refused.
func withAdvice(mode Mode, err error) error {
	if mode != Namespaces || landlockABI() < 1 {
		return err
	}
	cause := err.Error()
	if errors.Is(err, syscall.ENOSPC) { // which is no full disk here
		cause = "no more may be created"
	}
	return errors.New(cause + ". " + namespaceAdvice())
}

func (s *Sandbox) privateTemp() string { return filepath.Join(s.scratch.Path, "tmp") }

// checkMode refuses a mode that could not enforce the configuration.
func (s *Sandbox) checkMode(mode Mode) error {
	if mode != Off && !slices.Contains(nativeModes, mode) {
		return errors.New("this system does not have it")
	}
	if mode != Landlock && mode != Seatbelt {
		return nil
	}
	switch {
	case len(s.hidden) > 0:
		return errors.New("it cannot enforce --hide")
	case len(s.rules) > 0 && mode == Seatbelt:
		return errors.New("it cannot hold commands to the hosts of --allow-net")
	case len(s.config.Publish) > 0:
		return errors.New("it has no loopback to --publish")
	}
	return nil
}

func startInit(plan *setup) (*session, error) {
	cmd, err := initCommand(plan)
	if err != nil {
		return nil, err
	}
	control, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	cmd.Env, cmd.Dir, cmd.ExtraFiles = helperEnv(roleInit), "/", []*os.File{os.NewFile(uintptr(theirs), "control")}
	defer cmd.ExtraFiles[0].Close()
	if err := cmd.Start(); err != nil {
		control.Close()
		return nil, fmt.Errorf("cannot start: %w", errors.Unwrap(err))
	}
	live := &session{plan: plan, busy: make(map[*runnerConn]bool), init: cmd, control: control, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // how it ended makes no difference
		close(live.exited)
	}()
	return live, nil
}

// errInitLost means that the init must be started again.
var errInitLost = errors.New("the sandbox's init process has stopped")

// call sends the init a request, and returns its answer.
func (live *session) call(request *message, fds ...int) (*message, []int, error) {
	live.callMu.Lock()
	defer live.callMu.Unlock()
	var reply *message
	err := live.control.SetDeadline(time.Now().Add(helperTimeout))
	if err == nil {
		err = live.control.send(request, fds...)
	}
	if err == nil {
		reply, fds, err = live.control.receive()
	}
	if err != nil {
		live.hangUp()
		return nil, nil, fmt.Errorf("%w: %w", errInitLost, err)
	}
	return reply, fds, reply.err()
}

func (live *session) alive() bool {
	select {
	case <-live.exited:
		return false
	default:
		return true
	}
}

// runner returns one that is idle, or starts another.
func (live *session) runner() (*runnerConn, error) {
	if n := len(live.idle); n > 0 {
		r := live.idle[n-1]
		live.idle = live.idle[:n-1]
		return r, nil
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer syscall.Close(theirs)
	reply, _, err := live.call(&message{Op: opSpawn}, theirs)
	if err != nil {
		ours.Close()
		return nil, err
	}
	return &runnerConn{wire: ours, pid: reply.PID}, nil
}

// hangUp makes the init kill every process and exit. Killing it comes last, since
// without a PID namespace that would leave its descendants alive.
func (live *session) hangUp() {
	live.control.Close()
	for _, signal := range []syscall.Signal{syscall.SIGCONT, syscall.SIGKILL} {
		_ = live.init.Process.Signal(signal) // it may have gone already
		select {
		case <-live.exited:
			return
		case <-time.After(5 * time.Second):
		}
	}
}

func (live *session) close() {
	for _, r := range live.idle {
		r.Close()
	}
	for r := range live.busy {
		_ = r.CloseWrite() // it ends its command on that, even if the init has died
	}
	for _, c := range live.closers {
		c.Close()
	}
	live.idle, live.closers = nil, nil
	live.hangUp()
}
