package history

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/testkit"
)

// agent is a toolset that works in a repository of its own, in one shared workspace.
type agent struct {
	*rig
	dir string
	// running is its command, if it has one.
	running *shell
	// parts holds its part before each of its steps.
	parts []part
}

type part struct {
	files snapshot
	git   string
}

func (r *rig) filesIn(dir string) snapshot {
	files := r.tree()
	maps.DeleteFunc(files, func(path, _ string) bool { return !strings.HasPrefix(path, dir+"/") })
	return files
}

// part includes each object's presence: gc and rm take them away.
func (a *agent) part() part {
	git := a.sh("cd " + a.dir + "; cat .git/HEAD 2>/dev/null || exit 0; " +
		"git rev-list --all --reflog --objects 2>&1 | sort; git show-ref 2>&1 || :; git ls-files -s 2>&1; cat .git/logs/refs/stash 2>&1 || :")
	return part{a.filesIn(a.dir), git}
}

var (
	anyPlace = rapid.SampledFrom([]string{"a", "b", "d", "d/c", "d/e", ".env", "build", "build/o", "x.db"})
	// In a script, 1 and 2 stand for two places. One that is refused changes nothing.
	anyScript = rapid.SampledFrom([]string{
		"echo $n > $1", "echo $n >> $1", "rm -rf $1", "mv $1 $2", "mv -T $1 $2", "cp -a $1 $2", "mkdir $1", "chmod 750 $1",
		"rm -f $2; ln -s $1 $2", "ln $1 $2", "ln -f $1 $2", "sed -i s/0/$n/ $1",
		"ln $1 passing && echo $n > passing; rm passing",
		"touch -r $1 $TMPDIR/t && printf $n | dd of=$1 conv=notrunc count=1 bs=1 && touch -r $TMPDIR/t $1",
		"git add -A", "git commit -qam $n", "git reset -q --hard", "git reset -q --hard HEAD~", "git stash -q", "git stash drop",
		"git clean -fdxq", "git checkout -qfb b$n", "git checkout -qf side", "git branch -D side", "git gc -q --prune=now",
		"rm -rf .git/objects .git/refs .git/HEAD .git/index",
	})
)

// begin notes the agent's part, before a step.
func (a *agent) begin() { a.parts = append(a.parts, a.part()) }

func (a *agent) act(t *rapid.T, n int) {
	if a.running == nil {
		a.begin()
		// That first change makes a step of it, whatever follows.
		a.running = a.start(Call{}).do(fmt.Sprintf("cd %s; export TMPDIR=${TMPDIR:-/tmp}; echo %d > step", a.dir, n))
	}
	script := strings.NewReplacer("$1", anyPlace.Draw(t, "1"), "$2", anyPlace.Draw(t, "2"), "$n", fmt.Sprint(n)).
		Replace(anyScript.Draw(t, "script"))
	a.running.do("{ " + script + "; } >/dev/null 2>&1 || :")
}

// end ends the command. Each is a step, since it has the last word on one file.
func (a *agent) end(n int) {
	if a.running == nil {
		return
	}
	for _, f := range a.running.finish(fmt.Sprintf("echo end %d > step", n)).Files {
		if !strings.HasPrefix(f.Path, a.dir+"/") {
			a.t.Fatalf("%s is blamed for %s", a.dir, f.Path)
		}
	}
	a.running = nil
}

// kill leaves what SIGKILL would: journals that nobody holds. Then it starts anew.
func (a *agent) kill(n int) {
	if s := a.running; s != nil {
		s.do(fmt.Sprintf("echo killed %d > step", n)).in.Close()
		s.wait()
		s.mu.Lock()
		s.done = true
		s.journal.Abandon()
		s.recordings = nil
		s.mu.Unlock()
		a.running = nil
	}
	a.presence.Abandon()
	a.presence = nil
	a.rig = a.reopen()
}

func TestEachToolsetUndoesExactlyItsOwnPart(t *testing.T) {
	testkit.Need(t, "git")
	t.Parallel()
	// All the rounds share one sandbox, and so one root.
	shared := newHeardRig(t, Options{})
	shared.sh(`mkdir -p ../seed/d ../seed/build; cd ../seed; git init -q -b main --template=; git config maintenance.auto false
		printf '.env\n*.db\nbuild\n' > .gitignore; for f in a d/c .env x.db build/o; do echo 0 $f > $f; done
		git add -A; git commit -qm one; git branch side; echo 0 > b; git add b; git commit -qm two; echo wip >> a; git stash -q`)
	// A round runs some fifty programs, so there are few unless more are asked for.
	passed, failed := 0, false
	rapid.Check(t, func(t *rapid.T) {
		if passed >= 20 && !failed && os.Getenv("RAPID_CHECKS") == "" {
			return
		}
		defer func() {
			passed++
			failed = failed || t.Failed()
		}()
		r := *shared
		r.t = t
		r.sh("rm -rf one two person ../state; cp -a ../seed one; cp -a ../seed two; mkdir person")
		checkAgents(t, &agent{rig: r.another(), dir: "one"}, &agent{rig: r.another(), dir: "two"})
	})
}

// checkAgents kills only the first agent, whose successors inherit its steps.
func checkAgents(t *rapid.T, one, two *agent) {
	agents := []*agent{one, two}
	for n := range rapid.IntRange(2, 14).Draw(t, "actions") {
		a := agents[rapid.IntRange(0, 1).Draw(t, "agent")]
		switch rapid.IntRange(0, 9).Draw(t, "action") {
		case 0:
			a.sh(fmt.Sprintf("echo %d > person/%d; rm -f person/%d", n, n%3, (n+1)%3))
		case 1:
			a.end(n)
			a.begin()
			a.write(a.dir+"/"+rapid.SampledFrom([]string{"step", "new/file"}).Draw(t, "file"), fmt.Sprint("tool ", n))
		case 2:
			one.kill(n)
		case 3:
			a.end(n)
		default:
			a.act(t, n)
		}
	}
	one.end(-1)
	two.end(-1)
	if rapid.Bool().Draw(t, "reversed") {
		slices.Reverse(agents)
	}
	for _, a := range agents {
		others := a.tree()
		for len(a.parts) > 0 {
			steps := rapid.IntRange(1, len(a.parts)).Draw(t, "steps")
			a.wantNoNotes(a.undo(UndoRequest{Steps: steps}).Notes)
			want := a.parts[len(a.parts)-steps]
			a.parts = a.parts[:len(a.parts)-steps]
			maps.DeleteFunc(others, func(path, _ string) bool { return strings.HasPrefix(path, a.dir+"/") })
			maps.Copy(others, want.files)
			a.wantTree(others)
			if got := a.part().git; got != want.git {
				t.Fatalf("git knows\n%s\nwant\n%s", got, want.git)
			}
		}
		a.undoFails(oneStep, fault.NotFound)
	}
}
