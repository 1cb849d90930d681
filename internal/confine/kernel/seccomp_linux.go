package kernel

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/confine/policy"
)

// The filter is assembled here, since the ready-made policy compilers let a
// foreign architecture through and compare 64 bits where the kernel reads 32.

// Offsets in struct seccomp_data. Both architectures are little-endian.
const (
	numberOffset = 0
	archOffset   = 4
	argsOffset   = 16
)

const allBits = ^uint32(0)

type program []bpf.Instruction

var (
	loadNumber = bpf.LoadAbsolute{Off: numberOffset, Size: 4}

	allow  = bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	notify = bpf.RetConstant{Val: unix.SECCOMP_RET_USER_NOTIF}
)

func fail(errno unix.Errno) bpf.Instruction {
	return bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)}
}

// on runs body, which must return, for each of the system calls.
func (p *program) on(body program, calls ...uint32) {
	for i, call := range calls {
		jump := bpf.JumpIf{Cond: bpf.JumpEqual, Val: call, SkipTrue: uint8(len(calls) - i - 1)}
		if i == len(calls)-1 {
			jump.SkipFalse = uint8(len(body))
		}
		*p = append(*p, jump)
	}
	*p = append(*p, body...)
}

// ifArgument returns then if the masked argument is one of the values.
func ifArgument(index, mask uint32, values []uint32, then, otherwise bpf.Instruction) program {
	p := program{bpf.LoadAbsolute{Off: argsOffset + 8*index, Size: 4}, bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: mask}}
	p.on(program{then}, values...)
	return append(p, otherwise)
}

// seccompProgram returns the init's filter, which every command inherits.
func seccompProgram(mode policy.Mode, abi int) (program, error) {
	arch, known := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !known {
		return nil, fmt.Errorf("no filter for %s", runtime.GOARCH)
	}
	const x32 = 0x40000000
	p := program{
		bpf.LoadAbsolute{Off: archOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: arch, SkipTrue: 1},
		bpf.RetConstant{Val: unix.SECCOMP_RET_KILL_PROCESS},
		loadNumber,
		bpf.JumpIf{Cond: bpf.JumpGreaterOrEqual, Val: x32, SkipFalse: 1},
		fail(unix.ENOSYS),
	}
	// io_uring opens sockets past this filter. Programs fall back when it is missing.
	p.on(program{fail(unix.ENOSYS)}, unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER)
	p.on(program{fail(unix.EPERM)},
		unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT,
		unix.SYS_FSOPEN, unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR, unix.SYS_OPEN_TREE_ATTR, unix.SYS_SETNS,
		unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_BPF, unix.SYS_USERFAULTFD, unix.SYS_SYSLOG,
		unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY)
	// These type into a terminal.
	p.on(ifArgument(1, allBits, []uint32{unix.TIOCSTI, unix.TIOCLINUX}, fail(unix.EPERM), allow), unix.SYS_IOCTL)

	// Other families, such as vsock, reach past a network namespace. In landlock mode,
	// each runner adds a filter that takes the Internet's away again: see Supervise.
	families := []uint32{unix.AF_NETLINK, unix.AF_INET, unix.AF_INET6}
	if mode == policy.Namespaces || abi >= unixSocketsSince {
		families = append(families, unix.AF_UNIX)
	} else { // an unconnected datagram socket can send to any path
		connected := []uint32{unix.SOCK_STREAM, unix.SOCK_SEQPACKET}
		p.on(ifArgument(1, 0xf, connected, allow, fail(unix.EACCES)), unix.SYS_SOCKETPAIR)
	}
	p.on(ifArgument(0, allBits, families, allow, fail(unix.EACCES)), unix.SYS_SOCKET)
	if mode != policy.Namespaces {
		p.protectHost(abi)
	}
	return append(p, allow), nil
}

// protectHost refuses what namespaces would have kept apart from the host.
func (p *program) protectHost(abi int) {
	// Fast Open connects without a connect, which neither Landlock nor the supervisor sees.
	withoutFastOpen := func(flags uint32) program {
		return ifArgument(flags, unix.MSG_FASTOPEN, []uint32{0}, allow, fail(unix.EOPNOTSUPP))
	}
	p.on(withoutFastOpen(2), unix.SYS_SENDMSG)
	p.on(withoutFastOpen(3), unix.SYS_SENDTO, unix.SYS_SENDMMSG)
	// System V objects and other processes' limits.
	p.on(program{fail(unix.EPERM)},
		unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV,
		unix.SYS_MSGCTL, unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL)
	p.on(ifArgument(0, allBits, []uint32{0}, allow, fail(unix.EPERM)), unix.SYS_PRLIMIT64)
	if abi >= 3 {
		return
	}
	// Landlock does not yet see truncation.
	truncating := func(flags uint32) program {
		withoutWriting := []uint32{unix.O_TRUNC, unix.O_ACCMODE | unix.O_TRUNC}
		return ifArgument(flags, unix.O_ACCMODE|unix.O_TRUNC, withoutWriting, fail(unix.EACCES), allow)
	}
	p.on(program{fail(unix.EACCES)}, unix.SYS_TRUNCATE)
	p.on(program{fail(unix.ENOSYS)}, unix.SYS_OPENAT2)
	p.on(truncating(2), unix.SYS_OPENAT)
	if runtime.GOARCH == "amd64" {
		const open = 2 // arm64 has no such call
		p.on(truncating(1), open)
	}
}

// applySeccomp filters the calling thread, and all that it starts.
func applySeccomp(mode policy.Mode, abi int) error {
	p, err := seccompProgram(mode, abi)
	if err == nil {
		_, err = load(p, 0)
	}
	return err
}

// load installs a filter, and returns its listener if the flags ask for one.
func load(p program, flags uintptr) (listener int, err error) {
	raw, err := bpf.Assemble(p)
	if err != nil {
		return 0, err
	}
	filter := make([]unix.SockFilter, len(raw))
	for i, in := range raw {
		filter[i] = unix.SockFilter{Code: in.Op, Jt: in.Jt, Jf: in.Jf, K: in.K}
	}
	loaded := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	// Without SPEC_ALLOW, older kernels slow every filtered process down.
	flags |= unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&loaded)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}
