package modelapi_test

import (
	"context"
	"encoding/json"
	"testing"

	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/modelapi"
	"example.com/loomtools/tool"
)

// In every format, any line gets an answer that is JSON.
func FuzzCall(f *testing.F) {
	for _, line := range []string{
		`{"id":7,"name":"echo","arguments":{"text":"a"}}`,
		`{"id":"c","type":"function","function":{"name":"echo","arguments":"{}"}}`,
		`{"type":"tool_use","id":"c","name":"bash","input":{"command":"a"}}`,
		`{"functionCall":{"name":"echo","args":{}}}`,
		`{"type":"apply_patch_call","call_id":"c","operation":{"type":"update_file","path":"a","diff":"@@\n-a\n+b"}}`,
		`{"type":"shell_call","call_id":"c","action":{"commands":["a"],"max_output_length":5}}`,
		`{"type":"local_shell_call","call_id":"c","action":{"command":["a"]}}`,
		`{"type":"custom_tool_call","call_id":"c","name":"echo","input":"a"}`,
	} {
		f.Add([]byte(line))
	}
	type input struct {
		Text string `json:"text,omitempty"`
	}
	registry := tool.NewRegistry(nil)
	echo := func(_ context.Context, _ *tool.Request, in input) (input, error) { return in, nil }
	testkit.Must(f, registry.Register(tool.New("echo", "Echoes.", echo)))
	f.Fuzz(func(t *testing.T, line []byte) {
		for _, plain := range modelapi.Formats() {
			for _, format := range []modelapi.Format{plain, plain.Trained()} {
				answer, err := format.Result(registry.Execute(t.Context(), format.Call(line)))
				if err != nil || !json.Valid(answer) {
					t.Errorf("%s: %q got %q: %v", format, line, answer, err)
				}
			}
		}
	})
}
