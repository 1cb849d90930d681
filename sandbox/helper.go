package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A helper is this executable started again with roleVariable set, its role as
// its only argument, and its caller on descriptor 3.
const (
	roleVariable = "LOOM_SANDBOX_ROLE"
	roleInit     = "sandbox-init"
	roleRunner   = "sandbox-runner"
	callerFD     = 3
)

func helperEnv(role string) []string {
	return []string{roleVariable + "=" + role, "GOMAXPROCS=1", "GOGC=25", "GODEBUG=asyncpreemptoff=1,updatemaxprocs=0", "GORACE=atexit_sleep_ms=0"}
}

func init() {
	role := os.Getenv(roleVariable)
	if role != roleInit && role != roleRunner {
		return
	}
	// This goroutine is tied to the main thread, which would slow every wake-up.
	go func() {
		if err := runHelper(role); err != nil {
			fmt.Fprintln(os.Stderr, role+":", err)
			syscall.Exit(1)
		}
		syscall.Exit(0)
	}()
	select {}
}

func runHelper(role string) error {
	caller, err := newWire(callerFD)
	if err != nil {
		return err
	}
	// Handled rather than ignored, since commands would inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGABRT)
	if err := becomeSupervisor(); err != nil {
		return err
	}
	if role == roleRunner {
		return serveRunner(caller)
	}
	(&initProcess{runners: make(map[int]bool), spawned: make(chan struct{}, 1)}).serve(caller)
	return nil
}

// initProcess owns the namespaces, and starts runners inside the sandbox.
type initProcess struct {
	confinement
	mu      sync.Mutex
	runners map[int]bool
	spawned chan struct{}
}

func (p *initProcess) serve(caller wire) {
	go p.reap()
	defer killDescendants(nil)
	for {
		request, fds, err := caller.receive()
		if err != nil {
			return
		}
		reply := &message{}
		var socket *os.File
		switch request.Op { //nolint:exhaustive // the rest are for runners
		case opSetup:
			reply.Failed, err = p.setUp(request.Setup)
		case opGuard:
			err = p.guard(request.Guards)
		case opSpawn:
			reply.PID, err = p.spawn(fds[0])
		case opKill:
			p.kill(request.PID)
		case opListen:
			socket, err = p.listen(request.Address)
		case opDial:
			socket, err = fileOf(net.DialTimeout("tcp", request.Address, time.Second))
		}
		closeAll(fds)
		if err != nil {
			reply.Error = strings.ReplaceAll(err.Error(), "\n", "; ")
		}
		if answer(caller, reply, socket) != nil {
			return
		}
	}
}

// answer sends a reply, and hands over a socket if there is one.
func answer(caller wire, reply *message, socket *os.File) error {
	if socket == nil {
		return caller.send(reply)
	}
	defer socket.Close()
	return caller.send(reply, int(socket.Fd()))
}

// fileOf trades a TCP listener or connection for its descriptor.
func fileOf(socket io.Closer, err error) (*os.File, error) {
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	return socket.(interface{ File() (*os.File, error) }).File()
}

func (p *initProcess) spawn(socket int) (pid int, err error) {
	executable, err := ownExecutable()
	if err != nil {
		return 0, err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return 0, err
	}
	defer null.Close()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.confined(func() {
		pid, err = syscall.ForkExec(executable, []string{roleRunner}, &syscall.ProcAttr{
			Env: helperEnv(roleRunner), Files: []uintptr{null.Fd(), null.Fd(), null.Fd(), uintptr(socket)}})
	})
	if err == nil {
		p.runners[pid] = true
		select {
		case p.spawned <- struct{}{}:
		default:
		}
	}
	return pid, err
}

// kill ends a runner, and returns once reap has ended its descendants.
func (p *initProcess) kill(runner int) {
	for deadline := time.Now().Add(killDelay); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		p.mu.Lock()
		alive := p.runners[runner]
		if alive {
			_ = syscall.Kill(runner, syscall.SIGKILL) // it may be exiting
		}
		if p.mu.Unlock(); !alive {
			return
		}
	}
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
			if delete(p.runners, pid); status != 0 {
				killDescendants(p.runners)
			}
		default:
			_ = syscall.Kill(pid, syscall.SIGCONT) // it may have been killed since
		}
		p.mu.Unlock()
	}
}
