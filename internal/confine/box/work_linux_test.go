package box

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/confine/kernel"
	"example.com/loomtools/internal/testkit"
)

// TestOrdinaryWork runs what must need no flag.
func TestOrdinaryWork(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, needs, host, script string }{
		{"devices", "bash", "", `echo x >/dev/null; head -c1 /dev/urandom >/dev/stdout; cat <(echo x); f=$(mktemp -p /dev/shm); rm $f; mkfifo "$TMPDIR/p"`},
		{"renames", "bash", "", `mkdir a b; mv file a/; ln a/file b/; t=$(mktemp); mv $t b/; echo '#!/bin/sh' >s; chmod +x s; ./s`},
		{"tar", "tar", "tar cf a.tar --owner=1234 --group=1234 file; rm file", "tar xf a.tar; grep text file"},
		{"git", "git", checkout, "echo x >file; git stash -q; git stash pop -q; git commit -qam second; git gc -q; git clone -q . $TMPDIR/c"},
		{"c", "cc", "echo 'int main(void) { return 0; }' >m.c", "cc m.c; ./a.out"},
		{"python", "python3", "", `python3 -c 'import multiprocessing as m, pty, socket; pty.openpty(); socket.socketpair(); m.get_context("fork").Pool(1).map(abs, [1])'`},
		{"node", "node", "", `node -e 'require("child_process").execSync("true"); require("fs").mkdtempSync(require("os").tmpdir() + "/x")'`},
		{"go", "go", "printf 'module m\\ngo 1.21\\n' >go.mod; echo 'package m' >m.go", "go build"},
	} {
		t.Run(c.name, func(t *testing.T) {
			eachMode(t, confining, func(f *fixture) {
				needProgram(f.T, c.needs)
				if c.needs == "tar" && os.Geteuid() == 0 && !kernel.HasCapability(unix.CAP_CHOWN) {
					testkit.NotApplicable(f, "this root cannot change owners")
				}
				if c.needs == "python3" && exec.Command("/usr/bin/python3", "-V").Run() != nil {
					testkit.Lacks(f, "the system has no python3, and a version manager's needs the real home")
				}
				f.config.AllowRead = nil
				f.host("mkdir .git; " + c.host) // in landlock mode, the supervisor then makes every change
				f.succeeds(c.script)
			})
		})
	}
}

func TestKillFromALaterCall(t *testing.T) {
	eachMode(t, allModes, func(f *fixture) {
		p, _ := f.start("sleep 600 & echo $! >pid")
		f.await(p.Exited())
		f.succeeds("kill $(cat pid)")
		f.await(p.Done())
	})
}

func TestPrivateTmpLastsUntilClose(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		f.succeeds(`echo x >"$TMPDIR/f"`)
		f.succeeds(`test -f "$TMPDIR/f"`)
		f.close()
		f.succeeds(`test ! -e "$TMPDIR/f"`)
	})
}

func TestExplain(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		f.setenv("MY_TOKEN=fake")
		if f.config.Mode == Namespaces {
			f.config.Hide = []string{".env"}
		}
		for _, script := range []string{"./file", "cat missing", "cat ~/.ssh/absent", "no-such-program", "mkdir d; rmdir d d"} {
			f.explains(f.fails(script), "")
		}
		for output, want := range map[string]string{
			"ModuleNotFoundError: No module named 'x'":                         "",
			"FileNotFoundError: [Errno 2] No such file or directory: 'x.sock'": "",
			"npm error Could not resolve dependency:":                          "",
			"FAIL: TestFilePermissions: numberOfSteps = 2":                     "",
			"undefined: MY_TOKENIZER":                                          "",
			"/bin/sh: 1: ./file: Permission denied":                            "",
			"KeyError: 'MY_TOKEN'":                                             "--pass-env MY_TOKEN",
			"curl: (6) Could not resolve host: example.invalid":                "--allow-net",
			"Error: getaddrinfo ENOTFOUND example.invalid":                     "--allow-net",
			"ConnectionRefusedError: [Errno 111] Connection refused":           "", // the supervisor would have heard
			"OSError: [Errno 30] Read-only file system: '/opt/x'":              "--allow-write",
		} {
			f.explains(output, want)
		}
		if lines := f.box.Explain("Could not resolve host", false); len(lines) > 0 {
			f.Errorf("a success got %q", lines)
		}
		if f.config.Mode == Namespaces { // a server of the command's own that is not up yet
			f.explains(f.fails("cat </dev/tcp/127.0.0.1/"+strconv.Itoa(freePort(f.T))), "")
		}
	})
}

func TestNpmKeepsItsRegistries(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		const kept = "registry=https://a.invalid/\n@b:registry = https://b.invalid/\n"
		f.write("home/.npmrc", kept+"//a.invalid/:_authToken=fake\n@c:registry=https://fake@c.invalid/\n")
		if got := f.succeeds(`cat "$npm_config_userconfig"`); got != kept {
			f.Errorf("npm is given %q", got)
		}
	})
}

func TestSocketsFitInTmpUnderALongHome(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		needProgram(f.T, "python3")
		if f.config.Mode == Landlock && !kernel.HasUnixSockets() {
			testkit.NotApplicable(f, "commands get no Unix sockets")
		}
		f.setenv("XDG_STATE_HOME=" + f.path("home/"+strings.Repeat("long", 30)))
		temp := f.succeeds(withSockets(`socket(AF_UNIX).bind(os.environ["TMPDIR"] + "/" + "s" * 46)`) + `; printf %s "$TMPDIR"`)
		f.close()
		if _, err := os.Lstat(temp); err == nil && temp != "/tmp" {
			f.Errorf("%s was left behind", temp)
		}
	})
}
