package supervisor

import (
	"errors"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Each datagram can name its own destination, in memory that the command can change
// after a check. Since ABI 10, Landlock can refuse a command every such datagram. The
// supervisor then borrows the command's socket, and sends its own copy.

// DatagramsSince is that ABI.
const DatagramsSince = 10

// CarriesUDP reports whether commands that share the host's network can use UDP.
var CarriesUDP = sync.OnceValue(func() bool {
	_, err := unix.PidfdGetfd(-1, 0, 0) // which Docker's default profile refuses as such
	if landlockABI() < DatagramsSince || !errors.Is(err, unix.EBADF) {
		return false
	}
	_, err = listeners(udp, 1)
	return err == nil
})

// borrowDatagramSocket returns the socket that a call is about, if it is a UDP one
// that can send. The caller closes it.
func (s *Supervisor) borrowDatagramSocket(c *call) *socket {
	if !CarriesUDP() || s.config.Loopback == nil || !s.config.Loopback.hasDatagrams.Load() {
		return nil
	}
	if kind, _ := c.socketKind(); kind.typ != unix.SOCK_DGRAM {
		return nil
	}
	const ofThread = unix.O_EXCL // PIDFD_THREAD
	thread, err := unix.PidfdOpen(int(c.thread), ofThread)
	if err != nil {
		return nil
	}
	defer unix.Close(thread)
	fd, err := unix.PidfdGetfd(thread, c.int(0), 0)
	if err != nil {
		return nil
	}
	// It may have been exchanged since the first look. A failure leaves a value that is refused.
	family, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN)
	protocol, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PROTOCOL)
	device, _ := unix.GetsockoptString(fd, unix.SOL_SOCKET, unix.SO_BINDTODEVICE)
	locked, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_LOCK_FILTER)
	wasDisconnected := protocol == unix.IPPROTO_UDP && locked == 1 && device == ""
	if wasDisconnected && unix.BindToDevice(fd, "lo") == nil {
		device = "lo"
	}
	isInternet := family == unix.AF_INET || family == unix.AF_INET6
	var st unix.Stat_t
	if !isInternet || protocol != unix.IPPROTO_UDP || device != "lo" || unix.Fstat(fd, &st) != nil || !s.waiting(c) {
		unix.Close(fd)
		return nil
	}
	s.config.Loopback.own(st.Ino)
	return &socket{socketKind: socketKind{family, unix.SOCK_DGRAM}, fd: fd, inode: st.Ino}
}

func (s *Supervisor) bindDatagrams(borrowed *socket, at netip.AddrPort) error {
	defer unix.Close(borrowed.fd)
	address, err := borrowed.bindable(at)
	if err != nil {
		return err
	}
	// With SO_REUSEADDR it could take the datagrams of a service of the host's.
	if _, foreign := s.config.Loopback.holders(udp, at.Port()); foreign {
		s.judge.PortTaken(at.Port())
		return unix.EADDRINUSE
	}
	err = unix.Bind(borrowed.fd, address)
	holdsPort := func(p peering) bool { return p.local().Port() == at.Port() }
	if errors.Is(err, unix.EADDRINUSE) && s.peerings.end(holdsPort) { // the command may have closed it
		err = unix.Bind(borrowed.fd, address)
	}
	return err
}

// checkDestination returns where a datagram for an address goes, and whether a
// command is there to receive it.
func (s *Supervisor) checkDestination(from *socket, to netip.AddrPort) (address unix.Sockaddr, heard bool, err error) {
	to = destination(to)
	address = from.sockaddr(to)
	if address == nil || !isLocal(to) {
		return nil, false, unix.ENETUNREACH
	}
	ours, foreign := s.config.Loopback.holders(udp, to.Port())
	if foreign {
		s.judge.Undeliverable(to)
		return nil, false, unix.EACCES
	}
	return address, ours, nil
}

func (s *Supervisor) connectDatagrams(borrowed *socket, to netip.AddrPort) error {
	address, _, err := s.checkDestination(borrowed, to)
	if err == nil {
		err = unix.Connect(borrowed.fd, address)
	}
	if err != nil {
		unix.Close(borrowed.fd)
		return err
	}
	s.peerings.add(peering{borrowed, to.Port()})
	return nil
}

// A peering is a connected UDP socket. It sends with no further check, although its
// peer's port could pass to a service of the host's, so the supervisor keeps an eye on it.
type peering struct {
	*socket
	peerPort uint16
}

// peerings holds a command's latest. It cannot tell when the command closes one.
type peerings struct {
	held      []peering
	checkedAt time.Time
}

const (
	maxPeerings  = 512
	peeringCheck = 50 * time.Millisecond
)

func (ps *peerings) add(p peering) {
	if again := slices.IndexFunc(ps.held, func(old peering) bool { return old.inode == p.inode }); again >= 0 {
		unix.Close(ps.held[again].fd)
		ps.held = slices.Delete(ps.held, again, again+1)
	}
	if len(ps.held) == maxPeerings {
		oldest := ps.held[0]
		ps.end(func(p peering) bool { return p == oldest })
	}
	ps.held = append(ps.held, p)
}

// end disconnects the sockets that match, and reports whether there were any.
func (ps *peerings) end(matches func(peering) bool) bool {
	before := len(ps.held)
	ps.held = slices.DeleteFunc(ps.held, func(p peering) bool {
		if !matches(p) {
			return false
		}
		disconnect(p.fd)
		unix.Close(p.fd)
		return true
	})
	return len(ps.held) < before
}

func (ps *peerings) clear() { ps.end(func(peering) bool { return true }) }

// check ends those whose peer is no longer a command. It reports whether any is left.
func (ps *peerings) check(loopback *Loopback) bool {
	if len(ps.held) > 0 && time.Since(ps.checkedAt) >= peeringCheck {
		ps.checkedAt = time.Now()
		found, err := listeners(udp, 0)
		ps.end(func(p peering) bool {
			isForeign := func(peer listener) bool { return peer.port == p.peerPort && !loopback.owns(peer) }
			return err != nil || slices.ContainsFunc(found, isForeign)
		})
	}
	return len(ps.held) > 0
}
