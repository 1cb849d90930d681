package history

import (
	"bufio"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
)

const smallCap = 64 << 10

func (r *rig) eachStored(visit func(path string, info fs.FileInfo)) {
	r.must(filepath.Walk(r.store.Dir(), func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			visit(path, info)
		}
		return err
	}))
}

func (r *rig) wantBounded() {
	r.t.Helper()
	var size int64
	r.eachStored(func(_ string, info fs.FileInfo) {
		if info.Mode().IsRegular() {
			size += info.Size()
		}
	})
	if size > r.options.Cap*5/4 {
		r.t.Fatalf("the store takes %d bytes, with a cap of %d", size, r.options.Cap)
	}
}

// wantUsable checks that a new command is recorded, and can be undone.
func (r *rig) wantUsable() {
	r.t.Helper()
	before := r.tree()
	r.wantNoNotes(r.during(func() {
		for rel := range before {
			r.must(os.RemoveAll(r.at(rel)))
		}
		r.put("fresh", "fresh")
	}).Notes)
	r.wantNoNotes(r.undo(oneStep).Notes)
	r.wantTree(before)
}

func TestTheCapDropsTheOldestFirst(t *testing.T) {
	const calls = 120
	r := newRig(t, Options{Cap: smallCap})
	r.put("steady", noise(1000, 4096))
	for i := range calls {
		if i%2 == 0 {
			r.write("a", noise(i, 4096))
		} else {
			r.wantNoNotes(r.during(func() { r.put("a", noise(i, 4096)) }).Notes)
		}
		r.wantBounded()
	}
	entries := r.list()
	if n := len(entries); n < 5 || entries[0].ID != calls-n+1 || entries[n-1].ID != calls {
		t.Fatalf("%d entries are left, from %d on", n, entries[0].ID)
	}
	r.wantNoNotes(r.undo(UndoRequest{Steps: calls}).Notes)
	r.wantFile("a", noise(calls-len(entries)-1, 4096))
	r.wantUsable()
}

func TestTheStoreStaysBoundedWithoutSteps(t *testing.T) {
	r := newRig(t, Options{Cap: smallCap / 4})
	r.put(".gitignore", "*.log")
	for i := range 400 {
		if i < 50 {
			r.put("theirs", noise(i, 1024))
		}
		r.during(func() { r.put(strings.Repeat("x", 100)+".log", strings.Repeat("x", i)) })
		r.wantBounded()
	}
}

func TestATreeTooBigForTheCap(t *testing.T) {
	r := newRig(t, Options{Cap: smallCap})
	for i := range 40 {
		r.put(strconv.Itoa(i), noise(i, 4096))
	}
	r.wantNote(r.run("true").Notes, "too big for the history")
	r.wantNoNotes(r.run("true").Notes)
	before := r.tree()
	for i := range 40 {
		r.wantNoNotes(r.write(strconv.Itoa(i), "edited"))
		r.wantNoNotes(r.undo(oneStep).Notes)
		r.wantBounded()
	}
	// A new file needs no room to be taken back.
	r.run("echo new > new")
	r.undo(oneStep)
	r.wantTree(before)
	r.wantNote(r.run("rm *").Notes, "cannot be undone", "size cap")
}

func TestTwoProcessesShareAStore(t *testing.T) {
	const writes = 40
	first := newRig(t, Options{Cap: smallCap})
	var writers sync.WaitGroup
	for id, r := range []*rig{first, first.another()} {
		writers.Go(func() {
			for i := range writes {
				if notes, err := r.tryWrite(strconv.Itoa(id), noise(2*i+id, 2048)); err != nil || len(notes) > 0 {
					t.Error(notes, err)
				}
			}
		})
	}
	writers.Wait()
	entries := first.list()
	for i, e := range entries {
		if want := 2*writes - len(entries) + 1 + i; e.ID != want || want == 1 {
			t.Fatalf("entry %d has the id %d, want %d and the first ones dropped", i, e.ID, want)
		}
	}
	first.wantBounded()
	first.wantNoNotes(first.another().undo(UndoRequest{Steps: len(entries), Anyones: true}).Notes)
	first.undoFails(oneStep, fault.NotFound)
}

func TestWhatACommandDeletesSurvivesTheStoresReplacement(t *testing.T) {
	for name, replace := range map[string]func(r *rig){
		"compacted by another": func(r *rig) {
			other := r.another()
			for i := range 30 {
				other.write("churn", noise(i, 4096))
			}
		},
		"removed": func(r *rig) { r.must(os.RemoveAll(r.options.StateDir)) },
		"removed and made by another": func(r *rig) {
			r.must(os.RemoveAll(r.options.StateDir))
			r.another().write("churn", "1")
		},
		"generation removed": func(r *rig) { r.must(os.RemoveAll(hostpath.Real(r.stored("current")))) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Options{Cap: smallCap})
			r.run("true")
			r.put("work", "only here")
			r.wantNoNotes(r.during(func() {
				r.must(os.Remove(r.at("work")))
				replace(r)
			}).Notes)
			r.reopen().undo(oneStep)
			r.wantFile("work", "only here")
		})
	}
}

func TestAStoreRemovedBetweenCallsIsFilledAgain(t *testing.T) {
	r := newRig(t, Options{})
	r.put("work", "only here")
	r.run("true")
	r.must(os.RemoveAll(r.store.Dir()))
	r.wantNoNotes(r.write("a", "1"))
	r.wantUsable()
}

func TestAnUnwritableStoreStopsNoCall(t *testing.T) {
	r := newRig(t, Options{})
	r.sh("mkdir ../state; touch ../state/history")
	r.wantNote(r.write("a", "1"), "cannot be undone")
	got := r.run("echo 2 > a")
	r.wantFiles(got.Files, "update a")
	r.wantNote(got.Notes, "cannot be undone", "cannot be written")
	r.wantNoNotes(r.run("true").Notes)
	end := r.job()
	r.put("b", "1")
	end(false)
	r.wantNote(r.ByJobs().Notes, "cannot be undone")
	r.undoFails(oneStep, fault.Unavailable)

	r.sh("rm ../state/history")
	r.wantUsable()
}

func TestAnUnknownFormatIsLeftAlone(t *testing.T) {
	r := newRig(t, Options{})
	r.run("echo 1 > a")
	r.Close()
	r.must(os.WriteFile(r.stored("format"), []byte("loomtools history 3\n"), 0o600))
	stored := &rig{t: t, root: r.store.Dir()}
	before := stored.tree()
	r = r.another()
	r.wantNote(r.write("a", "2"), "cannot be undone", "history 3")
	r.wantNote(r.run("rm a").Notes, "cannot be undone", "history 3")
	r.undoFails(oneStep, fault.Unavailable)
	if _, _, err := r.List(t.Context(), Page{}); !fault.Is(err, fault.Unavailable) {
		t.Errorf("listing gave %v", err)
	}
	r.Close()
	stored.wantTree(before)
}

func TestTheStoreIsPrivate(t *testing.T) {
	r := newRig(t, Options{})
	r.must(os.MkdirAll(r.store.Dir(), 0o755))
	r.run("echo 1 > a")
	r.Close()
	r.eachStored(func(path string, info fs.FileInfo) {
		if info.Mode()&fs.ModeSymlink == 0 && info.Mode()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
	})
}

func TestDamagedFilesLeaveTheStoreUsable(t *testing.T) {
	for _, file := range []string{"format", "tree", "current", "current/log", "current/index", "current/objects"} {
		for harm, damage := range map[string]func(data []byte) []byte{
			"emptied":   func([]byte) []byte { return nil },
			"cut short": func(data []byte) []byte { return data[:max(0, len(data)-7)] },
			"extended":  func(data []byte) []byte { return append(data, noise(1, 100)...) },
			"garbage":   func([]byte) []byte { return []byte("garbage\n") },
		} {
			t.Run(file+" "+harm, func(t *testing.T) {
				t.Parallel()
				r := newRig(t, Options{})
				r.put("a", "first")
				r.during(func() { r.put("b", "second") })
				r.Close()
				data, _ := os.ReadFile(r.stored(file))
				r.must(os.Remove(r.stored(file)))
				r.must(os.WriteFile(r.stored(file), damage(data), 0o600))
				// This fills the space of what was cut off.
				r = r.another()
				r.wantNoNotes(r.write("c", noise(2, 200)))
				r.reopen().wantUsable()
			})
		}
	}
}

func TestDamagedContentsAreNeverRestoredAndAreSavedAgain(t *testing.T) {
	r := newRig(t, Options{})
	r.sh("echo same > a; echo same > b")
	r.run("echo new > a")
	objects, err := os.OpenFile(r.stored("current/objects"), os.O_WRONLY, 0)
	r.must(err)
	defer objects.Close()
	_, err = objects.WriteAt([]byte("XX"), 7)
	r.must(err)
	r.wantNote(r.reopen().undo(oneStep).Notes, lostContents, ": a.")
	r.wantFile("a", "new\n")
	r.wantUsable()
}

// churn is a child that writes and undoes until it is killed.
func churn(r *rig) {
	r.options.Cap = smallCap
	for i, start := 0, time.Now(); time.Since(start) < time.Minute; i++ {
		r.write("a", noise(3*i, 4096))
		r.during(func() { r.put("b", noise(3*i+1, 4096)) })
		if i%4 == 0 {
			r.undo(UndoRequest{Steps: 2})
		}
		fmt.Println()
	}
}

func TestAKillLeavesTheStoreUsable(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{Cap: smallCap})
	for round := range 16 {
		child := r.child("churn")
		out, err := child.StdoutPipe()
		r.must(err)
		r.must(child.Start())
		_, err = bufio.NewReader(out).ReadByte()
		r.must(err)
		time.Sleep(time.Duration(round*round) * 170 * time.Microsecond)
		r.must(child.Process.Kill())
		if _ = child.Wait(); child.ProcessState.Exited() {
			t.Fatal("the child failed before it was killed")
		}
		r = r.reopen()
		done, err := r.Undo(context.Background(), forced)
		if !fault.Is(err, fault.NotFound) {
			r.must(err)
			r.wantNoNotes(done.Notes)
		}
		r.wantUsable()
	}
}
