package box

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/netrule"
	"example.com/loomtools/internal/base/upstream"
	"example.com/loomtools/internal/confine/diagnose"
	"example.com/loomtools/internal/confine/egress"
	"example.com/loomtools/internal/confine/policy"
)

// HostAsker is asked for a host that a command may not reach, while its connection is
// held. ctx has the values of the one that the command was started with, and ends
// with the command. Unless the host is granted, the advice, if any, is for the model.
type HostAsker func(ctx context.Context, target string) (granted bool, advice string)

// AskWith gives commands a proxy even while no host is allowed, since one may be
// later. Call it before the first command.
func (b *Box) AskWith(ask HostAsker) { b.askHost = ask }

// exits are an init's ways out of the sandbox. The box's lock guards them.
type exits struct {
	proxy *egress.Proxy
	// free lists the proxy's ports that no command has.
	free []*proxyPort
	// forwarded ends the forwarding of each port of the host's loopback, by its address inside.
	forwarded map[string]func()
}

// proxyPort is one command's port of the proxy, so that a connection is known to be its.
type proxyPort struct {
	address net.Addr
	user    atomic.Pointer[connector]
	// env is the environment of the port's latest command, and envOf what it was made from.
	env   hostpath.Env
	envOf envSource
}

type envSource struct {
	session      *session
	hostsAreOpen bool
}

// connector is the part of a command that connects to hosts.
type connector struct {
	process *Process
	port    *proxyPort
	ctx     context.Context
	end     context.CancelFunc

	mu      sync.Mutex
	waiting int       // connections
	since   time.Time // when the first of them began to
	held    time.Duration
}

// openExits brings an init's ways out up to date with the rules. The box is locked.
func (b *Box) openExits(live *session) error {
	hasProxy := live.plan.Mode == policy.Namespaces || live.plan.Mode == policy.Landlock
	if !hasProxy || len(b.policy.Net) == 0 && b.askHost == nil {
		return nil
	}
	if live.exits.proxy == nil {
		live.exits.proxy = egress.NewProxy(b.Rules, upstream.New(b.policy.Env))
		live.exits.forwarded = make(map[string]func())
		live.closers = append(live.closers, closerFunc(live.exits.close))
	}
	live.exits.proxy.Recheck()
	return b.forwardHostPorts(live)
}

func (e *exits) close() {
	e.proxy.Close()
	for _, end := range e.forwarded {
		end()
	}
}

// forwardHostPorts makes the allowed ports of the host's loopback appear inside, and no others.
func (b *Box) forwardHostPorts(live *session) error {
	wanted := make(map[string]string)
	for _, target := range b.policy.Rules().LoopbackPorts() {
		host, port, _ := net.SplitHostPort(target)
		if host == "localhost" {
			host = "127.0.0.1"
		}
		wanted[net.JoinHostPort(host, port)] = target
	}
	for inside, end := range live.exits.forwarded {
		if wanted[inside] == "" {
			end()
			delete(live.exits.forwarded, inside)
		}
	}
	var errs []error
	for inside, target := range wanted {
		if live.exits.forwarded[inside] != nil {
			continue
		}
		end, err := b.forward(live, inside, target)
		if err != nil {
			errs = append(errs, fault.New(fault.Unavailable, "Cannot forward %s into the sandbox: %w", target, err))
			continue
		}
		live.exits.forwarded[inside] = end
	}
	return errors.Join(errs...)
}

func (b *Box) forward(live *session, inside, target string) (end func(), err error) {
	ctx, cancel := context.WithCancel(context.Background())
	way, err := live.openHostPort(ctx, inside, func() (net.Conn, error) { return b.Rules().Dial(ctx, "tcp", target) })
	if err != nil {
		cancel()
		return nil, err
	}
	return func() {
		cancel()
		way.Close()
	}, nil
}

// lendPort gives a command a port of the proxy, if there is a proxy. The box is locked.
func (b *Box) lendPort(ctx context.Context, p *Process) error {
	e := &p.session.exits
	if e.proxy == nil {
		return nil
	}
	if len(e.free) == 0 {
		listener, err := p.session.listen("127.0.0.1:0")
		if err != nil {
			return fault.New(fault.Unavailable, "Cannot start the sandbox's proxy: %w", err)
		}
		port := &proxyPort{address: listener.Addr()}
		appeal := func(denied *netrule.Denied) bool { return b.appeal(port.user.Load(), denied) }
		e.proxy.Serve(listener, appeal, port.tellOfFailure)
		e.free = append(e.free, port)
	}
	c := &connector{process: p, port: e.free[len(e.free)-1]}
	e.free = e.free[:len(e.free)-1]
	c.ctx, c.end = context.WithCancel(context.WithoutCancel(ctx))
	c.port.user.Store(c)
	p.connector = c
	return nil
}

func (port *proxyPort) tellOfFailure(address string, err error) {
	if c := port.user.Load(); c != nil {
		c.process.Refused(diagnose.NotReached(address, err))
	}
}

// returnPort withdraws a finished command's question, and frees its port. The box is locked.
func (p *Process) returnPort() {
	if c := p.connector; c != nil {
		c.end()
		c.port.user.Store(nil)
		p.session.exits.free = append(p.session.exits.free, c.port)
	}
}

// baseEnv returns the session's environment, with the variables that lead the command to its port.
func (p *Process) baseEnv() hostpath.Env {
	if p.connector == nil {
		return p.session.env
	}
	port := p.connector.port
	source := envSource{p.session, len(p.box.Policy().Net) > 0}
	if port.envOf != source {
		port.env = p.session.env.With(egress.Variables(p.session.env, port.address, source.hostsAreOpen)...)
		port.envOf = source
	}
	return port.env
}

func (b *Box) appeal(c *connector, denied *netrule.Denied) (granted bool) {
	if c == nil {
		return false
	}
	text := fmt.Sprintf("The proxy refused a connection: %v.", denied)
	if b.askHost != nil {
		granted, advice := c.hold(func() (bool, string) { return b.askHost(c.ctx, denied.Target) })
		if granted {
			return true
		}
		if advice != "" {
			text += " " + advice
		}
	}
	// It names no Grant, since nothing is left to ask about when the command ends.
	c.process.Refused(diagnose.Refusal{Kind: diagnose.Net, Target: denied.Target, Text: text})
	return false
}

// hold stops the command's clock while it asks.
func (c *connector) hold(ask func() (bool, string)) (granted bool, advice string) {
	c.countWaiting(+1)
	defer c.countWaiting(-1)
	return ask()
}

func (c *connector) countWaiting(change int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if c.waiting > 0 {
		c.held += now.Sub(c.since)
	}
	c.since = now
	c.waiting += change
}

// Held returns how long the command has waited for the user so far. That does not
// count towards its time-out.
func (p *Process) Held() time.Duration {
	c := p.connector
	if c == nil {
		return 0
	}
	c.countWaiting(0)
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.held
}
