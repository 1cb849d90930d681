package mcpserver_test

import (
	"encoding/json"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/mcpserver"
)

func TestWhatAClientPassesToItsModel(t *testing.T) {
	tools := open(t)
	in, out, _ := serve(t, mcpserver.New(tools, &mcpserver.Options{Structured: true}))
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil)
	session, err := client.Connect(t.Context(), &mcp.IOTransport{Reader: out, Writer: in}, nil)
	testkit.Must(t, err)
	defer session.Close()
	testkit.Contains(t, session.InitializeResult().Instructions, tools.Root(), "edit_file")

	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "Bash", Arguments: testkit.Args{"command": "exit 3", "timeout": 9000}})
	testkit.Must(t, err)
	structured, err := json.Marshal(result.StructuredContent)
	testkit.Must(t, err)
	testkit.Contains(t, string(structured), `"exit_code":3`, `"notes":["No output; exit code 3.",`, "taken as milliseconds")

	// It is the job that is unknown, not the tool.
	result, err = session.CallTool(t.Context(), &mcp.CallToolParams{Name: "KillShell", Arguments: testkit.Args{"shell_id": "9"}})
	if err != nil || !result.IsError {
		t.Errorf("%+v, %v", result, err)
	}
}
