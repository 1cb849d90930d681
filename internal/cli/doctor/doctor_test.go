package doctor

import (
	"os"
	"slices"
	"strings"
	"testing"

	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/sandbox"
)

func open(t *testing.T, mode sandbox.Mode, hide ...string) *sandbox.Sandbox {
	t.Helper()
	box, err := sandbox.New(sandbox.Config{Policy: sandbox.Policy{Mode: mode}, Root: t.TempDir(), Hide: hide, Env: []string{"HOME=" + t.TempDir()}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { box.Close() })
	return box
}

func TestChecksHold(t *testing.T) {
	for _, mode := range []sandbox.Mode{sandbox.Namespaces, sandbox.Landlock, sandbox.Seatbelt} {
		t.Run(string(mode), func(t *testing.T) {
			box := open(t, mode)
			if _, err := box.Status(t.Context()); err != nil {
				testkit.NoMode(t, string(mode), err)
			}
			if mode == sandbox.Landlock {
				testkit.NeedSupervisor(t) // only it can protect the hooks
			}
			r := TrySandbox(t.Context(), box)
			triedHooks := slices.ContainsFunc(r.Checks, func(c Check) bool { return strings.Contains(c.Name, "hooks") })
			if !r.OK || r.Mode != string(mode) || len(r.Checks) < 4 || len(r.Limits) == 0 || !triedHooks {
				t.Errorf("%+v", r)
			}
		})
	}
}

func TestChecksFailWithTheSandboxOff(t *testing.T) {
	r := TrySandbox(t.Context(), open(t, sandbox.Off))
	if r.Mode != "off" || len(r.Checks) < 5 {
		t.Fatalf("%+v", r)
	}
	for i, c := range r.Checks {
		if isGuard := i > 0; c.OK == isGuard {
			t.Errorf("%+v", c)
		}
	}
}

func TestUnavailable(t *testing.T) {
	if r := TrySandbox(t.Context(), open(t, sandbox.Landlock, ".env")); r.OK || r.Mode != "unavailable" || !strings.Contains(r.Advice, "--sandbox off") {
		t.Errorf("%+v", r)
	}
}

func TestTryState(t *testing.T) {
	dir := t.TempDir()
	if c := TryState(dir); !c.OK {
		t.Errorf("%+v", c)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
	if c := TryState("/dev/null/state"); c.OK || !strings.Contains(c.Detail, "XDG_STATE_HOME") {
		t.Errorf("%+v", c)
	}
}
