package box

import (
	"context"
	"io"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/confine/egress"
	"example.com/loomtools/internal/confine/policy"
)

// Dial connects to a port on the loopback that commands see.
func (b *Box) Dial(ctx context.Context, port int) (net.Conn, error) {
	live, err := b.liveSession(ctx)
	if err != nil {
		return nil, err
	}
	if mode := live.plan.Mode; mode == policy.Seatbelt || mode == policy.Landlock && !b.Hears(ctx) {
		const noLoopback = "The %s sandbox has no loopback here, so no command can listen on a port"
		return nil, fault.New(fault.Unavailable, noLoopback, mode).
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

// openHostPort lets commands reach an address of the host's loopback, until the
// result is closed. Where they have a loopback of their own, dial makes the connections.
func (live *session) openHostPort(ctx context.Context, address string, dial func() (net.Conn, error)) (io.Closer, error) {
	if shared := live.init.Loopback; shared != nil {
		at, err := netip.ParseAddrPort(address)
		if err != nil {
			return nil, err
		}
		return shared.Open(at), nil
	}
	listener, err := live.listen(address)
	if err == nil {
		egress.Forward(ctx, listener, dial)
	}
	return listener, err
}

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
	return b.openExits(live)
}

// publish makes ports inside reachable on the host's loopback.
func (b *Box) publish(ctx context.Context, live *session) error {
	if live.init.Loopback != nil { // they are there already
		return nil
	}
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
