package supervisor

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/confine/wire"
	"example.com/loomtools/internal/files/gitdir"
)

// Relay lets commands reach the proxy where there is no network namespace.
//
// Landlock could only limit TCP to the proxy's port, on any host. So commands
// never get a TCP socket. seccomp passes their socket and connect calls here, and
// they get one end of a Unix socket pair whose other end goes to the caller.
// Such a socket can reach nothing else, whatever the command does next.
type Relay struct {
	notifications int

	mu    sync.Mutex
	ports map[netip.AddrPort]wire.Conn[struct{}, struct{}]
}

// The kernel's struct seccomp_notif, seccomp_notif_resp and seccomp_notif_addfd.
type (
	notification struct {
		id        uint64
		thread, _ uint32
		call, _   int32
		_         uint64
		arguments [6]uint64
	}
	response struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}
	addedFD struct {
		id                             uint64
		flags, source, target, fdFlags uint32
	}
)

// StartRelay serves a seccomp listener in the background.
func StartRelay(notifications int) *Relay {
	r := &Relay{notifications: notifications, ports: make(map[netip.AddrPort]wire.Conn[struct{}, struct{}])}
	go r.serve()
	return r
}

// Listen returns the socket on which connections to an address will arrive.
func (r *Relay) Listen(address string) (*os.File, error) {
	at, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	ours, theirs, err := wire.Pair[struct{}, struct{}]()
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ports[at] = ours
	return os.NewFile(uintptr(theirs), "relay"), nil
}

func (r *Relay) ioctl(request uintptr, argument unsafe.Pointer) (uintptr, unix.Errno) {
	result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(r.notifications), request, uintptr(argument))
	return result, errno
}

func (r *Relay) serve() {
	defer unix.Close(r.notifications) // after which those calls fail, rather than wait
	for {
		var n notification
		if _, errno := r.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)); errno == unix.EINTR || errno == unix.ENOENT {
			continue
		} else if errno != 0 {
			return
		}
		reply := response{id: n.id}
		var err error
		if n.call == unix.SYS_SOCKET {
			reply.value, err = r.hand(&n, -1, int(n.arguments[1]), nil)
		} else if to, isTCP := n.address(); !isTCP {
			reply.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
		} else {
			err = r.connect(&n, to)
		}
		if err != nil {
			errno, _ := errors.AsType[unix.Errno](err)
			reply.errno = -int32(max(errno, unix.EPERM))
		}
		_, _ = r.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&reply)) // the caller may have been killed
	}
}

// address reads the IPv4 address that a bind or a connect names. The command may
// change it afterwards, which gains it nothing.
func (n *notification) address() (to netip.AddrPort, ok bool) {
	var raw [8]byte
	local := []unix.Iovec{{Base: &raw[0], Len: uint64(len(raw))}}
	got, _ := unix.ProcessVMReadv(int(n.thread), local, []unix.RemoteIovec{{Base: uintptr(n.arguments[1]), Len: len(raw)}}, 0)
	if got != len(raw) || binary.NativeEndian.Uint16(raw[:]) != unix.AF_INET {
		return to, false
	}
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte(raw[4:])), binary.BigEndian.Uint16(raw[2:])), true
}

func (r *Relay) connect(n *notification, to netip.AddrPort) error {
	r.mu.Lock()
	port, open := r.ports[to]
	r.mu.Unlock()
	if !open || n.call != unix.SYS_CONNECT {
		return unix.EACCES
	}
	fd := int(int32(n.arguments[0]))
	_, text, _ := strings.Cut(gitdir.ReadSmall(fmt.Sprintf("/proc/%d/fdinfo/%d", n.thread, fd)), "flags:\t")
	text, _, _ = strings.Cut(text, "\n")
	flags, err := strconv.ParseInt(text, 8, 32)
	if err != nil {
		return unix.EBADF
	}
	_, err = r.hand(n, fd, int(flags), func(peer int) error {
		if port.SetWriteDeadline(time.Now().Add(time.Second)) != nil || port.Send(struct{}{}, peer) != nil {
			return unix.ECONNREFUSED
		}
		return nil
	})
	return err
}

// hand gives the command one end of a new pair, as target or, for -1, as a new
// descriptor. pass gets the other end; without it the socket is connected to nothing.
func (r *Relay) hand(n *notification, target, flags int, pass func(peer int) error) (int64, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|flags&unix.O_NONBLOCK, 0)
	if err != nil {
		return 0, err
	}
	defer wire.CloseAll(pair[:])
	add := addedFD{id: n.id, source: uint32(pair[0]), fdFlags: uint32(flags & unix.O_CLOEXEC)}
	if target >= 0 {
		add.flags, add.target = unix.SECCOMP_ADDFD_FLAG_SETFD, uint32(target)
	}
	if pass != nil {
		if err := pass(pair[1]); err != nil {
			return 0, err
		}
	}
	fd, errno := r.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&add))
	if errno != 0 {
		return 0, errno
	}
	return int64(fd), nil
}
