package box

import (
	"os"
	"strings"
	"testing"

	"example.com/loomtools/internal/base/hostpath"
)

// These tests change the machine between two commands, as a user does.

func TestCredentialsThatAppearLaterAreHidden(t *testing.T) {
	for name, c := range map[string]struct{ before, later, read string }{
		"a token in npm's settings": {"echo fund=false >.npmrc", "echo //a.test/:_authToken=fake >>.npmrc", ".npmrc"},
		"a password in pip's":       {"mkdir -p .config/pip", "echo index-url=http://u:fake@a.test >.config/pip/pip.conf", ".config/pip/pip.conf"},
		"a key directory":           {":", "mkdir .aws; echo fake >.aws/credentials", ".aws/credentials"},
		"a link to a key":           {"mkdir .ssh dotfiles; echo fake >dotfiles/id", "ln -s ../dotfiles/id .ssh/id", "dotfiles/id"},
	} {
		t.Run(name, func(t *testing.T) {
			eachMode(t, allModes, func(f *fixture) {
				f.host("cd; " + c.before)
				f.succeeds("cat ~/note")
				f.host("cd; " + c.later)
				_, output := f.run("cat ~/note ~/" + c.read)
				if !strings.Contains(output, "text") || strings.Contains(output, "fake") != (f.config.Mode == Off) {
					f.Errorf("it printed %q", output)
				}
			})
		})
	}
}

func TestSettingsThatLoseTheirTokenAreShownAgain(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		f.write("home/.npmrc", "fund=false\n_authToken=fake\n")
		f.fails("grep fund ~/.npmrc")
		f.write("home/.npmrc", "fund=false\n")
		f.succeeds(`grep fund ~/.npmrc; test -z "$npm_config_userconfig"`)
	})
}

func TestWhatTheUserDownloadsIsSeenByTheNextCommand(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		f.host("cd; mkdir -p .cache/old; echo one >.cache/old/replaced")
		f.succeeds("cd; ls .cache .cache/old; ! cat .cache/old/new .cache/new/f .toolrc; cat .cache/old/replaced")
		if f.config.Mode == Namespaces {
			f.succeeds("mkdir ~/.cache/both; echo x >~/.cache/both/ours")
		}
		f.host("cd; mkdir .cache/new .cache/both; echo two | tee .cache/old/new .cache/new/f .cache/both/f .toolrc next; mv next .cache/old/replaced")
		got := f.succeeds("cd; cat .cache/old/new .cache/new/f .cache/both/f .cache/old/replaced .toolrc; ls .cache/old")
		if want := strings.Repeat("two\n", 5) + "new\nreplaced\n"; got != want {
			f.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestDownloadsAreSeenAfterEveryCommandAndBesideAJob(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		f.host("mkdir -p ~/.cache/tool")
		for _, name := range []string{"first", "second", "third", "beside a job"} {
			if name == "beside a job" {
				f.start("sleep 50")
			}
			read := "cat ~/.cache/tool/'" + name + "'"
			f.fails(read)
			f.write("home/.cache/tool/"+name, "x")
			f.succeeds(read)
		}
	})
}

func TestACacheThatTheUserMakesLaterGetsALayer(t *testing.T) {
	eachMode(t, mountsOnly, func(f *fixture) {
		f.succeeds(`echo kept >"$TMPDIR/f"`)
		job, _ := f.start("sleep 50")
		f.host("mkdir ~/.npm; echo theirs >~/.npm/f")
		f.fails("echo ours >>~/.npm/f")
		select {
		case <-job.Done():
			f.Error("the job was ended for the cache's sake")
		default:
		}
		job.Stop()
		f.await(job.Done())
		if got := f.succeeds(`echo ours >>~/.npm/f; cat ~/.npm/f "$TMPDIR/f"; echo $npm_config_cache`); got != "theirs\nours\nkept\n\n" {
			f.Errorf("got %q", got)
		}
		f.explains("", "may have to be downloaded again")
		f.host(`[ "$(cat ~/.npm/f)" = theirs ]`)
	})
}

func TestACacheThatTheUserRemovesIsReplaced(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		const write = `echo x >"${XDG_CACHE_HOME:-$HOME/.cache}/f"`
		f.host("mkdir ~/.cache")
		f.succeeds(write)
		f.host("rmdir ~/.cache; mkdir ~/.cache")
		f.succeeds(write)
		if hostpath.Exists(f.path("home/.cache/f")) {
			f.Error("the real cache was written")
		}
	})
}

func TestAnUnchangedMachineKeepsItsView(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		f.host("mkdir ~/.cache ~/.ssh; echo fund=false >~/.npmrc")
		f.succeeds("true")
		first := f.box.session
		f.host("touch ~/.npmrc ~/note ../out/new")
		f.succeeds("echo x >f")
		if f.box.session != first {
			f.Error("the sandbox was planned again")
		}
	})
}

func TestASecondSandboxReadsWhatCommandsDownloaded(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		f.host("mkdir -p ~/go/pkg/mod")
		beside := *f
		beside.config.Beside = true
		beside.config.ReadOnly = true
		defer beside.close()
		beside.succeeds("true")
		const downloads = `"${GOMODCACHE:-$HOME/go/pkg/mod}/cache/download"`
		f.succeeds("mkdir -p " + downloads + "; echo module >" + downloads + "/m")
		if f.config.Mode == Namespaces {
			beside.succeeds("grep module " + downloads + "/m")
		} else {
			beside.succeeds(`first=${GOPROXY%%,*}; grep module "${first#file://}/m"`)
		}
	})
}

func TestAProtectedFileInTheWorkspaceIsKept(t *testing.T) {
	const undumpable = `python3 -c 'import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); open("logs/audit", "w")'`
	needProgram(t, "python3")
	eachMode(t, allModes, func(f *fixture) {
		f.config.Protect = []string{f.path("ws/logs/audit")}
		for _, attempt := range []string{
			": >logs/audit", "truncate -s0 logs/audit", "rm logs/audit", "mv file logs/audit", "mv logs moved",
			"ln -s logs/audit soft; : >soft", "ln logs/audit hard; : >hard", "exec 3<logs/audit; : >/dev/fd/3", undumpable,
		} {
			f.write("ws/file", "text\n")
			f.write("ws/logs/audit", "record\n")
			f.run(attempt)
			text, _ := os.ReadFile(f.path("ws/logs/audit"))
			if isKept := string(text) == "record\n"; isKept == (f.config.Mode == Off) {
				f.Errorf("after %s it holds %q", attempt, text)
			}
		}
		if f.config.Mode != Off {
			f.explains(f.fails(": >logs/audit"), "loomtools' own")
		}
	})
}
