package history

import (
	"fmt"
	"runtime"
	"testing"

	"example.com/loomtools/internal/testkit"
)

const withOutput = `printf 'out\ntarget\nnode_modules\n' > .gitignore; mkdir -p out target node_modules/p node_modules/q
	for f in out/notes.txt out/app.js target/CACHEDIR.TAG target/stamp node_modules/p/i node_modules/q/i; do echo 1 > $f; done`

func needWatcher(t *testing.T) {
	if runtime.GOOS != "linux" {
		testkit.NotApplicable(t, "only Linux has a watcher")
	}
}

func TestAFileThatMayNotBeBuildOutputMakesAStep(t *testing.T) {
	needWatcher(t)
	t.Parallel()
	bothWays(t, func(r *rig) {
		r.sh(withOutput)
		r.write("good", "1")
		before := r.tree()
		for _, script := range []string{"echo 2 > out/notes.txt", "rm out/notes.txt; echo 2 > out/new.js"} {
			r.wantNote(r.run(script).Notes, "out/notes.txt")
			r.wantNoNotes(r.undo(oneStep).Notes)
			r.wantTree(before)
		}

		for _, build := range []string{
			"echo 2 > out/app.js; echo 2 > out/notes.txt", "echo 2 > target/stamp", "echo 1 > out/made", "echo 2 > out/made",
		} {
			r.wantNoNotes(r.run(build).Notes)
		}
		r.wantFiles(r.undo(oneStep).Entry.Files(), "delete good")

		r.put("out/made", "a person's")
		r.wantNote(r.run("echo 3 > out/made").Notes, "out/made")
		r.undo(oneStep)
		r.wantFile("out/made", "a person's")
	})
}

func TestUndoDoesNotReachPastBuildOutputThatWasNotCopied(t *testing.T) {
	needWatcher(t)
	r := newRig(t, Options{})
	r.sh(withOutput)
	r.write("good", "1")
	r.wantNote(r.run("rm -r node_modules/p").Notes, "cannot be undone: node_modules/p.")
	r.wantFiles(r.list()[1].Ignored, "update node_modules")
	r.wantNote(r.undo(UndoRequest{Steps: 2}).Notes, "Stopped")
	r.wantFile("good", "1")

	// An install that cannot be taken back whole is not taken back by half.
	r.run("echo 2 > node_modules/q/i; echo 2 > node_modules/q/new; echo 2 > good")
	r.wantNote(r.undo(oneStep).Notes, lostOutput, ": node_modules.")
	r.wantFile("node_modules/q/new", "2\n")
	r.wantFile("good", "1")
}

func TestUndoNamesBuildOutputThatIsTooLargeToTrack(t *testing.T) {
	r := newRig(t, Options{MaxPaths: 20})
	r.sh(withOutput)
	for i := range 30 {
		r.put(fmt.Sprint("node_modules/", i), "")
	}
	r.write("good", "1")
	r.run("rm node_modules/1")
	r.wantNote(r.undo(oneStep).Notes, leftUnwatched, "node_modules")
}
