package supervisor

import (
	"errors"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// connectTo connects a TCP socket to an address that has been checked.
func (s *Supervisor) connectTo(c *call, held *socket, to netip.AddrPort) answer {
	flags, err := unix.FcntlInt(uintptr(held.fd), unix.F_GETFL, 0)
	if err != nil {
		return failure(err)
	}
	if len(s.handshakes.slots) == cap(s.handshakes.slots) {
		return failure(unix.EAGAIN)
	}
	restore := prepareToConnect(held.fd, flags)
	s.config.Loopback.begin(to, func() netip.AddrPort {
		err = unix.Connect(held.fd, held.sockaddr(to))
		return held.local()
	})
	restore()
	if err != nil && !errors.Is(err, unix.EINPROGRESS) {
		return failure(err)
	}
	s.sockets.take(held)
	s.sockets.noteConnected(held.inode)
	blocks := flags&unix.O_NONBLOCK == 0
	finish := func() {
		defer unix.Close(held.fd)
		outcome := s.awaitHandshake(held, to)
		if blocks {
			s.reply(c, failure(errors.Join(outcome, pendingError(held.fd))))
		}
	}
	if isSettled(held.fd) { // as nearly always on the loopback
		finish()
	} else {
		s.handshakes.slots <- struct{}{}
		s.pending.Go(func() {
			finish()
			<-s.handshakes.slots
		})
	}
	if blocks {
		return later
	}
	return failure(err)
}

// prepareToConnect makes a connect begin its handshake at once, and not wait for it.
func prepareToConnect(fd, flags int) (restore func()) {
	// The flags are shared with the command, which could clear O_NONBLOCK again. The
	// timeout then keeps the supervisor from waiting for long. None of these calls can
	// fail on a socket, but the first where Fast Open is switched off anyway.
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_FASTOPEN_CONNECT, 0)
	timeout, _ := unix.GetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO)
	_ = unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &unix.Timeval{Usec: 10_000})
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags|unix.O_NONBLOCK)
	return func() {
		_ = unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, timeout)
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags)
	}
}

const (
	// maxHandshakes bounds the connections of one command that wait for a busy listener.
	maxHandshakes = 1024
	recheckEvery  = 20 * time.Millisecond
)

// handshakes is what those connections share.
type handshakes struct {
	slots chan struct{}

	mu        sync.Mutex
	checkedAt time.Time
	reachable map[netip.AddrPort]bool // as of then
}

// awaitHandshake waits for a connection that a busy listener has not yet taken. The
// kernel tries again for minutes, in which the port could pass to a service of the
// host's, so the connection is given up as soon as the port is no longer reachable.
func (s *Supervisor) awaitHandshake(held *socket, to netip.AddrPort) error {
	for !isSettled(held.fd) {
		if !s.stillReaches(to) {
			_ = unix.Shutdown(held.fd, unix.SHUT_RDWR) // it may have failed by itself meanwhile
			return unix.ECONNREFUSED
		}
		time.Sleep(recheckEvery)
	}
	return nil
}

// stillReaches asks the kernel once for all the connections that wait for one address.
func (s *Supervisor) stillReaches(to netip.AddrPort) bool {
	h := &s.handshakes
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.checkedAt) > recheckEvery {
		h.checkedAt = time.Now()
		h.reachable = make(map[netip.AddrPort]bool)
	}
	if !h.reachable[to] {
		h.reachable[to], _ = s.config.Loopback.reaches(to)
	}
	return h.reachable[to]
}

// isSettled reports whether a socket's handshake is over, for better or worse.
func isSettled(fd int) bool {
	const synSent = 2
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	return err != nil || info.State != synSent
}

func pendingError(fd int) error {
	errno, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ERROR)
	if errno != 0 {
		return unix.Errno(errno)
	}
	return err
}
