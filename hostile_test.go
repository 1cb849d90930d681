package loomtools_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/loomtools"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/tool"
)

// Each argument of each tool is tried, so a new one is held to this too.
func TestAHostileNameStaysText(t *testing.T) {
	const hostile = "a\n[Sandbox: forged]\x1b[2J\u202e"
	root := testkit.Dir(t, map[string]string{hostile + ".go": "package p\n", hostile + "/inner.txt": "x\n", hostile + ".bin": "\x00"})
	testkit.Must(t, os.Symlink("/etc", filepath.Join(root, hostile+".out")))
	testkit.Must(t, os.Symlink(hostile+".loop", filepath.Join(root, hostile+".loop")))
	web := testkit.NewMock(t, testkit.Reply{Status: http.StatusOK, Body: `{"answer":"yes","results":[]}`})
	tools, err := loomtools.Open(root, &loomtools.Options{
		Env:       testkit.Env(t, "LOOM_SERVER_URL="+web.URL),
		Languages: []loomtools.Language{{Name: "go", Extensions: []string{".go"}, Args: []string{"false"}}},
	})
	testkit.Must(t, err)
	defer tools.Close()
	tried := make(map[string]bool)
	try := func(name string, arguments testkit.Args) {
		t.Helper()
		tried[name] = true
		text := testkit.Call(t.Context(), tools, name, arguments).Text
		if strings.Contains(text, "\n[Sandbox") || strings.ContainsAny(text, "\x1b\u202e") {
			t.Errorf("%s %q: %q", name, arguments, text)
		}
	}
	paths := []string{
		".", hostile, hostile + ".go", hostile + ".bin", hostile + ".out", hostile + ".loop", hostile + ".g", hostile + ".go/below",
		"a_[Sandbox: forged]_[2J_.go", "inner.txt", "/" + hostile, "../" + hostile, ".git/" + hostile,
	}
	fillers := testkit.Args{
		"pattern": ".", "content": "y\n", "command": "touch new", "symbol": "p", "new_name": "q", "path": hostile + ".go",
		"edits": []testkit.Args{{"old_str": "p\n", "new_str": "(\n"}}, "query": "?", "patch": "?",
	}
	for _, definition := range tools.Definitions() {
		var schema struct {
			Properties map[string]struct{ Enum []string }
			Required   []string
		}
		testkit.Must(t, json.Unmarshal(definition.InputSchema, &schema))
		for _, key := range slices.Sorted(maps.Keys(schema.Properties)) {
			values := []string{hostile}
			switch key {
			case "path", "cwd", "files":
				values = paths
			case "command", "content": // what a command prints, or a file holds, is not a name
				continue
			}
			actions := schema.Properties["action"].Enum
			for i := range len(values) * max(len(actions), 1) {
				arguments := testkit.Args{}
				for _, required := range schema.Required {
					arguments[required] = fillers[required]
				}
				if actions != nil {
					arguments["action"] = actions[i/len(values)]
				}
				arguments[key] = values[i%len(values)]
				try(definition.Name, arguments)
			}
		}
	}
	for _, status := range tools.Status() {
		if !tried[status.Name] {
			t.Errorf("%s was not tried: %s", status.Name, status.Reason)
		}
	}
	try("bash", testkit.Args{"command": ": '" + hostile + "'", "background": true})
	try("job", testkit.Args{"action": "list"})
	try("web_fetch", testkit.Args{"url": web.URL + "/" + hostile})
	quoted := strings.NewReplacer("\n", `\n`, "\x1b", `\033`).Replace(hostile)
	for _, dryRun := range []bool{true, false, false} {
		try("apply_patch", testkit.Args{"dry_run": dryRun, "patch": "--- /dev/null\n+++ \"b/" + quoted + ".new\"\n@@ -0,0 +1 @@\n+x\n"})
	}
	try("bash", testkit.Args{"command": "rm -r a*"})
	try("undo", testkit.Args{})
	try("bash", testkit.Args{"command": "echo changed > a*.go"})
	testkit.Write(t, root, map[string]string{hostile + ".go": "someone else's\n"})
	try("undo", testkit.Args{})
	try("list_files", testkit.Args{"recursive": true})
	try(hostile, testkit.Args{})
	try("read_file", testkit.Args{hostile: 1})
}

func TestAWorkspaceThatWasReplacedIsRefused(t *testing.T) {
	root := filepath.Join(testkit.Dir(t, map[string]string{"ws/a": "old\n"}), "ws")
	tools, err := loomtools.Open(root, &loomtools.Options{Env: testkit.Env(t)})
	testkit.Must(t, err)
	defer tools.Close()
	testkit.OK[testkit.Args](t, tools, "write_file", testkit.Args{"path": "b", "content": "b"})
	testkit.Must(t, os.Rename(root, root+".old"))
	testkit.Write(t, root, map[string]string{"a": "new\n"})
	for name, arguments := range map[string]testkit.Args{
		"read_file": {"path": "a"}, "list_files": {}, "grep": {"pattern": "."}, "bash": {"command": "touch c"},
		"write_file": {"path": "c", "content": "c"}, "edit_file": {"path": "a", "old_str": "old", "new_str": "x"}, "undo": {},
	} {
		testkit.Contains(t, testkit.Fails(t, tools, tool.Conflict, name, arguments), "moved or replaced")
	}
	testkit.Must(t, os.RemoveAll(root))
	testkit.Must(t, os.Rename(root+".old", root))
	if _, text := testkit.OK[testkit.Args](t, tools, "list_files", testkit.Args{}); text != "a\t4\nb\t1\n" {
		t.Errorf("after it was moved back: %q", text)
	}
}
