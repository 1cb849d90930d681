package history

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/sandbox"
)

const childVariable = "HISTORY_TEST_CHILD"

// TestMain also runs the children that tests kill.
func TestMain(m *testing.M) {
	syncFileSystem = func(int) error { return nil }
	if os.Getenv(childVariable) == "" {
		os.Exit(m.Run())
	}
	root, role := os.Getenv(childVariable), os.Args[1]
	r := (&rig{t: panicking{}, root: root}).open(Options{StateDir: filepath.Join(root, "../state")})
	die := func() {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL) // it cannot fail
		time.Sleep(time.Minute)
	}
	switch role {
	case "churn":
		churn(r)
	case "command":
		r.mode = sandbox.Auto
		r.start(Call{Detail: "killed"}).do(os.Args[2])
		die()
	case "undo":
		effects, _ := strconv.Atoi(os.Args[2])
		afterEffect = func() {
			effects--
			if effects < 0 {
				die()
			}
		}
		r.undo(oneStep)
	}
}

type panicking struct{ testkit.T }

func (panicking) Helper()                           {}
func (panicking) Cleanup(func())                    {}
func (panicking) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func (r *rig) child(args ...string) *exec.Cmd {
	self, err := os.Executable()
	r.must(err)
	cmd := exec.Command(self, args...)
	cmd.Env = append(os.Environ(), childVariable+"="+r.root)
	cmd.Stderr = os.Stderr
	return cmd
}

// wasKilled runs a child, and tells a kill from a success.
func (r *rig) wasKilled(args ...string) bool {
	r.t.Helper()
	child := r.child(args...)
	err := child.Run()
	if err != nil && child.ProcessState.Exited() {
		r.t.Fatalf("the child failed: %v", err)
	}
	return err != nil
}

const everyKind = `echo '*.db' > .gitignore; mkdir -p d/e ro; echo 1 > d/e/f; echo 2 > a; echo 3 > x.db; ln -s a link
	echo 4 > twin; ln twin d/twin; truncate -s 5M big large.db; echo 5 > ro/f; chmod 555 ro; echo 6 > file`

const changeEveryKind = `rm -r d/e x.db link; echo new > a; echo new >> twin; mv big moved; echo new >> large.db
	echo new > ro/f; rm file; mkdir -p file/sub; echo new > file/sub/f; truncate -s 6M made; chmod 700 d`

func TestAKilledCommandCanBeUndone(t *testing.T) {
	r := newHeardRig(t, Options{})
	r.sh(everyKind)
	r.write("good", "work")
	before := r.tree()
	r.Close()
	if !r.wasKilled("command", changeEveryKind) {
		t.Fatal("it was not killed")
	}
	r = r.another()
	done := r.undo(oneStep)
	r.wantNoNotes(done.Notes)
	r.wantNote(done.Calls, "killed")
	r.wantTree(before)
	if journals := r.store.Journals().Names(); len(journals) != 1 {
		t.Errorf("the journals are %q", journals)
	}
}

func TestWhatAPersonSavesAfterAKillIsTheirs(t *testing.T) {
	r := newHeardRig(t, Options{})
	r.put("a", "0")
	r.Close()
	r.wasKilled("command", "exec 3>a; echo 1 >&3")
	long := time.Now().Add(-time.Hour)
	for _, journal := range r.store.Journals().Names() {
		r.must(os.Chtimes(r.stored("open/"+journal), long, long))
	}
	r.put("a", "typed")
	r = r.another()
	r.undoFails(oneStep, fault.Conflict)
	r.undo(forced)
	r.wantFile("a", "0")
}

func TestAnUndoThatIsKilledAnywhereIsForgotten(t *testing.T) {
	t.Parallel()
	r := newHeardRig(t, Options{})
	r.sh(everyKind)
	r.write("good", "work")
	before := r.tree()
	r.run(changeEveryKind)
	after := r.tree()
	r.Close()
	kills := 0
	for ; r.wasKilled("undo", strconv.Itoa(kills)); kills++ {
		r.another().Close()
		r.wantTree(after)
		if shared := r.sh("find . -type f -links +1 ! -name twin"); shared != "" {
			t.Fatalf("after kill %d the store holds a link to %s", kills, strings.TrimSpace(shared))
		}
	}
	r.wantTree(before)
	if kills < 15 {
		t.Errorf("it was killed only %d times", kills)
	}
}
