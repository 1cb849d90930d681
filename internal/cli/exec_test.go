package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/testkit"
)

// inEachMode runs a test with a workspace, and an environment whose configuration picks a mode.
func inEachMode(t *testing.T, test func(t *testing.T, root string, env []string)) {
	t.Parallel()
	for _, mode := range []string{"namespaces", "landlock", "off"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			settings := fmt.Sprintf("sandbox = %q\n", mode)
			if testkit.IsSupervised() { // each start would warn that its own commands are not
				settings += `log-level = "error"`
			}
			home := testkit.Dir(t, map[string]string{".config/loomtools/config.toml": settings})
			root, env := testkit.Dir(t, map[string]string{"sub/a": "precious"}), testkit.Env(t, "HOME="+home, "TERM=dumb")
			if out, err := command(t, root, env, "call", "bash", "command=true").CombinedOutput(); err != nil {
				testkit.NoMode(t, mode, fmt.Errorf("%w: %s", err, out))
			}
			test(t, root, env)
		})
	}
}

func TestExecPassesInputOutputAndTheExitCode(t *testing.T) {
	inEachMode(t, func(t *testing.T, root string, env []string) {
		cmd := command(t, root+"/sub", env, "exec", "-w", root, "sh", "-c", `cat; cat a; echo "$1" >&2; exit 7`, "sh", "--help")
		var stdout, stderr strings.Builder
		cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader("\x00typed\r\n"), &stdout, &stderr
		_ = cmd.Run()
		if cmd.ProcessState.ExitCode() != 7 || stdout.String() != "\x00typed\r\nprecious" || stderr.String() != "--help\n" {
			t.Errorf("%v, %q, %q", cmd.ProcessState, &stdout, &stderr)
		}
		for want, args := range map[string][]string{
			"exit status 127":   {"no-such-program"},
			"exit status 126":   {"sub/a"},
			"exit status 137":   {"sh", "-c", "kill -9 $$"},
			"signal: interrupt": {"sh", "-c", "kill -INT $$"},
		} {
			if err := command(t, root, env, append([]string{"exec", "--"}, args...)...).Run(); fmt.Sprint(err) != want {
				t.Errorf("%v: %v", args, err)
			}
		}
	})
}

func TestExecWithItsOutputInAFile(t *testing.T) {
	inEachMode(t, func(t *testing.T, root string, env []string) {
		log, err := os.Create(filepath.Join(t.TempDir(), "log"))
		testkit.Must(t, err)
		defer log.Close()
		cmd := command(t, root, env, "exec", "--", "sh", "-c", "echo 1; echo 2 >/dev/stderr; echo 3 >/dev/stdout; echo 4 >&2")
		cmd.Stdout, cmd.Stderr = log, log
		if err := cmd.Run(); err != nil || read(t, log.Name()) != "1\n2\n3\n4\n" {
			t.Errorf("%v: %q", err, read(t, log.Name()))
		}
	})
}

func TestExecPassesFurtherDescriptors(t *testing.T) {
	testkit.Need(t, "bash")
	inEachMode(t, func(t *testing.T, root string, env []string) {
		// The reader of descriptor 8 answers only once the program has closed it.
		const script = `mkfifo "$HOME/answer"
loomtools exec -- bash -c 'cat <&3; cat "$0"; echo log >&200; [ -e /dev/fd/4 -o -e /dev/fd/5 ] && echo leaked
  exec 8>&-; cat' <(echo piped) 3<sub/a 5</ 200>"$HOME/log" < <(cat "$HOME/answer"; echo closed) 8>"$HOME/answer" 2>&1
cat "$HOME/log"`
		shell := exec.CommandContext(t.Context(), "bash", "-c", script)
		shell.Dir = root
		shell.Env = env
		const want = "preciouspiped\nclosed\nloomtools: Descriptor 5 is a directory, and was not passed on.\nlog\n"
		if got := run(t, shell); got != want {
			t.Errorf("got %q", got)
		}
	})
}

func TestExecPassesSignalsAndLeavesNothingRunning(t *testing.T) {
	inEachMode(t, func(t *testing.T, root string, env []string) {
		const script = `for s in INT HUP USR1; do trap "echo $s" $s; done; trap 'exit 3' TERM
(trap '' INT HUP; exec sleep 300) & echo ready; while :; do wait; done`
		cmd := command(t, root, env, "exec", "--", "sh", "-c", script)
		out, err := cmd.StdoutPipe()
		testkit.Must(t, err)
		testkit.Must(t, cmd.Start())
		lines := bufio.NewScanner(out)
		lines.Scan()
		for _, step := range []struct {
			signal syscall.Signal
			want   string
		}{{syscall.SIGUSR1, "USR1"}, {syscall.SIGINT, "INT"}, {syscall.SIGINT, "INT"}, {syscall.SIGHUP, "HUP"}} {
			testkit.Must(t, cmd.Process.Signal(step.signal))
			if lines.Scan(); lines.Text() != step.want {
				t.Errorf("%v: %q", step.signal, lines.Text())
			}
		}
		testkit.Must(t, cmd.Process.Signal(syscall.SIGTERM))
		_, _ = io.ReadAll(out) // which ends only when sleep has
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 3 {
			t.Error(err)
		}
	})
}

func TestUndoTakesBackTheLastBurstOfARunningProgram(t *testing.T) {
	inEachMode(t, func(t *testing.T, root string, env []string) {
		cmd := command(t, root, env, "exec", "--", "sh", "-c", "echo 1 >first; read go; rm sub/a; echo 2 >second; read end")
		in, err := cmd.StdinPipe()
		testkit.Must(t, err)
		testkit.Must(t, cmd.Start())
		recorded := func(name string) func() bool {
			return func() bool {
				return strings.Contains(run(t, command(t, root, env, "history", "--json")), `"path":"`+name+`"`)
			}
		}
		eventuallySlowly(t, "the first burst", recorded("first"))
		fmt.Fprintln(in)
		eventuallySlowly(t, "the second burst", recorded("second"))
		run(t, command(t, root, env, "undo"))
		fmt.Fprintln(in)
		testkit.Must(t, cmd.Wait())
		if read(t, root+"/sub/a") != "precious" || hostpath.Exists(root+"/second") || !hostpath.Exists(root+"/first") {
			t.Error(run(t, command(t, root, env, "history")))
		}
		var entries []struct{ Name string }
		testkit.Must(t, json.Unmarshal([]byte(run(t, command(t, root, env, "history", "--json"))), &entries))
		if fmt.Sprint(entries) != "[{exec} {exec} {undo}]" {
			t.Error(entries)
		}
	})
}

// eventuallySlowly is for a condition that starts a process each time it is tried.
func eventuallySlowly(t *testing.T, what string, holds func() bool) {
	t.Helper()
	testkit.Eventually(t, what, func() bool {
		time.Sleep(300 * time.Millisecond)
		return holds()
	})
}

// screen is a person's terminal, with a shell on it.
type screen struct {
	*os.File
	t *testing.T

	mu     sync.Mutex
	unread string
}

func newScreen(t *testing.T, root string, env []string) *screen {
	testkit.Need(t, "bash")
	shell := exec.CommandContext(t.Context(), "bash", "--norc", "-i")
	shell.Dir = root
	shell.Env = slices.Concat(env, []string{"PS1=outer> ", "HISTFILE=", "GORACE=atexit_sleep_ms=0"})
	terminal, err := pty.StartWithSize(shell, &pty.Winsize{Rows: 31, Cols: 197})
	testkit.Must(t, err)
	s := &screen{File: terminal, t: t}
	t.Cleanup(func() {
		terminal.Close()
		_ = shell.Wait()
		if t.Failed() {
			t.Logf("unread: %q", s.unread)
		}
	})
	go func() {
		for buffer := make([]byte, 4096); ; {
			n, err := terminal.Read(buffer)
			if err != nil {
				return
			}
			s.mu.Lock()
			s.unread += string(buffer[:n])
			s.mu.Unlock()
		}
	}()
	s.press("", "outer> ")
	return s
}

// press types keys, and waits for each text in turn.
func (s *screen) press(keys string, texts ...string) {
	s.t.Helper()
	_, err := s.WriteString(keys)
	testkit.Must(s.t, err)
	for _, text := range texts {
		testkit.Eventually(s.t, fmt.Sprintf("%q after %q", text, keys), func() bool {
			s.mu.Lock()
			defer s.mu.Unlock()
			_, rest, found := strings.Cut(s.unread, text)
			if found {
				s.unread = rest
			}
			return found
		})
	}
}

func TestExecOnATerminal(t *testing.T) {
	inEachMode(t, func(t *testing.T, root string, env []string) {
		s := newScreen(t, root, env)
		const waits = "sh -c 'echo wait$((1+1)); exec cat'\n"
		s.press("stty erase ^H; stty -g >before\n", "outer> ")

		// A shell inside has a terminal like this one, and job control of its own.
		s.press("loomtools exec -- env PS1=inner\\>\\  bash --norc\n", "inner> ")
		s.press("stty size; tty; stty -a | grep -o 'erase = ^.' </dev/stdin >/dev/tty\n", "31 197", "/dev/", "erase = ^H", "inner> ")
		s.press(waits, "wait2")
		s.press("\x1a", "Stopped", "inner> ")
		s.press("fg\n", "exec cat")
		// bash names the job before it hands the terminal over. The second line is cat's.
		s.press("back\n", "back", "back")
		s.press("\x03", "inner> ")
		testkit.Must(t, pty.Setsize(s.File, &pty.Winsize{Rows: 40, Cols: 150}))
		s.press("until stty size | grep 150; do sleep 0.02; done\n", "40 150", "inner> ")
		s.press("exit 5\n", "outer> ")
		s.press("echo code$?\n", "code5", "outer> ")

		// Any other program is suspended as a job of the shell outside, with or without a terminal inside.
		for _, output := range []string{"", " >log"} {
			s.press("loomtools exec -- sh -c 'echo wait$((1+1)) >&2; read x; echo got$x >&2; exec cat'"+output+"\n", "wait2")
			s.press("\x1a", "Stopped", "outer> ")
			s.press("fg\n", "exec cat")
			s.press("key\n", "gotkey")
			s.press("\x03", "outer> ")
			s.press("echo code$?\n", "code130", "outer> ")
		}
		s.press("loomtools exec -- sh -c '[ /dev/fd/7 -ef /dev/fd/1 ] && echo same$? >&7' 7>&1\n", "same0\r\n", "outer> ")
		s.press("stty -g >after; echo done$?\n", "done0")
		if read(t, filepath.Join(root, "before")) != read(t, filepath.Join(root, "after")) {
			t.Error("the terminal's modes were not restored")
		}
	})
}

func TestAllowAndRevokeFromAnotherTerminal(t *testing.T) {
	root, env := testkit.Dir(t, nil), testkit.Env(t)
	outside := testkit.Dir(t, map[string]string{"f": "text"})
	cli := func(args ...string) string { return run(t, command(t, root, env, args...)) }
	fails := func(want string, args ...string) {
		t.Helper()
		out, err := command(t, root, env, args...).CombinedOutput()
		testkit.Contains(t, fmt.Sprint(err, string(out)), want)
	}
	fails("No loomtools is open", "allow", "read", outside)
	fails("exit status 2", "allow", "fly", "high")
	fails("does not exist", "allow", "dir", outside+"/missing", "--always")
	fails("is not granted", "revoke", "read", outside)

	var reads []func() string
	for range 2 {
		cmd := command(t, root, env, "run")
		in, _ := cmd.StdinPipe()
		out, _ := cmd.StdoutPipe()
		testkit.Must(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() })
		defer in.Close()
		replies := bufio.NewScanner(out)
		reads = append(reads, func() string {
			fmt.Fprintf(in, `{"name":"read_file","arguments":{"path":%q}}`+"\n", outside+"/f")
			replies.Scan()
			return replies.Text()
		})
	}
	allGet := func(want string) {
		t.Helper()
		for _, read := range reads {
			testkit.Contains(t, read(), want)
		}
	}
	allGet("loomtools allow read " + outside)
	testkit.Contains(t, cli("allow"), "2 processes", "Lately refused:\n  read "+outside)
	cli("allow", "read", "../"+filepath.Base(outside))
	allGet(`"contents":"text"`)
	fails("outside workspace", "call", "read_file", "path="+outside+"/f")
	cli("allow", "read", outside, "--always")
	testkit.Contains(t, cli("call", "read_file", "path="+outside+"/f"), `"contents":"text"`)
	testkit.Contains(t, cli("allow", "--json"), `"granted":[{"kind":"read","value":"`+outside+`","source":"always"}]`)
	cli("revoke", "read", outside)
	allGet("path_outside_workspace")
	fails("outside workspace", "call", "read_file", "path="+outside+"/f")
}
