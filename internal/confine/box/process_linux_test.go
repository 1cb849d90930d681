package box

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
)

// tree prints a line once it has a process that left its session and its parent.
// Each process holds the output, so the output ends only when all have gone.
const tree = `(setsid bash -c 'trap "" TERM; echo up; exec sleep 600' &); `

func TestCommand(t *testing.T) {
	eachMode(t, allModes, func(f *fixture) {
		f.write("ws/sub/in", "input")
		in, err := os.Open(f.path("ws/sub/in"))
		must(f.T, err)
		defer in.Close()
		r, w := f.pipe()
		p, err := f.sandbox().Start(f.Context(), Command{Args: []string{"sh", "-c", `cat; echo " $1 $A ${PWD##*/}"; exit 7`, "sh", "\xff"},
			Dir: "sub", Env: []string{"A=b"}, Stdin: in, Stdout: w})
		must(f.T, err)
		w.Close()
		if code, _ := p.Wait(); code != 7 || f.rest(r) != "input \xff b sub\n" {
			f.Errorf("exit %d, or the wrong output", code)
		}
		f.succeeds(`test -z "$A"; for fd in 3 4 5 6 7 8 9; do test ! -e /dev/fd/$fd; done`)
		p, _ = f.start("kill -SEGV $$")
		if code, signal := p.Wait(); code != -1 || signal != syscall.SIGSEGV {
			f.Errorf("Wait = %d, %v", code, signal)
		}
		for _, c := range []Command{{}, {Args: []string{"a\x00"}}, {Args: []string{"no-such-program"}}, {Args: []string{"true"}, Dir: "missing"}} {
			if _, err := f.box.Start(f.Context(), c); err == nil {
				f.Errorf("Start(%+v) succeeded", c)
			}
		}
		p, err = f.box.Start(f.Context(), Command{Args: []string{"sh", "-c", "test -t 0 && echo terminal >/dev/tty"}, Terminal: true})
		must(f.T, err)
		defer p.Terminal().Close()
		if code, _ := p.Wait(); code != 0 {
			f.Errorf("with a terminal: exit %d", code)
		}
	})
}

func TestStopEndsOneTree(t *testing.T) {
	t.Parallel()
	for _, mode := range allModes {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, mode)
			other, _ := f.start("exec sleep 600")
			p, r := f.start(tree + "(trap 'echo warned; exit' TERM; echo up; while :; do sleep 0.1; done) &")
			f.line(r)
			f.line(r)
			f.await(p.Exited())
			p.Stop()
			f.await(p.Done())
			if rest := f.rest(r); !strings.Contains(rest, "warned") {
				t.Errorf("no SIGTERM came first: %q", rest)
			}
			other.Stop()
			if _, signal := other.Wait(); signal != syscall.SIGTERM {
				t.Errorf("the other command ended by %v", signal)
			}
		})
	}
}

func TestCloseEndsEverything(t *testing.T) {
	eachMode(t, allModes, func(f *fixture) {
		p, r := f.start(tree + "sleep 600")
		f.line(r)
		box := f.box
		f.close()
		f.rest(r)
		f.await(p.Done())
		if _, err := box.Start(f.Context(), Command{Args: []string{"true"}}); !fault.Is(err, fault.Unavailable) {
			f.Errorf("Start after Close: %v", err)
		}
		f.host(`test -z "$(ls -A ~/.local/state/loomtools/run)"; test "$(ls -A)" = file`)
	})
}

func TestNothingOutlivesAKilledCaller(t *testing.T) {
	eachMode(t, allModes, func(f *fixture) {
		r, w := f.pipe()
		cmd := exec.Command(actor, "act", "call", string(f.config.Mode), f.config.Root, tree+"sleep 600")
		cmd.Env, cmd.Stdout = f.config.Env, w
		must(f.T, cmd.Start())
		w.Close()
		f.line(r)
		must(f.T, cmd.Process.Kill())
		_ = cmd.Wait() // it was killed
		f.rest(r)
		f.succeeds("true")
		if f.close(); f.config.Mode != Off {
			f.host(`test -z "$(ls -A ~/.local/state/loomtools/run)"`)
		}
	})
}

func TestInitIsRestarted(t *testing.T) {
	eachMode(t, allModes, func(f *fixture) {
		f.write("home/.cache/old", "x")
		f.write("home/.ssh/id", "fake")
		f.succeeds(`echo x >"${TMPDIR:-.}/kept"`)
		p, r := f.start(tree + "sleep 600")
		f.line(r)
		must(f.T, syscall.Kill(f.box.session.init.PID(), syscall.SIGKILL))
		f.succeeds(`cat "${TMPDIR:-.}/kept"; mkdir -p "${XDG_CACHE_HOME:-$HOME/.cache}/new"`)
		if f.config.Mode != Off {
			f.fails("cat ~/.ssh/id")
		}
		f.close()
		f.rest(r)
		f.await(p.Done())
	})
}

func TestRestartIgnoresALinkThatACommandMade(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		f.write("home/.ssh/id", "fake")
		allowRead("ws/later")(f)
		f.succeeds("ln -s ~/.ssh later")
		f.box.session.init.Close()
		f.fails("cat ~/.ssh/id")
	})
}

func TestCommandKillsItsRunner(t *testing.T) {
	eachMode(t, allModes, func(f *fixture) {
		other, _ := f.start("exec sleep 600")
		p, r := f.start(tree + "until test -e go; do sleep 0.01; done; kill -KILL $PPID; sleep 600")
		f.line(r)
		f.write("ws/go", "")
		f.await(p.Done())
		f.rest(r)
		f.succeeds("true")
		other.Stop()
		if _, signal := other.Wait(); signal != syscall.SIGTERM {
			f.Errorf("the other command ended by %v", signal)
		}
	})
}

func TestCommandStopsItsRunner(t *testing.T) {
	eachMode(t, allModes, func(f *fixture) {
		if code, output := f.run("kill -STOP $PPID; exit 3"); code != 3 {
			f.Errorf("exit %d\n%s", code, output)
		}
		f.succeeds("kill $PPID") // which it survives
	})
}

func TestConcurrentCommands(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		box, codes := f.sandbox(), make(chan int)
		const n = 6
		for i := range n {
			go func() {
				code := -1
				if p, err := box.Start(f.Context(), Command{Args: []string{"sh", "-c", "exit $N"}, Env: []string{"N=" + string(rune('0'+i))}}); err == nil {
					code, _ = p.Wait()
				}
				codes <- code - i
			}()
		}
		for range n {
			select {
			case off := <-codes:
				if off != 0 {
					f.Error("a command got the wrong exit code")
				}
			case <-time.After(patience):
				f.Fatal("a command did not end")
			}
		}
	})
}

const useCaches = `mkdir -p "${XDG_CACHE_HOME:-$HOME/.cache}/x" "${GOCACHE:-$HOME/.cache/go-build}/x"; echo x >"$TMPDIR/f"; echo x >file`

func TestEverythingUnderTmp(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		f = newFixtureIn(f.T, f.config.Mode, os.TempDir())
		f.write("home/.ssh/id", "fake")
		f.succeeds("cat ~/note; " + useCaches)
		f.fails("cat ~/.ssh/id")
		f.fails("echo x >~/note")
		f.fails("mv $D $D.moved")
		if f.config.Mode == Namespaces && hostpath.Within(f.dir, "/tmp") {
			f.explains(f.fails("cat $D/out/file"), "--allow-read")
			f.close()
			allowRead("out")(f)
			f.succeeds("cat $D/out/file")
		}
	})
}

func TestTheHostsTmpShown(t *testing.T) {
	eachMode(t, mountsOnly, func(f *fixture) {
		f.config.AllowRead = []string{"/tmp"}
		f.succeeds(useCaches + "; test ! -w /tmp")
	})
}

func TestTheWholeMachineOpened(t *testing.T) {
	eachMode(t, mountsOnly, func(f *fixture) {
		f.config.AllowWrite = []string{"/"}
		f.write("home/.ssh/id", "fake")
		f.succeeds("echo x >file; echo x >~/note; " + useCaches)
		f.fails("cat ~/.ssh/id")
	})
}

func TestWithoutHomeOrState(t *testing.T) {
	for _, mode := range confining {
		for name, env := range map[string]string{"no home": "HOME=", "unwritable state": "XDG_STATE_HOME=/dev/null/state"} {
			t.Run(string(mode)+" "+name, func(t *testing.T) {
				f := newFixture(t, mode)
				t.Setenv("TMPDIR", f.path("out")) // where the spare state goes
				f.setenv(env)
				f.succeeds(useCaches)
				f.fails("echo x >../out/file")
			})
		}
	}
}

func TestNoPlaceForState(t *testing.T) {
	f := newFixture(t, Landlock)
	t.Setenv("TMPDIR", "/dev/null/tmp")
	f.setenv("XDG_STATE_HOME=/dev/null/state")
	f.refusesToRun("XDG_STATE_HOME")
	f.refusesToRun("XDG_STATE_HOME")
}

func TestBadConfig(t *testing.T) {
	f := newFixture(t, Off)
	f.host("ln -s ../out link")
	for name, config := range map[string]Config{
		"mode":         {Mode: "chroot"},
		"host":         {AllowNet: []string{"https://example.invalid/"}},
		"port":         {Publish: []int{0}},
		"loop":         {Publish: []int{8000}, AllowNet: []string{"localhost:8000"}},
		"missing path": {AllowWrite: []string{f.path("missing")}},
		"link outside": {AllowWrite: []string{f.path("ws/link")}},
	} {
		config.Root = f.config.Root
		if _, err := New(config); !fault.Is(err, fault.Invalid) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
