package history

import (
	"os"
	"slices"
	"strings"
	"testing"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/testkit"
)

const ignoring = `printf '.env\ndata/\n*.log\n' > .gitignore; printf secret > .env; printf old > a
	mkdir -p data/deep; printf 'deep secret' > data/deep/key; : > data/deep/empty`

func TestIgnoredFilesComeBackWhereverTheyWent(t *testing.T) {
	for _, commands := range [][]string{
		{"mv .env bak"},
		{"mv .env a"},
		{"mv .env bak; printf ! >> bak"},
		{"mv data/deep/key bak"},
		{"mv data/deep/empty bak"},
		{"mv data plain"},
		{"mv .env x.log", "mv x.log bak"},
		{"mv .env bak", "mkdir d; mv bak d/bak"},
		{"cp .env a; rm .env"},
		{"cp .env bak", "echo other > .env; touch new"},
		{"ln .env bak", "rm .env"},
		{"cp .env bak; : > .gitignore", "echo .env > .gitignore", "rm .env"},
		{"mv a b; mv .env a"},
		{"mv a b; mkdir a; touch a/x.log"},
		{"cp .env bak; ln .env link; mv a b"},
	} {
		t.Run(strings.Join(commands, " then "), func(t *testing.T) {
			t.Parallel()
			bothWays(t, func(r *rig) {
				r.sh(ignoring)
				trees := []snapshot{r.tree()}
				for _, command := range commands {
					r.run(command)
					trees = append(trees, r.tree())
				}
				r = r.reopen()
				all := r.undo(UndoRequest{Steps: len(commands)})
				r.wantNoNotes(all.Notes)
				r.wantTree(trees[0])
				r.undo(UndoRequest{ID: all.Entry.ID})
				r.wantTree(trees[len(commands)])
				for i := range slices.Backward(commands) {
					r.wantNoNotes(r.undo(oneStep).Notes)
					r.wantTree(trees[i])
				}
			})
		})
	}
}

func TestAMoveIsNotTakenBackByHalf(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.sh(ignoring)
		r.run("mv a b; mkdir a")
		r.put("a/theirs", "typed")
		r.wantNote(r.undo(forced).Notes, leftOnlyCopy, ": b.")
		r.wantFile("b", "old")
	})
}

func TestRewritingGitignore(t *testing.T) {
	for command, files := range map[string]string{
		"rm .gitignore":                      "delete .gitignore",
		"echo '*' > .gitignore":              "update .gitignore",
		"echo a >> .gitignore; echo new > a": "update .gitignore, update a",
		"echo src >> .gitignore; rm src/f":   "update .gitignore, delete src/f",
		"echo '!*.log' > src/.gitignore":     "add src/.gitignore",
	} {
		t.Run(command, func(t *testing.T) {
			bothWays(t, func(r *rig) {
				r.sh(ignoring + "; mkdir src; echo f > src/f; echo log > src/x.log")
				before := r.tree()
				r.wantFiles(r.run(command).Files, files)
				r.undo(forced)
				r.wantTree(before)
				r.wantFiles(r.run("echo later > a; echo later > .env").Files, "update a")
			})
		})
	}
}

func TestAFileThatIsNoLongerIgnoredIsSavedFromThenOn(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.sh(ignoring + "; echo build >> .gitignore; mkdir -p build/deep; echo 1 > build/deep/o; echo 2 > x.o")
		before := r.tree()
		r.wantFiles(r.run(": > .gitignore").Files, "update .gitignore")
		r.wantFiles(r.run("rm -r .env build/deep/o").Files, "delete .env, delete build/deep/o")
		r.undo(UndoRequest{Steps: 2})
		r.wantTree(before)
	})
}

func TestDestroyedIgnoredFilesAreNamedAndAreAStep(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.sh(ignoring + "; echo 1 > 'two\nlines.log'")
		r.write("a", "new")
		before := r.tree()
		got := r.run("rm -r .env data; echo 2 > 'two\nlines.log'")
		r.wantFiles(got.Files, "")
		r.wantNote(got.Notes, `deleted .env, data; changed "two\nlines.log"`)
		r.wantNoNotes(r.undo(oneStep).Notes)
		r.wantTree(before)
	})
}

func TestWhatWasNotCopiedBeforehandIsNamed(t *testing.T) {
	r := newRig(t, Options{})
	r.sh("echo 'build/' > .gitignore; mkdir build; touch build/a.o big gone; printf small > a")
	for _, rel := range []string{"big", "gone"} {
		r.must(os.Truncate(r.at(rel), workspace.MaxFileSize+1))
	}
	r.wantNote(r.run("mv big moved; rm gone; echo packed > gone.gz").Notes, "to gone cannot be undone")
	notes := r.undo(forced).Notes
	r.wantNote(notes, lostContents, ": gone.")
	r.wantNote(notes, leftOnlyCopy, "gone.gz")
	r.wantFile("gone.gz", "packed\n")
	r.sh("test -s big")

	r.write("a", "edited")
	r.wantNote(r.run("rm -r build").Notes, "cannot be undone: build.")
	r.wantNote(r.undo(UndoRequest{Steps: 2}).Notes, "Stopped")
	r.wantFile("a", "edited")
}

func TestOnlyEmptyDirectoriesAreRemoved(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.sh(ignoring)
		r.run("rm a; mkdir -p a d/e; touch d/e/f")
		r.put("a/x.log", "")
		r.put("d/theirs", "typed")
		r.wantNote(r.undo(forced).Notes, leftNotEmpty, ": a, d.")
		r.wantFile("d/theirs", "typed")
		r.wantFile("a/x.log", "")
		r.wantGone("d/e")
	})
}

func TestHiddenPathsAreNeitherSavedNorNamed(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.sh(ignoring)
		r.run("mkdir private; echo 1 > private/key")
		r.hide = []string{"private*"}
		r = r.reopen()
		r.wantFiles(r.run("echo 2 > private/key; touch data/private.key new").Files, "add new")
		if log, _ := os.ReadFile(r.stored("current/log")); strings.Contains(string(log), `private.key"`) {
			t.Errorf("a hidden path is recorded: %s", log)
		}
		notes := r.undo(UndoRequest{Steps: 2, Force: true}).Notes
		r.wantNote(notes, lostHidden)
		if strings.Contains(strings.Join(notes, ""), "private") {
			t.Errorf("a hidden path is named: %q", notes)
		}
		r.wantFile("private/key", "2\n")
	})
}

func TestAPersonsWorkIsAConflictAndForceKeepsIt(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.put("a", "0")
		r.run("printf 1 > a; touch b")
		r.put("a", "typed")
		r.run("printf 2 > a")
		r.undoFails(UndoRequest{Steps: 2}, fault.Conflict)
		r.undo(oneStep)
		r.wantFile("a", "typed")
		r.undoFails(oneStep, fault.Conflict)
		done := r.undo(forced)
		r.wantFile("a", "0")
		r.undo(UndoRequest{To: done.Entry.ID})
		r.wantFile("a", "typed")
		r.undoFails(UndoRequest{To: 99}, fault.NotFound)
	})
}

func TestDirectoriesThatAnUndoMakesAreRecorded(t *testing.T) {
	r := newRig(t, Options{})
	r.sh("mkdir -p d/e; touch d/e/f")
	r.run("rm d/e/f")
	r.sh("rm -r d")
	done := r.undo(oneStep)
	r.wantFile("d/e/f", "")
	r.undo(UndoRequest{To: done.Entry.ID})
	r.wantTree(snapshot{})
}

func TestUndoDoesNotWriteThroughASymlink(t *testing.T) {
	r := newRig(t, Options{})
	r.sh("mkdir d ../outside; touch d/f")
	r.run("rm d/f")
	r.sh("rmdir d; ln -s ../outside d")
	r.wantNote(r.undo(forced).Notes, lostParent, "d/f")
	r.wantGone("../outside/f")
}

func TestReadOnlyFilesAndDirectories(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.sh("mkdir d; echo 1 > d/f")
		before := r.tree()
		r.run("echo 2 > d/f; mkdir d/e; touch d/e/g; chmod -R a-w d")
		r.run("chmod 0 d")
		r.undo(oneStep)
		r.undo(oneStep)
		r.wantTree(before)
	})
}

func TestAfterReopeningFilesAreJudgedByTheRulesAsTheyWere(t *testing.T) {
	r := newRig(t, Options{})
	r.sh("mkdir d e; echo secret > d/.gitignore; echo 1 > d/secret; echo 1 > e/source")
	testkit.Eventually(t, "the files are old enough to be cached", func() bool { return !tree.StampAt(r.at("e/source")).Racy(tree.Clock()) })
	r.run("true")
	r = r.reopen()
	got := r.run("rm d/.gitignore d/secret e/source; echo source > e/.gitignore")
	r.wantFiles(got.Files, "delete d/.gitignore, add e/.gitignore, delete e/source")
	r.wantNote(got.Notes, "deleted d/secret")
}

// Unpacking an archive can leave a new link with the inode, the size and the time of the old one.
func TestALinkThatDiffersOnlyInItsTargetComesBack(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.sh("ln -s v1 current; touch -h -t 200001010000 current")
		before := r.tree()
		r.run("rm current; ln -s v2 current; touch -h -t 200001010000 current")
		r.undo(oneStep)
		r.wantTree(before)
	})
}
