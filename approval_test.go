package loomtools_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"example.com/loomtools"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/tool"
)

func denyAll(context.Context, loomtools.Approval) error { return errors.New("no") }

func TestNoMiddlewareCanDropTheApprover(t *testing.T) {
	tools := open(t, loomtools.Options{Approve: denyAll})
	tools.Use(func(next tool.Handler) tool.Handler {
		return func(_ context.Context, req *tool.Request) (*tool.Result, error) {
			fresh := &tool.Request{Call: req.Call, Definition: req.Definition, Arguments: req.Arguments, MaxText: req.MaxText}
			return next(context.Background(), fresh)
		}
	})
	testkit.Must(t, tools.UpdateFile(t.Context(), "b", func([]byte) ([]byte, error) { return []byte("b"), nil }))
	testkit.Fails(t, tools, tool.Denied, "edit_file", args{"path": "a", "old_str": "one", "new_str": "two"})
	testkit.Fails(t, tools, tool.Denied, "write_file", args{"path": "a", "content": "two", "overwrite": true})
	testkit.Fails(t, tools, tool.Denied, "apply_patch", args{"patch": "*** Begin Patch\n*** Delete File: a\n*** End Patch"})
	testkit.Fails(t, tools, tool.Denied, "undo", nil)
	if contents(tools, "a") != "one\n" || contents(tools, "b") != "b" {
		t.Error("a file changed")
	}
}

func TestApprovalListsEveryFileWhateverTheDiffShows(t *testing.T) {
	var asked loomtools.Approval
	tools := open(t, loomtools.Options{Approve: func(_ context.Context, a loomtools.Approval) error {
		asked = a
		return errors.New("no")
	}})
	testkit.Write(t, tools.Root(), map[string]string{"binary": "\x00\x01", "last": "x\n", "old": "y\n"})
	patch := "*** Begin Patch\n*** Delete File: binary\n" +
		"*** Add File: dir/huge\n" + strings.Repeat("+a line of a file that fills the diff\n", 40_000) +
		"*** Update File: a\n@@\n-one\n+two\n" +
		"*** Update File: old\n*** Move to: new\n@@\n-y\n+z\n" +
		"*** Delete File: last\n*** End Patch"
	testkit.Fails(t, tools, tool.Denied, "apply_patch", args{"patch": patch})
	if strings.Contains(asked.Diff, "a/last") {
		t.Fatal("the diff was not cut")
	}
	const want = "[{a update} {binary delete} {dir/huge add} {last delete} {new add} {old delete}]"
	if got := fmt.Sprint(asked.Files); got != want {
		t.Errorf("got %s", got)
	}
}

func TestADryRunAsksNobody(t *testing.T) {
	tools := open(t, loomtools.Options{Approve: denyAll})
	_, text := testkit.OK[any](t, tools, "edit_file", args{"path": "a", "old_str": "one", "new_str": "two", "dry_run": true})
	testkit.Contains(t, text, "+two")
	testkit.OK[any](t, tools, "apply_patch", args{"patch": "*** Begin Patch\n*** Delete File: a\n*** End Patch", "dry_run": true})
	if contents(tools, "a") != "one\n" {
		t.Error("the file changed")
	}
}

func TestAToolThatIsInvokedDirectlySkipsApproval(t *testing.T) {
	tools := open(t, loomtools.Options{Approve: denyAll})
	writeFile, _ := tools.Lookup("write_file")
	_, err := writeFile.Invoke(t.Context(), &tool.Request{Arguments: []byte(`{"path":"b","content":"x"}`)})
	if err != nil || contents(tools, "b") != "x" {
		t.Errorf("it did not write: %v", err)
	}
}

func TestOnlyTheModelsOwnWritesKeepAFileSeen(t *testing.T) {
	tools := open(t, loomtools.Options{})
	replace := args{"path": "a", "content": "one\n"}
	edit := args{"path": "a", "old_str": "one", "new_str": "two"}
	testkit.OK[any](t, tools, "edit_file", edit)
	testkit.Fails(t, tools, tool.Conflict, "write_file", replace)
	testkit.OK[any](t, tools, "read_file", args{"path": "a"})
	testkit.OK[any](t, tools, "write_file", replace)
	testkit.OK[any](t, tools, "edit_file", edit)
	testkit.OK[any](t, tools, "write_file", replace)

	testkit.Write(t, tools.Root(), map[string]string{"unseen": "x\nsecret\n"})
	const moveOver = "*** Begin Patch\n*** Delete File: a\n*** Update File: unseen\n*** Move to: a\n@@\n-x\n+y\n*** End Patch"
	testkit.OK[any](t, tools, "apply_patch", args{"patch": moveOver})
	testkit.Fails(t, tools, tool.Conflict, "write_file", replace)
}
