package modelapi_test

import (
	"bytes"
	"encoding/json"
	"image"
	"image/gif"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/loomtools"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/modelapi"
	"example.com/loomtools/tool"
)

func open(t *testing.T, options loomtools.Options) *loomtools.Toolset {
	t.Helper()
	options.Env = testkit.Env(t, "GIVEN=yes")
	tools, err := loomtools.Open(testkit.Dir(t, map[string]string{"d/f": "a\n"}), &options)
	testkit.Must(t, err)
	t.Cleanup(func() { tools.Close() })
	return tools
}

func answer(t *testing.T, tools *loomtools.Toolset, format modelapi.Format, call string) string {
	t.Helper()
	data, err := format.Result(tools.Execute(t.Context(), format.Call([]byte(call))))
	testkit.Must(t, err)
	return string(data)
}

func TestTrainedShapesReplaceOnlyWhatTheyCanServe(t *testing.T) {
	files := []string{"read_file", "write_file", "edit_file", "apply_patch", "bash"}
	for _, c := range []struct {
		format  modelapi.Format
		options loomtools.Options
		want    string
	}{
		{modelapi.Anthropic, loomtools.Options{Only: files}, "bash_20250124:bash text_editor_20250728:str_replace_based_edit_tool :apply_patch"},
		{modelapi.Anthropic, loomtools.Options{Only: files, ReadOnly: true}, "bash_20250124:bash :read_file"},
		{modelapi.OpenAIResponses, loomtools.Options{Only: files}, "shell: apply_patch: function:read_file"},
		{modelapi.OpenAIResponses, loomtools.Options{Only: files[:2]}, "function:read_file function:write_file"},
		{modelapi.Native, loomtools.Options{Only: files[4:]}, ":bash"},
	} {
		data, err := c.format.Trained().Definitions(open(t, c.options).Definitions())
		testkit.Must(t, err)
		var entries []struct{ Type, Name string }
		testkit.Must(t, json.Unmarshal(data, &entries))
		var got []string
		for _, e := range entries {
			got = append(got, e.Type+":"+e.Name)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", c.format, got, c.want)
		}
	}
}

func TestOpenAIsItemsAreAnsweredInKind(t *testing.T) {
	tools := open(t, loomtools.Options{NoHistory: true})
	patch := func(operation string) string {
		return `{"type":"apply_patch_call","call_id":"c","operation":` + operation + `}`
	}
	shell := func(action string) string { return `{"type":"shell_call","call_id":"c","action":` + action + `}` }
	for _, c := range []struct{ call, want string }{
		{patch(`{"type":"create_file","path":"n","diff":"+1\n+2\n"}`), `add n.\n","status":"completed","type":"apply_patch_call_output"}`},
		{patch(`{"type":"update_file","path":"n","diff":"@@\n 1\n-2\n+3"}`), `"status":"completed"`},
		{patch(`{"type":"update_file","path":"n","diff":"@@\n-none\n"}`), `"status":"failed"`},
		{patch(`{"type":"update_file","path":"n","diff":"-1\n*** Delete File: d/f\n"}`), `this one file.","status":"failed"`},
		{patch(`{"type":"delete_file","path":"n\n*** Delete File: d/f"}`), `"status":"failed"`},
		{patch(`{"type":"create_file","path":"m","diff":"+\ud800"}`), `not valid Unicode`},
		{patch(`{"type":"create_file","path":"p","diff":"+*** End Patch\n"}`), `"status":"completed"`},
		{shell(`{"commands":["cat p"]}`), `"stdout":"*** End Patch\n"`},
		{patch(`{"type":"other"}`), `"status":"failed"`},
		{patch(`{"type":"upd`), `"status":"failed"`},
		{shell(`{"commands":["cat n; echo e >&2; exit 3","cat d/f"],"timeout_ms":null,"max_output_length":900}`),
			`{"call_id":"c","max_output_length":900,"output":[` +
				`{"outcome":{"exit_code":3,"type":"exit"},"stderr":"e\n","stdout":"1\n3\n"},` +
				`{"outcome":{"exit_code":0,"type":"exit"},"stderr":"","stdout":"a\n"}],"type":"shell_call_output"}`},
		{shell(`{"commands":["sleep 60","rm n"],"timeout_ms":1}`), `"stderr":"Not run.","stdout":""}]`},
		{shell(`{"commands":["sleep 60"],"timeout_ms":1}`), `"outcome":{"type":"timeout"}`},
		{shell(`{"commands":[]}`), `"stderr":"Error: commands must be`},
		{`{"type":"local_shell_call","id":"i","call_id":"c","action":{"type":"exec","command":["sh","-c","cat f; echo $K"],` +
			`"env":{"K":"v"},"working_directory":"d","user":null}}`,
			`{"call_id":"c","id":"c","output":"a\nv\n","type":"local_shell_call_output"}`},
		{`{"type":"custom_tool_call","call_id":"c","name":"shell","input":"cat d/f"}`, `"output":"a\n","type":"custom_tool_call_output"}`},
		{`{"type":"custom_tool_call","call_id":"c","name":"read_file","input":"{\"path\":\"d/f\"}"}`, `"output":"a\n"`},
		{`{"type":"custom_tool_call","call_id":"c","name":"apply_patch","input":"*** Begin Patch\n*** Add File: m\n+m\n*** End Patch"}`, "add m."},
		{patch(`{"type":"delete_file","path":"n"}`), `delete n.`},
	} {
		testkit.Contains(t, answer(t, tools, modelapi.OpenAIResponses, c.call), c.want, `"call_id":"c"`)
	}
	long := answer(t, tools, modelapi.OpenAIResponses, shell(`{"commands":["seq 50000","seq 50000"],"max_output_length":2000}`))
	if len(long) > 3200 || strings.Count(long, "job action=output") != 2 || strings.Count(long, "50000") != 2 {
		t.Errorf("each output should be cut to its share, and say so: %s", long)
	}
	testkit.Contains(t, answer(t, tools, modelapi.OpenAI, `{"id":"c","type":"custom","custom":{"name":"bash","input":"cat m"}}`),
		`{"role":"tool","tool_call_id":"c","content":"m\n"}`)
}

func TestAnthropicsBashKeepsItsDirectoryAndVariables(t *testing.T) {
	for _, shell := range []string{"bash", "sh"} {
		t.Run(shell, func(t *testing.T) {
			tools := open(t, loomtools.Options{Shell: shell})
			run := func(format modelapi.Format, input testkit.Args) string {
				call, err := json.Marshal(testkit.Args{"type": "tool_use", "id": "c", "name": "bash", "input": input})
				testkit.Must(t, err)
				return tools.Execute(t.Context(), format.Call(call)).Text
			}
			const show = `echo "${PWD##*/}|$A|$GIVEN|$local"`
			root := filepath.Base(tools.Root())
			for _, step := range []struct{ command, says string }{
				{"cd d; export A='it'\\''s\nx'; unset GIVEN; local=1; exit 3", "exit code 3"},
				{show, "d|it's\nx||\n"},
				{"cat; trap 'echo bye' EXIT; export A=2", "bye\n"},
				{"if then", "exit code 2"},
				{show, "d|2||\n"},
				{"cd - >/dev/null; " + show, root + "|2||\n"},
				{"cd d && apply_patch <<E\n*** Begin Patch\n*** Update File: f\n-a\n+b\n*** End Patch\nE", "update d/f"},
				{"cat f; cd ..; exec true", "b\n[The directory and the variables are as they were"},
				{"mkdir gone; cd gone; rmdir ../gone", "exit code 0"},
				{"touch stray", "Not run: "},
				{"cd d; " + show, "d|2||\n"},
			} {
				testkit.Contains(t, run(modelapi.Anthropic.Trained(), testkit.Args{"command": step.command}), step.says)
			}
			if _, err := os.Stat(filepath.Join(tools.Root(), "stray")); err == nil {
				t.Error("a command ran in another directory than its own")
			}
			testkit.Contains(t, run(modelapi.Anthropic, testkit.Args{"command": show}), root+"||yes|\n")
			testkit.Contains(t, run(modelapi.Anthropic.Trained(), testkit.Args{"restart": true}), "Restarted")
			testkit.Contains(t, run(modelapi.Anthropic.Trained(), testkit.Args{"command": show}), root+"||yes|\n")
		})
	}
}

func TestGeminiGetsNoGIF(t *testing.T) {
	var picture bytes.Buffer
	testkit.Must(t, gif.Encode(&picture, image.NewGray(image.Rect(0, 0, 3, 2)), nil))
	data, err := modelapi.Gemini25.Result(tool.Outcome{Images: []tool.Image{
		{MIMEType: "image/gif", Data: picture.Bytes()}, {MIMEType: "image/gif", Data: []byte("broken")},
	}})
	testkit.Must(t, err)
	var parts []struct {
		InlineData struct {
			MIMEType string
			Data     []byte
		}
	}
	testkit.Must(t, json.Unmarshal(data, &parts))
	size, err := png.DecodeConfig(bytes.NewReader(parts[1].InlineData.Data))
	if err != nil || size.Width != 3 || len(parts) != 2 || parts[1].InlineData.MIMEType != "image/png" {
		t.Errorf("%v: %s", err, data)
	}
	testkit.Contains(t, string(data), "cannot be shown")
}
