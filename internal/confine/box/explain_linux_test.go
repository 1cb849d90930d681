package box

import (
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"

	"example.com/loomtools/internal/confine/diagnose"
	"example.com/loomtools/internal/files/gitdir"
	"example.com/loomtools/internal/testkit"
)

// examined runs a script, and returns it as the tools see it at its end.
func (f *fixture) examined(script string) (p *Process, output string) {
	f.Helper()
	p, r := f.start(script)
	output = f.rest(r)
	f.await(p.Done())
	code, _ := p.Wait()
	p.Examine(f.Context(), output, code != 0)
	return p, output
}

func TestEveryRefusalIsExplained(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, needs, root, host, script string
		// $D stands for the fixture's directory.
		kind                diagnose.Kind
		target, grant, says string
	}{
		{
			name: "a write", script: "echo x 2>/dev/null >../out/new; echo x >../out/other",
			kind: diagnose.Write, target: "$D/out/new", grant: "$D/out", says: "--allow-write $D/out.",
		},
		{
			name: "a name that would add a line", script: `touch ../out/$'a\nb'`,
			kind: diagnose.Write, target: "$D/out/a\nb", grant: "$D/out", says: `"$D/out/a\nb"`,
		},
		{name: "a new directory at home", script: "mkdir -p ~/.tool/a", kind: diagnose.Write, target: "$D/home/.tool", says: "create it"},
		{
			name: "husky's hooks", host: checkout, script: "git config core.hooksPath .husky/_",
			kind: diagnose.Git, target: "core.hookspath", says: "no hooks were installed",
		},
		{
			name: "a hook", host: checkout, script: "cp file .git/hooks/pre-commit",
			kind: diagnose.Git, target: "$D/ws/.git/hooks/pre-commit", says: "--allow-write $D/ws/.git/hooks.",
		},
		{name: "a global setting", script: "git config --global user.name B", kind: diagnose.Git, target: "$D/home/.gitconfig.lock", says: "--global"},
		{
			name: "a signed commit", needs: "gpg", host: checkout + "mkdir -m 700 ~/.gnupg", script: "git commit -S --allow-empty -m x",
			kind: diagnose.Credential, target: "$D/home/.gnupg", says: "--no-gpg-sign",
		},
		{
			name: "a commit signed with ssh", needs: "ssh-keygen", host: checkout + "mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id",
			script: "git -c gpg.format=ssh -c user.signingkey=$D/home/$(echo .ssh)/id commit -S --allow-empty -m x",
			kind:   diagnose.Credential, target: "$D/home/.ssh", says: "--no-gpg-sign",
		},
		{
			name: "a push to a bare repository", host: checkout + remote, script: "git push -q ../out/r.git HEAD",
			kind: diagnose.Write, grant: "$D/out/r.git", says: "--allow-write $D/out/r.git.",
		},
		{
			name: "a part of a repository", root: "ws/part", host: checkout + "mkdir part", script: "echo x >f; git add f",
			kind: diagnose.Write, target: "$D/ws/.git/index.lock", grant: "$D/ws/.git", says: "--allow-write $D/ws/.git,",
		},
		{
			name: "a credential", host: "echo fake >~/.netrc", script: "cat ~/.netrc",
			kind: diagnose.Credential, target: "$D/home/.netrc", says: "--allow-read $D/home/.netrc.",
		},
		{
			name: "a key that a link leads to", host: "mkdir ~/.ssh ~/keys; echo fake >~/keys/k; ln -s ~/keys/k ~/.ssh/id", script: "cat ~/keys/k|wc",
			kind: diagnose.Credential, target: "$D/home/keys/k", says: "--allow-read $D/home/keys/k.",
		},
		{
			name: "npm's cache", host: "mkdir -p ../out/_cacache", script: "mkdir ../out/_cacache/tmp",
			kind: diagnose.Other, target: "$D/out/_cacache/tmp", says: "npm ci",
		},
		{
			name: "removing a submodule's repository", host: checkout + "git init -q --bare .git/modules/lib", script: "rm -r .git/modules/lib",
			kind: diagnose.Git, says: "the user must delete $D/ws/.git/modules/lib.",
		},
		{
			name: "moving one that has a sibling", host: checkout + "for name in a b; do git init -q --bare .git/modules/libs/$name; done",
			script: "mv .git/modules/libs/a .git/modules/libs/c",
			kind:   diagnose.Git, says: "the user must delete $D/ws/.git/modules/libs/a.",
		},
		{
			name: "a login that a program only misses", host: "mkdir ~/.aws", script: "echo Unable to locate credentials.",
			kind: diagnose.Credential, target: "$D/home/.aws", says: "--allow-read $D/home/.aws.",
		},
		{
			name: "Node's own resolver", needs: "node", script: `node -e 'require("dns").resolve("db.example.invalid", e => console.log(e.message))'`,
			kind: diagnose.Net, target: "db.example.invalid", says: "--allow-net db.example.invalid.",
		},
		{
			name: "a program of a login shell's", script: "mytool",
			host: `mkdir ~/bin; printf '#!/bin/sh\n' >~/bin/mytool; chmod +x ~/bin/mytool; echo 'echo hi; PATH=~/bin:$PATH' >~/.bash_profile`,
			kind: diagnose.Other, target: "$D/home/bin/mytool", says: "PATH=$D/home/bin:$PATH",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			eachMode(t, confining, func(f *fixture) {
				if c.needs != "" {
					needProgram(f.T, c.needs)
				}
				if c.needs == "ssh-keygen" && exec.Command("id", "-un").Run() != nil {
					testkit.NotApplicable(f.T, "ssh-keygen refuses a user with no account")
				}
				f.host(c.host)
				if c.root != "" {
					f.config.Root = f.path(c.root)
				}
				p, output := f.examined("set +e; " + c.script + "; true")
				placed := strings.NewReplacer("$D", f.dir).Replace
				refusals := p.Refusals()
				if len(refusals) != 1 {
					f.Fatalf("Refusals = %+v\n%s", refusals, output)
				}
				got := refusals[0]
				rightTarget := c.target == "" || got.Target == placed(c.target)
				if got.Kind != c.kind || !rightTarget || got.Grant != placed(c.grant) || !strings.Contains(got.Text, placed(c.says)) {
					f.Errorf("got %+v\n%s", got, output)
				}
				if got.Grant != "" {
					f.close()
					f.config.AllowWrite = []string{got.Grant}
					f.succeeds(c.script)
				}
			})
		})
	}
}

func TestWhatWasNotRefusedIsNotExplained(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		needProgram(f.T, "python3")
		f.host(checkout + "mkdir part; echo 'x = 1' >../out/module.py")
		f.config.Root = f.path("ws/part")
		for _, script := range []string{
			"git status; git log; mkdir -p ../../out; rm -f ../../out/absent",
			"PYTHONPATH=../../out python3 -c 'import module; exit(1)'",
			"mkdir ~/.config 2>/dev/null || true", "no-such-program", "echo 'Could not resolve host'", "cat ~/.ssh/absent",
			"echo Unable to locate credentials.",
		} {
			if p, _ := f.examined(script); len(p.Notes()) > 0 {
				f.Errorf("%s: %+v", script, p.Refusals())
			}
		}
	})
}

func TestRefusalsStayWithTheirCommand(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		address := f.listen("tcp", "127.0.0.1:0").(*net.TCPAddr)
		job, r := f.start(fmt.Sprintf("cat 2>/dev/null </dev/tcp/127.0.0.1/%d || echo tried; exec sleep 600", address.Port))
		f.line(r)
		if other, _ := f.examined("false"); len(other.Notes()) > 0 {
			f.Errorf("another command is told %+v", other.Refusals())
		}
		if notes := job.Notes(); len(notes) != 1 || !strings.Contains(notes[0], "--allow-net "+address.String()) {
			f.Errorf("Notes = %q", notes)
		}
		if notes := job.Notes(); len(notes) > 0 {
			f.Errorf("told again: %q", notes)
		}
	})
}

// The resolver's question goes to the supervisor, and to no server.
func TestAHostThatDoesNotResolveIsNamed(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		if _, err := exec.LookPath("getent"); err != nil || !strings.Contains(gitdir.ReadSmall("/etc/nsswitch.conf"), " dns") {
			testkit.NotApplicable(f.T, "this system does not resolve names as glibc does")
		}
		p, _ := f.examined("getent ahosts db.example.invalid || true")
		if refusals := p.Refusals(); len(refusals) != 1 || refusals[0].Kind != diagnose.Net || refusals[0].Target != "db.example.invalid" {
			f.Errorf("Refusals = %+v", refusals)
		}
	})
}

func TestAnAllowedHostThatCannotBeReachedIsNamed(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		needProgram(f.T, "curl")
		closed := testkit.Listen(f.T)
		address := closed.Addr().String()
		closed.Close()
		f.config.AllowNet = []string{address}
		for _, scheme := range []string{"http://", "https://"} {
			p, _ := f.examined("curl -so /dev/null --noproxy '' " + scheme + address + "; true")
			testkit.Contains(f, strings.Join(p.Notes(), "\n"), address+" is allowed, but was not reached", "connection refused")
		}
	})
}

func TestACommandsOwnServerIsReachedAtAnyLoopbackAddress(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		needProgram(f.T, "curl")
		needProgram(f.T, "python3")
		f.config.AllowNet = []string{"example.invalid"} // so that there is a proxy
		_, r := f.start(`exec python3 -c 'from http.server import *
s = HTTPServer(("", 0), SimpleHTTPRequestHandler); print(s.server_port, flush=True); s.serve_forever()'`)
		f.succeeds("curl -fsS http://0.0.0.0:" + f.line(r) + "/file")
	})
}

func TestGoInstallIsExplained(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		// What go install does with a program that it has built.
		f.host("mkdir -p ~/go/pkg")
		p, output := f.examined(`bin=${GOPATH:-~/go}/bin; mkdir -p $bin && : >$bin/tool-go-tmp-umask && cp file $bin/tool`)
		want := map[Mode]string{Namespaces: f.path("home/go/bin"), Landlock: "gopath/bin/tool is not in PATH"}[f.config.Mode]
		if notes := p.Notes(); len(notes) != 1 || !strings.Contains(notes[0], want) {
			f.Errorf("Notes = %q\n%s", notes, output)
		}
	})
}

func TestChromiumsOwnSandboxIsExplained(t *testing.T) {
	eachMode(t, mountsOnly, func(f *fixture) {
		const complaint = "[28:28:1225/133613.613196:ERROR:zygote_host_impl_linux.cc:130] No usable sandbox!"
		if p, _ := f.examined("echo '" + complaint + "'"); !strings.Contains(fmt.Sprint(p.Notes()), "--no-sandbox") {
			f.Errorf("Refusals = %+v", p.Refusals())
		}
	})
}
