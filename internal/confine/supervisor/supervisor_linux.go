package supervisor

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/gitdir"
)

// Supervisor answers the calls of one runner's commands.
type Supervisor struct {
	config     Config
	stop       int            // an eventfd that ends serve
	pending    sync.WaitGroup // calls that are answered in the background
	handshakes handshakes
	// waitingOpens has an entry for each open that is retried in the background.
	waitingOpens chan struct{}

	mu       sync.Mutex // held while a call is judged
	judge    Judge      // nil between commands
	closed   bool
	sockets  socketTable
	peerings peerings
	// hostPorts holds the ports that the host listens on. It is filled when a
	// command first needs it.
	hostPorts map[uint16]bool
	lookups   chan struct{} // bounds the name lookups that are overheard at a time
	links     threadLinks
	buffer    [unix.PathMax]byte
	// fillingDir is the directory that the last path lay in, if that named a new file. The
	// next one that is missing there needs no look at the directory. Should that be gone
	// meanwhile, a write is heard that then fails, as any may.
	fillingDir string

	// These serve the changes that the supervisor performs.
	callerStatus statusFile
	umask        *uint32 // this process's, or nil
	hasMarked    bool    // whether any process has been marked selfConfined
	interrupted  interruptedCalls
	removed      removedFiles
}

// CanRead reports whether this process may read its descendants' memory, without
// which it cannot supervise them. ownNamespace says that they are in a user
// namespace that it made.
func CanRead(ownNamespace bool) bool {
	switch strings.TrimSpace(gitdir.ReadSmall("/proc/sys/kernel/yama/ptrace_scope")) {
	case "2": // it takes CAP_SYS_PTRACE
		if !ownNamespace && os.Geteuid() != 0 {
			return false
		}
	case "3":
		return false
	}
	return true
}

// Start answers a listener in the background, until Close.
func Start(config Config) (*Supervisor, error) {
	stop, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		unix.Close(config.Listener)
		unix.Close(config.Root)
		return nil, err
	}
	// Since Linux 6.6 a call can be handed over without a change of processor.
	_ = unix.IoctlSetInt(config.Listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	s := &Supervisor{config: config, stop: stop, lookups: make(chan struct{}, maxLookups)}
	s.handshakes.slots = make(chan struct{}, maxHandshakes)
	s.waitingOpens = make(chan struct{}, maxWaitingOpens)
	s.interrupted = make(interruptedCalls)
	go s.serve()
	return s, nil
}

// Follow gives the calls that come from now on to a judge, or with nil to nobody.
// It waits for a change that is being judged.
func (s *Supervisor) Follow(judge Judge) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.judge = judge
	s.hostPorts = nil
	s.umask = nil
	s.fillingDir = ""
	clear(s.interrupted)
	s.closeHeld()
}

// closeHeld closes the descriptors that it has kept for a command.
func (s *Supervisor) closeHeld() {
	s.callerStatus.close()
	s.sockets.clear()
	s.links.close()
	s.removed.free()
	s.peerings.clear()
}

// Close ends the supervision. Every call that the filter holds fails from then on.
func (s *Supervisor) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		_, _ = unix.Write(s.stop, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // an eventfd always takes it
	}
	s.closed = true
}

func (s *Supervisor) serve() {
	defer s.release()
	waits := []unix.PollFd{
		{Fd: int32(s.config.Listener), Events: unix.POLLIN},
		{Fd: int32(s.stop), Events: unix.POLLIN},
	}
	for {
		_, err := unix.Poll(waits, s.patience())
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil, waits[1].Revents != 0, waits[0].Revents&unix.POLLHUP != 0:
			return
		case waits[0].Revents&unix.POLLIN != 0:
			s.answerAll()
		}
	}
}

// answerAll answers the call that waits, and then those that follow for as long as
// there is nothing else to wait for. That spares each of them a poll.
func (s *Supervisor) answerAll() {
	for c := s.receive(); c != nil; c = s.receive() {
		s.answer(c)
		if !receivingEnds() || s.patience() >= 0 {
			return
		}
	}
}

// receivingEnds reports whether a receive ends when the last process has exited, as it does
// since Linux 6.11. Landlock's ABI alone does not tell, since vendors add newer ones to older kernels.
var receivingEnds = sync.OnceValue(func() bool {
	const abiOfLaterKernels = 6
	var system unix.Utsname
	var major, minor int
	if unix.Uname(&system) == nil {
		_, _ = fmt.Sscanf(unix.ByteSliceToString(system.Release[:]), "%d.%d", &major, &minor) // else it counts as old
	}
	isLate := major > 6 || major == 6 && minor >= 11
	return isLate && landlockABI() >= abiOfLaterKernels
})

// patience returns how many milliseconds serve may wait for a call, or -1 for ever.
func (s *Supervisor) patience() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	holdsPorts := s.sockets.expire()
	switch {
	case s.closed:
		return 0
	case s.peerings.check(s.config.Loopback):
		return int(peeringCheck.Milliseconds())
	case holdsPorts:
		return int(boundFor.Milliseconds())
	}
	return -1
}

func (s *Supervisor) release() {
	s.pending.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.closeHeld()
	unix.Close(s.config.Listener)
	unix.Close(s.config.Root)
	unix.Close(s.stop)
}

// receive returns nil if a signal has interrupted the call, or no process is left.
func (s *Supervisor) receive() *call {
	c := new(call)
	if _, err := s.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(c)); err != nil {
		return nil
	}
	return c
}

func (s *Supervisor) answer(c *call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.judge == nil || s.closed { // the command was given up for lost, and is being killed
		s.reply(c, failure(unix.EPERM))
		return
	}
	switch c.number {
	case unix.SYS_SOCKET:
		s.reply(c, s.socket(c))
	case unix.SYS_BIND:
		s.reply(c, s.bind(c))
	case unix.SYS_LISTEN:
		s.reply(c, s.listen(c))
	case unix.SYS_CONNECT:
		s.reply(c, s.connect(c))
	case unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_SENDMMSG:
		s.reply(c, s.send(c))
	case unix.SYS_LANDLOCK_CREATE_RULESET:
		s.reply(c, s.createRuleset(c))
	default:
		s.reply(c, s.changeFile(c))
	}
}

// call is the kernel's struct seccomp_notif.
type call struct {
	id        uint64
	thread, _ uint32
	number, _ uint32
	_         uint64
	args      [6]uint64
}

// answer is the kernel's struct seccomp_notif_resp.
type answer struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

var (
	// proceed lets the kernel carry the call out.
	proceed = answer{flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	// later sends nothing: the call has been answered, or will be in the background.
	later = answer{flags: ^uint32(0)}
)

// failure fails a call, or lets it return 0 if err is nil.
func failure(err error) answer {
	if err == nil {
		return answer{}
	}
	errno, ok := errors.AsType[unix.Errno](err)
	if !ok {
		errno = unix.EIO
	}
	return answer{errno: -int32(errno)}
}

// reply reports false if the thread has been killed or interrupted meanwhile.
func (s *Supervisor) reply(c *call, a answer) (arrived bool) {
	if a == later {
		return true
	}
	a.id = c.id
	_, err := s.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&a))
	return err == nil
}

// waiting reports whether a call still waits. If so, its thread's id has not been
// given to another, and what was read through that id is the command's.
func (s *Supervisor) waiting(c *call) bool {
	_, err := s.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id))
	return err == nil
}

// give copies a descriptor into the calling process: in place of target or, for -1,
// as a new one, whose number it returns. Of the flags, it heeds O_CLOEXEC.
func (s *Supervisor) give(c *call, fd, target, flags int) (int, error) {
	add := addition{id: c.id, source: uint32(fd), fdFlags: uint32(flags & unix.O_CLOEXEC)}
	if target >= 0 {
		add.flags = unix.SECCOMP_ADDFD_FLAG_SETFD
		add.target = uint32(target)
	}
	return s.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&add))
}

// giveAsAnswer gives a new descriptor, and has the call return it. It needs Linux 5.14.
func (s *Supervisor) giveAsAnswer(c *call, fd, flags int) error {
	add := addition{id: c.id, flags: unix.SECCOMP_ADDFD_FLAG_SEND, source: uint32(fd), fdFlags: uint32(flags & unix.O_CLOEXEC)}
	_, err := s.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&add))
	return err
}

// addition is the kernel's struct seccomp_notif_addfd.
type addition struct {
	id                             uint64
	flags, source, target, fdFlags uint32
}

func (s *Supervisor) ioctl(request uintptr, argument unsafe.Pointer) (int, error) {
	for {
		result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(s.config.Listener), request, uintptr(argument))
		if errno == 0 {
			return int(result), nil
		}
		if errno != unix.EINTR {
			return 0, errno
		}
	}
}

// int returns an argument that the kernel takes for a C int.
func (c *call) int(index int) int { return int(int32(c.args[index])) }

// proc returns the path of one of the calling thread's entries in /proc.
func (c *call) proc(name string) string { return "/proc/" + strconv.Itoa(int(c.thread)) + "/" + name }

// descriptor returns the path in /proc of one of the calling thread's descriptors.
func (c *call) descriptor(fd int) string { return c.proc("fd/" + strconv.Itoa(fd)) }

// directory is descriptor for an argument that can be AT_FDCWD.
func (c *call) directory(fd int) string {
	if fd == unix.AT_FDCWD {
		return c.proc("cwd")
	}
	return c.descriptor(fd)
}

// field returns the words of a "name:" line in one of the thread's files in /proc.
func (c *call) field(file, name string) []string {
	_, rest, _ := strings.Cut(gitdir.ReadSmall(c.proc(file)), "\n"+name+":")
	line, _, _ := strings.Cut(rest, "\n")
	return strings.Fields(line)
}
