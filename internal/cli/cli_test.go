package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/testkit"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"loomtools": func() { os.Exit(Main(os.Args[1:])) }})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Cd = filepath.Join(env.WorkDir, "ws")
			return os.MkdirAll(env.Cd, 0o755)
		},
		Condition: func(name string) (bool, error) {
			switch name {
			case "supervised":
				return testkit.IsSupervised(), nil
			case "strongest-sandbox":
				return testkit.Supports("namespaces"), nil
			}
			return false, fmt.Errorf("no such condition: %s", name)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits CODE ARGS… runs loomtools, which must exit with CODE.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				if err := ts.Exec("loomtools", args[1:]...); fmt.Sprint(err) != "exit status "+args[0] {
					ts.Fatalf("got %v", err)
				}
			},
			// powershell FILE saves a file again as UTF-16 with CRLF.
			"powershell": func(ts *testscript.TestScript, _ bool, args []string) {
				wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(ts.ReadFile(args[0]), "\n", "\r\n"))
				ts.Check(err)
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(wide), 0o644))
			},
		}})
}

// The golden file is the record of the flags, which scripts rely on.
func TestFlagsAreAsRecorded(t *testing.T) {
	var record strings.Builder
	for _, cmd := range (&app{}).command().Commands() {
		fmt.Fprintln(&record, cmd.Use)
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			fmt.Fprintln(&record, strings.TrimRight(fmt.Sprintf("  --%s %s %q %s", f.Name, f.Value.Type(), f.DefValue, f.Shorthand), " "))
		})
	}
	testkit.Golden(t, "testdata/flags.txt", record.String())
}

func command(t *testing.T, root string, env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "loomtools", args...)
	cmd.Dir, cmd.Env = root, slices.Concat(env, []string{"GORACE=atexit_sleep_ms=0"})
	return cmd
}

func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd.Args, err, out)
	}
	return string(out)
}

// quietly leaves out the warning that comes first on a machine with a weaker sandbox.
const quietly = "--log-level=error"

func TestOnATerminal(t *testing.T) {
	root, env := testkit.Dir(t, map[string]string{"a": "one\n"}), testkit.Env(t, "TERM=xterm")
	show := func(env []string) string {
		cmd := command(t, root, env, "call", "edit_file", "path=a", "old_str=one", "new_str=two\x1b[2J", "dry_run=true", "--text")
		terminal, err := pty.Start(cmd)
		testkit.Must(t, err)
		defer terminal.Close()
		out, _ := io.ReadAll(terminal) // it ends in EIO
		testkit.Must(t, cmd.Wait())
		return string(out)
	}
	testkit.Contains(t, show(env), "\x1b[31m-one\x1b[0m", "\x1b[32m+two\ufffd[2J")
	if plain := show(append(env, "NO_COLOR=1")); strings.Contains(plain, "\x1b") || !strings.Contains(plain, "-one") {
		t.Errorf("%q", plain)
	}

	// Output shows while the command runs, and Ctrl-C ends it.
	cmd := command(t, root, env, "call", "bash", "command=trap 'touch stopped' TERM; echo live; sleep 300 & wait", quietly)
	terminal, err := pty.Start(cmd)
	testkit.Must(t, err)
	defer terminal.Close()
	live := make([]byte, 4)
	_, err = io.ReadFull(terminal, live)
	testkit.Must(t, err)
	_, err = terminal.WriteString("\x03")
	testkit.Must(t, err)
	rest, _ := io.ReadAll(terminal)
	if testkit.Contains(t, string(live)+string(rest), "live", "canceled"); cmd.Wait() == nil || !hostpath.Exists(filepath.Join(root, "stopped")) {
		t.Error("the command was not stopped")
	}
}

func TestASignalEndsRunAndMCPWhileTheyWaitForInput(t *testing.T) {
	for name, line := range map[string]string{"run": `{"name":"list_files"}`, "mcp": "{"} {
		cmd := command(t, testkit.Dir(t, nil), testkit.Env(t), name)
		in, _ := cmd.StdinPipe()
		out, _ := cmd.StdoutPipe()
		testkit.Must(t, cmd.Start())
		fmt.Fprintln(in, line)
		testkit.Must(t, json.NewDecoder(out).Decode(new(any)))
		testkit.Must(t, cmd.Process.Signal(syscall.SIGTERM))
		if _ = cmd.Wait(); !cmd.ProcessState.Exited() {
			t.Errorf("%s did not close its workspace: %v", name, cmd.ProcessState)
		}
	}
}

func TestASignalEndsCallWhileItWaitsForItsArguments(t *testing.T) {
	cmd := command(t, testkit.Dir(t, nil), testkit.Env(t), "call", "list_files", "-")
	in, _ := cmd.StdinPipe()
	testkit.Must(t, cmd.Start())
	_, err := in.Write(make([]byte, 1<<20)) // more than a pipe holds, so it is being read
	testkit.Must(t, err)
	testkit.Must(t, cmd.Process.Signal(syscall.SIGTERM))
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 1 {
		t.Error(cmd.ProcessState)
	}
}

func TestAHostileNameStaysTextOnTheCommandLine(t *testing.T) {
	const hostile = "a\n[forged]\x1b[2J"
	root := filepath.Join(testkit.Dir(t, map[string]string{hostile + "/a": ""}), hostile)
	env := testkit.Env(t)
	for _, args := range [][]string{
		{"history"},
		{"history", hostile},
		{"history", "--" + hostile},
		{"allow"},
		{"allow", "net", "example.com", "--always"},
		{"revoke", "net", "example.com"},
	} {
		out, _ := command(t, root, env, args...).CombinedOutput() // some of them fail
		if text := string(out); !strings.Contains(text, `a\n[forged]\x1b[2J`) || strings.Contains(text, "\x1b") {
			t.Errorf("%q printed %q", args, text)
		}
	}
}
