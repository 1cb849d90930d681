package testkit

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// ModesVariable lists the sandbox modes that this machine is known to support.
// .ci/run sets it from probes of its own, so that a fault in the sandbox fails
// the tests instead of skipping them.
const ModesVariable = "LOOMTOOLS_TEST_MODES"

func supportedModes() []string { return strings.Fields(os.Getenv(ModesVariable)) }

// Supports reports whether this machine is known to support a sandbox mode.
func Supports(mode string) bool { return slices.Contains(supportedModes(), mode) }

// MkdirOutsideTmp makes a temporary directory that is not in /tmp, of which a sandbox
// has its own. Tests that themselves run in a sandbox cannot write /var/tmp, and use $TMPDIR.
func MkdirOutsideTmp(prefix string) (string, error) {
	dir, err := os.MkdirTemp("/var/tmp", prefix)
	if err != nil {
		return os.MkdirTemp("", prefix)
	}
	return dir, nil
}

// NoMode ends a test whose sandbox mode could not be set up. It fails the test
// on a machine that supports the mode, and skips it on any other.
func NoMode(t testing.TB, mode string, why error) {
	t.Helper()
	if Supports(mode) {
		t.Fatalf("this machine supports %s mode, but it could not be set up: %v", mode, why)
	}
	t.Skipf("there is no %s mode here: %v", mode, why)
}

// Unconfined is called by a test that goes on with the sandbox off. It fails
// the test on a machine that can confine.
func Unconfined(t testing.TB, why error) {
	t.Helper()
	if len(supportedModes()) > 0 {
		t.Fatalf("this machine can confine, but the test would run unconfined: %v", why)
	}
}

// Lacks ends a test that needs something which .ci/run provides, such as a
// program. It fails the test under .ci/run, and skips it otherwise.
func Lacks(t testing.TB, format string, operands ...any) {
	t.Helper()
	if len(supportedModes()) > 0 {
		t.Fatalf(format, operands...)
	}
	t.Skipf(format, operands...)
}

// NotApplicable skips a test that has no meaning for this user or this kernel.
func NotApplicable(t testing.TB, why string) {
	t.Helper()
	t.Skip(why)
}
