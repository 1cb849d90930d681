package mcpserver_test

import (
	"bufio"
	"bytes"
	"context"
	"image"
	"image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/loomtools"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/mcpserver"
	"example.com/loomtools/tool"
)

func open(t *testing.T) *loomtools.Toolset {
	t.Helper()
	var picture bytes.Buffer
	testkit.Must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))))
	panics := tool.New("panics", "Panics.", func(context.Context, *tool.Request, struct{}) (int, error) { panic("oops") })
	tools, err := loomtools.Open(testkit.Dir(t, map[string]string{"a": "x < y\n", "a.png": picture.String()}),
		&loomtools.Options{Env: testkit.Env(t), Tools: []tool.Tool{panics}})
	testkit.Must(t, err)
	t.Cleanup(func() { tools.Close() })
	return tools
}

// serve returns the client's ends of a server's streams, and how Serve ends.
func serve(t *testing.T, s *mcpserver.Server) (in, out *os.File, served chan error) {
	t.Helper()
	serverIn, in, err := os.Pipe()
	testkit.Must(t, err)
	out, serverOut, err := os.Pipe()
	testkit.Must(t, err)
	served = make(chan error, 1)
	go func() {
		served <- s.Serve(context.Background(), serverIn, serverOut)
		serverIn.Close()
		serverOut.Close()
	}()
	t.Cleanup(func() { in.Close(); out.Close() })
	return in, out, served
}

func text(result *mcp.CallToolResult) string { return result.Content[0].(*mcp.TextContent).Text }

func TestARealClient(t *testing.T) {
	for name, transport := range map[string]func(*testing.T, *mcpserver.Server) mcp.Transport{
		"streams": func(t *testing.T, s *mcpserver.Server) mcp.Transport {
			in, out, _ := serve(t, s)
			return &mcp.IOTransport{Reader: out, Writer: in}
		},
		"http": func(t *testing.T, s *mcpserver.Server) mcp.Transport {
			return &mcp.StreamableClientTransport{Endpoint: testkit.Serve(t, s.Handler()).URL}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tools, progress := open(t), make(chan string, 100)
			client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
				ProgressNotificationHandler: func(_ context.Context, req *mcp.ProgressNotificationClientRequest) { progress <- req.Params.Message }})
			session, err := client.Connect(t.Context(), transport(t, mcpserver.New(tools, nil)), nil)
			testkit.Must(t, err)
			defer session.Close()
			call := func(name string, args testkit.Args) *mcp.CallToolResult {
				t.Helper()
				result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: args})
				testkit.Must(t, err)
				return result
			}

			// A command runs throughout, and holds nothing up.
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			long := &mcp.CallToolParams{Name: "bash", Arguments: testkit.Args{"command": "trap 'touch stopped' TERM; echo latest line; sleep 300 & wait"}}
			long.SetProgressToken("p")
			go session.CallTool(ctx, long) //nolint:errcheck // it is cancelled below
			testkit.Eventually(t, "progress", func() bool { return <-progress == "latest line" })

			if r := call("read_file", testkit.Args{"file_path": "a"}); text(r) != "x < y\n" || r.IsError || r.StructuredContent != nil {
				t.Errorf("%+v", r)
			}
			if r := call("read_file", testkit.Args{"path": "a.png"}); r.Content[1].(*mcp.ImageContent).MIMEType != "image/png" {
				t.Errorf("%+v", r)
			}
			for name, want := range map[string]string{"read_file": "Missing argument: path", "panics": "oops", "web_search": "LOOM_SERVER_URL"} {
				if r := call(name, nil); !r.IsError || !strings.Contains(text(r), want) {
					t.Errorf("%s: %s", name, text(r))
				}
			}
			if _, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "read_fiel"}); err == nil || !strings.Contains(err.Error(), "read_file") {
				t.Errorf("an unknown tool: %v", err)
			}
			cancel()
			testkit.Eventually(t, "the command to be stopped", func() bool { return hostpath.Exists(filepath.Join(tools.Root(), "stopped")) })
		})
	}
}

func TestStructuredResultsFitTheirSchemas(t *testing.T) {
	in, out, _ := serve(t, mcpserver.New(open(t), &mcpserver.Options{Structured: true}))
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.IOTransport{Reader: out, Writer: in}, nil)
	testkit.Must(t, err)
	defer session.Close()
	listed, err := session.ListTools(t.Context(), nil)
	testkit.Must(t, err)
	calls := map[string][]testkit.Args{
		"apply_patch": {{"patch": "*** Begin Patch\n*** Add File: b\n+b\n*** End Patch"}}, "edit_file": {{"path": "a", "old_str": "y", "new_str": "z"}},
		"bash": {{"command": "touch c"}, {"command": "kill -9 $$"}}, "grep": {{"pattern": "x"}, {"pattern": "x", "mode": "files"}},
		"list_files": {{}}, "read_file": {{"path": "a"}, {"path": "a.png"}}, "undo": {{}}, "write_file": {{"path": "d", "content": ""}},
	}
	for _, described := range listed.Tools {
		for _, args := range calls[described.Name] {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: described.Name, Arguments: args})
			testkit.Must(t, err)
			var schema jsonschema.Schema
			data, _ := jsontext.Marshal(described.OutputSchema)
			testkit.Must(t, schema.UnmarshalJSON(data))
			resolved, err := schema.Resolve(nil)
			testkit.Must(t, err)
			if err := resolved.Validate(result.StructuredContent); err != nil || schema.Type != "object" {
				t.Errorf("%s: %v\n%s", described.Name, err, data)
			}
		}
	}
}

const hello = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}` + "\n"

func toolCall(name, arguments string) string {
	return `{"jsonrpc":"2.0","method":"tools/call","params":{"name":"` + name + `","arguments":` + arguments + `},"id":7}`
}

func TestNoLineEndsTheConnection(t *testing.T) {
	in, out, served := serve(t, mcpserver.New(open(t), nil))
	replies := bufio.NewReader(out)
	for _, c := range [][2]string{
		{hello, "serverInfo"},
		{"hello", "-32700"},
		{`{"jsonrpc":"2.0","id":5,`, `"id":null`},
		{"42", "-32600"},
		{"[]", "batches"},
		{strings.Repeat("\r", jsontext.MaxCall+9), "larger than"},
		// A cancelled call gets no reply, so the next is the ping's.
		{strings.Replace(toolCall("bash", `{"command":"sleep 300"}`), ":7", ":8", 1) + "\n" +
			`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":8}}` + "\n" + `{"jsonrpc":"2.0","id":9,"method":"ping"}`, `"id":9`},
		{`{"jsonrpc":"1.0","id":6,"method":"ping"}`, `"id":6`},
		{toolCall("grep", strings.Repeat("[", 100_000)+strings.Repeat("]", 100_000)), "nested more than 64"},
		{toolCall("grep", `{"pattern":"`+strings.Repeat("x", jsontext.MaxCall)+`"}`), `"id":7,"jsonrpc":"2.0","result":{"content":[{"type":"text","text":"Error: The call is larger`},
		{toolCall("bash", `{"command":"sleep 0.2; echo answered"}`), "answered"},
	} {
		_, err := io.WriteString(in, c[0]+"\n")
		if testkit.Must(t, err); c[1] == "answered" {
			in.Close()
		}
		reply, _ := replies.ReadString('\n')
		testkit.Contains(t, reply, c[1])
	}
	testkit.Must(t, <-served)
}

func TestAClientThatVanishesInMidCall(t *testing.T) {
	t.Parallel()
	tools := open(t)
	in, out, served := serve(t, mcpserver.New(tools, nil))
	_, err := io.WriteString(in, hello+toolCall("bash", `{"command":"trap 'touch stopped' TERM; touch started; sleep 300 & wait"}`)+"\n")
	testkit.Must(t, err)
	testkit.Eventually(t, "the command", func() bool { return hostpath.Exists(filepath.Join(tools.Root(), "started")) })
	in.Close()
	out.Close()
	if err := <-served; !hostpath.Exists(filepath.Join(tools.Root(), "stopped")) {
		t.Error("the command was not stopped:", err)
	}
}

func TestHTTPServesEachVersionAndNoOtherOrigin(t *testing.T) {
	handler := mcpserver.New(open(t), nil).Handler()
	post := func(body, origin string) *httptest.ResponseRecorder {
		r, w := httptest.NewRequest(http.MethodPost, "http://127.0.0.1/mcp", strings.NewReader(body)), httptest.NewRecorder()
		r.Header = map[string][]string{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Origin": {origin}}
		handler.ServeHTTP(w, r)
		return w
	}
	for _, version := range []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"} {
		testkit.Contains(t, post(strings.Replace(hello, "2025-06-18", version, 1), "").Body.String(), `"protocolVersion":"`+version)
	}
	if w := post(hello, "https://example.com"); w.Code != 403 {
		t.Errorf("another origin: %d", w.Code)
	}
}
