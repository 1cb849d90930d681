package history

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/sandbox"
)

func needRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		testkit.NotApplicable(t, "needs root")
	}
}

// links lists each file with several names, and how many.
func (r *rig) links() string { return r.sh(`find . -type f -links +1 -printf '%p %n\n' | sort`) }

func TestEveryKindOfChangeComesBackAndGoesAgain(t *testing.T) {
	for _, mode := range []sandbox.Mode{sandbox.Namespaces, sandbox.Landlock} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, Options{})
			r.needSupervisor(t, mode)
			r.sh(everyKind + "; echo node_modules >> .gitignore; mkdir -p node_modules/p; echo 1 > node_modules/p/i; mkfifo pipe")
			before, links := r.tree(), r.links()
			for _, script := range []string{
				changeEveryKind,
				"gzip -1 big",
				"mv big b; gzip -1 b",
				"rm big 2>/dev/null </dev/null; rm -r node_modules pipe",
				"mv node_modules elsewhere; echo 2 > elsewhere/p/i",
				"mv d t; mv ro d; mv t ro",
				"chmod 600 big; printf x | dd of=big conv=notrunc 2>/dev/null",
				"touch -r large.db $TMPDIR/t; printf x | dd of=large.db conv=notrunc 2>/dev/null; touch -r $TMPDIR/t large.db",
				"ln a other; echo new > other; rm other",
				"ln big other; echo new > other; rm other",
				"rm twin",
				"rm twin; echo new >> d/twin",
				"echo new > d/twin; rm twin d/twin",
				"mv d big $TMPDIR; echo new > $TMPDIR/d/e/f; echo new > $TMPDIR/big; rm -r $TMPDIR/d $TMPDIR/big",
				"mkdir -p $TMPDIR/in/sub; echo 1 > $TMPDIR/in/sub/f; echo 1 > $TMPDIR/in/g; mv $TMPDIR/in .; echo 2 > in/g",
				"echo new > link; chmod -R a-w .",
			} {
				r.run("export TMPDIR=${TMPDIR:-/tmp}; " + script)
				after := r.tree()
				done := r.undo(oneStep)
				r.wantNoNotes(done.Notes)
				r.wantTree(before)
				r.wantNoNotes(r.undo(UndoRequest{ID: done.Entry.ID}).Notes)
				r.wantTree(after)
				r.wantNoNotes(r.undo(oneStep).Notes)
				r.wantTree(before)
				if got := r.links(); got != links {
					t.Fatalf("%s: the links are\n%s\nwant\n%s", script, got, links)
				}
			}
		})
	}
}

func TestAFailedRemovalLeavesNoLinkBehind(t *testing.T) {
	r := newHeardRig(t, Options{})
	r.sh("truncate -s 5M big; mkdir d")
	r.wantFiles(r.run("rmdir big 2>/dev/null || :; mv -T d big 2>/dev/null || :").Files, "")
	if links := r.links(); links != "" {
		t.Error(links)
	}
}

func TestOwnersAttributesAndSetuid(t *testing.T) {
	needRoot(t)
	bothWays(t, func(r *rig) {
		r.sh("mkdir d; echo 1 > d/f; ln -s f d/link; chown -hR 4242:4243 d; chmod 777 d; chmod 4755 d/f")
		for _, path := range []string{"d", "d/f"} {
			r.must(unix.Setxattr(r.at(path), "user.note", []byte("a=b&\x00"), 0))
		}
		describe := func() string {
			values := make([]byte, 20)
			_, _ = unix.Getxattr(r.at("d"), "user.note", values) // a missing one differs
			_, _ = unix.Getxattr(r.at("d/f"), "user.note", values[10:])
			return r.sh("stat -c '%n %u %g %a' d d/f d/link") + string(values)
		}
		want := describe()
		r.run("rm -rf d")
		r.wantNoNotes(r.undo(oneStep).Notes)
		if got := describe(); got != want {
			r.t.Fatalf("got\n%q, want\n%q", got, want)
		}
	})
}

func TestASetuidFileNeverComesBackUnderAnotherOwner(t *testing.T) {
	r := newRig(t, Options{})
	r.put("f", "")
	others := state{Kind: 1, Mode: 0o6755, Inode: 1, UID: 4242, GID: 4242}
	unknown := state{Kind: 1, Mode: 0o6755}
	for _, want := range []state{others, unknown} {
		_, err := r.gently("f").SetMetadata(want)
		r.must(err)
		got := strings.TrimSpace(r.sh("stat -c '%a %u' f"))
		if mayChown := os.Geteuid() == 0 && want.WasSeen(); mayChown && got != "6755 4242" || !mayChown && !strings.HasPrefix(got, "755 ") {
			t.Errorf("it has %s", got)
		}
	}
}

func TestWhatOthersDoMeanwhileIsTheirs(t *testing.T) {
	r := newHeardRig(t, Options{})
	r.sh("echo 0 > a; echo 0 > b; echo 0 > c")
	other := r.another()
	command := r.start(Call{}).do("echo agent > a; echo agent > b")
	r.put("c", "person")
	other.write("d", "other")
	other.wantFiles(other.run("echo other > e").Files, "add e")
	command.settled("b")
	r.put("b", "person")
	r.wantFiles(command.finish(":").Files, "update a, update b")

	r.undoFails(oneStep, fault.Conflict)
	r.undo(UndoRequest{Path: "a"})
	r.wantFile("a", "0\n")
	r.wantFile("b", "person")
	r.undo(forced)
	r.wantNote([]string{r.undoFails(oneStep, fault.NotFound)}, "Other agents'")
	r.undoFails(UndoRequest{ID: 1}, fault.Denied)
	r.wantFile("c", "person")

	// A toolset inherits only from those that had closed before it opened.
	early := r.another()
	other.Close()
	early.undoFails(oneStep, fault.NotFound)
	r.wantFiles(r.another().undo(oneStep).Entry.Files(), "delete e")
	r.wantFiles(early.undo(UndoRequest{Anyones: true}).Entry.Files(), "delete d")
}

func TestAPersonsSaveBetweenTwoWritesOfACommandIsKept(t *testing.T) {
	r := newHeardRig(t, Options{})
	r.put("a", "0")
	command := r.start(Call{}).do("echo 1 > a")
	command.settled("a")
	r.put("a", "person")
	command.finish("echo 2 > a")
	r.undoFails(oneStep, fault.Conflict)
	r.undo(UndoRequest{ID: 2})
	r.wantFile("a", "person")
}

func TestAJobIsAStepButItsOpenLogIsNot(t *testing.T) {
	r := newHeardRig(t, Options{})
	r.sh("echo 0 > log; echo 0 > a; echo 0 > b")
	before := r.tree()
	job := r.start(Call{Background: true}).do("exec 3>>log; echo 1 >&3")
	r.write("code", "bad")
	job.do("echo 2 >&3")
	r.wantFiles(r.ByJobs().Files, "update log")
	done := r.undo(oneStep)
	r.wantFiles(done.Entry.Files(), "delete code")
	r.wantNote(done.Notes, leftOpen, "log")

	// Another command borrows the log, and the job goes on writing to it.
	r.run("echo 3 >> log")
	job.do("rm a")
	r.put("theirs", "typed")
	r.wantFiles(r.ByJobs().Files, "delete a")
	r.wantFiles(job.finish("echo 4 >&3; rm b").Files, "delete b, update log")
	r.wantFiles(r.undo(oneStep).Entry.Files(), "add a, add b, update log")
	r.wantFile("log", "0\n1\n2\n3\n")
	r.undo(UndoRequest{Steps: 2})
	before["theirs"] = r.tree()["theirs"]
	r.wantTree(before)
}

func TestBurstsAreStepsThatOthersSeeAtOnce(t *testing.T) {
	bothWays(t, func(r *rig) {
		person := r.another()
		program := r.start(Call{Bursts: quickTick})
		for i, script := range []string{"echo 1 > a", "echo 1 > b"} {
			program.do(script)
			testkit.Eventually(r.t, "the burst is recorded", func() bool { return len(person.list()) > i })
		}
		r.wantFiles(person.undo(UndoRequest{Anyones: true}).Entry.Files(), "delete b")
		r.wantFile("a", "1\n")
		program.finish(":")
	})
}

func TestUndoStopsAtAWriteOutside(t *testing.T) {
	r := newRig(t, Options{})
	outside := filepath.Join(filepath.Dir(r.root), "outside")
	r.must(os.Mkdir(outside, 0o755))
	r.grants = []string{outside}
	r.needSupervisor(t, sandbox.Auto)
	r.write("good", "1")
	r.wantNoNotes(r.run("touch ../outside/t; rm ../outside/t").Notes)
	r.wantNote(r.run("echo 1 > ../outside/f; echo 1 > a").Notes, "cannot be undone", outside+"/f")
	done := r.undo(UndoRequest{Steps: 2})
	r.wantNote(done.Notes, lostOutside, outside+"/f")
	r.wantNote(done.Notes, "Stopped")
	r.wantFiles(done.Entry.Files(), "delete a")
	r.wantFiles(r.undo(oneStep).Entry.Files(), "delete good")
}

func TestWritesThatCouldNotBeHeardAreNamed(t *testing.T) {
	r := newHeardRig(t, Options{})
	r.write("good", "1")
	command := r.start(Call{})
	command.Unheard()
	r.put("unheard", "1")
	r.wantNote(command.finish(":").Notes, "cannot be undone", "unheard")
	r.wantNote(r.undo(oneStep).Notes, lostUnsaved, "unheard")
	r.wantFile("good", "1")
}

func TestACommandWithTooManyPathsIsStillOneStep(t *testing.T) {
	r := newHeardRig(t, Options{MaxPaths: 50})
	r.sh("mkdir d; for i in $(seq 40); do echo $i > d/$i; done")
	before := r.tree()
	if files := r.run("rm -r d").Files; len(files) != 40 || len(r.list()) < 2 {
		t.Fatalf("%d files in %d entries", len(files), len(r.list()))
	}
	r.wantNoNotes(r.undo(oneStep).Notes)
	r.wantTree(before)
}

// mountSmall puts a file system of a few megabytes at a directory.
func (r *rig) mountSmall(t *testing.T, dir, size string) {
	needRoot(t)
	r.must(os.MkdirAll(dir, 0o755))
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size="+size); err != nil {
		testkit.NotApplicable(t, "cannot mount: "+err.Error())
	}
	t.Cleanup(func() { r.must(unix.Unmount(dir, unix.MNT_DETACH)) })
}

func TestAFullDisk(t *testing.T) {
	for layout, state := range map[string]string{"with the state on it": "small/state", "with the state elsewhere": "state"} {
		t.Run(layout, func(t *testing.T) {
			r := newRig(t, Options{})
			top := filepath.Dir(r.root)
			r.mountSmall(t, filepath.Join(top, "small"), "12m")
			r.root = filepath.Join(top, "small/ws")
			r.must(os.Mkdir(r.root, 0o755))
			r = r.open(Options{StateDir: filepath.Join(top, state)})
			r.needSupervisor(t, sandbox.Auto)
			r.put("a", noise(1, 500_000))
			r.put("b", noise(2, 500_000))
			before := r.tree()
			r.wantFiles(r.run("rm a; : > b; head -c 20M /dev/zero > filler 2>/dev/null || :").Files, "delete a, update b, add filler")
			r.undo(oneStep)
			r.wantTree(before)
			r.put("room", noise(3, 5<<20))
		})
	}
}

func TestAStateDirectoryOnAnotherMount(t *testing.T) {
	r := newHeardRig(t, Options{})
	r.mountSmall(t, r.options.StateDir, "200m")
	r.sh(everyKind)
	before := r.tree()
	r.wantNote(r.run(changeEveryKind+"; rm large.db").Notes, "deleted large.db")
	r.wantNoNotes(r.undo(oneStep).Notes)
	r.wantTree(before)
}

func TestDataIsNotTakenForBuildOutput(t *testing.T) {
	r := newHeardRig(t, Options{})
	r.sh("printf '/out\ndata\n' > .gitignore; mkdir -p out data/out; echo 1 > out/results.csv; echo 1 > data/out/notes")
	before := r.tree()
	for script, named := range map[string]string{
		"rm out/results.csv; echo x > out/new": "out/results.csv",
		": > data/out/notes":                   "data/out/notes",
	} {
		r.wantNote(r.run(script).Notes, named)
		r.undo(oneStep)
		r.wantTree(before)
	}
}

func TestARemovedFileThatSomeoneStillWritesComesBackAsItWas(t *testing.T) {
	r := newHeardRig(t, Options{})
	r.put("log", "old")
	log, err := os.OpenFile(r.at("log"), os.O_WRONLY, 0)
	r.must(err)
	defer log.Close()
	r.run("rm log")
	_, err = log.WriteString("later")
	r.must(err)
	r.undo(oneStep)
	r.wantFile("log", "old")
}

func TestAnotherToolsetsWriteToAFileThatAJobHasOpenIsAConflict(t *testing.T) {
	r := newHeardRig(t, Options{})
	other := r.another()
	r.put("a", "0\n")
	job := r.start(Call{Background: true}).do("exec 3>>a; echo job >&3")
	other.run("echo other >> a")
	job.finish(":")
	r.undoFails(oneStep, fault.Conflict)
}

func TestASaveThatReplacesAFileIsNeverTheCommands(t *testing.T) {
	t.Parallel()
	const save = "printf person > typed; mv typed a"
	r := newHeardRig(t, Options{})
	for _, script := range []string{"exec 3>>a; echo 1 >&3", "echo 1 > a", "echo 1 > t; mv t a", "rm a"} {
		r.put("a", "0")
		command := r.start(Call{}).do(script)
		r.sh(save)
		command.finish(":")
		r.undoFails(oneStep, fault.Conflict)
		r.undo(forced)
		r.wantFile("a", "0")
	}

	// Nor is it lost when the command then overwrites it.
	command := r.start(Call{}).do("exec 3>>a; echo 1 >&3")
	r.sh(save)
	command.finish("echo 2 > a")
	entries := r.list()
	r.undo(UndoRequest{ID: entries[len(entries)-1].ID})
	r.wantFile("a", "person")
}

func TestASaveThatCannotBeToldApartIsKeptByTheUndo(t *testing.T) {
	r := newHeardRig(t, Options{})
	r.put("a", "0")
	command := r.start(Call{}).do("exec 3>>a")
	r.put("a", "person")
	command.finish(":")
	done := r.undo(oneStep)
	r.wantFile("a", "0")
	r.undo(UndoRequest{ID: done.Entry.ID})
	r.wantFile("a", "person")
}

func TestAWriteIsOverOnceItsThreadWaitsForSomethingElse(t *testing.T) {
	if _, err := os.ReadFile("/proc/self/syscall"); err != nil {
		testkit.NotApplicable(t, "the kernel does not tell")
	}
	r := newHeardRig(t, Options{})
	command := r.start(Call{}).do(": > a; : > a")
	testkit.Eventually(t, "the calls have returned", func() bool {
		command.mu.Lock()
		defer command.mu.Unlock()
		return command.touched["a"].callsReturned()
	})
	command.finish(":")
}

func TestADirectoryThatComesBackFromOutsideIsTheCommands(t *testing.T) {
	r := newRig(t, Options{})
	r.needSupervisor(t, sandbox.Landlock) // where the move is a rename
	r.sh("mkdir d; echo 0 > d/f")
	before := r.tree()
	command := r.start(Call{}).do("mkdir $TMPDIR/d; echo 1 > $TMPDIR/d/f; rm -r d")
	command.settled("d/f")
	r.wantFiles(command.finish("mv $TMPDIR/d d").Files, "update d/f")
	r.undo(oneStep)
	r.wantTree(before)
}

func TestWhatAFloodLeavesComesBackAsItWasLeft(t *testing.T) {
	t.Parallel()
	r := newHeardRig(t, Options{})
	const rewrite = "for i in $(seq 500); do echo $v$i > $i; done"
	r.run("v=a; " + rewrite + "; v=b; " + rewrite)
	r.put("7", "p7\n")
	before := r.tree()
	for _, script := range []string{"rm *", "v=c; " + rewrite} {
		r.run(script)
		r.wantNoNotes(r.undo(oneStep).Notes)
		r.wantTree(before)
	}
}

func TestASocketThatCameAndWentIsNoStep(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "python3")
	r := newHeardRig(t, Options{})
	r.run("echo new > f")
	report := r.run(`python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("s")' && chmod 600 s && rm s`)
	r.wantFiles(report.Files, "")
	r.wantNoNotes(r.undo(oneStep).Notes)
	r.wantGone("f")
}

func TestAWriteThatChangesNothingIsNoConflict(t *testing.T) {
	for _, rewrite := range []string{"touch", "sed -i s/zz/y/"} {
		t.Run(rewrite, func(t *testing.T) {
			t.Parallel()
			r := newHeardRig(t, Options{})
			r.sh("printf '.env\n*.o\n' > .gitignore; echo K=1 > .env; echo 1 > a.o")
			before := r.tree()
			r.run("seq 1000000 > big")
			r.run(rewrite + " big")
			r.wantNoNotes(r.undo(oneStep).Notes)
			r.wantTree(before)

			for range 2 {
				r.run("rm .env a.o")
				r.undo(oneStep)
				r.run(rewrite + " .env a.o")
			}
			r.wantNoNotes(r.undo(UndoRequest{To: 1}).Notes)
			r.wantTree(before)
		})
	}
}

func TestACommandLeavesNoHooksWhereThereWereNone(t *testing.T) {
	testkit.Need(t, "git")
	for _, mode := range []sandbox.Mode{sandbox.Namespaces, sandbox.Landlock} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, Options{})
			r.sh("git init -q --template=")
			r.needSupervisor(t, mode)
			before := r.tree()
			for _, script := range []string{"mkdir .git/hooks && echo x > .git/hooks/h", "mkdir t; echo x > t/h; mv t .git/hooks"} {
				r.run(script + " || :; echo step > f")
				r.undo(oneStep)
				r.wantGone(".git/hooks.disabled")
				r.wantGone(".git/hooks")
				r.wantTree(before)
			}
		})
	}
}

func TestAWriterThatWaitsAtANewPipeIsLeftWaiting(t *testing.T) {
	t.Parallel()
	r := newHeardRig(t, Options{})
	r.run("mkfifo p; echo hi > p & sleep 0.4; timeout 10 cat p > got; wait $!")
	r.wantFile("got", "hi\n")
}

func TestAPathThroughARemovedDirectoryIsNotTakenForNew(t *testing.T) {
	t.Parallel()
	r := newHeardRig(t, Options{})
	r.sh("mkdir d; echo precious > d/x")
	before := r.tree()
	for _, script := range []string{"echo > k/../n; rmdir k; mkdir k/../x", "echo > k/n; cd k; rm n; cd ..; rmdir k; mkdir k/.."} {
		r.run("cd d; echo > step; mkdir k; " + script + " 2>/dev/null || :")
		r.undo(oneStep)
		r.wantTree(before)
	}
}

func TestHooksThatAPersonMakesMeanwhileAreNotUndone(t *testing.T) {
	testkit.Need(t, "git")
	for _, mode := range []sandbox.Mode{sandbox.Namespaces, sandbox.Landlock} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, Options{})
			r.sh("git init -q --template=")
			r.needSupervisor(t, mode)
			for _, script := range []struct{ before, after string }{
				{"true", "chmod u+w .git/hooks || :"},
				{"true", "rmdir .git/hooks || :"},
				{"mkdir .git/hooks || :", "true"},
				{"mkdir .git/hooks && rmdir .git/hooks || :", "true"},
				{"mkdir .git/hooks && mv .git/hooks t || :", "true"},
			} {
				command := r.start(Call{}).do(script.before)
				r.sh("mkdir -p .git/hooks; echo person > .git/hooks/h")
				command.finish(script.after + "; echo step > f")
				r.undo(forced)
				r.wantFile(".git/hooks.disabled/h", "person\n")
				r.sh("rm -r .git/hooks*")
			}
		})
	}
}
