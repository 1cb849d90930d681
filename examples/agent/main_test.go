package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"example.com/loomtools"
)

func open(t *testing.T, files map[string]string) *loomtools.Toolset {
	t.Helper()
	root := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(root, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	tools, err := loomtools.Open(root, &loomtools.Options{StateDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { tools.Close() })
	return tools
}

func TestAScriptedModelMendsAFailingTest(t *testing.T) {
	tools := open(t, map[string]string{
		"go.mod": "module sum\n\ngo 1.21\n",
		"sum.go": "package sum\n\nfunc Sum(a, b int) int {\n\treturn a - b\n}\n",
		"sum_test.go": "package sum\n\nimport \"testing\"\n\n" +
			"func TestSum(t *testing.T) {\n\tif got := Sum(2, 2); got != 4 {\n\t\tt.Fatalf(\"got %d, want 4\", got)\n\t}\n}\n",
	})
	// Each turn goes on only if the last message is what a model would need.
	script := []struct{ sees, tool, arguments string }{
		{"Make the tests pass", "bash", `{"command":"go test ./...","timeout_secs":300}`},
		{"got 0, want 4", "grep", `{"pattern":"func Sum","context":2}`},
		{"return a - b", "edit_file", `{"path":"sum.go","old_string":"return a - b","new_string":"return a + b"}`},
		{"Edited sum.go", "bash", `{"command":"go test ./...","timeout_secs":300}`},
		{"ok  \tsum", "", ""},
	}
	turn := 0
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Tools []struct {
				Function struct{ Parameters map[string]any }
			}
			Messages []struct {
				Content string
				ID      string `json:"tool_call_id"`
			}
		}
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil || len(request.Tools) != len(tools.Definitions()) ||
			request.Tools[0].Function.Parameters["type"] != "object" {
			t.Errorf("a bad request: %v, with %d tools", err, len(request.Tools))
		}
		step, last := script[turn], request.Messages[len(request.Messages)-1]
		if !strings.Contains(last.Content, step.sees) || turn > 0 && last.ID != fmt.Sprint("call_", turn) {
			t.Errorf("turn %d: the model saw %q for %q", turn, last.Content, last.ID)
		}
		turn++
		message := map[string]any{"role": "assistant", "content": "Sum subtracted. It adds now."}
		if step.tool != "" {
			message["tool_calls"] = []any{map[string]any{"id": fmt.Sprint("call_", turn), "type": "function",
				"function": map[string]string{"name": step.tool, "arguments": step.arguments}}}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]any{"choices": []any{map[string]any{"message": message}}})
	}))
	defer model.Close()

	var log strings.Builder
	client := openai.NewClient(option.WithBaseURL(model.URL), option.WithAPIKey("made-up"))
	if err := work(t.Context(), client, "scripted", tools, "Make the tests pass", &log); err != nil {
		t.Fatal(err)
	}
	if turn != len(script) || !strings.HasSuffix(log.String(), "It adds now.\n") {
		t.Errorf("after %d turns:\n%s", turn, log.String())
	}
}
