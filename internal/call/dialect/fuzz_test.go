package dialect

import (
	"context"
	"encoding/json"
	"testing"

	"example.com/loomtools/tool"
)

type stillShell struct{}

func (stillShell) Dir() string   { return "/work/d" }
func (stillShell) SetDir(string) {}

// Another agent's call is answered under its own name, and valid JSON stays valid on its way.
func FuzzExecute(f *testing.F) {
	f.Add("str_replace_based_edit_tool", "", `{"command":"view","path":"d","view_range":[1,-1]}`)
	f.Add("str_replace_editor", "", `{"command":"insert","path":"a","insert_line":1,"insert_text":"x"}`)
	f.Add("shell", ShellCall, `{"commands":["a","b"],"timeout_ms":1500,"max_output_length":10}`)
	f.Add("bash", LastingBash, `{"command":"cd 'd' && apply_patch <<-'E'\n\t*** Begin Patch\n\tE\n"}`)
	f.Add("shell", LocalShellCall, `{"command":["bash","-lc","cat <<E | applypatch\nx\nE"],"workdir":"d"}`)
	f.Add("apply_patch", CustomCall, `{"input":"*** Begin Patch"}`)
	f.Add("KillShell", "", `"{\"shell_id\":1}"`)
	f.Fuzz(func(t *testing.T, name, form, arguments string) {
		translator := &Translator{
			Run: func(_ context.Context, call tool.Call) tool.Outcome {
				if call.Err == nil && json.Valid([]byte(arguments)) && !json.Valid(call.Arguments) {
					t.Errorf("%q became %q", arguments, call.Arguments)
				}
				return tool.Outcome{Name: call.Name, Result: map[string]any{"exit_code": 0, "stdout": "printed"}, Text: "printed"}
			},
			Find: func(name string) (tool.Definition, bool) {
				return tool.Definition{InputSchema: []byte(`{"required":["patch"]}`)}, name == "apply_patch"
			},
			IsDir:   func(path string) bool { return path == "d" },
			Shell:   stillShell{},
			Root:    "/work",
			MaxText: 200,
		}
		outcome := translator.Execute(t.Context(), tool.Call{Name: name, Form: form, Arguments: []byte(arguments)})
		if outcome.Name != name {
			t.Errorf("%q was answered as %q", name, outcome.Name)
		}
	})
}
