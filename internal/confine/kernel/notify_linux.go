package kernel

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/confine/policy"
	"example.com/loomtools/internal/confine/supervisor"
	"example.com/loomtools/internal/confine/wire"
)

// unixSocketsSince is the Landlock ABI that can keep commands from the host's
// Unix sockets. Before it, they get none in landlock mode.
const unixSocketsSince = 9

// wholeProcess puts a filter on every thread, since any of them may fork.
const wholeProcess = unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH

// HasUnixSockets reports whether commands get Unix sockets in landlock mode.
func HasUnixSockets() bool { return LandlockABI() >= unixSocketsSince }

// Supervise gives the calling process, a runner, the filter that passes calls up
// to the supervisor. It returns the filter's listener, and the root directory.
//
// It returns no descriptor if none is wanted or none can be had, as when another
// program supervises this one. Commands that share the host's network then get no
// Internet socket at all.
func Supervise(mode policy.Mode, wanted bool) (descriptors []int, err error) {
	if mode == policy.Off {
		return nil, nil
	}
	if wanted {
		if listener, err := listen(notifyProgram(mode)); err == nil {
			root, err := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
			return []int{listener, root}, err
		}
	}
	if _, err := load(unsupervisedProgram(mode), wholeProcess); err != nil {
		return nil, fmt.Errorf("seccomp: %w", err)
	}
	return nil, nil
}

// CanSupervise reports whether commands will be supervised, as far as that can be
// told without starting any.
func CanSupervise(mode policy.Mode) bool {
	// With no filter given the kernel answers EFAULT, and loomtools' own sandbox EBUSY.
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, 0)
	return errno != unix.EBUSY && supervisor.CanRead(mode == policy.Namespaces)
}

func listen(p program) (listener int, err error) {
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | wholeProcess
	// Since Linux 5.19, a signal need not interrupt a call that is being answered.
	listener, err = load(p, flags|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errors.Is(err, unix.EINVAL) {
		return load(p, flags)
	}
	return listener, err
}

var internetFamilies = []uint32{unix.AF_INET, unix.AF_INET6}

// notifyProgram lies over the init's filter, which deals with foreign
// architectures, and whose refusals prevail.
func notifyProgram(mode policy.Mode) program {
	p := program{loadNumber}
	always, opens := supervisor.FileCalls()
	p.on(program{notify}, always...)
	for call, flags := range opens {
		p.on(ifArgument(flags, supervisor.WritingFlags, []uint32{0}, allow, notify), call)
	}
	// Were the supervisor gone, a command's own listener could let these calls through.
	p.on(ifArgument(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, []uint32{0}, allow, fail(unix.EBUSY)), unix.SYS_SECCOMP)

	// An address that is too short to be the Internet's, such as netlink's, needs no look.
	ifLongAddress := ifArgument(2, ^uint32(unix.SizeofSockaddrInet4-1), []uint32{0}, allow, notify)
	p.on(ifLongAddress, unix.SYS_CONNECT)
	if mode == policy.Landlock {
		p.on(ifLongAddress, unix.SYS_BIND)
		p.on(program{notify}, unix.SYS_LISTEN)
		p.on(ifArgument(1, allBits, []uint32{0}, allow, notify), unix.SYS_LANDLOCK_CREATE_RULESET) // 0 asks for the version
		p.on(ifArgument(0, allBits, internetFamilies, notify, allow), unix.SYS_SOCKET)
	}
	if mode == policy.Landlock && supervisor.CarriesUDP() {
		p.on(ifArgument(5, ^uint32(unix.SizeofSockaddrInet4-1), []uint32{0}, allow, notify), unix.SYS_SENDTO)
		p.on(ifArgument(2, wire.Unheld, []uint32{0}, notify, allow), unix.SYS_SENDMSG) // Landlock judges the others
		p.on(program{notify}, unix.SYS_SENDMMSG)
	}
	return append(p, allow)
}

func unsupervisedProgram(mode policy.Mode) program {
	p := program{loadNumber}
	if mode == policy.Landlock {
		p.on(ifArgument(0, allBits, internetFamilies, fail(unix.EACCES), allow), unix.SYS_SOCKET)
	}
	return append(p, allow)
}
