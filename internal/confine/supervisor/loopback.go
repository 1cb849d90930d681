package supervisor

import (
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Loopback is the part of the host's loopback that one sandbox's commands may
// reach, where they have no network of their own: the ports on which only they
// listen, and the addresses that the caller has opened. It is safe for concurrent
// use, and its zero value is ready.
type Loopback struct {
	// hasDatagrams says that a command has made a UDP socket that can send.
	hasDatagrams atomic.Bool

	mu      sync.Mutex
	owned   map[uint64]time.Time // commands' listening sockets by inode, and when they began
	pruneAt int
	opened  map[netip.AddrPort]int // how often
	// private holds, for each of the caller's listeners, the addresses from which
	// commands have connected and not yet been accepted.
	private map[netip.AddrPort]map[netip.AddrPort]bool
}

// protocol is one of the two that have ports.
type protocol uint8

const (
	tcp protocol = syscall.IPPROTO_TCP
	udp protocol = syscall.IPPROTO_UDP
)

// listener is a TCP socket that listens, or a UDP one that has a port, in the host's network.
type listener struct {
	port  uint16
	inode uint64
	// likeOurs says that it is tied to the loopback and has our owner, as commands' sockets
	// do. Inodes alone would not tell for ever, since their numbers wrap around.
	likeOurs bool
}

// Open lets commands reach an address of the host's loopback, until it is closed.
func (l *Loopback) Open(address netip.AddrPort) io.Closer {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.opened == nil {
		l.opened = make(map[netip.AddrPort]int)
	}
	l.opened[address]++
	return closer(sync.OnceFunc(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.opened[address]--
	}))
}

type closer func()

func (c closer) Close() error {
	c()
	return nil
}

// Dial connects to an address on which a command listens.
func (l *Loopback) Dial(address string) (net.Conn, error) {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	if ours, foreign := l.holders(tcp, to.Port()); !ours || foreign {
		return nil, syscall.ECONNREFUSED
	}
	return net.DialTimeout("tcp", address, time.Second)
}

// holders reports whether commands listen on a port, and whether anything else
// does. If that cannot be told, commands reach it in neither protocol.
func (l *Loopback) holders(kind protocol, port uint16) (ours, foreign bool) {
	if port == 0 {
		return false, false
	}
	found, err := listeners(kind, port)
	if err != nil {
		return false, kind == udp
	}
	for _, socket := range found {
		owned := l.owns(socket)
		ours = ours || owned
		foreign = foreign || !owned
	}
	return ours, foreign
}

func (l *Loopback) owns(socket listener) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, known := l.owned[socket.inode]
	return known && socket.likeOurs
}

// reaches reports whether commands may connect to an address of the loopback and,
// if not, whether the host listens on its port.
func (l *Loopback) reaches(to netip.AddrPort) (allowed, foreign bool) {
	l.mu.Lock()
	allowed = l.opened[to] > 0 || l.private[to] != nil
	l.mu.Unlock()
	if allowed {
		return true, false
	}
	ours, foreign := l.holders(tcp, to.Port())
	return ours && !foreign, foreign
}

// own notes a socket that a command is about to listen on.
func (l *Loopback) own(inode uint64) {
	const spare = 1024
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.owned == nil {
		l.owned = make(map[uint64]time.Time)
		l.pruneAt = spare
	}
	l.owned[inode] = time.Now()
	if len(l.owned) >= l.pruneAt {
		l.prune()
		l.pruneAt = len(l.owned) + spare
	}
}

// prune forgets the sockets that have stopped listening. The newest may not have begun.
func (l *Loopback) prune() {
	const grace = 5 * time.Second
	found, err := listeners(tcp, 0)
	if err != nil {
		return
	}
	bound, err := listeners(udp, 0)
	if err != nil && l.hasDatagrams.Load() {
		return
	}
	found = append(found, bound...)
	for inode, since := range l.owned {
		listening := func(socket listener) bool { return socket.inode == inode }
		if time.Since(since) > grace && !slices.ContainsFunc(found, listening) {
			delete(l.owned, inode)
		}
	}
}

// Listen returns a listener that commands can reach. Although it lies on the
// host's loopback, it hangs up on everybody else.
func (l *Loopback) Listen(address string) (net.Listener, error) {
	inner, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	at := unmapped(inner.Addr().(*net.TCPAddr).AddrPort())
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.private == nil {
		l.private = make(map[netip.AddrPort]map[netip.AddrPort]bool)
	}
	l.private[at] = make(map[netip.AddrPort]bool)
	return &privateListener{Listener: inner, loopback: l, at: at}, nil
}

// begin calls connect, which starts a command's connection and returns its source.
// If it leads to a listener of the caller's, that listener will accept it.
func (l *Loopback) begin(to netip.AddrPort, connect func() (from netip.AddrPort)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	from := connect()
	if expected := l.private[to]; expected != nil {
		expected[from] = true
	}
}

type privateListener struct {
	net.Listener
	loopback *Loopback
	at       netip.AddrPort
	closing  sync.Once
}

func (p *privateListener) Accept() (net.Conn, error) {
	for {
		conn, err := p.Listener.Accept()
		if err != nil || p.expects(unmapped(conn.RemoteAddr().(*net.TCPAddr).AddrPort())) {
			return conn, err
		}
		conn.Close()
	}
}

func (p *privateListener) expects(from netip.AddrPort) bool {
	p.loopback.mu.Lock()
	defer p.loopback.mu.Unlock()
	expected := p.loopback.private[p.at]
	defer delete(expected, from)
	return expected[from]
}

func (p *privateListener) Close() error {
	p.closing.Do(func() {
		p.loopback.mu.Lock()
		defer p.loopback.mu.Unlock()
		delete(p.loopback.private, p.at)
	})
	return p.Listener.Close()
}

// unmapped turns ::ffff:127.0.0.1 into 127.0.0.1.
func unmapped(address netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
}
