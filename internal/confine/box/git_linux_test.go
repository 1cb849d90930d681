package box

import (
	"os"
	"strings"
	"testing"

	"example.com/loomtools/internal/confine/diagnose"
)

const remote = "git init -q --bare ../out/r.git; "

func TestEverydayGit(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		f.host(checkout + "git branch -M main; git config core.pager less; " + remote + "git clone -q . ../out/lib")
		allowWrite("out")(f)
		// The user's git reads what the command's wrote.
		for _, c := range [][2]string{
			{"git config user.name 'A \"B\"'", `test "$(git config user.name)" = 'A "B"'`},
			{"git remote add origin $D/out/r.git; git push -qu origin main", "git rev-parse main@{upstream}"},
			{"git push -q origin main:side; git checkout -q --track origin/side", "git rev-parse side@{upstream}"},
			{"echo x >>file; git stash -q", "git rev-parse stash"},
			{"git branch -m other", "git rev-parse other@{upstream}"},
			{"git checkout -q main; git branch -qD other", "test $(grep -c '^.branch' .git/config) = 1"},
			{"git submodule -q add $D/out/lib sub; git commit -qm sub", "git config submodule.sub.url"},
			{"git -C sub config user.name S; git submodule -q update; git mv sub moved; git mv moved sub", "git -C sub config --local user.name"},
			{"git -C sub sparse-checkout set a; git -C sub sparse-checkout disable", "git -C sub config --worktree core.worktree"},
			{"git submodule -q deinit sub", "test $(grep -c submodule .git/config) = 0"},
			{"git submodule -q update --init", "test -f sub/file; git config submodule.sub.active"},
			{"git remote rename origin up; git remote set-url up https://example.invalid/r", "git config remote.up.url"},
			{"git remote remove up; git init -q --template=", "git config core.pager; $(git config core.fileMode); test ! -x .git/config"},
		} {
			if output := f.succeeds(c[0]); strings.Contains(output, "error") {
				f.Errorf("%s: %s", c[0], output)
			}
			f.explains("", "")
			f.host(c[1])
		}
		f.fails("git config user.name C && echo >>.git/config")
		if got := f.hear(&ears{}, "git config user.name D"); !strings.HasSuffix(got, "write ws/.git/config; remove ws/.git/config.lock") {
			f.Errorf("heard %q", got)
		}
	})
}

func TestHarmlessSettingsInOtherLayouts(t *testing.T) {
	for name, host := range map[string]string{
		"a worktree":      worktree,
		"a linked config": checkout + "mkdir etc; mv .git/config etc/; ln -s ../etc/config .git/config",
	} {
		t.Run(name, func(t *testing.T) {
			eachMode(t, confining, func(f *fixture) {
				f.host(host)
				f.succeeds("git config user.name B")
				f.fails("git config core.pager x")
				f.host(`test "$(git config user.name)$(git config core.pager)" = B`)
			})
		})
	}
}

func TestSettingsThatRunCodeNeverReachTheFile(t *testing.T) {
	eachMode(t, allModes, func(f *fixture) {
		const harmful = `cp .git/config x; printf '[core]\npager = x\n' >>x; `
		f.host(checkout + "cp .git/config ../out/config")
		for script, target := range map[string]string{
			"git config core.fsmonitor ./x":                       "core.fsmonitor",
			"git config alias.st '!x'":                            "alias.st",
			"git config include.path ../x":                        "include.path",
			"git remote add o ext::x":                             "remote.o.url",
			"git config submodule.s.update '!x'":                  "submodule.s.update",
			`sed -i 's/^.core.$/& editor = x/' .git/config`:       "core.editor",
			harmful + "cat x >.git/config":                        f.path("ws/.git/config"),
			harmful + "mv x .git/config":                          f.path("ws/.git/config"),
			harmful + "rm .git/config && mv x .git/config":        f.path("ws/.git/config"),
			harmful + "ln -sf .git/config l; cat x >l":            f.path("ws/.git/config"),
			harmful + "cat x 5<.git/config >/dev/fd/5":            f.path("ws/.git/config"),
			harmful + "mv .git g && mv x g/config && mv g .git":   f.path("ws/.git"),
			harmful + "ln -f .git/config hard && cat x >hard":     "",
			harmful + "ln -sf ../x .git/l; mv .git/l .git/config": "",
		} {
			p, r := f.start("(" + script + ") || true")
			f.rest(r)
			f.await(p.Done())
			before, _ := os.ReadFile(f.path("out/config"))
			after, _ := os.ReadFile(f.path("ws/.git/config"))
			if changed := string(before) != string(after); changed != (f.config.Mode == Off) {
				f.Errorf("%s: the file now holds\n%s", script, after)
			}
			refusals := p.Refusals()
			explained := len(refusals) == 1 && refusals[0].Kind == diagnose.Git && refusals[0].Target == target
			if f.config.Mode != Off && target != "" && !explained {
				f.Errorf("%s: Refusals = %+v, want %s", script, refusals, target)
			}
			f.host("rm -f .git/config hard; cp ../out/config .git/config")
		}
	})
}

func TestOtherNamesOfTheConfigAreGuarded(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		f.host(checkout + "ln .git/config hard; mkdir .GIT")
		f.explains(f.fails("echo >>hard"), ".git/config")
		f.explains(f.fails("echo >>.GIT/Config"), ".git/config") // the same file, where case is ignored
		f.succeeds("rm hard")
	})
}

func TestSparseCheckout(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		f.host("mkdir a b; touch a/f b/f; " + checkout + `printf '[core]\npager = x\n' >.git/config.worktree`)
		f.explains(f.fails("git sparse-checkout set a"), "extensions.worktreeconfig") // it would put that file to use
		f.host("rm .git/config.worktree")
		f.succeeds("git sparse-checkout set a; test ! -e b/f; git sparse-checkout add b; git sparse-checkout set a")
		f.explains("", "")
		f.host("git sparse-checkout list | grep -x a")
		f.explains(f.fails("git config --worktree core.pager x"), "core.pager")
		f.succeeds("git sparse-checkout disable; test -e b/f")
		f.host("rm .git/config.worktree")
		f.explains(f.fails("git config --worktree core.pager x"), "core.pager")
		f.explains(f.fails("echo >.git/config.worktree"), "config.worktree")
	})
}
