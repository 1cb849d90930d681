package code

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/box"
	"example.com/loomtools/internal/confine/policy"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/testkit"
)

// ample is a wait that no loaded machine runs out.
const ample = 5 * time.Minute

// gone is the text that removes a file.
const gone = "\x00"

type texts = map[string]string

// fixture is a service on a workspace of its own.
type fixture struct {
	*Service
	t       *testing.T
	root    string
	further *furtherRoots
}

// furtherRoots is a workspace.Access that opens some directories, and nothing else.
type furtherRoots struct{ dirs atomic.Value }

func (r *furtherRoots) Dirs() []string {
	dirs, _ := r.dirs.Load().([]string)
	return dirs
}

func (*furtherRoots) Writable() []string           { return nil }
func (*furtherRoots) Readable() []string           { return nil }
func (*furtherRoots) Closed() []string             { return nil }
func (*furtherRoots) Private() []workspace.Private { return nil }

// grant makes these the further roots.
func (f *fixture) grant(dirs ...string) { f.further.dirs.Store(dirs) }

// open starts a service whose programs run in a real sandbox. hide lists globs.
func open(t *testing.T, files texts, options Options, hide ...string) *fixture {
	t.Helper()
	root := filepath.Join(testkit.Dir(t, texts{"app/": ""}), "app")
	testkit.Write(t, root, files)
	further := &furtherRoots{}
	state := filepath.Join(hostpath.Real(t.TempDir()), "state")
	env := testkit.ServerEnv(t)
	ws, err := workspace.Open(root, workspace.Options{Env: env, StateDir: state, Hide: hide, Access: further})
	testkit.Must(t, err)
	self, err := os.Executable()
	testkit.Must(t, err)
	config := policy.Config{Root: root, ReadOnly: true, Hide: hide, Env: env, StateDir: state, AllowRead: []string{self}}
	config.Beside = true
	config.MaxMemory = 2 << 30
	probe, err := box.New(config)
	testkit.Must(t, err)
	if _, err := probe.Status(t.Context()); err != nil {
		testkit.Lacks(t, "there is no sandbox: %v", err)
	}
	options.OpenSandbox = func() (*box.Box, error) { return probe, nil }
	options.Allowed = func() policy.Allowed { return policy.Allowed{Read: config.AllowRead, Dirs: further.Dirs()} }
	options.Timing.Wait = cmp.Or(options.Timing.Wait, ample)
	options.Timing.Patience = cmp.Or(options.Timing.Patience, ample)
	f := &fixture{Service: New(ws, options), t: t, root: root, further: further}
	t.Cleanup(func() {
		testkit.Must(t, cmp.Or(f.Close(), probe.Close(), ws.Close()))
	})
	return f
}

// write changes files as a tool would, and returns what that brought.
func (f *fixture) write(files texts) Report {
	f.t.Helper()
	return f.update(func(tx *workspace.Tx) error {
		for _, rel := range slices.Sorted(maps.Keys(files)) {
			path, err := tx.Resolve(rel, true)
			testkit.Must(f.t, err)
			node, err := tx.Read(path)
			testkit.Must(f.t, err)
			node = node.With([]byte(files[rel]))
			if files[rel] == gone {
				node = workspace.Node{}
			}
			testkit.Must(f.t, tx.Put(rel, node))
		}
		return nil
	})
}

func (f *fixture) update(plan func(*workspace.Tx) error) Report {
	f.t.Helper()
	written, err := f.ws.Update(f.t.Context(), workspace.Write{Plan: plan, Committing: f.Expect})
	testkit.Must(f.t, err)
	return f.Brought(f.t.Context(), written.Changes)
}

// writeOutside changes files behind the service's back.
func (f *fixture) writeOutside(files texts) { testkit.Write(f.t, f.root, files) }

func (f *fixture) read(rel string) string {
	f.t.Helper()
	data, err := os.ReadFile(filepath.Join(f.root, rel))
	testkit.Must(f.t, err)
	return string(data)
}

func (f *fixture) present() Report {
	f.t.Helper()
	report, err := f.Present(f.t.Context(), Everywhere())
	testkit.Must(f.t, err)
	return report
}

func (f *fixture) query(symbol, path string, line int) Query {
	f.t.Helper()
	if path == "" {
		return Query{symbol, Everywhere(), line}
	}
	scope, err := f.ws.Resolve(path)
	testkit.Must(f.t, err)
	return Query{symbol, scope, line}
}

// expect fails unless a report is complete, and has diagnostics at just these places.
func (f *fixture) expect(report Report, places ...string) {
	f.t.Helper()
	if !report.Complete || !slices.Equal(placesOf(report), places) {
		f.t.Fatalf("want a complete report of %v, got %+v", places, report)
	}
}

func placesOf(report Report) (places []string) {
	for _, d := range report.Diagnostics {
		places = append(places, fmt.Sprintf("%s:%d", d.Path, d.Line))
	}
	return slices.Compact(places)
}

func linesOf(answer *Answer) (places []string) {
	for _, l := range answer.Locations {
		places = append(places, fmt.Sprintf("%s:%d", l.Path, l.Line))
	}
	return places
}
