package loomtools_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/loomtools"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/sandbox"
	"example.com/loomtools/tool"
)

// inEachMode runs a test in each of Linux's modes. Its function opens a toolset in that mode.
func inEachMode(t *testing.T, test func(t *testing.T, open func(loomtools.Options) *loomtools.Toolset)) {
	if runtime.GOOS != "linux" {
		testkit.NotApplicable(t, "it needs Linux's modes")
	}
	t.Parallel()
	for _, mode := range []sandbox.Mode{sandbox.Namespaces, sandbox.Landlock} {
		t.Run(string(mode), func(t *testing.T) {
			test(t, func(options loomtools.Options) *loomtools.Toolset { return openInMode(t, mode, options) })
		})
	}
}

func openInMode(t *testing.T, mode sandbox.Mode, options loomtools.Options) *loomtools.Toolset {
	t.Helper()
	testkit.NeedSupervisor(t)
	options.Sandbox.Mode = mode
	tools := open(t, options)
	if _, err := tools.Sandbox().Status(t.Context()); err != nil {
		testkit.NoMode(t, string(mode), err)
	}
	return tools
}

// outsideDir returns a directory that commands can see and not write, as /tmp is not.
func outsideDir(t *testing.T, files map[string]string) string {
	t.Helper()
	dir, err := os.MkdirTemp("/var/tmp", "loomtools-test")
	if err != nil {
		testkit.Lacks(t, "/var/tmp cannot be written: %v", err)
	}
	t.Cleanup(func() { testkit.Must(t, hostpath.RemoveAll(dir)) })
	testkit.Write(t, dir, files)
	return hostpath.Real(dir)
}

type commandResult struct {
	ExitCode *int `json:"exit_code"`
	Stdout   string
	JobID    string `json:"job_id"`
}

// try runs a command, and returns whether it succeeded and the text for the model.
func try(t *testing.T, tools *loomtools.Toolset, command string) (ok bool, text string) {
	t.Helper()
	result, text := testkit.OK[commandResult](t, tools, "bash", args{"command": command})
	return result.ExitCode != nil && *result.ExitCode == 0, text
}

func succeeds(t *testing.T, tools *loomtools.Toolset, command string) string {
	t.Helper()
	ok, text := try(t, tools, command)
	if !ok {
		t.Fatalf("%s: %s", command, text)
	}
	return text
}

func isRefused(t *testing.T, tools *loomtools.Toolset, command string) string {
	t.Helper()
	ok, text := try(t, tools, command)
	if ok {
		t.Fatalf("%s was not refused: %s", command, text)
	}
	return text
}

func allow(t *testing.T, tools *loomtools.Toolset, kind loomtools.GrantKind, value string) (revoke func()) {
	t.Helper()
	g := loomtools.Grant{Kind: kind, Value: value}
	_, err := tools.Permissions().Allow(g, false)
	testkit.Must(t, err)
	return func() { testkit.Must(t, tools.Permissions().Revoke(g)) }
}

// person answers every question in one way, and keeps them.
type person struct {
	answer loomtools.Answer
	takes  time.Duration

	mu    sync.Mutex
	asked []loomtools.Question
}

func (p *person) ask(_ context.Context, q loomtools.Question) (loomtools.Answer, error) {
	time.Sleep(p.takes)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.asked = append(p.asked, q)
	return p.answer, nil
}

func (p *person) wasAsked(t *testing.T, want ...string) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	var got []string
	for _, q := range p.asked {
		got = append(got, string(q.Kind)+" "+q.Value)
	}
	if !slices.Equal(got, want) {
		t.Errorf("asked for %q, want %q", got, want)
	}
}

// curl goes through the proxy even to loopback.
const curl = "curl -sSf --noproxy '' "

func site(t *testing.T) (mock *testkit.Mock, host string) {
	testkit.Need(t, "curl")
	mock = testkit.NewMock(t, testkit.Reply{Status: 200, Body: "hello", Header: []string{"Content-Type", "text/plain"}})
	return mock, mock.Listener.Addr().String()
}

func TestGrantsChangeWhileJobsAndTemporaryFilesLiveOn(t *testing.T) {
	testkit.Need(t, "python3", "curl")
	inEachMode(t, func(t *testing.T, open func(loomtools.Options) *loomtools.Toolset) {
		outside, home := outsideDir(t, nil), outsideDir(t, map[string]string{".cache/": "", ".aws/config": "key"})
		tools := open(loomtools.Options{Env: []string{"HOME=" + home, "A_TOKEN=made-up"}})
		const server = `python3 -c 'import http.server as h, pathlib
s = h.HTTPServer(("127.0.0.1", 0), h.SimpleHTTPRequestHandler)
pathlib.Path("port").write_text(str(s.server_port)); s.serve_forever()'`
		testkit.OK[any](t, tools, "bash", args{"command": server, "background": true})
		testkit.Eventually(t, "the server", func() bool { return contents(tools, "port") != "" })
		const cached = `"${XDG_CACHE_HOME:-$HOME/.cache}/c"`
		succeeds(t, tools, `echo t >"$TMPDIR/t" && echo c >`+cached)

		for _, c := range []struct {
			kind           loomtools.GrantKind
			value, command string
		}{
			{loomtools.GrantWrite, outside, "echo >" + outside + "/f"},
			{loomtools.GrantDir, outside, "echo >" + outside + "/g"},
			{loomtools.GrantRead, home + "/.aws", "grep key ~/.aws/config"},
			{loomtools.GrantEnv, "A_TOKEN", `test "$A_TOKEN" = made-up`},
		} {
			isRefused(t, tools, c.command)
			revoke := allow(t, tools, c.kind, c.value)
			succeeds(t, tools, c.command)
			testkit.Contains(t, succeeds(t, tools, `cat "$TMPDIR/t" `+cached+`; curl -sSf 127.0.0.1:$(cat port)/a`), "t\nc\none\n")
			revoke()
			isRefused(t, tools, c.command)
		}
	})
}

func TestALaterCommandCanSignalAJobFromBeforeAGrant(t *testing.T) {
	inEachMode(t, func(t *testing.T, open func(loomtools.Options) *loomtools.Toolset) {
		tools := open(loomtools.Options{})
		status, _ := tools.Sandbox().Status(t.Context())
		if strings.Contains(strings.Join(status.Limits, " "), "before a grant") {
			testkit.NotApplicable(t, "this kernel's Landlock cannot share a scope")
		}
		succeeds(t, tools, "sleep 300 >/dev/null & echo $! >pid")
		allow(t, tools, loomtools.GrantWrite, outsideDir(t, nil))
		succeeds(t, tools, "kill $(cat pid)")
	})
}

func TestAJobFromBeforeAGrantStaysGuarded(t *testing.T) {
	tools := openInMode(t, sandbox.Namespaces, loomtools.Options{Hide: []string{"secret"}})
	const job = "until test -e go; do sleep 0.02; done; cat secret >copy; touch done"
	testkit.OK[any](t, tools, "bash", args{"command": job, "background": true})
	allow(t, tools, loomtools.GrantWrite, outsideDir(t, nil))
	succeeds(t, tools, "true")
	testkit.Write(t, tools.Root(), map[string]string{"secret": "hidden"})
	succeeds(t, tools, "touch go; until test -e done; do sleep 0.02; done")
	if got := contents(tools, "copy"); got != "" {
		t.Errorf("the job read %q", got)
	}
}

func TestAYesLetsTheSameCommandGoOnWithItsClockStopped(t *testing.T) {
	inEachMode(t, func(t *testing.T, open func(loomtools.Options) *loomtools.Toolset) {
		mock, host := site(t)
		user := &person{answer: loomtools.Yes, takes: 3500 * time.Millisecond}
		tools := open(loomtools.Options{Ask: user.ask})
		command := "echo >>runs; " + curl + mock.URL + "; " + curl + "--proxytunnel " + mock.URL
		result, text := testkit.OK[commandResult](t, tools, "bash", args{"command": command, "timeout_secs": 3})
		if result.Stdout != "hellohello" || contents(tools, "runs") != "\n" {
			t.Error(text)
		}
		user.wasAsked(t, "net "+host)
		if q := user.asked[0]; q.Command != command || q.Tool != "bash" {
			t.Errorf("%+v", q)
		}
		testkit.OK[any](t, tools, "web_fetch", args{"url": mock.URL})
		testkit.Contains(t, succeeds(t, tools, "curl -sSf "+mock.URL), "hello") // the port is forwarded now
		user.wasAsked(t, "net "+host)
	})
}

func TestANoHoldsForCommandsAndWebFetch(t *testing.T) {
	inEachMode(t, func(t *testing.T, open func(loomtools.Options) *loomtools.Toolset) {
		mock, host := site(t)
		user := &person{answer: loomtools.No}
		tools := open(loomtools.Options{Ask: user.ask})
		testkit.Contains(t, testkit.Fails(t, tools, tool.Denied, "web_fetch", args{"url": mock.URL}), "did not allow net "+host)
		testkit.Contains(t, isRefused(t, tools, curl+mock.URL), "did not allow net "+host)
		user.wasAsked(t, "net "+host)
		if len(mock.Requests()) > 0 {
			t.Error("the host was reached")
		}
	})
}

func TestAQuestionNamesTheCommandThatConnected(t *testing.T) {
	inEachMode(t, func(t *testing.T, open func(loomtools.Options) *loomtools.Toolset) {
		mock, host := site(t)
		user := &person{answer: loomtools.Yes}
		tools := open(loomtools.Options{Ask: user.ask})
		job := "until test -e go; do sleep 0.02; done; " + curl + mock.URL + " >got; touch done"
		testkit.OK[any](t, tools, "bash", args{"command": job, "background": true})
		succeeds(t, tools, "touch go; until test -e done; do sleep 0.02; done")
		user.wasAsked(t, "net "+host)
		if user.asked[0].Command != job || contents(tools, "got") != "hello" {
			t.Errorf("%+v", user.asked)
		}
	})
}

func TestANameAndItsPrivateAddressAreBothAskedFor(t *testing.T) {
	inEachMode(t, func(t *testing.T, open func(loomtools.Options) *loomtools.Toolset) {
		mock, host := site(t)
		user := &person{answer: loomtools.Yes}
		tools := open(loomtools.Options{Ask: user.ask, Sandbox: sandbox.Policy{AllowNet: []string{"*"}}})
		succeeds(t, tools, curl+"-d sent "+mock.URL)
		user.wasAsked(t, "net "+host)
		if got := mock.Requests(); len(got) != 1 || got[0].Text != "sent" {
			t.Errorf("%+v", got)
		}
	})
}

func TestWithNobodyToAskARefusalGivesTheLineAndIsListed(t *testing.T) {
	inEachMode(t, func(t *testing.T, open func(loomtools.Options) *loomtools.Toolset) {
		mock, host := site(t)
		outside, user := outsideDir(t, map[string]string{"f": ""}), &person{answer: loomtools.Yes}
		tools := open(loomtools.Options{Ask: user.ask, NeverAsk: true})
		suffix := " -w " + tools.Root()
		testkit.Contains(t, isRefused(t, tools, curl+mock.URL), "loomtools allow net "+host+suffix)
		testkit.Contains(t, isRefused(t, tools, "touch "+outside+"/g"), "loomtools allow write "+outside+suffix)
		text := testkit.Fails(t, tools, tool.PathOutsideWorkspace, "read_file", args{"path": outside + "/f"})
		testkit.Contains(t, text, "loomtools allow read "+outside+suffix)
		user.wasAsked(t)

		for _, want := range []int{3, 1} {
			list, err := tools.Permissions().List()
			if err != nil || len(list.Refused) != want || list.Refused[0].Command != curl+mock.URL {
				t.Errorf("%+v, %v", list, err)
			}
			allow(t, tools, loomtools.GrantWrite, outside) // which makes two of them good
		}
	})
}

func TestARefusedWriteIsAskedAboutWhenTheCommandEnds(t *testing.T) {
	testkit.Need(t, "git")
	inEachMode(t, func(t *testing.T, open func(loomtools.Options) *loomtools.Toolset) {
		outside, home := outsideDir(t, nil), outsideDir(t, map[string]string{".ssh/id": "key", ".bashrc": ""})
		user := &person{answer: loomtools.Yes}
		tools := open(loomtools.Options{Ask: user.ask, Env: []string{"HOME=" + home}})
		command := "echo >>runs; touch " + outside + "/f; true"
		testkit.Contains(t, succeeds(t, tools, command), "has now allowed write "+outside)
		if contents(tools, "runs") != "\n" || hostpath.Exists(outside+"/f") {
			t.Error("the command was run again")
		}
		succeeds(t, tools, "touch "+outside+"/f && git init -q")
		for _, never := range []string{"~/.ssh/authorized_keys", "~/.bashrc", ".git/hooks/pre-commit"} {
			isRefused(t, tools, "echo x >>"+never)
		}
		user.wasAsked(t, "write "+outside)
	})
}

func TestRevokingAHostClosesItsConnections(t *testing.T) {
	testkit.Need(t, "curl")
	inEachMode(t, func(t *testing.T, open func(loomtools.Options) *loomtools.Toolset) {
		options := loomtools.Options{StateDir: testkit.Dir(t, nil)}
		tools := open(options)
		fromAnotherProcess := loomtools.PermissionsOf(tools.Root(), &options)
		listener := testkit.Listen(t)
		g := loomtools.Grant{Kind: loomtools.GrantNet, Value: listener.Addr().String()}
		for _, way := range []string{curl, curl + "--proxytunnel "} {
			_, err := fromAnotherProcess.Allow(g, false)
			testkit.Must(t, err)
			testkit.OK[any](t, tools, "bash", args{"command": way + g.Value, "background": true})
			testkit.Must(t, listener.(*net.TCPListener).SetDeadline(time.Now().Add(time.Minute)))
			conn, err := listener.Accept()
			testkit.Must(t, err)
			testkit.Must(t, fromAnotherProcess.Revoke(g)) // and no call follows
			testkit.Must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
			if _, err := io.ReadAll(conn); os.IsTimeout(err) {
				t.Errorf("%s: it stayed open", way)
			}
			conn.Close()
		}
		isRefused(t, tools, "curl -sSf -m 20 "+g.Value)
	})
}

func TestNeitherACommandNorAToolCanGrant(t *testing.T) {
	inEachMode(t, func(t *testing.T, open func(loomtools.Options) *loomtools.Toolset) {
		above := outsideDir(t, nil)
		tools := open(loomtools.Options{StateDir: above + "/state"})
		records, _ := filepath.Glob(above + "/state/grants/open/*")
		if len(records) != 1 {
			t.Fatal(records)
		}
		forge := fmt.Sprintf(`echo '{"version":1,"granted":[{"kind":"net","value":"*"}]}' >%s`, records[0])
		isRefused(t, tools, forge)
		revoke := allow(t, tools, loomtools.GrantDir, above)
		testkit.Fails(t, tools, tool.Denied, "write_file", args{"path": records[0], "content": "{}", "overwrite": true})
		testkit.Call(t.Context(), tools, "bash", args{"command": forge}) // Landlock runs no command now
		revoke()
		succeeds(t, tools, "true")
		if list, err := tools.Permissions().List(); err != nil || len(list.Granted) > 0 {
			t.Errorf("%+v, %v", list, err)
		}
	})
}

func TestAGrantedPathThatBecomesALinkOpensNothing(t *testing.T) {
	inEachMode(t, func(t *testing.T, open func(loomtools.Options) *loomtools.Toolset) {
		outside, target := outsideDir(t, map[string]string{"sub/": ""}), outsideDir(t, map[string]string{"f": "x"})
		tools := open(loomtools.Options{})
		revoke := allow(t, tools, loomtools.GrantDir, outside+"/sub")
		testkit.Must(t, os.Remove(outside+"/sub"))
		testkit.Must(t, os.Symlink(target, outside+"/sub"))
		allow(t, tools, loomtools.GrantEnv, "A") // so that the sandbox is planned again
		isRefused(t, tools, "touch "+outside+"/sub/g")
		testkit.Fails(t, tools, tool.PathOutsideWorkspace, "read_file", args{"path": outside + "/sub/f"})
		revoke()
	})
}

func TestGrantsAreAudited(t *testing.T) {
	outside, audit := testkit.Dir(t, map[string]string{"a/f": "", "b/f": ""}), filepath.Join(t.TempDir(), "audit")
	user := &person{answer: loomtools.Yes}
	tools := open(t, loomtools.Options{Audit: audit, Ask: user.ask})
	testkit.OK[any](t, tools, "read_file", args{"path": outside + "/a/f"})
	user.answer = loomtools.No
	testkit.Fails(t, tools, tool.PathOutsideWorkspace, "read_file", args{"path": outside + "/b/f"})
	allow(t, tools, loomtools.GrantNet, "a.test")()
	lines, err := os.ReadFile(audit)
	testkit.Must(t, err)
	testkit.Contains(t, string(lines),
		`"grant":"allow","kind":"read","value":"`+outside+`/a","source":"answer"`,
		`"grant":"deny","kind":"read","value":"`+outside+`/b"`,
		`"grant":"allow","kind":"net","value":"a.test","source":"allow"`,
		`"grant":"revoke","kind":"net","value":"a.test"`)
}
