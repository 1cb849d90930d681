package kernel

import (
	"encoding/binary"
	"runtime"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/confine/policy"
)

func nativeArch() uint32 {
	if runtime.GOARCH == "arm64" {
		return unix.AUDIT_ARCH_AARCH64
	}
	return unix.AUDIT_ARCH_X86_64
}

// verdict runs the filter on one system call. The VM loads big-endian words where
// the kernel loads native ones, so each word is swapped in its place.
func verdict(t *testing.T, mode policy.Mode, abi int, arch, call uint32, args ...uint64) uint32 {
	t.Helper()
	p, err := seccompProgram(mode, abi)
	if err != nil {
		t.Fatal(err)
	}
	vm, err := bpf.NewVM(p)
	if err != nil {
		t.Fatal(err)
	}
	data := make([]byte, 64)
	binary.BigEndian.PutUint32(data[numberOffset:], call)
	binary.BigEndian.PutUint32(data[archOffset:], arch)
	for i, arg := range args {
		binary.BigEndian.PutUint32(data[argsOffset+8*i:], uint32(arg))
		binary.BigEndian.PutUint32(data[argsOffset+8*i+4:], uint32(arg>>32))
	}
	result, err := vm.Run(data)
	if err != nil {
		t.Fatal(err)
	}
	return uint32(result)
}

func TestSeccomp(t *testing.T) {
	const high = 1 << 32 // the kernel ignores these bits of an int
	const eperm, eacces, enosys, enotsup = unix.EPERM, unix.EACCES, unix.ENOSYS, unix.EOPNOTSUPP
	settings := [...]struct {
		mode policy.Mode
		abi  int
	}{{policy.Namespaces, 1}, {policy.Landlock, 2}, {policy.Landlock, 8}, {policy.Landlock, 9}}
	type want = [len(settings)]unix.Errno
	for _, c := range []struct {
		name string
		call uint32
		args []uint64
		want want
	}{
		{"read", unix.SYS_READ, nil, want{}},
		{"x32", 0x40000000 | unix.SYS_SOCKET, nil, want{enosys, enosys, enosys, enosys}},
		{"io_uring", unix.SYS_IO_URING_SETUP, nil, want{enosys, enosys, enosys, enosys}},
		{"mount", unix.SYS_MOUNT, nil, want{eperm, eperm, eperm, eperm}},
		{"mount_setattr", unix.SYS_MOUNT_SETATTR, nil, want{eperm, eperm, eperm, eperm}},
		{"keyring", unix.SYS_REQUEST_KEY, nil, want{eperm, eperm, eperm, eperm}},
		{"typing", unix.SYS_IOCTL, []uint64{0, high | unix.TIOCSTI}, want{eperm, eperm, eperm, eperm}},
		{"window size", unix.SYS_IOCTL, []uint64{0, unix.TIOCGWINSZ}, want{}},
		{"IPv4", unix.SYS_SOCKET, []uint64{high | unix.AF_INET}, want{}},
		{"IPv6", unix.SYS_SOCKET, []uint64{unix.AF_INET6}, want{}},
		{"Fast Open", unix.SYS_SENDTO, []uint64{0, 0, 0, unix.MSG_FASTOPEN}, want{0, enotsup, enotsup, enotsup}},
		{"vsock", unix.SYS_SOCKET, []uint64{unix.AF_VSOCK}, want{eacces, eacces, eacces, eacces}},
		{"Unix", unix.SYS_SOCKET, []uint64{unix.AF_UNIX}, want{0, eacces, eacces, 0}},
		{"stream pair", unix.SYS_SOCKETPAIR, []uint64{unix.AF_UNIX, unix.SOCK_STREAM | unix.SOCK_CLOEXEC}, want{}},
		{"datagram pair", unix.SYS_SOCKETPAIR, []uint64{unix.AF_UNIX, unix.SOCK_DGRAM}, want{0, eacces, eacces, 0}},
		{"System V", unix.SYS_SHMGET, nil, want{0, eperm, eperm, eperm}},
		{"own limits", unix.SYS_PRLIMIT64, []uint64{0}, want{}},
		{"another's limits", unix.SYS_PRLIMIT64, []uint64{1}, want{0, eperm, eperm, eperm}},
		{"truncate", unix.SYS_TRUNCATE, nil, want{0, eacces, 0, 0}},
		{"openat2", unix.SYS_OPENAT2, nil, want{0, enosys, 0, 0}},
		{"truncating read", unix.SYS_OPENAT, []uint64{0, 0, unix.O_TRUNC | unix.O_CLOEXEC}, want{0, eacces, 0, 0}},
		{"truncating write", unix.SYS_OPENAT, []uint64{0, 0, unix.O_TRUNC | unix.O_WRONLY}, want{}},
	} {
		for i, s := range settings {
			expected := uint32(unix.SECCOMP_RET_ALLOW)
			if c.want[i] != 0 {
				expected = unix.SECCOMP_RET_ERRNO | uint32(c.want[i])
			}
			if got := verdict(t, s.mode, s.abi, nativeArch(), c.call, c.args...); got != expected {
				t.Errorf("%s under %v: %#x, want %#x", c.name, s, got, expected)
			}
			for _, foreign := range []uint32{unix.AUDIT_ARCH_I386, unix.AUDIT_ARCH_ARM} {
				if got := verdict(t, s.mode, s.abi, foreign, c.call, c.args...); got != unix.SECCOMP_RET_KILL_PROCESS {
					t.Errorf("%s from architecture %#x under %v: %#x", c.name, foreign, s, got)
				}
			}
		}
	}
}
