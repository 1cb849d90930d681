package sandbox

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"example.com/loomtools/internal/base/fault"
)

// maxConnections bounds those that one port of the sandbox has at a time.
const maxConnections = 512

// Dial connects to a port on the loopback that commands see.
func (s *Sandbox) Dial(ctx context.Context, port int) (net.Conn, error) {
	s.mu.Lock()
	live, err := s.ensureSession(ctx)
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if live.plan.Mode == Landlock || live.plan.Mode == Seatbelt {
		return nil, fault.New(fault.Unavailable, "The %s sandbox has no loopback, so no command can listen on a port", live.plan.Mode).
			WithHint("Wait for a pattern instead. `loomtools doctor` tells the user how to get a loopback.")
	}
	return live.dial(port)
}

func (live *session) dial(port int) (conn net.Conn, err error) {
	for _, host := range []string{"127.0.0.1", "::1"} {
		var fds []int
		if _, fds, err = live.call(&message{Op: opDial, Address: net.JoinHostPort(host, strconv.Itoa(port))}); err == nil {
			return fileConn(fds[0])
		}
	}
	return nil, err
}

// listen returns a listener that lies inside the sandbox.
func (live *session) listen(address string) (net.Listener, error) {
	_, fds, err := live.call(&message{Op: opListen, Address: address})
	if err != nil {
		return nil, err
	}
	if live.plan.Relay {
		arrivals, err := newWire(fds[0])
		return relayListener{arrivals, net.TCPAddrFromAddrPort(netip.MustParseAddrPort(address))}, err // the init has parsed it
	}
	f := os.NewFile(uintptr(fds[0]), "listener")
	defer f.Close()
	return net.FileListener(f)
}

// relayListener accepts the connections that the init's relay passes on.
type relayListener struct {
	wire
	address net.Addr
}

func (l relayListener) Addr() net.Addr { return l.address }

func (l relayListener) Accept() (net.Conn, error) {
	for {
		_, fds, err := l.receive()
		if err != nil {
			return nil, net.ErrClosed
		}
		if len(fds) == 0 { // this process is out of descriptors, for now
			continue
		}
		if conn, err := fileConn(fds[0]); err == nil {
			return conn, nil
		}
	}
}

type closerFunc func()

func (f closerFunc) Close() error {
	f()
	return nil
}

// connect opens the ways in and out of a new sandbox's network.
func (s *Sandbox) connect(live *session) error {
	if live.plan.Mode == Off || len(s.rules)+len(s.config.Publish) == 0 {
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	live.closers = append(live.closers, closerFunc(cancel))
	for _, port := range slices.Compact(slices.Sorted(slices.Values(s.config.Publish))) {
		listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
		if err != nil {
			return fault.New(fault.Unavailable, "Cannot publish port %d: %w", port, err).WithHint("The user must free it, or --publish another.")
		}
		live.forward(ctx, listener, func() (net.Conn, error) { return live.dial(port) })
	}
	if len(s.rules) == 0 {
		return nil
	}
	forwarded := make(map[string]bool)
	for _, target := range s.rules.LoopbackPorts() {
		host, port, _ := net.SplitHostPort(target)
		if host == "localhost" {
			host = "127.0.0.1"
		}
		inside := net.JoinHostPort(host, port)
		if forwarded[inside] {
			continue
		}
		listener, err := live.listen(inside)
		if err != nil {
			return fault.New(fault.Unavailable, "Cannot forward %s into the sandbox: %w", target, err)
		}
		forwarded[inside] = true
		live.forward(ctx, listener, func() (net.Conn, error) { return s.rules.Dial(ctx, "tcp", target) })
	}
	address := "127.0.0.1:0"
	for port := 3128; live.plan.Relay && (port == 3128 || forwarded[address]); port++ { // no kernel picks one there
		address = "127.0.0.1:" + strconv.Itoa(port)
	}
	listener, err := live.listen(address)
	if err != nil {
		return fault.New(fault.Unavailable, "Cannot start the sandbox's proxy: %w", err)
	}
	s.serveProxy(ctx, live, listener)
	proxy, direct := "http://"+listener.Addr().String(), "localhost,127.0.0.1,::1"
	live.env = live.env.With("HTTP_PROXY="+proxy, "http_proxy="+proxy, "HTTPS_PROXY="+proxy, "https_proxy="+proxy,
		"NO_PROXY="+direct, "no_proxy="+direct, "NODE_USE_ENV_PROXY=1")
	return nil
}

func (live *session) forward(ctx context.Context, listener net.Listener, dial func() (net.Conn, error)) {
	live.closers = append(live.closers, listener)
	slots := make(chan struct{}, maxConnections)
	go func() {
		for {
			slots <- struct{}{}
			from, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil { // out of descriptors, for now
				time.Sleep(50 * time.Millisecond)
				<-slots
				continue
			}
			go func() {
				defer func() { <-slots }()
				defer from.Close()
				if to, err := dial(); err == nil {
					splice(ctx, from, from, to)
				}
			}()
		}
	}()
}

// splice copies both ways until both are done, then closes b. What a sends is
// read from fromA.
func splice(ctx context.Context, a net.Conn, fromA io.Reader, b net.Conn) {
	defer b.Close()
	defer context.AfterFunc(ctx, func() { a.Close(); b.Close() })()
	relay := func(to net.Conn, from io.Reader) {
		_, err := io.Copy(to, from)
		if half, ok := to.(interface{ CloseWrite() error }); !ok || err != nil || half.CloseWrite() != nil {
			to.Close()
		}
	}
	var done sync.WaitGroup
	done.Go(func() { relay(a, b) })
	relay(b, fromA)
	done.Wait()
}
