package hostpath

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEnv(t *testing.T) {
	env := Env{"HOME=/old", "HOME=/home/a/", "XDG_STATE_HOME=relative", "XDG_CONFIG_HOME=/config"}
	for _, c := range [][2]string{
		{env.Home(), "/home/a"}, {env.StateDir(), "/home/a/.local/state/loomtools"}, {env.ConfigDir(), "/config/loomtools"},
		{env.Expand("~/x"), "/home/a/x"}, {env.Expand("~b/x"), "~b/x"},
		{Env{}.Expand("~"), "~"}, {Env{}.ConfigDir(), ""}, {Env{}.StateDir(), Spare()},
		{Key("abc"), "ba7816bf8f01cfea414140de"}, // stored history depends on it
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
	if got := (Env{"A=1", "AB=2", "A=3"}).With("A=4"); !slices.Equal(got, Env{"AB=2", "A=4"}) {
		t.Errorf("With = %q", got)
	}
}

func TestPaths(t *testing.T) {
	for c, want := range map[[2]string]bool{{"/a", "/a"}: true, {"/a/b", "/a"}: true, {"/a", "/"}: true, {"/ab", "/a"}: false, {"/", "/a"}: false} {
		if Within(c[0], c[1]) != want {
			t.Errorf("Within(%q) = %v", c, !want)
		}
	}
	dir := Real(t.TempDir())
	must(t, os.Symlink(".", dir+"/link"))
	if got := Real(dir + "/link/not/yet"); got != dir+"/not/yet" {
		t.Errorf("Real = %s", got)
	}
}

func TestPrivateUsesOnlyItsOwnSpare(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	if dir, err := Private("/dev/null/state", "logs"); err != nil || dir != filepath.Join(Spare(), "logs") {
		t.Errorf("Private = %q, %v", dir, err)
	}
	must(t, os.Chmod(Spare(), 0o777))
	if dir, err := Private("/dev/null/state", "logs"); err == nil {
		t.Errorf("Private used %s, which others can write", dir)
	}
}

func TestScratch(t *testing.T) {
	state := t.TempDir()
	live, err := NewScratch(state)
	must(t, err)
	left := filepath.Join(state, "run", "left")
	must(t, os.MkdirAll(left+"/closed/below", 0o700))
	must(t, os.Chmod(left+"/closed", 0))
	if Sweep(filepath.Dir(left), time.Hour); !Exists(left) {
		t.Error("a recent directory was swept")
	}
	next, err := NewScratch(state)
	must(t, err)
	if Exists(left) || !Exists(live.Path) {
		t.Errorf("abandoned exists: %v; live exists: %v", Exists(left), Exists(live.Path))
	}
	if must(t, errors.Join(live.Close(), next.Close())); Exists(live.Path) {
		t.Error("Close left the directory")
	}
}

func TestFlock(t *testing.T) {
	dir := t.TempDir()
	held, err := TryLock(dir)
	must(t, err)
	defer held.Close()
	other, err := os.Open(dir)
	must(t, err)
	defer other.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Flock(ctx, int(other.Fd())); !errors.Is(err, context.Canceled) {
		t.Errorf("Flock while held: %v", err)
	}
	Unlock(int(held.Fd()))
	must(t, Flock(t.Context(), int(other.Fd())))
}

func TestAccountHome(t *testing.T) {
	const passwd = "# comment\nroot:x:0:7:root:/root:/bin/sh\nann:x:7:0:Ann:/home/ann:/bin/sh\nodd:x:8:8:::\n"
	for uid, want := range map[int]string{0: "/root", 7: "/home/ann", 8: "", 9: ""} {
		if got := homeOf(passwd, uid); got != want {
			t.Errorf("uid %d: %q, want %q", uid, got, want)
		}
	}
}
