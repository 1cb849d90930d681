package supervisor

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// socketKind is the family and type of an Internet socket.
type socketKind struct{ family, typ int }

// socket is the supervisor's own descriptor for a socket that a command has.
type socket struct {
	socketKind
	fd    int
	inode uint64
	// These are set once it is bound.
	port    uint16
	boundAt time.Time
}

// newSocket makes a socket that is of no use beyond the loopback, whatever a
// command does with it. Untying it from that device takes a capability.
func newSocket(kind socketKind, flags int) (*socket, error) {
	fd, err := unix.Socket(kind.family, kind.typ|unix.SOCK_CLOEXEC|flags&unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	var st unix.Stat_t
	err = errors.Join(unix.BindToDevice(fd, "lo"), unix.Fstat(fd, &st))
	switch {
	case err != nil, kind.typ != unix.SOCK_DGRAM:
	case CarriesUDP():
		err = hearOnlyLoopback(fd)
	default:
		err = mute(fd)
	}
	if err != nil {
		unix.Close(fd)
		return nil, err
	}
	return &socket{socketKind: kind, fd: fd, inode: st.Ino}, nil
}

// mute keeps a UDP socket from ever sending or receiving, where UDP is not carried.
// Programs still need such sockets to list interfaces, or to hold a port.
func mute(fd int) error {
	// The kernel complains that it is not connected, and shuts it down all the same.
	if err := unix.Shutdown(fd, unix.SHUT_WR); err != nil && !errors.Is(err, unix.ENOTCONN) {
		return err
	}
	return lockFilter(fd, dropPacket)
}

var dropPacket = unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}

// hearOnlyLoopback is needed because disconnecting a UDP socket unties it from its device.
func hearOnlyLoopback(fd int) error {
	const arrivalDevice = 0xfffff000 + 8 // SKF_AD_OFF + SKF_AD_IFINDEX
	return lockFilter(fd,
		unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: arrivalDevice},
		unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: loopbackDevice, Jf: 1},
		unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: ^uint32(0)},
		dropPacket,
	)
}

// lockFilter filters what a socket receives, for good.
func lockFilter(fd int, filter ...unix.SockFilter) error {
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	return errors.Join(
		unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &program),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_LOCK_FILTER, 1),
	)
}

// sockaddr returns an address in the form that the socket's family takes.
func (k socketKind) sockaddr(at netip.AddrPort) unix.Sockaddr {
	if k.family == unix.AF_INET6 {
		return &unix.SockaddrInet6{Addr: at.Addr().As16(), Port: int(at.Port())}
	}
	if at.Addr().Is4() {
		return &unix.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}
	}
	return nil
}

// bindable is sockaddr for an address that a command may bind.
func (k socketKind) bindable(at netip.AddrPort) (unix.Sockaddr, error) {
	address := k.sockaddr(at)
	switch {
	case address == nil:
		return nil, unix.EAFNOSUPPORT
	case !isLocal(at):
		return nil, unix.EADDRNOTAVAIL
	case isPrivileged(at.Port()): // the supervisor may have the right that commands lack
		return nil, unix.EACCES
	}
	return address, nil
}

func (s *socket) local() netip.AddrPort {
	name, _ := unix.Getsockname(s.fd)
	switch name := name.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(name.Addr), uint16(name.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(name.Addr).Unmap(), uint16(name.Port))
	}
	return netip.AddrPort{}
}

// socketTable holds a command's sockets from their creation until they listen or
// are connected. It cannot tell when a command closes one, so it is bounded.
type socketTable struct {
	held      []*socket
	connected []uint64 // the inodes of the latest that were
}

const (
	maxHeld      = 128
	maxConnected = 1024
	boundFor     = 200 * time.Millisecond
)

func (t *socketTable) hold(s *socket) {
	if len(t.held) == maxHeld {
		t.drop(t.held[0])
	}
	t.held = append(t.held, s)
}

// find returns the socket that has an inode, or nil.
func (t *socketTable) find(inode uint64) *socket {
	for _, s := range t.held {
		if s.inode == inode {
			return s
		}
	}
	return nil
}

// take removes a socket, and leaves it to the caller to close.
func (t *socketTable) take(s *socket) {
	t.held = slices.DeleteFunc(t.held, func(other *socket) bool { return other == s })
}

func (t *socketTable) drop(s *socket) {
	t.take(s)
	unix.Close(s.fd)
}

// dropBoundTo lets go of the sockets that hold a port, which the command may have
// closed long ago. It reports whether there were any.
func (t *socketTable) dropBoundTo(port uint16) (dropped bool) {
	for _, s := range slices.Clone(t.held) {
		if port != 0 && s.port == port {
			t.drop(s)
			dropped = true
		}
	}
	return dropped
}

// expire does the same for those that have been bound for a while, so that a job's
// search for a free port keeps nobody from it. It reports whether any is left.
func (t *socketTable) expire() (waiting bool) {
	for _, s := range slices.Clone(t.held) {
		if s.port != 0 && time.Since(s.boundAt) >= boundFor {
			t.drop(s)
		} else if s.port != 0 {
			waiting = true
		}
	}
	return waiting
}

func (t *socketTable) noteConnected(inode uint64) {
	if len(t.connected) == maxConnected {
		t.connected = t.connected[1:]
	}
	t.connected = append(t.connected, inode)
}

func (t *socketTable) clear() {
	for _, s := range t.held {
		unix.Close(s.fd)
	}
	*t = socketTable{}
}

// socketInode identifies the socket that is a call's first argument.
func (c *call) socketInode() (uint64, error) {
	// A file's inode would be one of another file system, and could equal any socket's.
	target, err := os.Readlink(c.descriptor(c.int(0)))
	if errors.Is(err, unix.ENOENT) {
		return 0, unix.EBADF
	}
	if err != nil {
		return 0, err
	}
	number, isSocket := strings.CutPrefix(target, "socket:[")
	if !isSocket {
		return 0, unix.ENOTSOCK
	}
	return strconv.ParseUint(strings.TrimSuffix(number, "]"), 10, 64)
}

// socketKind returns the kind of that socket, if it is TCP or UDP.
func (c *call) socketKind() (kind socketKind, isInternet bool) {
	var name [32]byte
	n, _ := unix.Getxattr(c.descriptor(c.int(0)), "system.sockprotoname", name[:])
	switch unix.ByteSliceToString(name[:max(n, 0)]) {
	case "TCP", "MPTCP":
		return socketKind{unix.AF_INET, unix.SOCK_STREAM}, true
	case "TCPv6", "MPTCPv6":
		return socketKind{unix.AF_INET6, unix.SOCK_STREAM}, true
	case "UDP":
		return socketKind{unix.AF_INET, unix.SOCK_DGRAM}, true
	case "UDPv6":
		return socketKind{unix.AF_INET6, unix.SOCK_DGRAM}, true
	}
	return socketKind{}, false
}

// socketFlags returns its O_NONBLOCK, O_CLOEXEC and the like.
func (c *call) socketFlags() (int, error) {
	words := c.field("fdinfo/"+strconv.Itoa(c.int(0)), "flags")
	if len(words) != 1 {
		return 0, unix.EBADF
	}
	flags, err := strconv.ParseInt(words[0], 8, 32)
	return int(flags), err
}

// address reads the Internet address that a bind or a connect names. It fails
// with EAFNOSUPPORT for any other kind.
func (c *call) address() (netip.AddrPort, error) { return c.addressAt(c.args[1], c.int(2)) }

func (c *call) addressAt(start uint64, size int) (netip.AddrPort, error) {
	const inet6Size = 24 // without the scope, which is optional
	var buffer [inet6Size]byte
	size = min(size, len(buffer))
	if size < unix.SizeofSockaddrInet4 {
		return netip.AddrPort{}, unix.EAFNOSUPPORT
	}
	if err := c.read(start, buffer[:size]); err != nil {
		return netip.AddrPort{}, err
	}
	family := binary.NativeEndian.Uint16(buffer[:])
	port := binary.BigEndian.Uint16(buffer[2:])
	switch {
	case family == unix.AF_INET:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(buffer[4:])), port), nil
	case family == unix.AF_INET6 && size == inet6Size:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(buffer[8:])), port), nil
	}
	return netip.AddrPort{}, unix.EAFNOSUPPORT
}
