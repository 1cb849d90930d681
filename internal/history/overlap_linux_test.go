package history

import (
	"crypto/sha256"
	"strings"
	"testing"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/testkit"
)

func TestASaveThatACommandThenMovesOrRemovesIsAConflict(t *testing.T) {
	for _, c := range []struct{ first, saved, then string }{
		{"echo agent > f", "f", "mv f g"},
		{"mkdir d; echo agent > d/f", "d/f", "mv d e"},
		{"mv a z", "z", "mv z a"},
		{"echo agent > f", "f", "rm f"},
		{"echo agent > a", "a", "printf 0 > a"},
	} {
		t.Run(c.first+"; "+c.then, func(t *testing.T) {
			t.Parallel()
			r := newHeardRig(t, Options{})
			r.put("a", "0")
			command := r.start(Call{}).do(c.first)
			command.settled(name(c.saved))
			r.put(c.saved, "person")
			command.finish(c.then)
			testkit.Contains(t, r.undoFails(oneStep, fault.Conflict), "id=2")
			r.undo(UndoRequest{ID: 2})
			r.wantFile(c.saved, "person")
		})
	}
}

func TestASaveBetweenTwoCallsIsAConflictThoughTheSecondMovedIt(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.run("echo agent > f")
		r.put("f", "person")
		r.run("mv f g")
		r.undoFails(UndoRequest{Steps: 2}, fault.Conflict)
		r.wantFile("g", "person")
		r.undo(UndoRequest{Steps: 2, Force: true})
		r.wantGone("g")
	})
}

func TestChangesAreFoldedAsTheyWereMadeAndNotAsTheyWereRecorded(t *testing.T) {
	for _, theirs := range []string{"echo y >> d/a", "mv d e"} {
		t.Run(theirs, func(t *testing.T) {
			t.Parallel()
			r := newHeardRig(t, Options{})
			other := r.another()
			r.sh("mkdir d; echo 0 > d/a")
			before := r.tree()
			slow := r.start(Call{}).do("echo x >> d/a")
			slow.settled("d/a")
			other.run(theirs)
			slow.finish(":")

			var patch strings.Builder
			_, _, err := r.NetDiff(t.Context(), Range{}, &patch)
			r.must(err)
			if !strings.Contains(patch.String(), "\n+x\n") || strings.Contains(patch.String(), "\n-x\n") {
				t.Errorf("the patch is:\n%s", &patch)
			}
			testkit.Contains(t, r.undoFails(UndoRequest{Anyones: true}, fault.Conflict), "Undo that first, with id=1")
			r.undo(UndoRequest{To: 1, Anyones: true})
			r.wantTree(before)
		})
	}
}

func TestACreationAndARemovalAreFoldedInTheirOrder(t *testing.T) {
	for name, act := range map[string]func(r, other *rig){
		"theirs came first": func(r, other *rig) {
			slow := r.start(Call{}).do("echo x > log")
			slow.settled("log")
			other.write("f", "A\n")
			slow.finish("rm f")
			other.write("f", "C\n")
		},
		"ours came first": func(r, other *rig) {
			slow := r.start(Call{}).do("echo x > f")
			slow.settled("f")
			other.run("mv f g")
			slow.finish(":")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newHeardRig(t, Options{})
			before := r.tree()
			act(r, r.another())
			r.undo(UndoRequest{To: 1, Anyones: true})
			r.wantTree(before)
		})
	}
}

func TestAPathThatIsRightIsNoConflictIfNobodysWorkWasThere(t *testing.T) {
	for name, act := range map[string]func(r *rig){
		"a new time": func(r *rig) {
			r.run("head -c 5000000 /dev/zero > big; echo 1 > a")
			r.run("touch big")
			r.run("rm big")
		},
		"a new mode": func(r *rig) {
			r.run("mkdir d; echo 1 > d/f")
			r.sh("chmod +x d/f")
			r.run("rm -r d")
		},
		"a save that force has taken away": func(r *rig) {
			r.write("g", "1")
			r.write("f", "1")
			r.put("f", "person")
			r.undo(UndoRequest{Force: true})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newHeardRig(t, Options{})
			before := r.tree()
			act(r)
			r.undo(UndoRequest{To: 1})
			r.wantTree(before)
		})
	}
}

func TestAJobsOpenFileStaysItsOwnWhenACallMovesIt(t *testing.T) {
	r := newHeardRig(t, Options{})
	r.sh("mkdir src; echo 0 > src/c")
	before := r.tree()
	job := r.start(Call{Background: true}).do("exec 3>>src/c; echo one >&3")
	r.run("mv src lib")
	job.finish("echo two >&3")
	r.undo(oneStep)
	r.wantFile("lib/c", "0\none\n")
	r.undo(UndoRequest{Steps: 2})
	r.wantTree(before)
}

func TestAFloodsFilesSettleWhileTheCommandWritesOnSlowly(t *testing.T) {
	r := newHeardRig(t, Options{})
	command := r.start(Call{}).do(`for i in $(seq 200); do echo $i > $i; done
		(while [ ! -e stop ]; do echo x > slow; sleep 0.03; done) &`)
	command.settled("5")
	command.finish("touch stop; wait")
}

func TestAFloodIsReadAheadButNotAFileThatCanStillChange(t *testing.T) {
	testkit.Need(t, "python3")
	r := newHeardRig(t, Options{})
	// Further writes through a mapping leave the file's times as they were.
	r.put("flood.py", `import mmap, os, time
with open("closed", "w") as f: f.write("closed")
with open("mapped", "w+b") as f:
    f.truncate(4)
    mapping = mmap.mmap(f.fileno(), 4)
mapping[:] = b"half"
n = 0
while not os.path.exists("stop"):
    n += 1
    with open(f"n{n % 200}", "w") as f: f.write("n")
    time.sleep(0.0002)
mapping[:] = b"full"
`)
	command := r.start(Call{}).do("python3 flood.py &")
	testkit.Eventually(t, "the flood has been read for a while", func() bool {
		command.mu.Lock()
		defer command.mu.Unlock()
		return command.store.Size(sha256.Sum256([]byte("closed"))) > 0 && len(command.touched) > 200 && len(command.unread) == 0
	})
	command.finish("touch stop; wait")
	r.run("rm closed mapped")
	r.wantNoNotes(r.undo(oneStep).Notes)
	r.wantFile("closed", "closed")
	r.wantFile("mapped", "full")
}
