package history

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"example.com/loomtools/internal/history/store"
)

func TestABusyFileAndBuildsPushOutNoStep(t *testing.T) {
	r := newHeardRig(t, Options{Cap: 1 << 20})
	r.sh("echo build > .gitignore; mkdir build")
	r.put("precious", noise(1, 50_000))
	r.put("busy", noise(2, 100_000))
	before := r.tree()
	r.run("rm precious")
	job := r.start(Call{Background: true})
	for range 25 {
		job.do("head -c 100000 /dev/urandom > busy")
		r.run("head -c 100000 /dev/urandom > build/o")
		r.wantBounded()
	}
	job.finish(":")
	r.undo(UndoRequest{Steps: 2})
	before["build/o"] = r.tree()["build/o"]
	r.wantTree(before)
}

func TestTheNewestStepIsKeptBeyondTheCapIfThatTakesNoCopy(t *testing.T) {
	r := newHeardRig(t, Options{Cap: 1 << 20})
	r.write("good", "1")
	r.sh("truncate -s 5M big")
	before := r.tree()
	r.wantNoNotes(r.run("rm big").Notes)
	r.wantNoNotes(r.undo(oneStep).Notes)
	r.wantTree(before)

	r.wantNote(r.run("echo small > big").Notes, "to big cannot be undone")
	r.wantNote(r.undo(UndoRequest{Steps: 2}).Notes, lostContents, "big")
	r.wantFiles(r.undo(oneStep).Entry.Files(), "delete good")
}

func TestAHugeStepGivesWayToTheNextAndSparesTheOlder(t *testing.T) {
	r := newHeardRig(t, Options{Cap: 1 << 20})
	r.write("good", "1")
	r.sh("truncate -s 5M big")
	r.run("rm big")
	r = r.reopen()
	r.write("later", "1")
	r.wantBounded()
	r.undo(oneStep)
	r.wantNote(r.undo(oneStep).Notes, lostContents, "big")
	r.wantFiles(r.undo(oneStep).Entry.Files(), "delete good")
}

func TestPruning(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.sh("echo .env > .gitignore; echo a-made-up-secret > .env")
		r.put("big", noise(1, 5<<20))
		r.put("a", "0")
		r.run("rm big .env")
		r.write("a", "1")
		freed, err := r.Prune(r.closing)
		r.must(err)
		if left := sizeOfDir(r.store.Dir()); freed < 5<<20 || left > 2<<20 {
			r.t.Fatalf("it freed %d bytes, and left %d", freed, left)
		}
		r.sh("! grep -r a-made-up-secret ../state/history/*/files ../state/history/*/current/objects")
		r.wantNoNotes(r.undo(oneStep).Notes)
		r.wantFile("a", "0")
		r.wantNote(r.undo(oneStep).Notes, lostContents, ".env, big")
		r.wantNoNotes(r.run("rm a").Notes)
	})
}

func TestTrackingResumesWhenTheTreeHasShrunk(t *testing.T) {
	r := newRig(t, Options{MaxPaths: 20})
	r.sh("echo data > .gitignore; mkdir data many; echo 1 > a")
	for i := range 30 {
		r.put(fmt.Sprint("data/", i), "")
		r.put(fmt.Sprint("many/", i), "")
	}
	if got := r.run("true"); got.Files != nil || !strings.Contains(got.Notes[0], "not tracked") {
		t.Fatal(got)
	}
	r.must(os.RemoveAll(r.at("many")))
	r.wantFiles(r.run("rm a").Files, "delete a")
	r.wantNote(r.undo(oneStep).Notes, "too large to track")
	r.wantFile("a", "1\n")
}

func TestCopiesOfFilesThatWereOnlyOpenedDoNotPileUp(t *testing.T) {
	r := newHeardRig(t, Options{Cap: 12 << 20})
	for i := range 5 {
		r.sh(fmt.Sprintf("echo %d > db; truncate -s 5M db", i))
		r.wantFiles(r.run(": >> db").Files, "")
		r.wantBounded()
	}
}

// unrewritable is a store whose compaction fails, as on a full disk.
type unrewritable struct {
	store.Store
	tries int
}

func (s *unrewritable) Rewrite([]hash, []store.Record) error {
	s.tries++
	return syscall.ENOSPC
}

func TestAFailedCompactionIsNotRetriedAtEveryWrite(t *testing.T) {
	t.Parallel()
	tooLarge := newRig(t, Options{Cap: 1 << 20})
	tooLong := newRig(t, Options{})
	tooLong.must(tooLong.locked(func() (err error) {
		for i := 0; i < maxEntries && err == nil; i++ {
			_, err = tooLong.appendEntry(&Entry{Name: "bash", Toolset: tooLong.id, Minor: true})
		}
		return err
	}))
	for _, r := range []*rig{tooLarge, tooLong} {
		failing := &unrewritable{Store: r.store}
		r.store = failing
		for i := 0; failing.tries == 0 && i < 20; i++ {
			r.write("large", noise(i, 100_000))
		}
		for i := range 5 {
			r.wantNoNotes(r.write("a", fmt.Sprint(i)))
		}
		if failing.tries != 1 {
			t.Errorf("it tried %d times", failing.tries)
		}
		r.undo(oneStep)
		r.wantFile("a", "3")
	}
}
