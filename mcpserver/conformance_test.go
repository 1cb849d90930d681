package mcpserver_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/mcpserver"
	"example.com/loomtools/proxy"
	"example.com/loomtools/tool"
)

// fixture is a tool that a scenario of the conformance suite calls by name.
type fixture struct {
	name, schema string
	invoke       func(*tool.Request) (*tool.Result, error)
}

func (f fixture) Definition() tool.Definition {
	return tool.Definition{Name: f.name, Description: "For the conformance suite.", InputSchema: json.RawMessage(f.schema)}
}

func (f fixture) Invoke(_ context.Context, req *tool.Request) (*tool.Result, error) {
	return f.invoke(req)
}

// The scenarios left out need prompts, resources, audio, sampling, elicitation
// or sessions, which a server of tools does not offer.
func TestTheOfficialConformanceSuite(t *testing.T) {
	testkit.Need(t, "conformance") // npm's @modelcontextprotocol/conformance
	t.Parallel()
	tools := open(t)
	for _, f := range []fixture{
		{"test_simple_text", "", func(*tool.Request) (*tool.Result, error) { return &tool.Result{Text: "Some text."}, nil }},
		{"test_image_content", "", func(*tool.Request) (*tool.Result, error) {
			return &tool.Result{Images: testkit.Call(t.Context(), tools, "read_file", testkit.Args{"path": "a.png"}).Images}, nil
		}},
		{"test_error_handling", "", func(*tool.Request) (*tool.Result, error) { return nil, errors.New("it always fails") }},
		{"test_tool_with_progress", "", func(req *tool.Request) (*tool.Result, error) {
			for range 3 {
				req.Report(tool.Progress{Message: "working"})
				time.Sleep(50 * time.Millisecond)
			}
			return &tool.Result{}, nil
		}},
		{"json_schema_2020_12_tool", `{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"object","additionalProperties":false,
			"$defs":{"address":{"type":"object"}},"properties":{"name":{"type":"string"},"address":{"$ref":"#/$defs/address"}}}`, nil},
	} {
		testkit.Must(t, tools.Register(f))
	}
	server, err := proxy.New(&proxy.Options{Env: []string{"LOOM_SERVER_TOKEN=made-up"}, MCP: mcpserver.New(tools, nil).Handler()})
	testkit.Must(t, err)
	// The suite cannot send a token.
	front := testkit.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", "Bearer made-up")
		server.ServeHTTP(w, r)
	}))
	for _, scenario := range []string{"server-initialize", "ping", "logging-set-level", "tools-list", "tools-call-simple-text", "tools-call-image",
		"tools-call-error", "tools-call-with-progress", "json-schema-2020-12", "dns-rebinding-protection"} {
		cmd := exec.CommandContext(t.Context(), "conformance", "server", "--url", front.URL+"/mcp", "--scenario", scenario)
		cmd.Dir = t.TempDir()
		if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), " 0 failed") {
			t.Errorf("%s: %v\n%s", scenario, err, out)
		}
	}
}
