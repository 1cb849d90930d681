package history

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/testkit"
)

// project is a repository with a branch, a tag, a stash, staged work, a file that is
// tracked although a rule matches it, and ignored files.
const project = `git init -q -b main; git config maintenance.auto false; git config gc.auto 0
	mkdir test; echo 0 > a; echo 0 > good; echo 0 > test/tracked.c; git add -A; git commit -qm one
	printf '.env\ntest\nbuild/\n*.o\n/prog\n' > .gitignore; git add .gitignore; git commit -qm two
	git branch side HEAD~; git tag v1; echo wip >> a; git stash -q; echo s > staged; git add staged
	echo secret > .env; echo 1 > test/tracked.c`

// repository is what git knows. It fails if an object is missing.
func (r *rig) repository(dir string) string {
	r.t.Helper()
	return r.sh("cd " + dir + "; test -e .git; git fsck --no-dangling; git symbolic-ref -q HEAD || :; " +
		"git show-ref --head; git stash list; git ls-files -s; git config --local -l")
}

func (r *rig) wantRepository(dir, want string) {
	r.t.Helper()
	if got := r.repository(dir); got != want {
		r.t.Fatalf("git knows\n%s\nwant\n%s", got, want)
	}
}

func TestWhatGitLosesComesBack(t *testing.T) {
	testkit.Need(t, "git")
	t.Parallel()
	bothWays(t, func(r *rig) {
		r.sh(project)
		r.write("good", "1")
		files, repository := r.tree(), r.repository(".")
		for _, test := range [][2]string{
			{"rm -rf .git 2>/dev/null || :", "the whole repository"},
			{"git reset -q --hard HEAD~", "the old tip of branch main"},
			{"git reset -q", "the index as it was before a reset"},
			{"chmod -R g+w .git/objects .git/HEAD .git/index", "git lost the old modes of its files."},
			{"git restore --staged staged", "what was staged"},
			{"git rm -q --cached a", "what was staged"},
			{"git stash drop -q", "a stash"},
			{"git branch -qD side", "branch side"},
			{"git pack-refs --all; git tag -d v1", "tag v1"},
			{"git checkout -qf side", "HEAD's place on branch main"},
			{"git commit -q --amend -m other", "the old tip of branch main"},
			{"git reflog expire --expire=now HEAD", "reflog entries"},
			{"git stash clear; git gc -q --prune=now", "objects"},
			{"git clean -fdxq", "deleted .env"},
		} {
			r.wantNote(r.run(test[0]).Notes, test[1])
			if !strings.HasPrefix(test[0], "rm") {
				r.sh("git status >/dev/null") // as an editor would
			}
			r.wantNoNotes(r.undo(oneStep).Notes)
			r.wantTree(files)
			r.wantRepository(".", repository)
		}
		r.wantFiles(r.run("rm -r test").Files, "delete test/tracked.c")
	})
}

func TestBuildsAndAdditionsToGitArePassedOver(t *testing.T) {
	testkit.Need(t, "git")
	t.Parallel()
	bothWays(t, func(r *rig) {
		r.sh(project + "; git clone -q . remote.o; git -C remote.o commit -q --allow-empty -m theirs; cp /bin/true prog")
		r.write("good", "1")
		for _, command := range []string{
			"touch a; git status",
			"mkdir -p build obj; echo 1 > build/old; echo 1 > obj/x.o",
			"rm build/old; echo 2 > build/new; echo 2 > obj/x.o",
			"git add good",
			"git commit -qam three",
			"git checkout -qb next; git commit -q --allow-empty -m four",
			"git fetch -q remote.o main:refs/remotes/origin/main; git tag v2",
			"git repack -qd; git pack-refs --all",
			"git config user.name someone",
			"cp /bin/false prog",
		} {
			r.wantNoNotes(r.run(command).Notes)
		}
		repository := r.repository(".")
		done := r.undo(oneStep)
		r.wantFiles(done.Entry.Files(), "update good")
		r.wantNote(done.Notes, "Passed over", "the new tag v2")
		r.wantRepository(".", repository)
		r.wantFile("build/new", "2\n")

		var listed []string
		for _, e := range r.list() {
			listed = append(listed, e.Detail)
		}
		if all := strings.Join(listed, "\n"); !strings.Contains(all, "git commit -qam") || strings.Contains(all, "build") || strings.Contains(all, "status") {
			r.t.Fatalf("the history lists\n%s", all)
		}
	})
}

func TestAStepIsUndoneWithItsCommitUnlessGitHasMovedOn(t *testing.T) {
	testkit.Need(t, "git")
	bothWays(t, func(r *rig) {
		r.sh(project)
		repository := r.repository(".")
		r.run("echo 1 > a; git commit -qam three")
		r.wantNoNotes(r.undo(oneStep).Notes)
		r.wantRepository(".", repository)

		r.run("echo 2 > a; git commit -qam three")
		r.run("git commit -q --allow-empty -m four")
		repository = r.repository(".")
		r.wantNote(r.undo(oneStep).Notes, leftGit)
		r.wantFile("a", "0\n")
		r.wantRepository(".", repository)

		// A commit is never overwritten unasked.
		r.run("git reset -q --hard HEAD~")
		r.run("git commit -q --allow-empty -m five")
		r.wantNote([]string{r.undoFails(oneStep, fault.Conflict)}, "Undo that first, with id=")
		entries := r.list()
		r.undo(UndoRequest{ID: entries[len(entries)-1].ID})
		r.undo(oneStep)
		r.wantRepository(".", repository)
	})
}

func TestALinkedWorktreesRepositoryIsRestored(t *testing.T) {
	testkit.Need(t, "git")
	for _, heard := range []bool{true, false} {
		r := newRig(t, Options{})
		r.sh("mkdir ../main; cd ../main; " + project + "; git worktree add -q -b work ../ws")
		if heard {
			r.needSupervisor(t, "")
		}
		files, here, there := r.tree(), r.repository("."), r.repository("../main")
		r.wantNote(r.run("git reset -q --hard HEAD~; git branch -qD side; git stash drop -q").Notes, "branch side", "branch work", "stash")
		r = r.reopen()
		r.wantNoNotes(r.undo(oneStep).Notes)
		r.wantTree(files)
		r.wantRepository(".", here)
		r.wantRepository("../main", there)

		r.write("good", "1")
		r.wantNoNotes(r.run("git commit -qam three").Notes)
		r.wantFiles(r.undo(oneStep).Entry.Files(), "update good")
	}
}

func TestARepositoryThatACallMadeComesAndGoesWhole(t *testing.T) {
	testkit.Need(t, "git")
	bothWays(t, func(r *rig) {
		r.run("git init -q inner; cd inner; echo 1 > f; git add f; git commit -qm one")
		repository := r.repository("inner")
		r.wantNote(r.run("rm -rf inner").Notes, "the whole repository in inner/.git")
		r.wantNoNotes(r.undo(oneStep).Notes)
		r.wantRepository("inner", repository)
		r.wantNoNotes(r.undo(oneStep).Notes)
		r.wantGone("inner")
	})
}

func TestUndoPlantsNoHookOrSetting(t *testing.T) {
	testkit.Need(t, "git")
	r := newRig(t, Options{})
	r.sh("git init -q; echo theirs > .git/hooks/pre-push")
	config, err := os.ReadFile(r.at(".git/config"))
	r.must(err)

	// The user removes what a command added, and the model undoes a later change to it.
	r.run("echo planted > .git/hooks/pre-commit; git config core.fsmonitor planted; touch a")
	r.run("rm -r .git/hooks .git/config")
	r.put(".git/config", string(config))
	r.wantNote(r.undo(forced).Notes, lostProtected, ".git/config, .git/hooks/pre-commit.")
	r.wantGone(".git/hooks/pre-commit")
	r.wantFile(".git/config", string(config))
	r.wantFile(".git/hooks/pre-push", "theirs\n")

	// Nor does the undoing of an undo bring one back.
	r.run("echo planted > .git/hooks/post-merge; touch b")
	first := r.undo(oneStep)
	r.wantNote(r.undo(UndoRequest{ID: first.Entry.ID}).Notes, lostProtected, "post-merge")
	r.wantGone(".git/hooks/post-merge")
	r.wantFile("b", "")
}

func TestAHookThatAppearsUnheardDuringACommandIsNotTrusted(t *testing.T) {
	r := newHeardRig(t, Options{})
	r.sh("mkdir -p inner/.git/hooks")
	command := r.start(Call{})
	tick()
	r.put(filepath.Join("inner/.git/hooks", "pre-commit"), "planted")
	command.finish("rm inner/.git/hooks/pre-commit")
	r.wantNote(r.undo(oneStep).Notes, lostProtected, "pre-commit")
	r.wantGone("inner/.git/hooks/pre-commit")
}

// A file keeps its times when its directory is moved, so it looks as old as the user's own.
func TestAHookWhoseDirectoryArrivesUnseenIsNotTrusted(t *testing.T) {
	const hook = "inner/.git/hooks/pre-commit"
	for name, plant := range map[string]func(r *rig, command *shell){
		"unlisted": func(_ *rig, command *shell) { // root can list it all the same
			command.finish("chmod 300 t; mv t inner/.git/hooks; chmod 700 inner/.git/hooks; rm " + hook)
		},
		"unheard": func(r *rig, command *shell) {
			command.Unheard()
			r.sh("mv t inner/.git/hooks")
			command.finish("rm " + hook)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newHeardRig(t, Options{})
			r.sh("mkdir -p inner/.git t; echo planted > t/pre-commit")
			tick()
			plant(r, r.start(Call{}))
			r.undo(forced)
			r.wantGone(hook)
		})
	}
}

func TestAHookThatIsHeardOfOnlyByAnotherNameIsNotTrusted(t *testing.T) {
	r := newHeardRig(t, Options{})
	r.sh("mkdir -p inner/.git t; echo planted > t/pre-commit; ln t/pre-commit twin")
	tick()
	command := r.start(Call{})
	tick()
	r.sh("mv t inner/.git/hooks") // as a program could that races the supervisor
	command.do("echo changed > twin")
	r.sh("mv inner/.git/hooks inner/.git/hooks.disabled")
	command.finish("true")
	r.wantNote(r.undo(forced).Notes, lostProtected, "pre-commit")
	r.wantGone("inner/.git/hooks/pre-commit")
}

func TestABranchThatAPersonHasCheckedOutStays(t *testing.T) {
	testkit.Need(t, "git")
	r := newRig(t, Options{})
	r.sh("git init -q -b main")
	r.run("echo 1 > a; git add a; git commit -qm one")
	r.run("git branch feature; touch new")
	tick()
	r.sh("git checkout -q feature")
	r.wantNote(r.undo(oneStep).Notes, leftCheckedOut, "feature")
	r.sh("git rev-parse --verify feature; test ! -e new")
}

func TestARepositoryThatAPersonHasUsedSinceIsLeftWhole(t *testing.T) {
	testkit.Need(t, "git")
	bothWays(t, func(r *rig) {
		r.run("git init -q inner; cd inner; echo 1 > f; git add f; git commit -qm one")
		r.sh("cd inner; git checkout -qb mine; echo p > g; git add g; git commit -qm mine; git checkout -q -")
		repository := r.repository("inner")
		r.wantNote(r.undo(forced).Notes, leftGit, "inner/.git")
		r.wantRepository("inner", repository)
	})
}

func TestTheLinksOfAWorktreeAndASubmoduleComeBack(t *testing.T) {
	testkit.Need(t, "git")
	t.Parallel()
	bothWays(t, func(r *rig) {
		r.sh("git init -q -b main; echo 0 > a; git add a; git commit -qm one; git clone -q . lib")
		for _, test := range []struct{ dir, add, remove string }{
			{"w", "git worktree add -q w", "git worktree remove w"},
			{"sub", "git -c protocol.file.allow=always submodule -q add ./lib sub", "git submodule -q deinit -f sub"},
		} {
			r.run(test.add)
			files, repository := r.tree(), r.repository(test.dir)
			r.run(test.remove)
			r.wantNoNotes(r.undo(oneStep).Notes)
			r.wantTree(files)
			r.wantRepository(test.dir, repository)
		}
	})
}

func TestALinkComesBackOnlyIfItLeadsToNothingPlanted(t *testing.T) {
	t.Parallel()
	const link = "echo gitdir: ../.git/modules/m > d/.git"
	for _, test := range []struct{ script, left string }{
		{"mkdir own; echo gitdir: ../own > d/.git", "d/.git"},
		{"echo gitdir: /elsewhere/.git/modules/m > d/.git", "d/.git"},
		{"mkdir own; ln -s ../../own .git/modules/l; echo gitdir: ../.git/modules/l > d/.git", "d/.git"},
		{"mkdir -p own/x; ln -s ../../own/x .git/modules/l; echo gitdir: ../.git/modules/l/../m > d/.git", "d/.git"},
		{"echo planted > .git/modules/m/hooks/pre-commit; " + link, "d/.git"},
		{`printf '[core]\n\tfsmonitor = planted\n' > .git/modules/m/config; ` + link, "d/.git"},
		{`printf '[core]\n\tworktree = ../../hooks\n' > .git/modules/m/config`, ".git/modules/m/config"},
		{`printf '[core]\n\tworktree = ../../../..\n' > .git/modules/m/config`, ".git/modules/m/config"},
		{"echo ../../../own > .git/worktrees/w/commondir", ".git/worktrees/w/commondir"},
		{"echo /elsewhere/.git > .git/worktrees/w/gitdir", ".git/worktrees/w/gitdir"},
	} {
		r := newRig(t, Options{})
		r.sh("mkdir -p d .git/modules/m/hooks .git/worktrees/w")
		r.run(test.script)
		r.run("touch step; rm " + test.left)
		r.wantNote(r.undo(forced).Notes, lostProtected, test.left)
		r.wantGone(test.left)
	}
}

func TestEachWriteIsJudgedByTheRulesOfItsTime(t *testing.T) {
	testkit.Need(t, "git")
	r := newRig(t, Options{})
	r.sh("mkdir -p d/e")
	for _, step := range []struct {
		script string
		want   class
	}{
		{":", shown},
		{"echo d > .gitignore", ignored},
		{"rm .gitignore; git init -q", shown},
		{"echo f > .git/info/exclude", ignored},
		{"git add -f d/e/f", shown},
		{"git rm -q --cached -f d/e/f", ignored},
		{"git init -q d", shown},
	} {
		r.sh(step.script)
		r.write("d/e/f", step.script)
		entries := r.list()
		if got := entries[len(entries)-1].Changes[0].Class; got != step.want {
			t.Fatalf("after %s its class is %d, want %d", step.script, got, step.want)
		}
	}
}
