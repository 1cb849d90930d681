package loomtools_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/loomtools"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/sandbox"
	"example.com/loomtools/tool"
)

func TestOtherAgentsToolNames(t *testing.T) {
	tools := open(t, loomtools.Options{})
	for _, c := range []struct {
		name string
		args args
		says string
	}{
		{"Write", args{"file_path": "d/b.go", "content": "two\n"}, "Created d/b.go"},
		{"Edit", args{"file_path": "d/b.go", "old_string": "two", "new_string": "2", "replace_all": false}, "Edited"},
		{"MultiEdit", args{"file_path": "d/b.go", "edits": []args{{"old_string": "2", "new_string": "II"}}}, "Edited"},
		{"Read", args{"file_path": "d/b.go"}, "II"},
		{"Glob", args{"pattern": "**/*.go"}, "d/b.go"},
		{"LS", args{"path": "d"}, "b.go"},
		{"Grep", args{"pattern": "II"}, "1:II"},
		{"exec_command", args{"cmd": "cat b.go", "workdir": "d", "yield_time_ms": 1}, "II"},
		{"shell", args{"command": []string{"cat", "a"}}, "one"},
		{"Bash", args{"command": "read x; echo got $x; exec cat", "run_in_background": true}, "job 1"},
		{"write_stdin", args{"session_id": 1, "chars": "it\n", "filter": "got it", "max_output_tokens": 9}, "got it"},
		{"BashOutput", args{"bash_id": "1"}, "running"},
		{"KillShell", args{"shell_id": "1"}, "ended"},
		{"TaskOutput", args{"task_id": "1", "block": true, "timeout": 30000}, "ended"},
	} {
		outcome := testkit.Call(t.Context(), tools, c.name, c.args)
		if !outcome.OK() || outcome.Name != c.name || !strings.Contains(outcome.Text, c.says) {
			t.Fatalf("%s: want %q, got %+v", c.name, c.says, outcome)
		}
	}
}

func TestACustomToolKeepsItsName(t *testing.T) {
	own := []tool.Tool{custom("Read"), custom("shell"), custom("str_replace_based_edit_tool")}
	tools := open(t, loomtools.Options{Tools: own})
	for _, each := range own {
		if _, text := testkit.OK[string](t, tools, each.Definition().Name, nil); text != "custom" {
			t.Errorf("%s gave %q", each.Definition().Name, text)
		}
	}
	// One that is left out does not turn into ours.
	tools = open(t, loomtools.Options{Tools: own, Only: []string{"read_file"}})
	testkit.Contains(t, testkit.Fails(t, tools, tool.Denied, "Read", args{"path": "a"}), "Read is not on offer")
}

const typedPatch = "apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: a\n-one\n+$two\n*** End Patch\nEOF\n"

func TestPolicySeesOurNames(t *testing.T) {
	calls := []struct {
		name string
		args args
		ours string
	}{
		{"shell", args{"command": []string{"touch", "a b"}, "env": args{"K": "v w"}}, "bash"},
		{"Write", args{"file_path": "b", "content": ""}, "write_file"},
		{"str_replace_editor", args{"command": "insert", "path": "a", "insert_line": 0, "new_str": "x"}, "edit_file"},
		{"bash", args{"command": typedPatch}, "apply_patch"},
	}
	var asked []loomtools.Approval
	log := filepath.Join(t.TempDir(), "audit")
	guarded := open(t, loomtools.Options{Audit: log, Approve: func(_ context.Context, a loomtools.Approval) error {
		asked = append(asked, a)
		return errors.New("no")
	}})
	narrow := open(t, loomtools.Options{Only: []string{"read_file"}})
	for i, c := range calls {
		testkit.Contains(t, testkit.Fails(t, narrow, tool.Denied, c.name, c.args), c.ours+" is not on offer")
		testkit.Fails(t, guarded, tool.Denied, c.name, c.args)
		audited, err := os.ReadFile(log)
		testkit.Must(t, err)
		testkit.Contains(t, strings.Split(string(audited), "\n")[i], `"name":"`+c.ours+`"`)
		if asked[i].Name != c.ours {
			t.Errorf("%s was put forward as %s", c.name, asked[i].Name)
		}
	}
	testkit.Contains(t, string(asked[0].Arguments), `"command":"export K='v w'; touch 'a b'"`)
	hiding := open(t, loomtools.Options{Hide: []string{"a"}})
	testkit.Fails(t, hiding, tool.Denied, "str_replace_editor", args{"command": "view", "path": "a"})
	testkit.Fails(t, hiding, tool.Denied, "bash", args{"command": typedPatch})
}

func TestAPatchTypedIntoTheShell(t *testing.T) {
	body := strings.TrimSuffix(strings.TrimPrefix(typedPatch, "apply_patch <<'EOF'\n"), "EOF\n")
	for name, arguments := range map[string]args{
		"after cd":         {"command": "cd 'my dir' && " + typedPatch},
		"cd on its line":   {"cmd": "cd \"my dir\"\n" + typedPatch},
		"in workdir":       {"command": typedPatch, "workdir": "my dir"},
		"cd from workdir":  {"command": "cd ../ ; " + typedPatch, "workdir": "my dir/below"},
		"unquoted":         {"command": "applypatch << EOF\n" + body + "EOF", "cwd": "my dir"},
		"indented by tabs": {"command": "apply_patch <<-E\n\t" + strings.ReplaceAll(body, "\n", "\n\t") + "E", "cwd": "my dir"},
		"through cat":      {"command": "cat <<'EOF' | apply_patch\n" + body + "EOF", "cwd": "my dir"},
		"as two words":     {"command": []string{"apply_patch", body}, "cwd": "my dir"},
		"in bash -lc":      {"command": []string{"bash", "-lc", typedPatch}, "cwd": "my dir"},
	} {
		t.Run(name, func(t *testing.T) {
			tools := open(t, loomtools.Options{})
			testkit.Write(t, tools.Root(), map[string]string{"my dir/a": "one\n", "my dir/below/a": "one\n"})
			result, _ := testkit.OK[json.RawMessage](t, tools, "bash", arguments)
			testkit.Contains(t, string(result), `"exit_code":0`, `"changed_files":[{"path":"my dir/a","action":"update"}]`)
			if got := contents(tools, "a") + contents(tools, "my dir/a"); got != "one\n$two\n" {
				t.Errorf("the files hold %q", got)
			}
		})
	}
	tools := open(t, loomtools.Options{})
	testkit.Fails(t, tools, tool.FileNotFound, "bash", args{"command": "cd none && " + typedPatch})
	testkit.Fails(t, tools, tool.PathOutsideWorkspace, "bash", args{"command": "cd .. && " + typedPatch})
	// Whatever else a script does is not dropped, so it goes to the shell as a whole.
	for _, script := range []string{typedPatch + "echo more", "cd $PWD && " + typedPatch, "echo first; " + typedPatch} {
		_, text := testkit.OK[any](t, tools, "bash", args{"command": script})
		testkit.Contains(t, text, "apply_patch is a tool")
	}
	if contents(tools, "a") != "one\n" {
		t.Error("the file was changed")
	}
}

func TestAnthropicsEditor(t *testing.T) {
	const editor = "str_replace_based_edit_tool"
	tools := open(t, loomtools.Options{})
	for _, c := range []struct {
		args       args
		says, want string
	}{
		{args{"command": "create", "file_text": "a\r\nd", "view_range": nil}, "Created", "a\r\nd"},
		{args{"command": "insert", "insert_line": 1, "insert_text": "b\nc"}, "line 2", "a\r\nb\r\nc\r\nd"},
		{args{"command": "insert", "insert_line": 4, "new_str": "e"}, "line 5", "a\r\nb\r\nc\r\nd\r\ne"},
		{args{"command": "insert", "insert_line": 0, "insert_text": "0\n"}, "line 1", "0\r\na\r\nb\r\nc\r\nd\r\ne"},
		{args{"command": "str_replace", "old_str": "b\nc\n"}, "Edited", "0\r\na\r\nd\r\ne"},
		{args{"command": "view", "view_range": []int{3, -1}}, "3\td\r\n4\te", "0\r\na\r\nd\r\ne"},
	} {
		c.args["path"] = "d/e/f"
		_, text := testkit.OK[any](t, tools, editor, c.args)
		if got := contents(tools, "d/e/f"); got != c.want || !strings.Contains(text, c.says) {
			t.Fatalf("%v left %q, and said %q", c.args, got, text)
		}
	}
	if _, text := testkit.OK[any](t, tools, editor, args{"command": "view", "path": "."}); !strings.Contains(text, "d/e/\n") {
		t.Errorf("two levels should be listed: %s", text)
	}
	for says, bad := range map[string]args{
		"the file has 1 line": {"command": "insert", "path": "a", "insert_line": 2, "insert_text": "x"},
		"needs insert_line":   {"command": "insert", "path": "a", "insert_text": "x"},
		"old_str is empty":    {"command": "str_replace", "path": "a", "old_str": "", "new_str": "x"},
		"argument: content":   {"command": "create", "path": "b"},
		"argument: path":      {"command": "undo_edit"},
		"command is view":     {"command": "remove", "path": "a"},
	} {
		testkit.Contains(t, testkit.Fails(t, tools, tool.InvalidArguments, editor, bad), says)
	}
	testkit.Fails(t, tools, tool.FileNotFound, editor, args{"command": "insert", "path": "b", "insert_line": 0, "insert_text": "x"})
	testkit.Fails(t, tools, tool.Conflict, editor, args{"command": "create", "path": "a", "file_text": "unread"})
	halfAPair := tool.Call{Name: editor, Arguments: []byte(`{"command":"create","path":"b","file_text":"\ud800"}`)}
	if outcome := tools.Execute(t.Context(), halfAPair); outcome.OK() {
		t.Error("broken text was written")
	}
}

func TestUndoEditTakesBackOneFile(t *testing.T) {
	const editor = "str_replace_editor"
	tools := open(t, loomtools.Options{})
	testkit.OK[any](t, tools, editor, args{"command": "str_replace", "path": "a", "old_str": "one", "new_str": "two"})
	testkit.OK[any](t, tools, editor, args{"command": "str_replace", "path": "a", "old_str": "two", "new_str": "three"})
	testkit.OK[any](t, tools, editor, args{"command": "create", "path": "b", "file_text": "later"})
	for _, want := range []string{"two\n", "one\n"} {
		testkit.OK[any](t, tools, editor, args{"command": "undo_edit", "path": filepath.Join(tools.Root(), "a")})
		if got := contents(tools, "a") + contents(tools, "b"); got != want+"later" {
			t.Fatalf("the files hold %q", got)
		}
	}
}

func TestBashSaysWhatItMayDo(t *testing.T) {
	for _, c := range []struct {
		options             loomtools.Options
		says                string
		readOnly, openWorld bool
	}{
		{loomtools.Options{}, "no network, and writes only in the workspace and $TMPDIR, unless the user allows more.", false, false},
		{loomtools.Options{ReadOnly: true}, "the workspace is read-only", true, false},
		{loomtools.Options{Sandbox: sandbox.Policy{AllowNet: []string{"example.com"}}}, "network only to example.com", false, true},
		{loomtools.Options{ReadOnly: true, Sandbox: sandbox.Policy{AllowWrite: []string{t.TempDir()}}}, "$TMPDIR and ", false, false},
		{loomtools.Options{ReadOnly: true, Sandbox: sandbox.Policy{Mode: sandbox.Off}}, "not sandboxed", false, true},
	} {
		definitions := open(t, c.options).Definitions()
		d := definitions[slices.IndexFunc(definitions, func(d tool.Definition) bool { return d.Name == "bash" })]
		if !strings.Contains(d.Description, c.says) || d.ReadOnly != c.readOnly || d.OpenWorld != c.openWorld {
			t.Errorf("want %q, read-only %v, open world %v; got %+v", c.says, c.readOnly, c.openWorld, d)
		}
	}
	// A hook that lets reads through must still be asked about a command.
	tools := open(t, loomtools.Options{ReadOnly: true, Approve: func(_ context.Context, a loomtools.Approval) error {
		if a.ReadOnly {
			return nil
		}
		return errors.New("no")
	}})
	testkit.Fails(t, tools, tool.Denied, "bash", args{"command": "true"})
}

func TestDescriptionsPromiseOnlyWhatTheSettingsGive(t *testing.T) {
	for _, c := range []struct {
		tool, promise string
		without       loomtools.Options
	}{
		{"bash", "Changed files are listed", loomtools.Options{NoHistory: true}},
		{"undo", "with ignored files", loomtools.Options{Sandbox: sandbox.Policy{Mode: sandbox.Off}}},
	} {
		promises := func(options loomtools.Options) bool {
			found, _ := open(t, options).Lookup(c.tool)
			return strings.Contains(found.Definition().Description, c.promise)
		}
		if !promises(loomtools.Options{}) || promises(c.without) {
			t.Errorf("%s should say %q by default, and not with %+v", c.tool, c.promise, c.without)
		}
	}
}
