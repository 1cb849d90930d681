package testkit

import (
	"testing"

	"golang.org/x/sys/unix"
)

// IsSupervised reports whether the test itself runs in loomtools' sandbox.
func IsSupervised() bool {
	// With no filter given, the kernel itself would answer EFAULT.
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, 0)
	return errno == unix.EBUSY
}

// NeedSupervisor ends a test whose sandbox needs a supervisor, if the test is
// supervised itself: a process can have only one.
func NeedSupervisor(t testing.TB) {
	t.Helper()
	if IsSupervised() {
		Lacks(t, "the tests run in a sandbox, and one inside it has no supervisor")
	}
}
