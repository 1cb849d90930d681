package testkit

import "testing"

// IsSupervised is false on macOS.
func IsSupervised() bool { return false }

// NeedSupervisor skips a test whose sandbox needs a supervisor.
func NeedSupervisor(t testing.TB) {
	t.Helper()
	NotApplicable(t, "there is no supervisor on macOS")
}
