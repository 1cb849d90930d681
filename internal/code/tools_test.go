package code_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/loomtools"
	"example.com/loomtools/internal/code"
	"example.com/loomtools/internal/code/outline"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/tool"
	"example.com/loomtools/tool/tooltest"
)

type args = testkit.Args

func openTools(t *testing.T, files map[string]string, options *loomtools.Options) *loomtools.Toolset {
	t.Helper()
	options = cmp.Or(options, &loomtools.Options{})
	options.Env = testkit.ServerEnv(t)
	options.StateDir = filepath.Join(t.TempDir(), "state")
	tools, err := loomtools.Open(testkit.Dir(t, files), options)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, tools.Close()) })
	if _, err := tools.Sandbox().Status(t.Context()); err != nil {
		testkit.Lacks(t, "there is no sandbox: %v", err)
	}
	return tools
}

func withFake(t *testing.T) *loomtools.Options {
	language := loomtools.Language{Name: "x", Extensions: []string{"x"}, Args: code.FakeCommand(t, "pull")}
	return &loomtools.Options{Languages: []loomtools.Language{language}}
}

func TestEachToolThatWritesSaysWhatItBroke(t *testing.T) {
	tools := openTools(t, map[string]string{"a.json": "[\n1]\n"}, &loomtools.Options{Diagnostics: loomtools.DiagnosticsSyntax})
	for _, c := range []struct {
		name   string
		args   args
		errors int
	}{
		{"edit_file", args{"path": "a.json", "old_str": "1", "new_str": "1,"}, 1},
		{"write_file", args{"path": "a.json", "content": "[\n2]\n", "overwrite": true}, 0},
		{"undo", args{}, 1},
		{"undo", args{}, 0},
		{"apply_patch", args{"patch": "*** Begin Patch\n*** Update File: a.json\n@@\n-1]\n+1,]\n*** End Patch"}, 1},
	} {
		result, text := testkit.OK[diagnosed](t, tools, c.name, c.args)
		said := strings.Contains(text, "1 new error:\na.json:2: invalid character ']'")
		if result.Diagnostics == nil || len(result.Diagnostics) != c.errors || said != (c.errors > 0) {
			t.Fatalf("%s gave %+v and said %q", c.name, result, text)
		}
	}
}

func TestOffChecksNothing(t *testing.T) {
	t.Parallel()
	tools := openTools(t, nil, &loomtools.Options{Diagnostics: loomtools.DiagnosticsOff})
	if result, _ := testkit.OK[diagnosed](t, tools, "write_file", args{"path": "a.json", "content": "["}); result.Diagnostics != nil {
		t.Fatalf("got %+v", result)
	}
	testkit.Fails(t, tools, tool.Unavailable, "rename", args{"symbol": "a", "new_name": "b"})
}

func TestPendingDiagnosticsComeWithAnyLaterCall(t *testing.T) {
	t.Parallel()
	tools := openTools(t, nil, withFake(t))
	result, text := testkit.OK[diagnosed](t, tools, "write_file", args{"path": "a.x", "content": "AWAIT gate\nBAD one\n"})
	if !result.Pending || result.Diagnostics != nil || !strings.Contains(text, "pending") {
		t.Fatalf("got %+v and %q", result, text)
	}
	testkit.Write(t, tools.Root(), map[string]string{"gate": ""})
	testkit.Eventually(t, "the late error", func() bool {
		_, text := testkit.OK[any](t, tools, "list_files", args{})
		return strings.Contains(text, "a.x:2: BAD one")
	})
}

func TestAServerCanNeitherWriteNorConnectWhereCommandsCan(t *testing.T) {
	t.Parallel()
	host := testkit.Listen(t).Addr().String()
	options := withFake(t)
	options.Sandbox.AllowNet = []string{host}
	tools := openTools(t, map[string]string{"a.x": "WRITE made\nDIAL " + host + "\n"}, options)
	_, text := testkit.OK[any](t, tools, "code", args{"action": "diagnostics"})
	testkit.Contains(t, text, "a.x:1: wrote: false", "a.x:2: connected: false")
}

func TestAServerIsStoppedAtItsMemoryLimit(t *testing.T) {
	t.Parallel()
	options := withFake(t)
	options.Sandbox.MaxMemory = 200 << 20
	tools := openTools(t, map[string]string{"a.x": "HOARD\n"}, options)
	testkit.Contains(t, testkit.Fails(t, tools, tool.Unavailable, "code", args{"action": "diagnostics"}), "--max-memory")
}

func TestNoProgramRunsUnlessBashOrCodeIsOnOffer(t *testing.T) {
	t.Parallel()
	options := withFake(t)
	options.Only = []string{"write_file"}
	tools := openTools(t, nil, options)
	for name, text := range map[string]string{"a.x": "BAD", "a.py": "def"} {
		result, _ := testkit.OK[diagnosed](t, tools, "write_file", args{"path": name, "content": text})
		if result.Diagnostics != nil || result.Pending {
			t.Errorf("%s was checked: %+v", name, result)
		}
	}
}

func TestACustomToolKeepsANewName(t *testing.T) {
	t.Parallel()
	mine := func(name string) tool.Tool {
		return tool.New(name, "Mine.", func(context.Context, *tool.Request, struct{}) (args, error) { return args{"mine": true}, nil })
	}
	tools := openTools(t, nil, &loomtools.Options{Tools: []tool.Tool{mine("code")}})
	testkit.Must(t, tools.Register(mine("rename")))
	for _, name := range []string{"code", "rename"} {
		_, text := testkit.OK[any](t, tools, name, args{})
		testkit.Contains(t, text, "mine")
		if tools.Register(mine(name)) == nil {
			t.Errorf("%s was given up twice", name)
		}
	}
}

func TestALargeFileHasASmallOutline(t *testing.T) {
	t.Parallel()
	var source strings.Builder
	for class := range 40 {
		fmt.Fprintf(&source, "class Class%d:\n", class)
		for method := range 40 {
			fmt.Fprintf(&source, "    def method%d(self):\n        pass\n", method)
		}
	}
	tools := openTools(t, map[string]string{"a.py": source.String()}, &loomtools.Options{Diagnostics: loomtools.DiagnosticsSyntax})
	_, text := testkit.OK[any](t, tools, "read_file", args{"path": "a.py"})
	testkit.Contains(t, text, "code action=outline")
	result, text := testkit.OK[struct{ Symbols []outline.Symbol }](t, tools, "code", args{"action": "outline", "path": "a.py"})
	if len(result.Symbols) != 40*41 || len(text) > source.Len()*15/100 {
		t.Fatalf("%d symbols take %d bytes", len(result.Symbols), len(text))
	}
	testkit.Contains(t, text, "3160-3240 class Class39", "symbol=NAME")
	_, text = testkit.OK[any](t, tools, "code", args{"action": "outline", "path": "a.py", "symbol": "Class1"})
	testkit.Contains(t, text, " 161-162 method method39")
	_, text = testkit.OK[any](t, tools, "code", args{"action": "definition", "symbol": "Class1.method39"})
	testkit.Contains(t, text, "a.py:161: def method39(self):", "by its name alone")
	testkit.Fails(t, tools, tool.Unavailable, "code", args{"action": "references", "symbol": "Class1"})
}

func TestRenamePassesTooltest(t *testing.T) {
	t.Parallel()
	testkit.Installed(t, "node_modules/.bin/tsc")
	tools := openTools(t, map[string]string{"a.ts": "export const old = 1\n"}, nil)
	rename, _ := tools.Lookup("rename")
	example := `{"symbol":"old","new_name":"fresh","path":"a.ts","line":1,"dry_run":true}`
	testkit.Must(t, tooltest.Check(t.Context(), rename, tool.Context{Root: tools.Root()}, example))
}

func TestARenameIsApprovedAndUndoneWhole(t *testing.T) {
	t.Parallel()
	testkit.Installed(t, "node_modules/.bin/tsc")
	files := map[string]string{"a.ts": "export const old = 1\n", "b.ts": "import {old} from './a'\nexport const o = {old}\n"}
	verdict := errors.New("not now")
	var asked int
	tools := openTools(t, files, &loomtools.Options{Approve: func(_ context.Context, a loomtools.Approval) error {
		if len(a.Files) == 0 {
			return nil
		}
		asked = len(a.Files)
		return verdict
	}})
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(tools.Root(), name))
		testkit.Must(t, err)
		return string(data)
	}
	renaming := args{"symbol": "old", "path": "a.ts", "new_name": "fresh"}
	testkit.Fails(t, tools, tool.Denied, "rename", renaming)
	if asked != 2 || read("a.ts") != files["a.ts"] {
		t.Fatalf("it asked about %d files, and left %q", asked, read("a.ts"))
	}
	verdict = nil
	testkit.OK[any](t, tools, "rename", renaming)
	testkit.Contains(t, read("b.ts"), "import {fresh}", "{old: fresh}")
	testkit.OK[any](t, tools, "undo", args{})
	if read("a.ts") != files["a.ts"] || read("b.ts") != files["b.ts"] {
		t.Fatal("one undo did not restore both")
	}
}
