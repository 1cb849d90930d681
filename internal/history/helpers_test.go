package history

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
)

// reporter is what *testing.T, *testing.F and *rapid.T have in common.
type reporter interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// rig is an open workspace with its history.
type rig struct {
	*History
	t    reporter
	root string
	hide []string
}

func newRig(t reporter, options Options) *rig {
	dir, err := os.MkdirTemp("", "history")
	r := &rig{t: t, root: filepath.Join(hostpath.Real(dir), "ws")}
	r.must(err)
	t.Cleanup(func() { r.must(os.RemoveAll(dir)) })
	r.must(os.Mkdir(r.root, 0o755))
	options.StateDir = filepath.Join(dir, "state")
	return r.open(options)
}

func (r *rig) open(options Options) *rig {
	ws, err := workspace.Open(r.root, workspace.Options{Env: hostpath.Env{"HOME=" + filepath.Dir(r.root)}, StateDir: options.StateDir, Hide: r.hide})
	r.must(err)
	next := &rig{New(ws, options), r.t, r.root, r.hide}
	ws.SetRecorder(next.History)
	r.t.Cleanup(func() {
		next.Close()
		ws.Close()
	})
	return next
}

// another opens the workspace again. It shares only files, as a process would.
func (r *rig) another() *rig { return r.open(r.options) }

func (r *rig) reopen() *rig {
	r.Close()
	return r.another()
}

// bothWays runs a test with the watcher and with the scan.
func bothWays(t *testing.T, test func(r *rig)) {
	for name, scan := range map[string]bool{"watch": false, "scan": true} {
		t.Run(name, func(t *testing.T) { test(newRig(t, Options{Scan: scan})) })
	}
}

func (r *rig) must(err error) {
	if r.t.Helper(); err != nil {
		r.t.Fatalf("%v", err)
	}
}

func (r *rig) at(rel string) string { return filepath.Join(r.root, rel) }

// stored is the path of a file of the store.
func (r *rig) stored(rel string) string { return filepath.Join(r.store.Dir(), rel) }

// sh runs a script outside any call, as a person or a running command would.
func (r *rig) sh(script string) {
	r.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = r.root
	if out, err := cmd.CombinedOutput(); err != nil {
		r.t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// tick lets the clock of file times move on, so that older files look older.
func tick() {
	for start := time.Now().UnixNano(); tree.Clock() <= start; {
		time.Sleep(time.Millisecond)
	}
}

func (r *rig) begin() *Span {
	r.t.Helper()
	span, err := r.Begin(context.Background(), "bash", "", nil)
	r.must(err)
	return span
}

func (r *rig) during(do func()) Report {
	span := r.begin()
	do()
	return span.End()
}

func (r *rig) run(script string) Report {
	r.t.Helper()
	tick()
	return r.during(func() { r.sh(script) })
}

func (r *rig) put(rel, contents string) {
	r.t.Helper()
	r.must(os.WriteFile(r.at(rel), []byte(contents), 0o644))
}

func (r *rig) tryWrite(rel, contents string) (notes []string, err error) {
	plan := func(tx *workspace.Tx) error {
		p, err := r.ws.Resolve(rel)
		if err != nil {
			return err
		}
		old, err := tx.Read(p)
		if err != nil {
			return err
		}
		return tx.Put(p.Rel, old.With([]byte(contents)))
	}
	written, err := r.ws.Update(context.Background(), workspace.Write{Name: "write_file", Plan: plan})
	return written.Notes, err
}

// write is a file tool's.
func (r *rig) write(rel, contents string) []string {
	r.t.Helper()
	notes, err := r.tryWrite(rel, contents)
	r.must(err)
	return notes
}

var (
	oneStep = UndoRequest{Steps: 1}
	forced  = UndoRequest{Steps: 1, Force: true}
)

func (r *rig) undo(request UndoRequest) *Undone {
	r.t.Helper()
	done, err := r.Undo(context.Background(), request)
	r.must(err)
	return done
}

// undoFails returns the hint.
func (r *rig) undoFails(request UndoRequest, kind fault.Kind) string {
	r.t.Helper()
	before := r.tree()
	_, err := r.Undo(context.Background(), request)
	if !fault.Is(err, kind) {
		r.t.Fatalf("undo gave %v, want %s", err, kind)
	}
	r.wantTree(before)
	return fault.From(err).Hint
}

func (r *rig) list() []*Entry {
	r.t.Helper()
	entries, err := r.Entries()
	r.must(err)
	return entries
}

// snapshot maps each path to its mode and contents.
type snapshot map[string]string

func (r *rig) tree() snapshot {
	tree := snapshot{}
	r.must(filepath.Walk(r.root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == r.root {
			return err
		}
		var contents string
		if info.Mode().IsRegular() {
			var data []byte
			data, err = os.ReadFile(path)
			contents = string(data)
		} else if info.Mode()&fs.ModeSymlink != 0 {
			contents, err = os.Readlink(path)
		}
		tree[path[len(r.root)+1:]] = fmt.Sprint(info.Mode(), " ", contents)
		return err
	}))
	return tree
}

func (r *rig) wantTree(want snapshot) {
	r.t.Helper()
	if got := r.tree(); !maps.Equal(got, want) {
		r.t.Fatalf("the tree is\n%.60q, want\n%.60q", got, want)
	}
}

func (r *rig) wantFile(rel, want string) {
	r.t.Helper()
	if got, err := os.ReadFile(r.at(rel)); err != nil || string(got) != want {
		r.t.Fatalf("%s holds %.60q (%v), want %.60q", rel, got, err, want)
	}
}

func (r *rig) wantGone(rel string) {
	r.t.Helper()
	if _, err := os.Lstat(r.at(rel)); err == nil {
		r.t.Fatalf("%s is still there", rel)
	}
}

// wantFiles takes a list like "add a, delete b".
func (r *rig) wantFiles(files []File, want string) {
	r.t.Helper()
	var got []string
	for _, f := range files {
		got = append(got, f.Action+" "+f.Path)
	}
	if strings.Join(got, ", ") != want {
		r.t.Fatalf("the files are %q, want %q", got, want)
	}
}

// wantNote looks for one note that has all the parts.
func (r *rig) wantNote(notes []string, parts ...string) {
	r.t.Helper()
	if !slices.ContainsFunc(notes, func(note string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(note, part) })
	}) {
		r.t.Fatalf("no note has %q: %q", parts, notes)
	}
}

func (r *rig) wantNoNotes(notes []string) {
	if r.t.Helper(); len(notes) > 0 {
		r.t.Fatalf("unexpected notes: %q", notes)
	}
}

// noise returns contents that do not compress.
func noise(seed, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(data) // it never fails
	return string(data)
}
