package helper

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"example.com/loomtools/internal/confine/kernel"
	"example.com/loomtools/internal/confine/wire"
)

// initProcess owns the namespaces, and starts runners inside the sandbox.
type initProcess struct {
	caller      wire.Conn[initReply, initRequest]
	confinement kernel.Confinement
	views       map[int]*kernel.Confinement // those after the first
	lastView    int
	spawned     chan struct{} // wakes reap when it had no child to wait for

	mu      sync.Mutex
	runners map[int]bool
}

func serveInit() error {
	caller, err := wire.Open[initReply, initRequest](callerFD)
	if err != nil {
		return err
	}
	p := &initProcess{caller: caller, runners: make(map[int]bool), spawned: make(chan struct{}, 1)}
	p.views = make(map[int]*kernel.Confinement)
	go p.reap()
	for p.answerNext() == nil { //nolint:revive // the work is in the condition; it ends when the caller has gone
	}
	killDescendants(nil)
	return nil
}

func (p *initProcess) answerNext() error {
	request, fds, err := p.caller.Receive()
	if err != nil {
		return err
	}
	var reply initReply
	var socket *os.File
	switch request.Op {
	case opSetUp:
		reply.Failed, err = p.confinement.SetUp(request.Plan)
	case opGuard:
		err = p.guard(request.View, request.Guards)
	case opNewView:
		reply, err = p.newView(request.Plan)
	case opDropView:
		p.dropView(request.View)
	case opSpawn:
		reply.PID, err = p.spawn(request.View, fds[0])
	case opOverlay:
		socket, err = kernel.OpenOverlay(request.Target)
	case opKill:
		p.kill(request.PID)
	case opListen:
		socket, err = fileOf(net.Listen("tcp", request.Address))
	case opDial:
		socket, err = fileOf(net.DialTimeout("tcp", request.Address, time.Second))
	}
	wire.CloseAll(fds)
	if err != nil {
		reply.Error = strings.ReplaceAll(err.Error(), "\n", "; ")
	}
	if socket == nil {
		return p.caller.Send(reply)
	}
	defer socket.Close()
	return p.caller.Send(reply, int(socket.Fd()))
}

// fileOf trades a TCP listener or connection for its descriptor.
func fileOf(socket io.Closer, err error) (*os.File, error) {
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	return socket.(interface{ File() (*os.File, error) }).File()
}

func (p *initProcess) spawn(viewNumber, socket int) (pid int, err error) {
	view, err := p.view(viewNumber)
	if err != nil {
		return 0, err
	}
	executable, err := kernel.OwnExecutable()
	if err != nil {
		return 0, err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return 0, err
	}
	defer null.Close()
	attr := &syscall.ProcAttr{
		Env:   helperEnv(roleRunner),
		Files: []uintptr{null.Fd(), null.Fd(), null.Fd(), uintptr(socket)},
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	view.Do(func() {
		pid, err = syscall.ForkExec(executable, []string{roleRunner}, attr)
	})
	if err != nil {
		return 0, err
	}
	p.runners[pid] = true
	select {
	case p.spawned <- struct{}{}:
	default:
	}
	return pid, nil
}

// kill ends a runner, and returns once reap has ended its descendants.
func (p *initProcess) kill(runner int) {
	deadline := time.Now().Add(KillDelay)
	for p.killIfAlive(runner) && time.Now().Before(deadline) {
		time.Sleep(time.Millisecond)
	}
}

func (p *initProcess) killIfAlive(runner int) (alive bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.runners[runner] {
		_ = syscall.Kill(runner, syscall.SIGKILL) // it may be exiting
	}
	return p.runners[runner]
}

// reap collects children. What a killed runner leaves behind is killed too,
// since nothing could stop it later. A runner that a command stops is resumed.
func (p *initProcess) reap() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WUNTRACED, nil)
		if errors.Is(err, syscall.ECHILD) {
			<-p.spawned
		}
		p.mu.Lock()
		switch {
		case !p.runners[pid]:
		case status.Exited() || status.Signaled():
			delete(p.runners, pid)
			if status != 0 {
				killDescendants(p.runners)
			}
		default:
			_ = syscall.Kill(pid, syscall.SIGCONT) // it may have been killed since
		}
		p.mu.Unlock()
	}
}
