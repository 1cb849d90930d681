package loomtools_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/loomtools"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/sandbox"
	"example.com/loomtools/tool"
)

type args = testkit.Args

func open(t *testing.T, options loomtools.Options) *loomtools.Toolset {
	t.Helper()
	options.Env = testkit.Env(t, options.Env...)
	tools, err := loomtools.Open(testkit.Dir(t, map[string]string{"a": "one\n"}), &options)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, tools.Close()) })
	return tools
}

func contents(tools *loomtools.Toolset, name string) string {
	data, _ := os.ReadFile(filepath.Join(tools.Root(), name))
	return string(data)
}

func offered(tools *loomtools.Toolset) string {
	var names []string
	for _, d := range tools.Definitions() {
		names = append(names, d.Name)
	}
	return strings.Join(names, " ")
}

func custom(name string, options ...tool.Option) tool.Tool {
	return tool.New(name, "A tool.", func(context.Context, *tool.Request, struct{}) (string, error) { return "custom", nil }, options...)
}

func TestPolicyDecidesWhatIsOffered(t *testing.T) {
	extra := []tool.Tool{custom("looks", tool.ReadOnly()), custom("writes")}
	for want, options := range map[string]loomtools.Options{
		"apply_patch bash code edit_file grep job list_files read_file rename undo write_file": {},
		"bash code grep job list_files looks read_file":                                        {ReadOnly: true, Tools: extra},
		"grep writes": {Only: []string{"writes", "grep", "undo", "oracle"}, NoHistory: true, Tools: extra},
	} {
		if got := offered(open(t, options)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	tools := open(t, loomtools.Options{ReadOnly: true})
	testkit.Contains(t, testkit.Fails(t, tools, tool.Denied, "write_file", args{"path": "a", "content": ""}), "--read-only")
	testkit.Contains(t, testkit.Fails(t, tools, tool.Unavailable, "oracle", args{"query": "q"}), "ORACLE_URL")
	testkit.Must(t, errors.Join(tools.Register(custom("later")), tools.Register(custom("web_search", tool.ReadOnly()))))
	testkit.Fails(t, tools, tool.Denied, "later", nil)
	if _, text := testkit.OK[string](t, tools, "web_search", nil); text != "custom" || tools.Register(custom("grep")) == nil {
		t.Errorf("names: %s", offered(tools))
	}
	err := tools.UpdateFile(t.Context(), "a", func([]byte) ([]byte, error) { return nil, nil })
	if testkit.OK[any](t, tools, "bash", args{"command": "echo two > a"}); !errors.Is(err, tool.Denied) || contents(tools, "a") != "one\n" {
		t.Errorf("%v: %q", err, contents(tools, "a"))
	}
}

func TestOpenRefusesBadOptions(t *testing.T) {
	for want, options := range map[string]loomtools.Options{
		"--tools":     {Only: []string{"gerp"}},
		"--hide":      {Hide: []string{"[x"}},
		"--max-text":  {MaxText: 5},
		"--shell":     {Shell: "/no/such/shell"},
		"--audit":     {Audit: "/no/such/file"},
		"--allow-net": {Sandbox: sandbox.Policy{AllowNet: []string{"https://example.com/"}}},
		"is taken":    {Commands: []loomtools.Command{{Definition: tool.Definition{Name: "oracle"}, Args: []string{"true"}}}},
	} {
		options.Env = testkit.Env(t)
		_, err := loomtools.Open(t.TempDir(), &options)
		if e, ok := errors.AsType[*tool.Error](err); !ok || !strings.Contains(e.Message+e.Hint, want) {
			t.Errorf("want %s, got %v", want, err)
		}
	}
	if _, err := loomtools.Open(filepath.Join(t.TempDir(), "none"), nil); !errors.Is(err, tool.FileNotFound) {
		t.Error(err)
	}
}

func TestApprovalComesBeforeAnythingHappens(t *testing.T) {
	var asked []loomtools.Approval
	var verdict func() error
	tools := open(t, loomtools.Options{Approve: func(_ context.Context, a loomtools.Approval) error {
		asked = append(asked, a)
		return verdict()
	}})
	edit := args{"file_path": "a", "old_string": "one", "new_string": "two"}
	verdict = func() error { return errors.New("not today") }
	testkit.Contains(t, testkit.Fails(t, tools, tool.Denied, "edit_file", edit), "not today")
	testkit.Fails(t, tools, tool.Denied, "bash", args{"cmd": "echo two > a"})
	testkit.Fails(t, tools, tool.InvalidArguments, "bash", nil)
	testkit.Contains(t, string(asked[0].Arguments)+asked[0].Diff+string(asked[1].Arguments), `"edits":[{"old_str":"one"`, "-one\n+two\n", `"command":"echo two > a"`)
	if len(asked) != 2 || contents(tools, "a") != "one\n" {
		t.Fatalf("%d approvals, %q", len(asked), contents(tools, "a"))
	}

	// What is written is what was approved, even if the file changes meanwhile.
	verdict = func() error {
		verdict = func() error { return nil }
		return os.WriteFile(filepath.Join(tools.Root(), "a"), []byte("theirs\none\n"), 0o644)
	}
	testkit.OK[any](t, tools, "edit_file", edit)
	testkit.OK[any](t, tools, "undo", nil)
	if len(asked) != 5 || !strings.Contains(asked[3].Diff, " theirs\n-one\n") || !strings.Contains(asked[4].Diff, "-two\n+one\n") || contents(tools, "a") != "theirs\none\n" {
		t.Errorf("%+v\n%q", asked[2:], contents(tools, "a"))
	}
}

func TestACustomToolWithABuiltInsNameIsApprovedToo(t *testing.T) {
	tools := open(t, loomtools.Options{NoHistory: true, Tools: []tool.Tool{custom("undo")},
		Approve: func(context.Context, loomtools.Approval) error { return errors.New("no") }})
	testkit.Fails(t, tools, tool.Denied, "undo", nil)
}

func TestTheAuditFileHasEveryCallAndNoKey(t *testing.T) {
	path := filepath.Join(testkit.Dir(t, nil), "audit.jsonl")
	tools := open(t, loomtools.Options{Audit: path, Env: []string{"SERPER_API_KEY=made-up-key\r"}})
	testkit.Call(t.Context(), tools, "grep", args{"pattern": "line\nmade-up-key"})
	testkit.Call(t.Context(), tools, "grep", args{"password": "made-up-too"})
	tools.Execute(t.Context(), tool.Call{ID: "x", Name: "oracle", Arguments: []byte("{cut")})
	data, err := os.ReadFile(path)
	testkit.Must(t, err)
	var got []string
	for line := range strings.Lines(string(data)) {
		var row map[string]any
		testkit.Must(t, json.Unmarshal([]byte(line), &row))
		if row["time"] == nil || row["duration_ms"] == nil {
			t.Error(line)
		}
		summary, _ := json.Marshal([]any{row["id"], row["name"], row["arguments"], row["ok"], row["error_kind"]})
		got = append(got, string(summary))
	}
	const want = `["test","grep",{"pattern":"line\n[redacted]"},true,null]
["test","grep",{"password":"[redacted]"},false,"invalid_arguments"]
["x","oracle","{cut",false,"unavailable"]`
	if info, _ := os.Stat(path); strings.Join(got, "\n") != want || info.Mode() != 0o600 {
		t.Errorf("%v:\n%s", info.Mode(), strings.Join(got, "\n"))
	}
}

func TestTheAuditFileHasWhatAPersonChanges(t *testing.T) {
	path := filepath.Join(testkit.Dir(t, nil), "audit.jsonl")
	tools := open(t, loomtools.Options{Audit: path})
	var archive bytes.Buffer
	testkit.Must(t, tools.Download(t.Context(), &archive, loomtools.DownloadOptions{}))
	_, err := tools.Upload(t.Context(), &archive, loomtools.UploadOptions{Dir: "copy"})
	testkit.Must(t, err)
	_, err = tools.Undo(t.Context(), loomtools.UndoOptions{Steps: 1})
	testkit.Must(t, err)
	data, err := os.ReadFile(path)
	testkit.Must(t, err)
	testkit.Contains(t, string(data),
		`"name":"upload","arguments":{"dir":"copy","unrecorded":false},"ok":true`,
		`"name":"undo","arguments":{"steps":1},"ok":true`)
	if lines := strings.Count(string(data), "\n"); lines != 2 {
		t.Errorf("%d lines:\n%s", lines, data)
	}
}

func TestNoCallRunsWhileTheAuditFileFails(t *testing.T) {
	if !hostpath.Exists("/dev/full") {
		t.Skip("there is no /dev/full")
	}
	tools := open(t, loomtools.Options{Audit: "/dev/full"})
	if testkit.Fails(t, tools, tool.Unavailable, "edit_file", args{"path": "a", "old_str": "", "new_str": "x"}); contents(tools, "a") != "one\n" {
		t.Error("it ran")
	}
}

func TestCustomToolsGetThePathRulesAndUndo(t *testing.T) {
	tools := open(t, loomtools.Options{})
	double := func(old []byte) ([]byte, error) { return []byte(string(old) + string(old)), nil }
	testkit.Must(t, tools.UpdateFile(t.Context(), "a", double))
	if data, err := tools.ReadFile(t.Context(), "a"); err != nil || string(data) != "one\none\n" {
		t.Errorf("%q, %v", data, err)
	}
	_, err := tools.ReadFile(t.Context(), "../a")
	if !errors.Is(err, tool.PathOutsideWorkspace) || !errors.Is(tools.UpdateFile(t.Context(), ".git/config", double), tool.Denied) {
		t.Error(err)
	}
	if _, err := tools.Undo(t.Context(), loomtools.UndoOptions{}); err != nil || contents(tools, "a") != "one\n" {
		t.Errorf("%q, %v", contents(tools, "a"), err)
	}
}

func TestCloseCancelsCallsAndRefusesLaterOnes(t *testing.T) {
	tools := open(t, loomtools.Options{})
	outcome := make(chan tool.Outcome)
	go func() {
		outcome <- testkit.Call(t.Context(), tools, "bash", args{"command": "echo x > started; sleep 300"})
	}()
	testkit.Eventually(t, "the command", func() bool { return contents(tools, "started") != "" })
	testkit.Must(t, tools.Close())
	if o := <-outcome; !errors.Is(o.Err, tool.Canceled) {
		t.Errorf("%+v", o)
	}
	testkit.Fails(t, tools, tool.Unavailable, "read_file", args{"path": "a"})
}
