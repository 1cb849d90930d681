package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"example.com/loomtools/internal/base/fault"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, base string) *Workspace {
	t.Helper()
	w, err := Open(filepath.Join(base, "root"), Options{StateDir: filepath.Join(base, "state")})
	must(t, err)
	t.Cleanup(func() { must(t, w.Close()) })
	return w
}

// oldTree makes base/root, and returns base.
func oldTree(t *testing.T) string {
	base := t.TempDir()
	for _, name := range []string{"edited", "sub/edited", "removed", "becomes-dir", "becomes-file/deep/f"} {
		path := filepath.Join(base, "root", name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o750))
		must(t, os.WriteFile(path, []byte("old "+name), 0o640))
	}
	must(t, os.Symlink("edited", filepath.Join(base, "root", "link")))
	return base
}

// snapshot describes all below base/root, temporary files too.
func snapshot(t *testing.T, base string) map[string]string {
	t.Helper()
	all, root := make(map[string]string), filepath.Join(base, "root")
	must(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		must(t, err)
		target, err := os.Readlink(path)
		if err != nil {
			data, _ := os.ReadFile(path) // a directory has none
			target = string(data)
		}
		all[strings.TrimPrefix(path, root)] = fmt.Sprint(info.Mode(), " ", target)
		return nil
	}))
	return all
}

func update(t *testing.T, w *Workspace, plan func(*Tx) error) (Written, error) {
	return w.Update(t.Context(), Write{Name: "test", Plan: plan})
}

func put(tx *Tx, names ...string) error {
	for _, name := range names {
		old, err := tx.Read(tx.w.At(name))
		if err == nil {
			err = tx.Put(name, old.With([]byte("new "+name)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var plans = map[string]func(*Tx) error{
	"replace": func(tx *Tx) error { return put(tx, "sub/edited") },
	"create":  func(tx *Tx) error { return put(tx, "new/deep/f") },
	"patch": func(tx *Tx) error {
		return errors.Join(tx.Put("removed", Node{}), tx.Put("becomes-dir", Node{}), tx.Put("becomes-file/deep/f", Node{}),
			tx.Put("becomes-file", Node{}.With([]byte("file"))), tx.Put("link", Node{Kind: Symlink, Data: []byte("sub")}),
			put(tx, "edited", "sub/edited", "becomes-dir/f", "new/f", "zz"))
	},
}

// TestCrashChild is the process that the tests below kill. With no plan, it only recovers.
func TestCrashChild(t *testing.T) {
	base := os.Getenv("CRASH_BASE")
	if base == "" {
		t.Skip("other tests run it")
	}
	left, err := strconv.Atoi(os.Getenv("CRASH_AFTER"))
	must(t, err)
	plan, blocked := strings.CutPrefix(os.Getenv("CRASH_PLAN"), "blocked ")
	obstacle := filepath.Join(base, "root", "zz")
	afterEffect = func() {
		if blocked { // the last step will find its name taken
			must(t, os.WriteFile(obstacle, nil, 0o600))
		}
		if left--; left == 0 {
			must(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
			select {}
		}
	}
	w := open(t, base)
	if plan == "" {
		return
	}
	errBlocked := errors.New("blocked")
	_, err = update(t, w, func(tx *Tx) error {
		if _, err := os.Stat(obstacle); err == nil {
			return errBlocked
		}
		return plans[plan](tx)
	})
	if blocked != errors.Is(err, errBlocked) || !blocked && err != nil {
		t.Fatal(err)
	}
}

// crash runs a plan in a child that dies after n effects, and reports whether it did.
func crash(t *testing.T, base, plan string, n int) bool {
	t.Helper()
	child := exec.Command(os.Args[0], "-test.run=^TestCrashChild$")
	child.Env = append(os.Environ(), "CRASH_BASE="+base, "CRASH_PLAN="+plan, "CRASH_AFTER="+strconv.Itoa(n), "GORACE=atexit_sleep_ms=0")
	out, err := child.CombinedOutput()
	if err != nil && (child.ProcessState == nil || child.ProcessState.Exited()) {
		t.Fatalf("%v: %s", err, out)
	}
	return err != nil
}

func TestAKillLeavesTheOldTreeOrTheNew(t *testing.T) {
	for plan := range plans {
		t.Run(plan, func(t *testing.T) {
			t.Parallel()
			base := oldTree(t)
			before := snapshot(t, base)
			crash(t, base, plan, -1)
			after := snapshot(t, base)
			olds, news := 0, 0
			for n := 1; ; n++ {
				if base = oldTree(t); !crash(t, base, plan, n) {
					break
				}
				// A file that stays a file is never missing or partial, even before recovery.
				now := snapshot(t, base)
				for _, name := range []string{"/edited", "/sub/edited", "/link"} {
					if now[name] != before[name] && now[name] != after[name] {
						t.Errorf("killed at %d: %s is %q", n, name, now[name])
					}
				}
				open(t, base)
				switch now = snapshot(t, base); {
				case maps.Equal(now, before) && news == 0:
					olds++
				case maps.Equal(now, after):
					news++
				default:
					t.Errorf("killed at %d: %q", n, now)
				}
			}
			if t.Logf("%d kills left the old tree, %d the new", olds, news); olds == 0 || news == 0 {
				t.Error("the kills are all on one side of the commit")
			}
		})
	}
}

func TestAKillDuringARollback(t *testing.T) {
	t.Parallel()
	before := snapshot(t, oldTree(t))
	n := 1
	for killed := true; killed; n++ {
		base := oldTree(t)
		killed = crash(t, base, "blocked patch", n)
		open(t, base)
		must(t, os.Remove(filepath.Join(base, "root", "zz")))
		if now := snapshot(t, base); !maps.Equal(now, before) {
			t.Errorf("killed at %d: %q", n, now)
		}
	}
	t.Logf("%d kills", n-2)
}

// lastStep returns the number of the effect with which the patch puts its last file.
func lastStep(t *testing.T) int {
	base, n, last := oldTree(t), 0, 0
	afterEffect = func() {
		n++
		if _, err := os.Stat(filepath.Join(base, "root", "zz")); err == nil && last == 0 {
			last = n
		}
	}
	defer func() { afterEffect = func() {} }()
	_, err := update(t, open(t, base), plans["patch"])
	must(t, err)
	return last
}

func TestAKillDuringRecovery(t *testing.T) {
	before, last := snapshot(t, oldTree(t)), lastStep(t)
	t.Parallel()
	n := 1
	for killed := true; killed; n++ {
		base := oldTree(t)
		crash(t, base, "patch", last)
		killed = crash(t, base, "", n)
		open(t, base)
		if now := snapshot(t, base); !maps.Equal(now, before) {
			t.Errorf("killed at %d: %q", n, now)
		}
	}
	if t.Logf("%d kills", n-2); n < 10 {
		t.Error("there was nothing to recover")
	}
}

func TestRecoveryKeepsWhatWasWrittenAfterTheCrash(t *testing.T) {
	base := oldTree(t)
	want := snapshot(t, base)
	crash(t, base, "patch", lastStep(t))
	must(t, os.WriteFile(filepath.Join(base, "root", "edited"), []byte("someone's work"), 0))
	want["/edited"] = "-rw-r----- someone's work"
	open(t, base)
	if now := snapshot(t, base); !maps.Equal(now, want) {
		t.Errorf("got %q", now)
	}
}

func TestAnotherProgramsWriteIsNotLost(t *testing.T) {
	base := oldTree(t)
	w, attempts := open(t, base), 0
	_, err := update(t, w, func(tx *Tx) error {
		old, err := tx.Read(w.At("edited"))
		if attempts++; attempts == 1 {
			must(t, os.WriteFile(w.At("edited").Abs, []byte("theirs"), 0))
		}
		return errors.Join(err, tx.Put("edited", old.With([]byte(string(old.Data)+", ours"))))
	})
	if got := snapshot(t, base)["/edited"]; err != nil || got != "-rw-r----- theirs, ours" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestARefusedNameDoesNotBlockLaterWrites(t *testing.T) {
	base := oldTree(t)
	w, before := open(t, base), snapshot(t, base)
	_, err := update(t, w, func(tx *Tx) error { return put(tx, "new/"+strings.Repeat("x", 300)+"/f") })
	if now := snapshot(t, base); err == nil || !strings.Contains(fault.Text(err), "shorter name") || !maps.Equal(now, before) {
		t.Errorf("got %v, %q", err, now)
	}
	_, err = update(t, w, plans["replace"])
	must(t, err)
}
