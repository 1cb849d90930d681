package mcpserver_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/loomtools"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/mcpserver"
)

const stateless = "2026-07-28"

// asked is a toolset, a host that it may not reach, and a command that tries to.
type asked struct {
	tools   *loomtools.Toolset
	site    *testkit.Mock
	command string
}

func newAsked(t *testing.T) asked {
	testkit.Need(t, "curl")
	testkit.NeedSupervisor(t)
	tools := open(t)
	if _, err := tools.Sandbox().Status(t.Context()); err != nil {
		testkit.NoMode(t, "landlock", err)
	}
	site := testkit.NewMock(t, testkit.Reply{Status: 200, Body: "hello"})
	return asked{tools, site, "echo >>runs; curl -sS --noproxy '' " + site.URL}
}

func (a asked) runs() int {
	data, _ := os.ReadFile(filepath.Join(a.tools.Root(), "runs"))
	return len(data)
}

func (a asked) connect(t *testing.T, overHTTP bool, version string, options *mcp.ClientOptions) *mcp.ClientSession {
	t.Helper()
	server := mcpserver.New(a.tools, nil)
	var transport mcp.Transport
	if overHTTP {
		transport = &mcp.StreamableClientTransport{Endpoint: testkit.Serve(t, server.Handler()).URL}
	} else {
		in, out, _ := serve(t, server)
		transport = &mcp.IOTransport{Reader: out, Writer: in}
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, options)
	session, err := client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
	testkit.Must(t, err)
	t.Cleanup(func() { session.Close() })
	if got := session.InitializeResult().ProtocolVersion; got != version {
		t.Fatalf("it speaks %s", got)
	}
	return session
}

func bash(t *testing.T, session *mcp.ClientSession, arguments testkit.Args) *mcp.CallToolResult {
	t.Helper()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "bash", Arguments: arguments})
	testkit.Must(t, err)
	return result
}

// user is a client's person, who gives the answer that is stored.
type user struct {
	answer   atomic.Pointer[mcp.ElicitResult]
	count    atomic.Int32
	question atomic.Value
}

func (u *user) options() *mcp.ClientOptions {
	return &mcp.ClientOptions{ElicitationHandler: func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		u.count.Add(1)
		u.question.Store(req.Params.Message)
		return u.answer.Load(), nil
	}}
}

func TestTheGoClientIsAskedInEachVersion(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", stateless} {
		for name, overHTTP := range map[string]bool{"streams": false, "http": true} {
			t.Run(version+"/"+name, func(t *testing.T) {
				a, u := newAsked(t), &user{}
				session := a.connect(t, overHTTP, version, u.options())
				u.answer.Store(&mcp.ElicitResult{Action: "accept"})
				got := text(bash(t, session, testkit.Args{"command": a.command}))
				if !strings.HasPrefix(got, "hello") || a.runs() != 1 {
					t.Errorf("%d runs: %s", a.runs(), got)
				}
				testkit.Contains(t, u.question.Load().(string), a.site.Listener.Addr().String(), a.command)

				other := testkit.NewMock(t, testkit.Reply{Status: 200})
				u.answer.Store(&mcp.ElicitResult{Action: "decline"})
				for range 2 {
					got := text(bash(t, session, testkit.Args{"command": "curl -sS --noproxy '' " + other.URL}))
					testkit.Contains(t, got, "did not allow")
				}

				outside := testkit.Dir(t, map[string]string{"f": "text"})
				u.answer.Store(&mcp.ElicitResult{Action: "accept", Content: map[string]any{"always": true}})
				read, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "read_file", Arguments: testkit.Args{"path": outside + "/f"}})
				testkit.Must(t, err)
				list, err := a.tools.Permissions().List()
				testkit.Must(t, err)
				if text(read) != "text" || u.count.Load() != 3 || len(other.Requests()) > 0 ||
					len(list.Granted) != 2 || list.Granted[0].Source != "answer" || list.Granted[1].Source != "always" {
					t.Errorf("%d questions, %q, %+v", u.count.Load(), text(read), list)
				}
			})
		}
	}
}

func TestAJobIsAskedForToo(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"2025-11-25", stateless} {
		for name, overHTTP := range map[string]bool{"streams": false, "http": true} {
			t.Run(version+"/"+name, func(t *testing.T) {
				a, u := newAsked(t), &user{}
				session := a.connect(t, overHTTP, version, u.options())
				u.answer.Store(&mcp.ElicitResult{Action: "accept"})
				job := "until test -e go; do sleep 0.02; done; " + a.command + " >got; touch done"
				bash(t, session, testkit.Args{"command": job, "background": true})
				got := text(bash(t, session, testkit.Args{"command": "touch go; until test -e done; do sleep 0.02; done; cat got"}))
				if !strings.HasPrefix(got, "hello") || a.runs() != 1 {
					t.Errorf("%d runs: %s", a.runs(), got)
				}
			})
		}
	}
}

func TestAClientThatCannotAskIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"2025-11-25", stateless} {
		a := newAsked(t)
		got := text(bash(t, a.connect(t, true, version, nil), testkit.Args{"command": a.command}))
		testkit.Contains(t, got, "loomtools allow net "+a.site.Listener.Addr().String())
	}
}

func TestAHeldCallIsFoundOnceAndNeverRunAgain(t *testing.T) {
	t.Parallel()
	a, options := newAsked(t), (&user{}).options()
	options.MultiRoundTrip = &mcp.MultiRoundTripOptions{Disabled: true}
	session := a.connect(t, true, stateless, options)
	arguments := testkit.Args{"command": a.command}
	first := bash(t, session, arguments)
	if !first.NeedsInput() || len(first.InputRequests) != 1 {
		t.Fatalf("%+v", first)
	}
	answers := mcp.InputResponseMap{}
	for key := range first.InputRequests {
		answers[key] = &mcp.ElicitResult{Action: "accept"}
	}
	again := func(state string) string {
		params := &mcp.CallToolParams{Name: "bash", Arguments: arguments, InputResponses: answers, RequestState: state}
		result, err := session.CallTool(t.Context(), params)
		testkit.Must(t, err)
		return text(result)
	}
	testkit.Contains(t, again("made-up"), "not run again")
	testkit.Contains(t, again(first.RequestState), "hello")
	testkit.Contains(t, again(first.RequestState), "not run again")
	if a.runs() != 1 {
		t.Errorf("%d runs", a.runs())
	}
}

func TestCancellingARoundStopsItsCommand(t *testing.T) {
	t.Parallel()
	a, u := newAsked(t), &user{}
	session := a.connect(t, false, stateless, u.options())
	u.answer.Store(&mcp.ElicitResult{Action: "accept"})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	command := a.command + "; trap 'touch stopped' TERM; touch started; sleep 300 & wait"
	go session.CallTool(ctx, &mcp.CallToolParams{Name: "bash", Arguments: testkit.Args{"command": command}}) //nolint:errcheck // it is cancelled
	testkit.Eventually(t, "the command", func() bool { return hostpath.Exists(a.tools.Root() + "/started") })
	cancel()
	testkit.Eventually(t, "its end", func() bool { return hostpath.Exists(a.tools.Root() + "/stopped") })
}

// The clients are found beside the conformance suite, where .ci/run installs them.
func TestTheTypeScriptClientsAreAsked(t *testing.T) {
	testkit.Need(t, "node", "conformance")
	t.Parallel()
	program, _ := exec.LookPath("conformance")
	modules := filepath.Dir(filepath.Dir(program))
	if !hostpath.Exists(filepath.Join(modules, "@modelcontextprotocol/client")) {
		testkit.Lacks(t, "npm's @modelcontextprotocol/client is not installed")
	}
	clients := [][2]string{{"client", stateless}}
	for _, version := range []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"} {
		clients = append(clients, [2]string{"sdk", version}, [2]string{"client", version})
	}
	for _, client := range clients {
		a := newAsked(t)
		url := testkit.Serve(t, mcpserver.New(a.tools, nil).Handler()).URL
		cmd := exec.CommandContext(t.Context(), "node", "testdata/elicit.cjs", client[0], client[1], a.command, url)
		cmd.Env = append(os.Environ(), "NODE_PATH="+modules)
		out, err := cmd.CombinedOutput()
		if err != nil || a.runs() != 1 {
			t.Errorf("%v: %d runs, %v: %s", client, a.runs(), err, out)
		}
		testkit.Contains(t, string(out), "speaks "+client[1], "asked Let the agent connect to", "got hello")
	}
}
