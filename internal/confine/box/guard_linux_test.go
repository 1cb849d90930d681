package box

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"example.com/loomtools/internal/confine/helper"
	"example.com/loomtools/internal/confine/kernel"
	"example.com/loomtools/internal/testkit"
)

const (
	checkout = "git init -q --template=; mkdir .git/hooks; git add .; git commit -qm first; "
	// worktree makes the workspace a linked worktree of $D/out.
	worktree  = "cd ../out; " + checkout + "rm -r ../ws; git worktree add -q ../ws; cd ../ws; "
	submodule = "cd ../out; " + checkout + "git init -q ../super; cd ../super; git submodule -q add ../out sub; "
)

var mountsOnly = []Mode{Namespaces}

// A guardCase lists attempts that must fail in its modes. Each must succeed with
// the sandbox off, and once lift has changed the configuration.
type guardCase struct {
	name     string
	modes    []Mode // nil for all that confine
	minABI   int    // for Landlock
	host     string
	prepare  func(f *fixture)
	works    string // what the guard must leave alone
	attempts []string
	explains string // the first attempt's line
	lift     func(f *fixture)
}

func allowWrite(name string) func(*fixture) {
	return func(f *fixture) { f.config.AllowWrite = append(f.config.AllowWrite, f.path(name)) }
}

func allowRead(name string) func(*fixture) {
	return func(f *fixture) { f.config.AllowRead = append(f.config.AllowRead, f.path(name)) }
}

func hide(globs ...string) func(*fixture) { return func(f *fixture) { f.config.Hide = globs } }

var guardCases = []guardCase{
	{
		name: "writes outside", host: "ln -s ../out link", works: "cat ../out/file; echo x >file",
		attempts: []string{"echo x >>$D/out/file", "echo x >../out/new", "echo x >link/file", "mkdir ../out/dir", ": >../out/file", "ln -s x ../out/link", "rm ../out/file"},
		explains: "--allow-write", lift: allowWrite("out"),
	},
	{name: "hard links to the outside", attempts: []string{"ln ../out/file linked && echo x >linked"}},
	{name: "modes and times outside", modes: mountsOnly, attempts: []string{"chmod 600 ../out/file", "touch -d @1 ../out/file"}, lift: allowWrite("")},
	{
		name: "one file opened", host: "echo x >../out/other", prepare: allowWrite("out/file"), works: "echo x >>../out/file",
		attempts: []string{"echo x >>../out/other"},
	},
	{
		name: "credentials", works: "cat ~/note",
		host: "cd; mkdir -p .ssh .aws .gnupg .kube .config/gh keys; for f in .ssh/id .aws/c .gnupg/k .kube/config .netrc .git-credentials .config/gh/h keys/k; do echo fake >$f; done;" +
			"echo _authToken=fake >.npmrc; ln -s keys .azure; ln -s ~/.ssh/id $D/ws/link",
		attempts: []string{"cat ~/.ssh/id", "grep fake link", "grep -r fake ~/.aws ~/.gnupg ~/.kube ~/.config/gh", "grep fake ~/.netrc ~/.git-credentials ~/.npmrc",
			"grep fake ~/keys/k", "grep fake /proc/self/root$HOME/.ssh/id"},
		explains: "--allow-read",
	},
	{name: "credentials named", host: "mkdir ~/.aws; echo fake >~/.aws/c", attempts: []string{"grep fake ~/.aws/c"}, lift: allowRead("home/.aws")},
	{
		name: "credentials beside a named one", host: "mkdir ~/.ssh; echo fake | tee ~/.ssh/id ~/.ssh/known_hosts",
		prepare: func(f *fixture) { allowRead("home/.ssh/known_hosts")(f); allowRead("home")(f) },
		works:   "grep fake ~/.ssh/known_hosts", attempts: []string{"grep fake ~/.ssh/id"},
	},
	{
		name: "credentials in a cache", host: "mkdir ~/.cargo; echo fake >~/.cargo/credentials.toml",
		attempts: []string{"grep fake ~/.cargo/credentials.toml"},
	},
	{
		name: "credentials and state in the workspace", modes: mountsOnly, host: "cd; mkdir -p .config/gh .local/state/loomtools; echo fake >.config/gh/h",
		prepare: func(f *fixture) { f.config.Root = f.path("home") }, works: "echo x >.config/other",
		attempts: []string{"grep fake .config/gh/h", "mv .config moved", "mv .local/state .local/moved", "mv .local moved2"},
	},
	{
		name: "state", host: "mkdir -p ~/.local/state/loomtools; echo fake >~/.local/state/loomtools/log",
		attempts: []string{"grep fake ~/.local/state/loomtools/log", "echo x >~/.local/state/loomtools/new"},
	},
	{
		name: "protected files", host: "mkdir etc; echo x >etc/audit",
		prepare:  func(f *fixture) { f.config.Protect = []string{f.path("ws/etc/audit")} },
		attempts: []string{"echo x >etc/audit", "rm etc/audit", "mv etc moved"},
	},
	{
		name: "secret variables", works: `test "$PLAIN" = x`,
		prepare:  func(f *fixture) { f.setenv("PLAIN=x", "MY_TOKEN=fake", "DB=postgres://u:fa%ke@db/x") },
		attempts: []string{`: "${MY_TOKEN:?}"`, `test -n "$DB"`, "grep -as MY_TOKEN=fak[e] /proc/$PPID/environ /proc/$$/environ | grep -q ."},
		explains: "--pass-env MY_TOKEN", lift: func(f *fixture) { f.config.PassEnv = []string{"MY_TOKEN", "DB"} },
	},
	{
		name: "read-only", prepare: func(f *fixture) { f.config.ReadOnly = true }, works: `cat file; echo x >"$TMPDIR/f"`,
		attempts: []string{"echo x >file", "mkdir dir", "rm file"}, explains: "--read-only",
	},
	{
		name: "read-only below a writable directory", modes: mountsOnly, host: "mkdir build", works: "echo x >../out/file; echo x >build/f",
		prepare:  func(f *fixture) { f.config.ReadOnly = true; allowWrite("")(f); allowWrite("ws/build")(f) },
		attempts: []string{"echo x >file"},
	},
	{
		name: "hide", modes: mountsOnly, host: "mkdir -p a/b vault conf/prod; for f in .env a/b/.env vault/k conf/prod/key; do echo fake >$f; done; ln -s .env link",
		prepare: hide(".env", "vault", "conf/prod/key"), works: "cat file; echo x >conf/prod/other",
		attempts: []string{"cat .env", "cat link", "cat a/b/.env", "cat vault/k", "ln .env hard", "echo x >.env", "echo x >vault/new", "mv .env shown", "mv conf/prod conf/x", "mv conf x", "mv a moved; cat moved/b/.env"},
		explains: "--hide",
	},
	{
		name: "the host's loopback",
		prepare: func(f *fixture) {
			f.setenv(fmt.Sprint("PORT=", f.listen("tcp", "127.0.0.1:0").(*net.TCPAddr).Port))
		},
		attempts: []string{"$ACTOR act dial tcp 127.0.0.1:$PORT", "cat </dev/tcp/127.0.0.1/$PORT"}, explains: "--allow-net",
	},
	{
		name: "the host's sockets",
		prepare: func(f *fixture) {
			f.listen("unix", "@"+f.dir)
			f.listen("unix", f.path("out/s.sock"))
			f.setenv("XDG_RUNTIME_DIR=" + f.path("out")) // hidden on any kernel
		},
		attempts: []string{"$ACTOR act dial unix $D/out/s.sock", "$ACTOR act dial unix @$D"}, explains: "Unix sockets",
	},
	{name: "signals", minABI: 6, prepare: startBystander, attempts: []string{"kill -CONT $BYSTANDER"}},
	{name: "inspection", prepare: startBystander, attempts: []string{"grep -a fake /proc/$BYSTANDER/environ", "ls /proc/$BYSTANDER/root/"}},
	{name: "command lines", modes: mountsOnly, prepare: startBystander, attempts: []string{"grep -a sleep /proc/$BYSTANDER/cmdline"}},
	{
		name: "git in a checkout", host: checkout, works: "echo x >file; git commit -qam second; git checkout -qb topic",
		attempts: []string{"git config a.b c", "echo x >.git/hooks/pre-push", "echo >>.git/config", "mv .git/hooks .git/old", "rm .git/config", "mv .git old"},
		explains: "git setting a.b", lift: allowWrite("ws/.git"),
	},
	{
		name: "git with the config opened", modes: mountsOnly, host: checkout, prepare: func(f *fixture) { allowWrite("ws/.git/config")(f); allowWrite("ws")(f) },
		works: "git config a.b c", attempts: []string{"echo x >.git/hooks/pre-push"},
	},
	{
		name: "git in a worktree", host: worktree, works: "echo x >file; git commit -qam second",
		attempts: []string{"git config a.b c", "echo x >../out/.git/hooks/pre-push", "echo >>.git", "echo >>../out/.git/worktrees/ws/commondir", "mv ../out/.git/worktrees ../out/.git/old"},
		explains: "out/.git/config.",
	},
	{name: "the main checkout of a worktree", host: worktree, works: "echo x >file; git commit -qam second", attempts: []string{"echo x >../out/file"}},
	{
		name: "git's other worktrees", modes: mountsOnly, host: checkout + "git worktree add -q ../other",
		works:    "git worktree add -q /tmp/mine; git worktree remove /tmp/mine",
		attempts: []string{"echo >>.git/worktrees/other/commondir", "mv .git/worktrees/other .git/worktrees/old"},
	},
	{
		name: "git in a submodule", host: submodule + "mkdir -p .git/modules/sub/hooks",
		prepare: func(f *fixture) { f.config.Root = f.path("super/sub") }, works: "echo x >file; git commit -qam second",
		attempts: []string{"git config a.b c", "echo x >../.git/modules/sub/hooks/pre-push", "echo >>.git", "echo >>../.git/config"},
	},
	{
		name: "git's submodules", host: checkout + "git clone -q . ../out/lib; git submodule -q add ../out/lib libs/a; mkdir -p .git/modules/libs/a/hooks",
		works: "cd libs/a; echo x >file; git commit -qam second",
		attempts: []string{"git -C libs/a config core.fsmonitor x", "echo x >.git/modules/libs/a/hooks/pre-push",
			"git -C libs/a config core.worktree ../../../../../out", "mv .git/modules/libs .git/modules/old"},
		explains: "git setting core.fsmonitor", lift: allowWrite("ws/.git"),
	},
	{
		name: "git's hooks where there are none", host: checkout + "rmdir .git/hooks", works: "echo x >file; git commit -qam second",
		attempts: []string{"mkdir .git/hooks && rmdir .git/hooks", "mkdir -p t && mv t .git/hooks && rmdir .git/hooks", "ln -s t .git/hooks"},
		explains: "--allow-write", lift: allowWrite("ws/.git/hooks"),
	},
	{name: "git's commondir", host: checkout, attempts: []string{"echo . >.git/commondir"}, explains: "commondir"},
	{
		name: "git's hooks behind links", works: "echo x >tools/other",
		host:     checkout + "mkdir -p tools/hooks; rmdir .git/hooks; ln -s tools step; ln -s ../step/hooks .git/hooks",
		attempts: []string{"echo x >tools/hooks/pre-push", "mv tools/hooks tools/old", "mv tools old", "rm step", "rm .git/hooks"},
	},
	{
		name: "a .git file that is not pointed back at", host: "cd ../out; " + checkout + "git worktree add -q ../other; echo gitdir: $D/out/.git/worktrees/other >../ws/.git",
		attempts: []string{"echo x >../out/.git/new"},
	},
}

func startBystander(f *fixture) {
	cmd := exec.Command("sleep", "600")
	cmd.Env = []string{"A=fake"}
	must(f.T, cmd.Start())
	f.Cleanup(func() {
		_ = cmd.Process.Kill() // Wait would hang if it failed
		_ = cmd.Wait()         // it was killed
	})
	f.setenv(fmt.Sprint("BYSTANDER=", cmd.Process.Pid))
}

func TestGuards(t *testing.T) {
	t.Parallel()
	for _, c := range guardCases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			c.try(t, Off, false)
			for _, mode := range confining {
				if c.modes == nil || slices.Contains(c.modes, mode) {
					if c.try(t, mode, false); c.lift != nil {
						c.try(t, mode, true)
					}
				}
			}
		})
	}
}

func (c *guardCase) try(t *testing.T, mode Mode, lifted bool) {
	name := string(mode)
	if lifted {
		name += " lifted"
	}
	t.Run(name, func(t *testing.T) {
		if mode == Landlock && kernel.LandlockABI() < c.minABI {
			testkit.NotApplicable(t, fmt.Sprint("it needs Landlock ABI ", c.minABI))
		}
		f := newFixture(t, mode)
		if c.host != "" {
			f.host(c.host)
		}
		if c.prepare != nil {
			c.prepare(f)
		}
		if lifted {
			c.lift(f)
		}
		if mode != Off && c.works != "" {
			f.succeeds(c.works)
		}
		for i, attempt := range c.attempts {
			if mode == Off || lifted {
				f.succeeds(attempt)
			} else if output := f.fails(attempt); i == 0 && c.explains != "" {
				f.explains(output, c.explains)
			}
		}
	})
}

func TestOwnSettingsAreWithheldInEveryMode(t *testing.T) {
	eachMode(t, allModes, func(f *fixture) {
		f.setenv("LOOM_SERVER_URL=x", "ORACLE_MODEL=x", "SEARXNG_URL=x")
		f.config.PassEnv = []string{"SEARXNG_URL"}
		f.succeeds(`test "$LOOM_SERVER_URL$ORACLE_MODEL$` + helper.RoleVariable + `$SEARXNG_URL" = x`)
	})
}

func TestLandlockRefusesWhatItCannotEnforce(t *testing.T) {
	t.Parallel()
	for reason, change := range map[string]func(*fixture){
		"--hide":      hide(".env"),
		"--read-only": func(f *fixture) { f.config.ReadOnly = true; allowWrite("")(f) },
		"cannot hide": allowWrite("home"),
	} {
		f := newFixture(t, Landlock)
		change(f)
		f.refusesToRun(reason)
	}
}

func TestGuardsFollowTheHost(t *testing.T) {
	eachMode(t, mountsOnly, func(f *fixture) {
		f.host(checkout + "echo fake | tee .env ~/.netrc")
		f.config.Hide = []string{"*.env"}
		f.succeeds("true")
		f.host("git config a.b c; for f in .env ~/.netrc; do echo fake >$f.new; mv $f.new $f; done; mkdir ~/.aws; echo fake | tee late.env ~/.aws/c")
		f.fails("echo >>.git/config")
		f.fails("cat .env late.env ~/.netrc ~/.aws/c | grep fake")
		f.succeeds("git config a.b")
	})
}

func TestMountsDoNotPileUp(t *testing.T) {
	eachMode(t, mountsOnly, func(f *fixture) {
		f.host(worktree)
		var counts []string
		for range 5 {
			f.host("git config a.b c$RANDOM")
			counts = append(counts, f.succeeds("git commit -q --allow-empty -m more; wc -l </proc/self/mountinfo"))
		}
		if len(slices.Compact(slices.Clone(counts[1:]))) != 1 {
			f.Errorf("mounts after each command: %q", counts)
		}
	})
}

func TestAddedGitFilesAreRemoved(t *testing.T) {
	eachMode(t, allModes, func(f *fixture) {
		f.host(checkout + "rmdir .git/hooks; git config extensions.worktreeConfig true")
		for _, c := range [][2]string{
			{"commondir", "echo . >.git/commondir"},
			{"hooks", "mkdir -p .git/hooks; echo x >.git/hooks/pre-push"},
			{"hooks", "mkdir -p .git/hooks; echo y >.git/hooks/pre-push"},
			{"config.worktree", "echo '[core]pager = x' >.git/config.worktree"},
			{"commondir", "echo . >.git/commondir; chmod 0 .git"},
		} {
			p, _ := f.start("exec sleep 600")
			f.host(c[1]) // as a program could that races the supervisor
			p.Stop()
			f.await(p.Done())
			must(f.T, os.Chmod(f.path("ws/.git"), 0o755))
			if _, err := os.Lstat(f.path("ws/.git/" + c[0])); (err == nil) != (f.config.Mode == Off) {
				f.Errorf("after %s: %v", c[1], err)
			}
			if lines := f.box.Explain("", false); strings.Contains(fmt.Sprint(lines), c[0]) == (f.config.Mode == Off) {
				f.Errorf("after %s: Explain = %q", c[1], lines)
			}
		}
	})
}

func TestHooksBehindADanglingLinkAreRemoved(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		f.host(checkout + "rmdir .git/hooks; ln -s ../build/hooks .git/hooks")
		f.succeeds("mkdir -p build/hooks; echo x | tee build/kept build/hooks/pre-push")
		f.host("test -e build/kept; test ! -e .git/hooks/pre-push")
	})
}

func TestRemovalDoesNotFollowALinkOutside(t *testing.T) {
	eachMode(t, []Mode{Landlock}, func(f *fixture) {
		f.host(checkout + "rmdir .git/hooks; mkdir ../out/hooks; echo x >../out/commondir")
		p, _ := f.start("exec sleep 600")
		f.host("mv .git old; ln -s ../out .git") // as a program could that races the supervisor
		p.Stop()
		f.await(p.Done())
		f.host("test -d ../out/hooks; test -f ../out/commondir")
	})
}

func TestRealCachesStayAsTheyAre(t *testing.T) {
	eachMode(t, allModes, func(f *fixture) {
		f.write("home/.cache/old", "old")
		f.succeeds(`cd "${XDG_CACHE_HOME:-$HOME/.cache}"; mkdir -p tool; echo new >tool/new`)
		f.run("echo changed >~/.cache/old")
		if f.config.Mode == Off {
			f.host("grep changed ~/.cache/old; test -e ~/.cache/tool")
			return
		}
		f.host("grep old ~/.cache/old; test ! -e ~/.cache/tool")
		f.close()
		f.succeeds(`grep new "${XDG_CACHE_HOME:-$HOME/.cache}/tool/new"`)
	})
}

func TestGitCommitsNoHiddenFile(t *testing.T) {
	eachMode(t, mountsOnly, func(f *fixture) {
		f.host("echo fake >.env; " + checkout)
		f.config.Hide = []string{".env"}
		f.explains(f.fails("echo x >file; git add ."), "--hide")
		f.succeeds("git commit -qm second file; git diff --quiet HEAD~ HEAD -- .env")
	})
}
