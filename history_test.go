package loomtools_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"example.com/loomtools"
	"example.com/loomtools/sandbox"
	"example.com/loomtools/tool"
)

type historyArgs = map[string]any

// historyRig is a toolset whose commands run unconfined, in a scratch directory.
type historyRig struct {
	*loomtools.Toolset
	t     *testing.T
	state string
}

func historyOpen(t *testing.T, root string, options loomtools.Options) *historyRig {
	t.Helper()
	if options.StateDir == "" {
		options.StateDir = t.TempDir()
	}
	options.Sandbox.Mode, options.Env = sandbox.Off, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
	tools, err := loomtools.Open(root, &options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { tools.Close() })
	return &historyRig{tools, t, options.StateDir}
}

func (r *historyRig) try(name string, args historyArgs) tool.Outcome {
	raw, err := json.Marshal(args)
	if err != nil {
		r.t.Fatal(err)
	}
	return r.Execute(r.t.Context(), tool.Call{Name: name, Arguments: raw})
}

// call expects a success whose text has all the parts.
func (r *historyRig) call(name string, args historyArgs, parts ...string) tool.Outcome {
	r.t.Helper()
	out := r.try(name, args)
	if !out.OK() {
		r.t.Fatalf("%s: %s", name, out.Text)
	}
	for _, part := range parts {
		if !strings.Contains(out.Text, part) {
			r.t.Fatalf("%s: the text lacks %q:\n%s", name, part, out.Text)
		}
	}
	return out
}

func (r *historyRig) fails(kind tool.Kind, name string, args historyArgs) {
	r.t.Helper()
	if out := r.try(name, args); out.OK() || out.Err.Kind != kind {
		r.t.Fatalf("%s: want %s, got: %s", name, kind, out.Text)
	}
}

func (r *historyRig) put(rel, contents string) {
	if err := os.WriteFile(filepath.Join(r.Root(), rel), []byte(contents), 0o644); err != nil {
		r.t.Fatal(err)
	}
}

func (r *historyRig) want(rel, contents string) {
	r.t.Helper()
	if got, err := os.ReadFile(filepath.Join(r.Root(), rel)); err != nil || string(got) != contents {
		r.t.Fatalf("%s holds %q (%v), want %q", rel, got, err, contents)
	}
}

func TestHistoryOfEachKindOfCall(t *testing.T) {
	r := historyOpen(t, t.TempDir(), loomtools.Options{})
	r.put("a", "one\n")
	r.call("edit_file", historyArgs{"path": "a", "old_str": "one", "new_str": "two"})
	r.call("write_file", historyArgs{"path": "d/b", "content": "b\n"})
	r.call("apply_patch", historyArgs{"patch": "*** Begin Patch\n*** Update File: a\n*** Move to: c\n-two\n+three\n*** End Patch"})
	r.call("edit_file", historyArgs{"path": "c", "old_str": "three", "new_str": "four", "dry_run": true})
	r.call("bash", historyArgs{"command": "cat c"})
	var result struct {
		Changed []loomtools.ChangedFile `json:"changed_files"`
	}
	if err := r.call("bash", historyArgs{"command": "rm -r c d"}, "Changed: delete c, d/b").Decode(&result); err != nil || len(result.Changed) != 2 {
		t.Fatal(result, err)
	}
	r.Close()

	r = historyOpen(t, r.Root(), loomtools.Options{StateDir: r.state})
	entries, err := r.History(t.Context())
	var listed string
	for _, e := range entries {
		listed += fmt.Sprintln(e.ID, e.Name, e.Files)
	}
	if err != nil || listed != "1 edit_file [{a update}]\n2 write_file [{d/b add}]\n3 apply_patch [{a delete} {c add}]\n4 bash [{c delete} {d/b delete}]\n" {
		t.Fatal(listed, err)
	}
	var diff strings.Builder
	if err := r.WriteDiff(t.Context(), &diff, entries[0]); err != nil || !strings.Contains(diff.String(), "-one\n+two\n") {
		t.Fatal(diff.String(), err)
	}
	r.call("undo", nil, `Undid bash "rm -r c d": brought back c, d/b.`)
	r.call("undo", historyArgs{"steps": 5}, "Undid apply_patch, write_file, edit_file", "went back only 3 calls")
	r.want("a", "one\n")
	r.fails(tool.NotFound, "undo", nil)
	if _, err := r.Undo(t.Context(), loomtools.UndoOptions{To: 6}); err != nil {
		t.Fatal(err)
	}
	r.want("c", "three\n")
}

func TestHistoryDoesNotClaimWhatItLeft(t *testing.T) {
	r := historyOpen(t, t.TempDir(), loomtools.Options{})
	r.put(".gitignore", ".env\n")
	large := strings.Repeat("secret", 1<<20)
	r.put(".env", large)
	r.call("bash", historyArgs{"command": "cp .env env.bak; rm .env"}, "Changed: add env.bak", "to .env cannot be undone")
	r.call("undo", historyArgs{"force": true}, "Stepped back over bash", "restored: env.bak", "size cap): .env")
	r.want("env.bak", large)
}

func TestHistoryLeavesAServersLogToTheServer(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells which files are being written")
	}
	r := historyOpen(t, t.TempDir(), loomtools.Options{})
	r.call("bash", historyArgs{"command": "echo good > code; : > log; mkfifo in out"})
	r.call("bash", historyArgs{"command": "while read x <in; do echo request; echo >out; done >>log", "background": true})
	r.call("edit_file", historyArgs{"path": "code", "old_str": "good", "new_str": "bad"})
	r.call("bash", historyArgs{"command": "echo >in; read x <out"})
	r.call("undo", nil, "Undid edit_file")
	r.call("bash", historyArgs{"command": "echo >in; read x <out"})
	r.want("code", "good\n")
	r.want("log", "request\nrequest\n")
	r.call("job", historyArgs{"action": "list"}, "update log")
}

func TestHistoryOfABackgroundJob(t *testing.T) {
	r := historyOpen(t, t.TempDir(), loomtools.Options{})
	var job struct {
		ID string `json:"job_id"`
	}
	if err := r.call("bash", historyArgs{"command": "read line; echo $line > built; echo done; read line", "background": true}).Decode(&job); err != nil {
		t.Fatal(err)
	}
	r.call("job", historyArgs{"action": "input", "id": job.ID, "text": "x\n", "pattern": "done"}, "add built")
	r.put("theirs", "typed")
	r.call("job", historyArgs{"action": "stop", "id": job.ID}, "Changed while jobs ran: add theirs")
	r.call("undo", nil, "removed built", "may be a person's work", ": theirs")
	r.want("theirs", "typed")
	r.call("undo", historyArgs{"force": true}, "removed theirs")
}

func TestHistoryThatCannotBeWritten(t *testing.T) {
	r := historyOpen(t, t.TempDir(), loomtools.Options{})
	if err := os.WriteFile(filepath.Join(r.state, "history"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	r.call("write_file", historyArgs{"path": "a", "content": "1"}, "cannot be undone")
	r.call("bash", historyArgs{"command": "printf 2 > a"}, "update a", "cannot be undone")
	r.fails(tool.Unavailable, "undo", nil)
	r.want("a", "2")
}

func TestHistoryInAStateDirectoryThatIsUnusable(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	r := historyOpen(t, t.TempDir(), loomtools.Options{StateDir: filepath.Join(file, "state")})
	r.call("write_file", historyArgs{"path": "a", "content": "1"}, "cannot be undone")
	r.call("bash", historyArgs{"command": "printf 2 > a"}, "update a", "cannot be undone")
	r.want("a", "2")
}

func TestHistoryOutlivesItsStateDirectory(t *testing.T) {
	r := historyOpen(t, t.TempDir(), loomtools.Options{})
	r.put("a", "1")
	r.call("bash", historyArgs{"command": "true"})
	if err := os.RemoveAll(r.state); err != nil {
		t.Fatal(err)
	}
	r.call("bash", historyArgs{"command": "rm a"}, "delete a")
	r.call("undo", nil)
	r.want("a", "1")
}

func TestHistoryTurnedOff(t *testing.T) {
	r := historyOpen(t, t.TempDir(), loomtools.Options{NoHistory: true})
	if out := r.call("bash", historyArgs{"command": "touch a"}); strings.Contains(out.Text, "Changed") {
		t.Error(out.Text)
	}
	r.fails(tool.Unavailable, "undo", nil)
	if _, err := os.Stat(filepath.Join(r.state, "history")); err == nil {
		t.Error("a history was written")
	}
}
