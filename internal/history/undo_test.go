package history

import (
	"os"
	"strings"
	"testing"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/files/workspace"
)

const ignoring = `printf '.env\nout/\n*.log\n' > .gitignore; printf secret > .env; printf old > a
	mkdir -p out/deep; printf 'deep secret' > out/deep/key; : > out/deep/empty`

func TestTheOnlyCopyIsNeverDestroyed(t *testing.T) {
	for _, test := range []struct {
		commands   []string
		path, want string
	}{
		{[]string{"mv .env bak"}, "bak", "secret"},
		{[]string{"mv .env a"}, "a", "secret"},
		{[]string{"mv .env bak; printf ! >> bak"}, "bak", "secret!"},
		{[]string{"mv out/deep/key bak"}, "bak", "deep secret"},
		{[]string{"mv out/deep/empty bak"}, "bak", ""},
		{[]string{"mv out plain"}, "plain/deep/key", "deep secret"},
		{[]string{"mv .env x.log", "mv x.log bak"}, "bak", "secret"},
		{[]string{"mv .env bak", "mkdir d; mv bak d/bak"}, "bak", "secret"},
		{[]string{"touch bak", "mv .env bak"}, "bak", "secret"},
		{[]string{"cp -p .env ../away; rm .env", "cp -p ../away bak; rm ../away"}, "bak", "secret"},
		{[]string{"cp .env bak; rm .env"}, "bak", "secret"},
		{[]string{"cp .env a; rm .env"}, "a", "secret"},
		{[]string{"cp .env bak; echo other > .env"}, "bak", "secret"},
		{[]string{"cp .env bak", "rm .env"}, "bak", "secret"},
		{[]string{"cp .env bak", "echo other > .env; touch new"}, "bak", "secret"},
		{[]string{"ln .env bak", "rm .env"}, "bak", "secret"},
		{[]string{"cp .env bak; : > .gitignore", "echo .env > .gitignore", "rm .env"}, "bak", "secret"},
	} {
		t.Run(strings.Join(test.commands, " then "), func(t *testing.T) {
			t.Parallel()
			bothWays(t, func(r *rig) {
				r.sh(ignoring)
				for _, command := range test.commands {
					r.run(command)
				}
				// One way goes step by step with force, the other all at once without.
				var notes []string
				if calls := len(r.list()); r.options.Scan {
					notes = r.reopen().undo(UndoRequest{Steps: calls}).Notes
				} else {
					for range calls {
						notes = append(notes, r.undo(forced).Notes...)
					}
				}
				r.wantFile(test.path, test.want)
				r.wantNote(notes, leftSole, test.path)
			})
		})
	}
}

func TestAMoveIsNotTakenBackByHalf(t *testing.T) {
	for _, command := range []string{"mv a b; mv .env a", "mv a b; mkdir a; touch a/x.log"} {
		r := newRig(t, Options{})
		r.sh(ignoring)
		r.run(command)
		r.wantNote(r.undo(forced).Notes, leftStranded, ": b.")
		r.wantFile("b", "old")
	}
}

func TestALaterUndoKeepsWhatAnEarlierOneCouldNotRestore(t *testing.T) {
	r := newRig(t, Options{})
	r.sh(ignoring)
	r.run("cp a b")
	r.run("mv .env a")
	r.undo(oneStep)
	r.wantNote(r.reopen().undo(oneStep).Notes, leftStranded, ": b.")
	r.wantFile("b", "old")
}

func TestACopyIsRemovedWhileItsSourceStands(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.sh(ignoring)
		before := r.tree()
		r.run("cp .env bak; ln .env link; mv a b")
		r.wantNoNotes(r.undo(oneStep).Notes)
		r.wantTree(before)
	})
}

func TestAnEditIsUndoneAfterACleanBuild(t *testing.T) {
	r := newRig(t, Options{})
	r.sh(ignoring)
	for size := range 40 {
		r.put(strings.Repeat("x", size+1)+".log", strings.Repeat("x", size))
	}
	r.run("rm *.log; printf edited > new; mv new a")
	r.wantNote(r.undo(oneStep).Notes, lostIgnored, "x.log and 20 more.")
	r.wantFile("a", "old")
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
		r.sh(ignoring)
		r.run(": > .gitignore")
		r.wantFiles(r.run("rm -r .env out/deep/key").Files, "delete .env, delete out/deep/key")
		r.undo(UndoRequest{Steps: 2})
		r.wantFile(".env", "secret")
		r.wantFile("out/deep/key", "deep secret")
	})
}

func TestIgnoredChangesAreNamedButAreNoStep(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.sh(ignoring)
		r.write("a", "new")
		r.wantFiles(r.run("rm .env; touch 'two\nlines.log'").Files, "")
		done := r.undo(oneStep)
		r.wantFile("a", "old")
		r.wantNote(done.Notes, lostIgnored, ".env", `"two\nlines.log"`)
	})
}

func TestFilesOverTheLimit(t *testing.T) {
	grow := func(r *rig, rel string) { r.must(os.Truncate(r.at(rel), workspace.MaxFileSize+1)) }
	wantBig := func(r *rig, rel string) {
		if info, err := os.Stat(r.at(rel)); err != nil || info.Size() <= workspace.MaxFileSize {
			r.t.Fatalf("%s is lost: %v", rel, err)
		}
	}
	bothWays(t, func(r *rig) {
		r.sh("touch big gone; printf small > a")
		grow(r, "big")
		grow(r, "gone")
		r.wantNote(r.run("mv big moved; rm gone; touch new").Notes, "big, gone cannot be undone")
		done := r.undo(forced)
		r.wantNote(done.Notes, lostContents, "big, gone")
		wantBig(r, "moved")
		r.wantGone("new")

		r.during(func() { grow(r, "a") })
		r.wantNote(r.undo(forced).Notes, leftUnsaved, ": a.")
		wantBig(r, "a")

		// What lay between the two calls is not needed.
		r.put("a", "small")
		r.during(func() { grow(r, "a") })
		r.run("rm a")
		r.wantNoNotes(r.undo(UndoRequest{Steps: 2}).Notes)
		r.wantFile("a", "small")
	})
}

func TestOnlyEmptyDirectoriesAreRemoved(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.sh(ignoring)
		r.run("rm a; mkdir -p a d/e; touch d/e/f a/x.log")
		r.put("d/theirs", "typed")
		r.wantNote(r.undo(forced).Notes, leftNotEmpty, ": a, d.")
		r.wantFile("d/theirs", "typed")
		r.wantFile("a/x.log", "")
		r.wantGone("d/e")
	})
}

func TestGitIsNeverRestored(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.sh(`mkdir -p .git/objects .git/refs/heads nested/.git; echo 'ref: refs/heads/main' > .git/HEAD
			echo 1111 > .git/refs/heads/main; touch nested/f nested/.git/HEAD`)
		r.wantFiles(r.run("echo 2222 > .git/refs/heads/main; touch a; rm -r nested").Files, "add a, delete nested/f")
		r.write(".git/description", "new")
		notes := r.undo(UndoRequest{Steps: 2, Force: true}).Notes
		r.wantNote(notes, "HEAD has moved")
		r.wantNote(notes, lostRule, ".git/description")
		r.wantNote(notes, lostIgnored, "nested/.git")
		r.wantFile(".git/refs/heads/main", "2222\n")
		r.wantFile(".git/description", "new")
		r.wantFile("nested/f", "")

		r.run("touch b .git/index")
		r.wantNoNotes(r.undo(oneStep).Notes)
	})
}

func TestHiddenPathsAreNeitherSavedNorNamed(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.sh(ignoring)
		r.run("mkdir private; echo 1 > private/key")
		r.hide = []string{"private*"}
		r = r.reopen()
		r.wantFiles(r.run("echo 2 > private/key; touch out/private.key new").Files, "add new")
		for _, e := range r.list()[1:] {
			for _, path := range e.Unsaved {
				if strings.Contains(string(path), "private") {
					t.Errorf("recorded %s", path)
				}
			}
		}
		notes := r.undo(UndoRequest{Steps: 2, Force: true}).Notes
		if r.wantNote(notes, lostHidden); strings.Contains(strings.Join(notes, ""), "private") {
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
