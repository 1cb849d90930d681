package supervisor

import (
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/gitdir"
)

// What follows decides nothing. It finds out what a command could not reach, so
// that the command's reader can be told.

// observeConnect looks at a connect in a network of the sandbox's own.
func (s *Supervisor) observeConnect(c *call, to netip.AddrPort) {
	if isLocal(to) && (!s.hostListens(to.Port()) || listensInside(c, to.Port())) {
		return
	}
	if kind, _ := c.socketKind(); kind.typ == unix.SOCK_STREAM {
		s.judge.Unreachable(to)
	}
}

func (s *Supervisor) hostListens(port uint16) bool {
	if s.hostPorts == nil {
		s.hostPorts = make(map[uint16]bool)
		found, _ := listeners(tcp, 0) // without them, less is explained
		for _, socket := range found {
			s.hostPorts[socket.port] = true
		}
	}
	return s.hostPorts[port]
}

func listensInside(c *call, port uint16) bool {
	for _, listening := range ListeningSockets(int(c.thread)) {
		if listening == port {
			return true
		}
	}
	return false
}

// maxLookups bounds the name lookups that are overheard at a time.
const maxLookups = 16

var nameServers = sync.OnceValue(func() (servers []netip.Addr) {
	for line := range strings.Lines(gitdir.ReadSmall("/etc/resolv.conf")) {
		server, _ := strings.CutPrefix(line, "nameserver")
		if address, err := netip.ParseAddr(strings.TrimSpace(server)); err == nil {
			servers = append(servers, address.WithZone(""))
		}
	}
	return servers
})

func isNameServer(to netip.AddrPort) bool {
	const dnsPort = 53
	return to.Port() == dnsPort && (isLocal(to) || slices.Contains(nameServers(), to.Addr().Unmap()))
}

// overhearLookup puts one end of a socket pair in the place of a resolver's UDP
// socket, and reads its question at the other. It reports whether it did.
func (s *Supervisor) overhearLookup(c *call) bool {
	kind, _ := c.socketKind()
	flags, err := c.socketFlags()
	if kind.typ != unix.SOCK_DGRAM || err != nil || len(s.lookups) == cap(s.lookups) {
		return false
	}
	// Unlike a datagram socket, one of this type can send to nothing but its peer.
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC|flags&unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer unix.Close(pair[0])
	if _, err := s.give(c, pair[0], c.int(0), flags); err != nil {
		unix.Close(pair[1])
		return false
	}
	s.lookups <- struct{}{}
	judge := s.judge
	go func() {
		defer func() { <-s.lookups }()
		// Closed with the question unread, it resets the resolver, which then fails at once.
		defer unix.Close(pair[1])
		if host := peekQuestion(pair[1]); host != "" {
			judge.LookedUp(host)
		}
	}()
	return true
}

// peekQuestion returns the host whose address is asked for, or "".
func peekQuestion(fd int) string {
	deadline := time.Now().Add(5 * time.Second)
	waits := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	for waits[0].Revents == 0 && time.Now().Before(deadline) {
		_, _ = unix.Poll(waits, int(time.Until(deadline).Milliseconds())+1) // a signal may interrupt it
	}
	var query [512]byte
	n, _, err := unix.Recvfrom(fd, query[:], unix.MSG_PEEK|unix.MSG_DONTWAIT)
	if err != nil {
		return ""
	}
	var parser dnsmessage.Parser
	if _, err := parser.Start(query[:n]); err != nil {
		return ""
	}
	question, err := parser.Question()
	if err != nil || question.Type != dnsmessage.TypeA && question.Type != dnsmessage.TypeAAAA {
		return ""
	}
	host := strings.TrimSuffix(question.Name.String(), ".")
	// Many programs ask for their own machine's address, and do without.
	if own, _ := os.Hostname(); strings.HasPrefix(host+".", own+".") {
		return ""
	}
	return host
}
