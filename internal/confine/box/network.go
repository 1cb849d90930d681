package box

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/netrule"
	"example.com/loomtools/internal/confine/egress"
	"example.com/loomtools/internal/confine/policy"
)

// Dial connects to a port on the loopback that commands see.
func (b *Box) Dial(ctx context.Context, port int) (net.Conn, error) {
	live, err := b.liveSession(ctx)
	if err != nil {
		return nil, err
	}
	if mode := live.plan.Mode; mode == policy.Landlock || mode == policy.Seatbelt {
		return nil, fault.New(fault.Unavailable, "The %s sandbox has no loopback, so no command can listen on a port", mode).
			WithHint("Wait for a pattern instead. `loomtools doctor` tells the user how to get a loopback.")
	}
	return live.dial(port)
}

func (live *session) dial(port int) (net.Conn, error) {
	conn, err := live.init.Dial(net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err == nil {
		return conn, nil
	}
	return live.init.Dial(net.JoinHostPort("::1", strconv.Itoa(port)))
}

// listen returns a listener on the loopback that commands see.
func (live *session) listen(address string) (net.Listener, error) { return live.init.Listen(address) }

type closerFunc func()

func (f closerFunc) Close() error {
	f()
	return nil
}

// connect opens the ways in and out of a new session's network.
func (b *Box) connect(live *session) error {
	if live.plan.Mode == policy.Off {
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	live.closers = append(live.closers, closerFunc(cancel))
	if err := b.publish(ctx, live); err != nil {
		return err
	}
	if len(b.policy.Net) == 0 {
		return nil
	}
	forwarded, err := b.forwardHostPorts(ctx, live)
	if err != nil {
		return err
	}
	return b.startProxy(ctx, live, forwarded)
}

// publish makes ports inside reachable on the host's loopback.
func (b *Box) publish(ctx context.Context, live *session) error {
	for _, port := range slices.Compact(slices.Sorted(slices.Values(b.policy.Publish))) {
		listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
		if err != nil {
			return fault.New(fault.Unavailable, "Cannot publish port %d: %w", port, err).
				WithHint("The user must free it, or --publish another.")
		}
		live.closers = append(live.closers, listener)
		egress.Forward(ctx, listener, func() (net.Conn, error) { return live.dial(port) })
	}
	return nil
}

// forwardHostPorts makes the allowed ports of the host's loopback appear inside,
// and returns their addresses there.
func (b *Box) forwardHostPorts(ctx context.Context, live *session) (forwarded []string, err error) {
	for _, target := range b.policy.Rules().LoopbackPorts() {
		host, port, _ := net.SplitHostPort(target)
		if host == "localhost" {
			host = "127.0.0.1"
		}
		inside := net.JoinHostPort(host, port)
		if slices.Contains(forwarded, inside) {
			continue
		}
		listener, err := live.listen(inside)
		if err != nil {
			return nil, fault.New(fault.Unavailable, "Cannot forward %s into the sandbox: %w", target, err)
		}
		forwarded = append(forwarded, inside)
		live.closers = append(live.closers, listener)
		egress.Forward(ctx, listener, func() (net.Conn, error) { return b.policy.Rules().Dial(ctx, "tcp", target) })
	}
	return forwarded, nil
}

func (b *Box) startProxy(ctx context.Context, live *session, forwarded []string) error {
	address := "127.0.0.1:0"
	if live.plan.Relay { // no kernel picks a port there
		address = "127.0.0.1:3128"
		for port := 3129; slices.Contains(forwarded, address); port++ {
			address = "127.0.0.1:" + strconv.Itoa(port)
		}
	}
	listener, err := live.listen(address)
	if err != nil {
		return fault.New(fault.Unavailable, "Cannot start the sandbox's proxy: %w", err)
	}
	refused := func(denied *netrule.Denied) {
		b.note(fmt.Sprintf("The proxy refused a connection: %v.", denied))
	}
	upstream := netrule.NewUpstream(b.policy.Env)
	live.closers = append(live.closers, egress.ServeProxy(ctx, listener, b.policy.Rules(), upstream, refused))
	live.proxyEnv = egress.Variables(live.env, listener.Addr(), true)
	live.env = live.env.With(live.proxyEnv...)
	return nil
}
