package builtin_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/loomtools"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/run/jobs"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/sandbox"
	"example.com/loomtools/tool"
)

type ran struct {
	ExitCode                       *int `json:"exit_code"`
	Stdout, Stderr, Signal, Output string
	TimedOut                       bool `json:"timed_out"`
	Truncated, Running             bool
	JobID                          string `json:"job_id"`
	NextOffset                     int    `json:"next_offset"`
}

func shell(t *testing.T, tools *loomtools.Toolset, command string, more ...any) (ran, string) {
	t.Helper()
	a := args{"command": command}
	for i := 0; i < len(more); i += 2 {
		a[more[i].(string)] = more[i+1]
	}
	return testkit.OK[ran](t, tools, "bash", a)
}

func inBothModes(t *testing.T, test func(t *testing.T, tools *loomtools.Toolset)) {
	for _, mode := range []sandbox.Mode{sandbox.Auto, sandbox.Off} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			test(t, open(t, nil, &loomtools.Options{Sandbox: sandbox.Policy{Mode: mode}}))
		})
	}
}

// holder runs for ever, deaf to SIGTERM, and holds a lock for as long as it lives.
func holder(name string) string {
	return fmt.Sprintf(`(trap "" TERM; setsid flock %s sh -c 'touch %[1]s.held; exec sleep 300' &); until [ -e %[1]s.held ]; do sleep 0.01; done`, name)
}

func isHeld(t *testing.T, tools *loomtools.Toolset, name string) bool {
	t.Helper()
	testkit.Eventually(t, name, func() bool { return hostpath.Exists(filepath.Join(tools.Root(), name+".held")) })
	lock, err := hostpath.TryLock(filepath.Join(tools.Root(), name))
	if err == nil {
		lock.Close()
	}
	return err != nil
}

func TestResultsOfCommands(t *testing.T) {
	tools := open(t, map[string]string{"sub/f": ""}, nil)
	r, text := shell(t, tools, `cat; pwd; printf '\033[31me\033[0m' >&2; exit 3`, "cwd", "sub")
	if *r.ExitCode != 3 || r.Stdout != tools.Root()+"/sub\n" || r.Stderr != "\x1b[31me\x1b[0m" || text != r.Stdout+"[stderr]\ne\n[exit code 3]" || r.JobID != "" {
		t.Errorf("%+v\n%s", r, text)
	}
	if r, text = shell(t, tools, "kill -9 $$"); r.ExitCode != nil || r.Signal != "SIGKILL" || !strings.Contains(text, "SIGKILL") {
		t.Errorf("%+v\n%s", r, text)
	}
	if r, _ = shell(t, tools, "test -t 0 && test -t 1 && echo terminal >/dev/stderr; read x; read y", "tty", true); r.Stdout != "terminal\r\n" || r.TimedOut {
		t.Errorf("%+v", r)
	}
	long := strings.Repeat("a b $x\n", 50_000)
	if r, _ = shell(t, tools, "echo $#; wc -c <<'EOF'\n"+long+"EOF"); strings.Join(strings.Fields(r.Stdout), " ") != fmt.Sprint("0 ", len(long)) {
		t.Errorf("a long command: %+.200v", r)
	}
	testkit.Fails(t, tools, tool.TooLarge, "bash", args{"command": strings.Repeat(":", 2<<20)})
	testkit.Fails(t, tools, tool.InvalidArguments, "bash", args{"command": "echo \x00"})
	testkit.Fails(t, tools, tool.PathOutsideWorkspace, "bash", args{"command": "true", "cwd": ".."})
	if r, _ = shell(t, open(t, nil, &loomtools.Options{Shell: "sh"}), "echo $0"); !strings.HasSuffix(r.Stdout, "/sh\n") {
		t.Errorf("the shell is %q", r.Stdout)
	}
}

func TestASmallBudgetKeepsTheExitCodeAndTheJob(t *testing.T) {
	for _, budget := range []int{200, 500, 4000} {
		r, text := shell(t, open(t, nil, &loomtools.Options{MaxText: budget}), "seq 5000; touch $(seq -f 'a-long-file-name-%g' 50); exit 3")
		if testkit.Contains(t, text, "[exit code 3]", "id="+r.JobID, "[Changed: add"); len([]rune(text)) > budget || len(text) < budget*2/3 {
			t.Errorf("%d characters of %d:\n%s", len(text), budget, text)
		}
	}
}

func TestCutOutputCanAllBeRead(t *testing.T) {
	tools := open(t, nil, nil)
	r, text := shell(t, tools, "seq 100000")
	testkit.Contains(t, text, "1\n2\n", "omitted", "\n100000\n", "id="+r.JobID)
	if !r.Truncated || len(r.Stdout) > jobs.MaxStream || !strings.HasSuffix(r.Stdout, "\n100000\n") {
		t.Fatalf("%d bytes", len(r.Stdout))
	}
	var all strings.Builder
	for offset, more := 0, true; more; more = offset > 0 {
		page, _ := testkit.OK[ran](t, tools, "job", args{"action": "output", "id": r.JobID, "offset": offset})
		all.WriteString(page.Output)
		offset = page.NextOffset
	}
	for i, line := range strings.Fields(all.String()) {
		if line != fmt.Sprint(i+1) {
			t.Fatalf("line %d is %q", i+1, line)
		}
	}
	found, text := testkit.OK[ran](t, tools, "job", args{"action": "output", "id": r.JobID, "pattern": "^5000[01]$"})
	offset := regexp.MustCompile(`^\d+`).FindString(text)
	page, _ := testkit.OK[ran](t, tools, "job", args{"action": "output", "id": r.JobID, "offset": offset})
	if !strings.HasSuffix(all.String(), "\n100000\n") || found.Output != "50000\n50001\n" || !strings.HasPrefix(page.Output, "50000\n") {
		t.Errorf("%q, then %.20q", found.Output, page.Output)
	}
}

func TestEndingACommandEndsItsTreeAndNoOther(t *testing.T) {
	testkit.Need(t, "flock", "setsid")
	inBothModes(t, func(t *testing.T, tools *loomtools.Toolset) {
		left, _ := shell(t, tools, holder("left")+"; echo up")
		r, text := shell(t, tools, holder("slow")+"; trap 'echo bye; exit 0' TERM; echo before; sleep 300 & wait", "timeout_secs", 2)
		if !r.TimedOut || r.ExitCode != nil || r.Stdout != "before\nbye\n" || isHeld(t, tools, "slow") {
			t.Errorf("%+v\n%s", r, text)
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		ctx = tool.WithProgress(ctx, func(p tool.Progress) {
			if p.Message == "so far" {
				cancel()
			}
		})
		o := testkit.Call(ctx, tools, "bash", args{"command": holder("cancelled") + "; echo so far; sleep 300"})
		if o.OK() || o.Err.Kind != tool.Canceled || !strings.Contains(o.Text, "so far") || isHeld(t, tools, "cancelled") {
			t.Errorf("%+v", o)
		}
		if left.Stdout != "up\n" || !isHeld(t, tools, "left") {
			t.Errorf("what was left running has gone: %+v", left)
		}
		if stopped, _ := testkit.OK[ran](t, tools, "job", args{"action": "stop", "id": left.JobID}); stopped.Running || isHeld(t, tools, "left") {
			t.Errorf("%+v", stopped)
		}
		shell(t, tools, holder("last"), "background", true)
		if !isHeld(t, tools, "last") || tools.Close() != nil || isHeld(t, tools, "last") {
			t.Error("a job outlived the workspace")
		}
	})
}

func TestTalkingToAJob(t *testing.T) {
	inBothModes(t, func(t *testing.T, tools *loomtools.Toolset) {
		started, _ := shell(t, tools, `printf 'one\n\033[1mready\033[0m> '; read x; echo "got $x"; sort; exit 4`, "background", true)
		do := func(a args) ran {
			t.Helper()
			a["id"] = started.JobID
			r, _ := testkit.OK[ran](t, tools, "job", a)
			return r
		}
		if r := do(args{"action": "wait", "pattern": "^one$"}); !r.Running || r.TimedOut || started.ExitCode != nil {
			t.Errorf("%+v", r)
		}
		if do(args{"action": "wait", "pattern": "^ready> $"}).TimedOut {
			t.Error("a prompt that had been read was missed")
		}
		if r := do(args{"action": "wait", "pattern": "^ready> $", "timeout_secs": 1}); !r.TimedOut || !r.Running || r.Output != "" {
			t.Errorf("it matched twice: %+v", r)
		}
		if r := do(args{"action": "input", "text": "hi\n", "pattern": "got"}); r.Output != "got hi\n" {
			t.Errorf("%+v", r)
		}
		output := do(args{"action": "input", "text": "b\na\n\x04"}).Output
		if r := do(args{"action": "wait"}); r.Running || *r.ExitCode != 4 || output+r.Output != "a\nb\n" {
			t.Errorf("%q, %+v", output, r)
		}
		testkit.Fails(t, tools, tool.Conflict, "job", args{"action": "input", "id": started.JobID, "text": "late"})
		testkit.Contains(t, testkit.Fails(t, tools, tool.NotFound, "job", args{"action": "stop", "id": "9"}), "The jobs are "+started.JobID)
	})
}

func TestWaitingForAPort(t *testing.T) {
	testkit.Need(t, "node")
	for _, mode := range []sandbox.Mode{sandbox.Namespaces, sandbox.Landlock, sandbox.Off} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			if mode != sandbox.Off {
				testkit.NeedSupervisor(t)
			}
			tools := open(t, nil, &loomtools.Options{Sandbox: sandbox.Policy{Mode: mode}})
			if _, err := tools.Sandbox().Status(t.Context()); err != nil {
				testkit.NoMode(t, string(mode), err)
			}
			listener := testkit.Listen(t)
			port := listener.Addr().(*net.TCPAddr).Port
			listener.Close()
			// It listens on a port of the kernel's choice at once, and on the other when told to.
			started, _ := shell(t, tools, fmt.Sprintf(`exec node -e 'const first = net.createServer().listen(0, () => {
				console.log("on", first.address().port)
				process.stdin.once("data", () => net.createServer().listen(%d, "127.0.0.1")) })'`, port), "background", true)
			_, text := testkit.OK[ran](t, tools, "job", args{"action": "wait", "id": started.JobID, "pattern": `on \d+$`})
			first := strings.Fields(text)[1]

			early, text := testkit.OK[ran](t, tools, "job", args{"action": "wait", "id": started.JobID, "port": port, "timeout_secs": 1})
			if runtime.GOOS == "linux" {
				testkit.Contains(t, text, "commands listen on "+first+".")
			}
			testkit.OK[ran](t, tools, "job", args{"action": "input", "id": started.JobID, "text": "\n"})
			late, text := testkit.OK[ran](t, tools, "job", args{"action": "wait", "id": started.JobID, "port": port})
			if !early.TimedOut || late.TimedOut || !late.Running {
				t.Errorf("%+v, then %s", early, text)
			}
		})
	}
}

func TestTheNextCommandTellsOfAJobsEnd(t *testing.T) {
	tools := open(t, nil, nil)
	shell(t, tools, "exit 7", "background", true)
	testkit.Eventually(t, "the news", func() bool {
		_, text := shell(t, tools, "true")
		return strings.Contains(text, "[Job 1 has ended, exit code 7.]")
	})
	if _, text := shell(t, tools, "true"); strings.Contains(text, "Job 1") {
		t.Errorf("it is told twice: %s", text)
	}
}

func TestTheJobLimit(t *testing.T) {
	tools := open(t, nil, nil)
	for range jobs.MaxRunning {
		shell(t, tools, "exec sleep 300", "background", true)
	}
	testkit.Contains(t, testkit.Fails(t, tools, tool.TooLarge, "bash", args{"command": "touch ran", "background": true}), "32 jobs", "stop")
	r, text := shell(t, tools, "sleep 300 & ls")
	if testkit.Contains(t, text, "was ended"); r.Stdout != "" || r.JobID != "" {
		t.Errorf("%+v", r)
	}
	testkit.OK[ran](t, tools, "job", args{"action": "stop", "id": 1})
	shell(t, tools, "true", "background", true)
}

func TestCustomCommands(t *testing.T) {
	command := func(name, script string) loomtools.Command {
		return loomtools.Command{Args: []string{"sh", "-c", script}, Timeout: 2 * time.Second,
			Definition: tool.Definition{Name: name, InputSchema: []byte(`{"type":"object","properties":{"text":{"type":"string"},"n":{"type":"integer"}}}`)}}
	}
	tools := open(t, nil, &loomtools.Options{Commands: []loomtools.Command{
		command("echo", "cat"), command("plain", "echo '[1]'; touch made"), command("fails", "seq 9999 >&2; exit 2"), command("slow", "sleep 300")}})
	if got, text := testkit.OK[args](t, tools, "echo", args{"text": "$(touch x)", "n": "5"}); got["text"] != "$(touch x)" || got["n"] != 5.0 || text != "n: 5\ntext: $(touch x)" {
		t.Errorf("%v\n%s", got, text)
	}
	if got, text := testkit.OK[args](t, tools, "plain", args{"text": strings.Repeat("unread", 100_000)}); got["output"] != "[1]\n" || text != "[1]\n[Changed: add made]" {
		t.Errorf("%v", got)
	}
	testkit.Contains(t, testkit.Fails(t, tools, tool.IO, "fails", nil), "exit code 2", "9999")
	testkit.Fails(t, tools, tool.Timeout, "slow", nil)
	_, text := testkit.OK[any](t, tools, "undo", nil)
	if entries, _ := os.ReadDir(tools.Root()); len(entries) != 0 {
		t.Errorf("%v is left after: %s", entries, text)
	}
}

// mixed runs commands that exit, leave children, time out and are cancelled.
func mixed(t *testing.T, tools *loomtools.Toolset, count int) {
	var workers sync.WaitGroup
	const parallel = 8
	for worker := range parallel {
		workers.Go(func() {
			for n := worker; n < count; n += parallel {
				ctx, cancel := context.WithCancel(t.Context())
				a := args{"command": []string{"true", "echo x >&2; exit 1", "seq 30000", "sleep 300 & setsid sleep 300 &", "echo x | cat", "kill -9 $$", "sleep 300 | cat"}[n%7]}
				switch {
				case n%7 == 6 && n%50 == 0:
					a["timeout_secs"] = 1
				case n%7 == 6:
					time.AfterFunc(time.Duration(n%20)*time.Millisecond, cancel)
				default:
					a["background"], a["tty"] = n%11 == 0, n%13 == 0
				}
				var r ran
				if err := testkit.Call(ctx, tools, "bash", a).Decode(&r); err != nil && ctx.Err() == nil {
					t.Errorf("%v: %v", a, err)
				}
				if cancel(); r.JobID != "" {
					testkit.Call(t.Context(), tools, "job", args{"action": "stop", "id": r.JobID})
				}
			}
		})
	}
	workers.Wait()
}
