package box

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/confine/kernel"
	"example.com/loomtools/internal/confine/supervisor"
	"example.com/loomtools/internal/testkit"
)

var sharedNetwork = []Mode{Landlock}

// withSockets wraps a Python program that uses sockets.
func withSockets(program string) string {
	return python(`import errno, select, time; from socket import *
def server(host="127.0.0.1", port=0, backlog=8):
  s = socket(AF_INET6 if ":" in host else AF_INET); s.bind((host, port)); s.listen(backlog); return s
def port(s): return s.getsockname()[1]
def talk(s, host, client=None):
  c = client or socket(AF_INET6 if ":" in host else AF_INET); c.connect((host, port(s))); c.send(b"x")
  a, peer = s.accept(); assert a.recv(1) == b"x" and peer[1] == port(c); return c
def fails(number, do, *args):
  try: do(*args)
  except OSError as e: assert e.errno == number, e
  else: assert False, "it succeeded"
` + program)
}

// The sandbox is off in one of the modes, so that the kernel vouches for each case.
func TestLoopbackBehavesAsTheKernels(t *testing.T) {
	cases := map[string]string{
		"a picked port":       `talk(server(), "127.0.0.1"); talk(server("127.0.0.2"), "127.0.0.2")`,
		"any address":         `s = server("0.0.0.0"); talk(s, "127.0.0.1"); talk(s, "0.0.0.0")`,
		"listen with no bind": `s = socket(); s.listen(); talk(s, "127.0.0.1")`,
		"a free port again":   `s = socket(); s.bind(("127.0.0.1", 0)); p = port(s); s.close(); talk(server(port=p), "127.0.0.1")`,
		"a port in use": `s = socket(); s.bind(("127.0.0.1", 0)); fails(errno.EADDRINUSE, socket().bind, s.getsockname())
s.listen(); talk(s, "127.0.0.1")`,
		"a closed server": `s = server(); at = s.getsockname(); s.close(); fails(errno.ECONNREFUSED, socket().connect, at)`,
		"options": `c = socket(); c.setsockopt(IPPROTO_TCP, TCP_NODELAY, 1); c.bind(("127.0.0.3", 0)); talk(server(), "127.0.0.1", c)
assert c.getsockopt(IPPROTO_TCP, TCP_NODELAY) and c.getsockname()[0] == "127.0.0.3" and os.get_blocking(c.fileno())`,
		"no blocking": `s = server(); c = socket(); c.setblocking(False); poll = select.epoll(); poll.register(c, select.EPOLLIN)
assert c.connect_ex(s.getsockname()) == errno.EINPROGRESS; s.accept()[0].send(b"x"); assert poll.poll(60)
assert c.connect_ex(s.getsockname()) in (0, errno.EISCONN) and c.recv(1) == b"x"`,
		"an end that arrives": `s = server(); c = create_connection(s.getsockname()); c.close(); assert s.accept()[0].recv(1) == b""`,
		"a shared port": `a, b = socket(), socket()
for s in a, b: s.setsockopt(SOL_SOCKET, SO_REUSEPORT, 1)
a.bind(("127.0.0.1", 0)); a.listen(); b.bind(a.getsockname()); b.listen(); create_connection(a.getsockname())`,
		"a full backlog": `s = server(backlog=0); cs = [socket() for _ in range(4)]
for c in cs: c.setblocking(False); c.connect_ex(s.getsockname())
talk(server(), "127.0.0.1")`,
		"a wait for the backlog": `import threading; s = server(backlog=0); first = create_connection(s.getsockname())
threading.Timer(0.2, s.accept).start(); create_connection(s.getsockname())`,
		"many sockets": `s = server(); idle = [socket() for _ in range(300)]; talk(s, "127.0.0.1", idle[0]); talk(s, "127.0.0.1", idle[-1])`,
		"interfaces":   `assert if_nameindex() and if_nametoindex("lo"); socket(type=SOCK_DGRAM).bind(("0.0.0.0", 0))`,
	}
	if listener, err := net.Listen("tcp", "[::1]:0"); err == nil {
		listener.Close()
		cases["IPv6"] = `talk(server("::1"), "::1")`
		cases["both families"] = `s = server("::"); talk(s, "::1"); talk(s, "127.0.0.1"); talk(s, "::ffff:127.0.0.1")`
	}
	var program strings.Builder
	for name, steps := range cases {
		fmt.Fprintf(&program, "print(%q, flush=True)\n%s\n", name, steps)
	}
	eachMode(t, allModes, func(f *fixture) {
		needProgram(f.T, "python3")
		f.succeeds(withSockets(program.String()))
		f.explains("", "")
	})
}

func needUDP(f *fixture) {
	needProgram(f.T, "python3")
	sharesNetwork := f.config.Mode == Landlock || !kernel.CanSupervise(Landlock) // the tests may be confined themselves
	if sharesNetwork && !supervisor.CarriesUDP() {
		testkit.NotApplicable(f.T, "this machine's landlock mode has no UDP")
	}
}

func TestDatagramsBehaveAsTheKernels(t *testing.T) {
	eachMode(t, allModes, func(f *fixture) {
		needUDP(f)
		f.succeeds(withSockets(`setdefaulttimeout(60)
def udp(): return socket(type=SOCK_DGRAM)
s = udp(); s.bind(("0.0.0.0", 0)); at = ("127.0.0.1", port(s)); c = udp()
assert c.sendto(b"ask", at) == 3; data, peer = s.recvfrom(9); s.sendto(data + b"ed", peer); assert c.recvfrom(9) == (b"asked", at)
assert c.sendmsg([b"a", b"", b"bc"], [(SOL_UDP, 103, bytes([2, 0]))], 0, at) == 3 and (s.recv(9), s.recv(9)) == (b"ab", b"c")
c.sendto(b"", at); assert s.recv(9) == b""; fails(errno.EMSGSIZE, c.sendto, bytes(70000), at); fails(errno.EADDRINUSE, udp().bind, at)
c.connect(at); assert libc.connect(c.fileno(), bytes(16), 16) == 0; c.connect(at); os.write(c.fileno(), b"w"); c.sendmsg([b"m"]); assert (s.recv(9), s.recv(9)) == (b"w", b"m")
own = c.getsockname(); s.close(); c.send(b"x"); fails(errno.ECONNREFUSED, c.recv, 9); c.close(); udp().bind(own)`))
		if listener, err := net.ListenPacket("udp", "[::1]:0"); err == nil {
			listener.Close()
			f.succeeds(withSockets(`s = socket(AF_INET6, SOCK_DGRAM); s.bind(("::", 0)); s.settimeout(60)
for host in "::1", "::ffff:127.0.0.1": s.sendto(b"x", (host, port(s))); assert s.recvfrom(9)[1][0] == host`))
		}
		if _, err := exec.LookPath("node"); err == nil { // it sends with sendmmsg
			f.succeeds(`node -e 'const s = require("dgram").createSocket("udp4"); let n = 0
				s.on("message", () => ++n == 3 && s.close()).bind(0, () => [1, 2, 3].forEach(() => s.send("x", s.address().port)))'`)
		}
		f.explains("", "")
	})
}

func TestAUDPPortPassesBackToTheHost(t *testing.T) {
	eachMode(t, sharedNetwork, func(f *fixture) {
		needUDP(f)
		p, r := f.start(withSockets(`s, c = socket(type=SOCK_DGRAM), socket(type=SOCK_DGRAM)
s.bind(("127.0.0.1", 0)); at = s.getsockname(); c.connect(at); s.close(); print("%s:%d" % at, flush=True)
try:
  while c.getpeername(): time.sleep(0.01)
except OSError: fails(errno.EACCES, c.connect, at); print("cut off")`))
		service, err := net.ListenPacket("udp", f.line(r))
		must(f.T, err)
		defer service.Close()
		if got := f.rest(r); got != "cut off\n" {
			f.Error(got)
		}
		f.await(p.Done())
		f.explains("", "UDP port")
	})
}

func TestUsualClientsReachAnAllowedPort(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		allowed := f.webServer()
		f.config.AllowNet = []string{allowed}
		for program, client := range map[string]string{
			"python3": `python3 -c 'import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())' `,
			"node":    `node -e 'fetch(process.argv[1]).then(r => r.text()).then(console.log)' `,
		} {
			needProgram(f.T, program)
			if got := f.succeeds(client + "http://" + allowed + "/p"); strings.TrimSpace(got) != "got /p" {
				f.Errorf("%s: %q", program, got)
			}
		}
		// The same port on another address is what a Landlock rule would let through.
		_, port, _ := net.SplitHostPort(allowed)
		f.fails("$ACTOR act dial tcp " + f.listen("tcp", "127.0.0.2:"+port).String())
	})
}

// hostService is a TCP and a UDP server of the host's, on ports that commands
// find in $PORT and $UDP_PORT. It returns whether anything has come to either.
func (f *fixture) hostService() (reached func() bool) {
	tcp, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	must(f.T, err)
	udp, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	must(f.T, err)
	for name, fd := range map[string]int{"PORT": tcp, "UDP_PORT": udp} {
		f.Cleanup(func() { unix.Close(fd) })
		must(f.T, unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
		must(f.T, unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1))
		at, err := unix.Getsockname(fd)
		must(f.T, err)
		f.setenv(fmt.Sprint(name, "=", at.(*unix.SockaddrInet4).Port))
	}
	must(f.T, unix.Listen(tcp, 128))
	return func() bool {
		waiting := []unix.PollFd{{Fd: int32(tcp), Events: unix.POLLIN}, {Fd: int32(udp), Events: unix.POLLIN}}
		n, err := unix.Poll(waiting, 0)
		must(f.T, err)
		return n > 0
	}
}

func TestTheHostsServicesStayOutOfReach(t *testing.T) {
	testkit.NeedSupervisor(t) // else even the twins are confined
	t.Parallel()
	const to = `to = ("127.0.0.1", int(os.environ["PORT"])); udp = ("127.0.0.1", int(os.environ["UDP_PORT"]))` + "\n"
	for name, attempt := range map[string]string{
		"plainly":              withSockets(to + `socket().connect(to)`),
		"by the wildcard":      withSockets(to + `socket().connect(("0.0.0.0", to[1]))`),
		"from beside its port": withSockets(to + `s = server("127.0.0.2", to[1]); socket().connect(to)`),
		"by Fast Open":         withSockets(to + `socket().sendto(b"x", MSG_FASTOPEN, to)`),
		"by UDP":               withSockets(to + `socket(type=SOCK_DGRAM).sendto(b"x", udp)`),
		"by connected UDP":     withSockets(to + `s = socket(type=SOCK_DGRAM); s.connect(udp); s.send(b"x")`),
		"by a UDP message":     withSockets(to + `socket(type=SOCK_DGRAM).sendmsg([b"x"], [], 0, udp)`),
		"by unread UDP":        withSockets(to + `s = socket(type=SOCK_DGRAM); libc.prctl(4, 0); s.sendto(b"x", udp)`),
		"by a race in UDP":     "$ACTOR act race $UDP_PORT udp",
		"unread":               withSockets(to + `s = socket(); libc.prctl(4, 0); s.connect(to)`), // not dumpable
		"by a race":            "$ACTOR act race $PORT tcp",
	} {
		t.Run(name, func(t *testing.T) {
			eachMode(t, []Mode{Landlock, Off}, func(f *fixture) {
				needProgram(f.T, "python3")
				reached := f.hostService()
				_, output := f.run(attempt)
				if reached() != (f.config.Mode == Off) {
					f.Errorf("reached: %v\n%s", reached(), output)
				}
			})
		})
	}
}

func TestSocketsAreTiedToTheLoopback(t *testing.T) {
	eachMode(t, sharedNetwork, func(f *fixture) {
		needProgram(f.T, "python3")
		f.hostService()
		f.succeeds(withSockets(`s = server("0.0.0.0"); assert s.getsockopt(SOL_SOCKET, SO_BINDTODEVICE, 16) == b"lo\0"
fails(errno.EPERM, s.setsockopt, SOL_SOCKET, SO_BINDTODEVICE, b"")
fails(errno.EPROTONOSUPPORT, socket, AF_INET, SOCK_STREAM, 262); fails(errno.EACCES, socket, AF_INET, SOCK_RAW, 1)
s = socket(); s.setsockopt(SOL_SOCKET, SO_REUSEPORT, 1)
fails(errno.EADDRINUSE, s.bind, ("127.0.0.1", int(os.environ["PORT"])))`))
		f.explains("", "Use another")
	})
}

// race connects or sends again and again to an address in memory, which another goroutine
// keeps changing: to a port of its own, to a Unix socket, and to the given port.
func race(port, protocol string) error {
	own, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	go greet(own)
	other, _ := strconv.Atoi(port)
	head := func(family uint32, port int) uint32 { return family | uint32(port>>8)<<16 | uint32(port&0xff)<<24 }
	heads := []uint32{head(unix.AF_INET, own.Addr().(*net.TCPAddr).Port), head(unix.AF_INET, other), head(unix.AF_UNIX, 0)}
	var address [4]atomic.Uint32 // a sockaddr_in
	address[1].Store(127 | 1<<24)
	go func() {
		for i := 0; ; i++ {
			address[0].Store(heads[i%len(heads)])
		}
	}()
	kind := map[string]int{"tcp": unix.SOCK_STREAM, "udp": unix.SOCK_DGRAM}[protocol]
	deadline := time.Now().Add(time.Second / 2)
	for attempt := 0; attempt < 60 || attempt < 3000 && time.Now().Before(deadline); attempt++ {
		fd, err := unix.Socket(unix.AF_INET, kind|unix.SOCK_NONBLOCK, 0)
		if err != nil {
			return err
		}
		address[0].Store(heads[attempt%len(heads)]) // in case the other goroutine gets no processor
		if kind == unix.SOCK_DGRAM {
			_, _, _ = unix.Syscall6(unix.SYS_SENDTO, uintptr(fd), 0, 0, 0, uintptr(unsafe.Pointer(&address)), unsafe.Sizeof(address))
		} else {
			_, _, _ = unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(&address)), unsafe.Sizeof(address))
		}
		unix.Close(fd)
	}
	return nil
}

func TestAPortPassesBackToTheHost(t *testing.T) {
	eachMode(t, sharedNetwork, func(f *fixture) {
		p, r := f.start("exec $ACTOR act serve tcp 127.0.0.1:0")
		address := f.line(r)
		port := int(netip.MustParseAddrPort(address).Port())
		if open := p.OpenPorts(); !slices.Equal(open, []int{port}) {
			f.Errorf("OpenPorts = %v, want %d", open, port)
		}
		p.Stop()
		f.await(p.Done())
		f.listen("tcp", address)
		f.explains(f.fails("$ACTOR act dial tcp "+address), "--allow-net "+address)
		if conn, err := f.box.Dial(f.Context(), port); err == nil {
			conn.Close()
			f.Error("Dial took the host's server for a command's")
		}
	})
}

func TestTheCallersListenersServeOnlyCommands(t *testing.T) {
	eachMode(t, sharedNetwork, func(f *fixture) {
		live, err := f.sandbox().liveSession(f.Context())
		must(f.T, err)
		listener, err := live.listen("127.0.0.1:0")
		must(f.T, err)
		defer listener.Close()
		go greet(listener)
		f.succeeds("$ACTOR act dial tcp " + listener.Addr().String() + " | grep hello")
		conn, err := net.Dial("tcp", listener.Addr().String())
		must(f.T, err)
		defer conn.Close()
		if got := f.rest(conn); got != "" {
			f.Errorf("a program of the host's read %q", got)
		}
	})
}

// A sandbox inside a sandbox cannot have a seccomp listener.
func TestWithoutASupervisorThereAreNoSockets(t *testing.T) {
	eachMode(t, sharedNetwork, func(f *fixture) {
		if kernel.LandlockABI() < 3 {
			testkit.NotApplicable(f.T, "an older kernel's filter is too strict for a second sandbox")
		}
		got := f.succeeds(`mkdir inner state; XDG_STATE_HOME=$PWD/state $ACTOR act nested inner`)
		if !strings.HasPrefix(got, "hears: false") || !strings.Contains(got, "socket: permission denied") {
			f.Errorf("the inner sandbox: %s", got)
		}
		got = f.fails(`mkdir inner/.git; XDG_STATE_HOME=$PWD/state $ACTOR act nested inner`)
		testkit.Contains(f.T, got, "inside another sandbox", "cannot protect "+f.path("ws/inner/.git"))
	})
}

// nested tries to make a socket in a sandbox of its own.
func nested(root string) error {
	self := os.Getenv("ACTOR")
	box, err := New(Config{Mode: Landlock, Root: root, AllowRead: []string{self}})
	if err != nil {
		return err
	}
	defer box.Close()
	fmt.Println("hears:", box.Hears(context.Background()))
	p, err := box.Start(context.Background(), Command{Args: []string{self, "act", "dial", "tcp", "127.0.0.1:0"}, Stderr: os.Stdout})
	if err == nil {
		p.Wait()
	}
	return err
}
