package supervisor

import (
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/gitdir"
)

// Where commands share the host's network, the supervisor makes each of their
// Internet sockets and keeps a descriptor of it. Through that it binds and
// connects the socket itself, to the address that it has checked. It never lets
// the kernel carry out such a call, whose descriptor and address could both be
// exchanged by then.

// socket answers socket(2), for an Internet family.
func (s *Supervisor) socket(c *call) answer {
	const typeMask = 0xf
	kind := socketKind{family: c.int(0), typ: c.int(1) & typeMask}
	protocol := c.int(2)
	switch {
	case kind.typ == unix.SOCK_STREAM && (protocol == 0 || protocol == unix.IPPROTO_TCP):
	case kind.typ == unix.SOCK_DGRAM && (protocol == 0 || protocol == unix.IPPROTO_UDP):
	case kind.typ == unix.SOCK_STREAM: // programs fall back from Multipath TCP on this
		return failure(unix.EPROTONOSUPPORT)
	default:
		return failure(unix.EACCES)
	}
	_, number, err := s.giveSocket(c, kind, -1, c.int(1))
	if err != nil {
		return failure(err)
	}
	return answer{value: int64(number)}
}

func (s *Supervisor) giveSocket(c *call, kind socketKind, target, flags int) (made *socket, number int, err error) {
	if made, err = newSocket(kind, flags); err != nil {
		return nil, 0, err
	}
	if number, err = s.give(c, made.fd, target, flags); err != nil {
		unix.Close(made.fd)
		return nil, 0, err
	}
	if kind.typ == unix.SOCK_DGRAM && CarriesUDP() { // it is borrowed whenever it is needed
		s.config.Loopback.hasDatagrams.Store(true)
		unix.Close(made.fd)
		return nil, number, nil
	}
	s.sockets.hold(made)
	return made, number, nil
}

// heldSocket returns the socket that a call is about. If the supervisor has let
// go of it, the command gets a new one in its place.
func (s *Supervisor) heldSocket(c *call) (*socket, error) {
	inode, err := c.socketInode()
	if err != nil {
		return nil, err
	}
	if held := s.sockets.find(inode); held != nil {
		return held, nil
	}
	if slices.Contains(s.sockets.connected, inode) {
		return nil, unix.EISCONN
	}
	kind, isInternet := c.socketKind()
	if !isInternet || kind.typ == unix.SOCK_DGRAM && CarriesUDP() { // the second could not be borrowed
		return nil, unix.EACCES
	}
	flags, err := c.socketFlags()
	if err != nil {
		return nil, err
	}
	made, _, err := s.giveSocket(c, kind, c.int(0), flags)
	return made, err
}

// otherFamily answers a bind or a connect whose address is not the Internet's.
func (s *Supervisor) otherFamily() answer {
	if s.config.UnixSockets {
		return proceed
	}
	return failure(unix.EACCES)
}

func (s *Supervisor) bind(c *call) answer {
	at, err := c.address()
	if err != nil {
		return s.otherFamily()
	}
	if borrowed := s.borrowDatagramSocket(c); borrowed != nil {
		return failure(s.bindDatagrams(borrowed, at))
	}
	held, err := s.heldSocket(c)
	if err != nil {
		return failure(err)
	}
	address, err := held.bindable(at)
	if err != nil {
		return failure(err)
	}
	if held.typ == unix.SOCK_DGRAM {
		defer s.sockets.drop(held)
		return failure(unix.Bind(held.fd, address))
	}
	// With SO_REUSEPORT, or on another address, the kernel would let it share the port.
	if _, foreign := s.config.Loopback.holders(tcp, at.Port()); foreign {
		s.judge.PortTaken(at.Port())
		return failure(unix.EADDRINUSE)
	}
	err = unix.Bind(held.fd, address)
	if errors.Is(err, unix.EADDRINUSE) && held.port == 0 && s.sockets.dropBoundTo(at.Port()) {
		err = unix.Bind(held.fd, address)
	}
	held.port = held.local().Port()
	held.boundAt = time.Now()
	return failure(err)
}

func isLocal(at netip.AddrPort) bool {
	address := at.Addr().Unmap()
	return address.IsLoopback() || address.IsUnspecified()
}

func isPrivileged(port uint16) bool {
	const usualLimit = 1024
	if port == 0 || port >= usualLimit {
		return false
	}
	limit, err := strconv.Atoi(strings.TrimSpace(gitdir.ReadSmall("/proc/sys/net/ipv4/ip_unprivileged_port_start")))
	return err != nil || int(port) < limit
}

// listen is safe to leave to the kernel: the socket is tied to the loopback, and
// any port that it has was checked or picked by the kernel.
func (s *Supervisor) listen(c *call) answer {
	if inode, err := c.socketInode(); err == nil && s.waiting(c) {
		s.config.Loopback.own(inode)
		if held := s.sockets.find(inode); held != nil {
			s.sockets.drop(held)
		}
	}
	return proceed
}

func (s *Supervisor) connect(c *call) answer {
	to, err := c.address()
	if err == nil && isNameServer(to) && s.overhearLookup(c) {
		return answer{}
	}
	if s.config.Loopback == nil {
		if err == nil {
			s.observeConnect(c, destination(to))
		}
		return proceed
	}
	if err != nil {
		return s.otherFamily()
	}
	if borrowed := s.borrowDatagramSocket(c); borrowed != nil {
		return failure(s.connectDatagrams(borrowed, to))
	}
	held, err := s.heldSocket(c)
	if err != nil {
		return failure(err)
	}
	if held.typ == unix.SOCK_DGRAM {
		return s.connectMuted(held, to)
	}
	if to.Addr().Is6() != (held.family == unix.AF_INET6) {
		return failure(unix.EAFNOSUPPORT)
	}
	to = destination(to)
	if !isLocal(to) {
		s.judge.Unreachable(to)
		return failure(unix.ENETUNREACH)
	}
	allowed, foreign := s.config.Loopback.reaches(to)
	if foreign {
		s.judge.Unreachable(to)
	}
	if !allowed {
		return failure(unix.ECONNREFUSED)
	}
	return s.connectTo(c, held, to)
}

// destination returns where a connection to an address really leads.
func destination(to netip.AddrPort) netip.AddrPort {
	address := to.Addr().Unmap()
	switch address {
	case netip.IPv4Unspecified():
		address = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	case netip.IPv6Unspecified():
		address = netip.IPv6Loopback()
	}
	return netip.AddrPortFrom(address, to.Port())
}

// connectMuted connects a muted UDP socket, which is how programs ask for a route.
func (s *Supervisor) connectMuted(held *socket, to netip.AddrPort) answer {
	defer s.sockets.drop(held)
	address := held.sockaddr(to)
	if address == nil || !isLocal(to) {
		return failure(unix.ENETUNREACH)
	}
	return failure(unix.Connect(held.fd, address))
}
