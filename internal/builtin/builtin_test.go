package builtin_test

import (
	"cmp"
	"path/filepath"
	"testing"

	"example.com/loomtools"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/tool"
	"example.com/loomtools/tool/tooltest"
)

type args = testkit.Args

func open(t *testing.T, files map[string]string, options *loomtools.Options) *loomtools.Toolset {
	t.Helper()
	options = cmp.Or(options, &loomtools.Options{})
	options.StateDir, options.Env = filepath.Join(t.TempDir(), "state"), testkit.Env(t, options.Env...)
	tools, err := loomtools.Open(testkit.Dir(t, files), options)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, tools.Close()) })
	return tools
}

func TestEveryBuiltInToolPassesTooltest(t *testing.T) {
	server := testkit.NewMock(t, testkit.Reply{Status: 200, Body: `{"results":[],"answer":"yes"}`})
	examples := map[string]string{
		"apply_patch": `{"patch":"--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+x\n","dry_run":false}`,
		"bash":        `{"command":"echo hello","cwd":".","timeout_secs":5}`,
		"code":        `{"action":"outline","path":"a","symbol":"x","line":1}`,
		"edit_file":   `{"path":"a","edits":[{"old_str":"one","new_str":"one one"}],"encoding":"utf-8"}`,
		"grep":        `{"pattern":"one","path":".","glob":"*","context":1,"limit":5,"mode":"lines"}`,
		"job":         `{"action":"list","id":"1"}`,
		"list_files":  `{"path":".","pattern":"*","max_depth":2,"limit":5}`,
		"oracle":      `{"query":"why?","files":["a"]}`,
		"read_file":   `{"path":"a","offset":1,"limit":1,"max_bytes":9,"byte_offset":0,"encoding":"utf-8"}`,
		"rename":      "", // it needs a server: see TestRenamePassesTooltest
		"undo":        `{"steps":1}`,
		"web_fetch":   `{"url":"` + server.URL + `","offset":0}`,
		"web_search":  `{"query":"go","max_results":3}`,
		"write_file":  `{"path":"b","content":"x","encoding":"utf-8"}`,
	}
	options := &loomtools.Options{Env: []string{"LOOM_SERVER_URL=" + server.URL}}
	options.Sandbox.AllowNet = []string{server.Host()}
	if _, err := open(t, nil, options).Sandbox().Status(t.Context()); err != nil {
		testkit.Unconfined(t, err)
		options.Sandbox.Mode = "off" // the tools are the same in any mode
	}
	tools := open(t, map[string]string{"a": "one\n"}, options)
	if len(tools.Definitions()) != len(examples) {
		t.Fatalf("%d tools are on offer", len(tools.Definitions()))
	}
	for _, d := range tools.Definitions() {
		if examples[d.Name] == "" {
			continue
		}
		each, _ := tools.Lookup(d.Name)
		if err := tooltest.Check(t.Context(), each, tool.Context{Root: tools.Root()}, examples[d.Name]); err != nil {
			t.Error(err)
		}
	}
}
