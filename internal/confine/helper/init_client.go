package helper

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"example.com/loomtools/internal/confine/kernel"
	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/policy"
	"example.com/loomtools/internal/confine/supervisor"
	"example.com/loomtools/internal/confine/wire"
)

// ErrInitLost means that the init must be started again.
var ErrInitLost = errors.New("the sandbox's init process has stopped")

// Init is the caller's side of an init, under one of its plans. It is safe for concurrent use.
type Init struct {
	// NotOverlaid lists the plan's overlays that could not be mounted.
	NotOverlaid []string

	*initConn
	view int
}

// initConn is what the views of one init share.
type initConn struct {
	// Loopback is set where commands share the host's network.
	Loopback *supervisor.Loopback

	mode   policy.Mode
	cmd    *exec.Cmd
	exited chan struct{}

	mu   sync.Mutex
	conn wire.Conn[initRequest, initReply]
}

// StartInit starts an init, and has it apply a plan.
func StartInit(p *plan.Plan) (*Init, error) {
	cmd, err := kernel.InitCommand(p, roleInit)
	if err != nil {
		return nil, err
	}
	conn, theirs, err := wire.Pair[initRequest, initReply]()
	if err != nil {
		return nil, err
	}
	control := os.NewFile(uintptr(theirs), "control")
	cmd.Env = helperEnv(roleInit)
	cmd.Dir = "/"
	cmd.ExtraFiles = []*os.File{control}
	err = cmd.Start()
	control.Close()
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("cannot start: %w", errors.Unwrap(err))
	}
	in := &Init{initConn: &initConn{mode: p.Mode, cmd: cmd, conn: conn, exited: make(chan struct{})}}
	if p.Mode == policy.Landlock {
		in.Loopback = new(supervisor.Loopback)
	}
	go func() {
		_ = cmd.Wait() // how it ended makes no difference
		close(in.exited)
	}()
	reply, _, err := in.call(initRequest{Op: opSetUp, Plan: p})
	if err != nil {
		in.Close()
		return nil, err
	}
	in.NotOverlaid = reply.Failed
	return in, nil
}

// call sends the init a request, and returns its answer.
func (in *Init) call(request initRequest, fds ...int) (reply initReply, received []int, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	request.View = in.view
	err = in.conn.SetDeadline(time.Now().Add(replyTimeout))
	if err == nil {
		err = in.conn.Send(request, fds...)
	}
	if err == nil {
		reply, received, err = in.conn.Receive()
	}
	if err != nil {
		in.Close()
		return reply, nil, fmt.Errorf("%w: %w", ErrInitLost, err)
	}
	if reply.Error != "" {
		return reply, nil, errors.New(reply.Error)
	}
	return reply, received, nil
}

// PID returns the init's process id on the host.
func (in *Init) PID() int { return in.cmd.Process.Pid }

// Alive reports whether the init still runs.
func (in *Init) Alive() bool {
	select {
	case <-in.exited:
		return false
	default:
		return true
	}
}

// Guard mounts each guard that is not in place.
func (in *Init) Guard(guards []plan.Guard) error {
	_, _, err := in.call(initRequest{Op: opGuard, Guards: guards})
	return err
}

// Dial connects to an address as the init sees it.
func (in *Init) Dial(address string) (net.Conn, error) {
	if in.Loopback != nil {
		return in.Loopback.Dial(address)
	}
	_, fds, err := in.call(initRequest{Op: opDial, Address: address})
	if err != nil {
		return nil, err
	}
	return wire.NetConn(fds[0])
}

// Listen returns a listener that lies inside the sandbox.
func (in *Init) Listen(address string) (net.Listener, error) {
	if in.Loopback != nil {
		return in.Loopback.Listen(address)
	}
	_, fds, err := in.call(initRequest{Op: opListen, Address: address})
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fds[0]), "listener")
	defer f.Close()
	return net.FileListener(f)
}

// Close makes the init kill every process and exit. Killing it comes last, since
// without a PID namespace that would leave its descendants alive.
func (in *Init) Close() {
	in.conn.Close()
	for _, signal := range []syscall.Signal{syscall.SIGCONT, syscall.SIGKILL} {
		_ = in.cmd.Process.Signal(signal) // it may have gone already
		select {
		case <-in.exited:
			return
		case <-time.After(5 * time.Second):
		}
	}
}
