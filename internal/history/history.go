package history

import (
	"io"
	"path/filepath"
	"slices"
	"sync"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/history/store"
)

// DefaultCap is the size that a workspace's history is held to.
const DefaultCap = 1 << 30

// Options configure a History.
type Options struct {
	StateDir string
	Cap      int64
	// Scan compares the whole tree each time instead of watching it.
	Scan bool
}

// History is safe for concurrent use. The nil *History tracks no command.
type History struct {
	ws      *workspace.Workspace
	options Options

	// mu may be taken while the workspace is locked, never the other way round.
	mu      sync.Mutex
	store   store.Store
	tracker *tracker // nil until the first command
	gaveUp  error    // why commands are not tracked
	spans   []*Span
	jobs    int
	// compactAt is the size below which the store is not compacted again.
	compactAt int64
	// byJobs holds what changed between calls while a job ran, until it is reported.
	byJobs changeSet
	// unrecorded is why such changes could not be recorded, until it is reported.
	unrecorded error
}

// New returns the history of a workspace. It touches no file yet.
func New(ws *workspace.Workspace, options Options) *History {
	if options.Cap == 0 {
		options.Cap = DefaultCap
	}
	dir := filepath.Join(options.StateDir, "history", hostpath.Key(ws.Root()))
	return &History{ws: ws, options: options, store: store.New(dir, ws.Root())}
}

// Close saves what makes the next start quick.
func (h *History) Close() {
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.tracker != nil {
		h.saveTree()
		h.tracker.stopWatching()
	}
	h.store.Close()
}

func (h *History) saveTree() {
	if t := h.tracker; t.unsynced && saveTree(h.store, t.root) == nil { // it is only a cache
		t.unsynced = false
	}
}

// Entries returns the entries that changed files, oldest first.
func (h *History) Entries() (entries []*Entry, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !hostpath.Exists(h.store.Dir()) {
		return nil, nil
	}
	err = h.store.Locked(func() error {
		entries, err = h.readEntries()
		return err
	})
	return slices.DeleteFunc(entries, func(e *Entry) bool { return len(e.Changes) == 0 }), err
}

// Diff shows an entry's changes as a unified diff, one file at a time.
func (h *History) Diff(e *Entry, w io.Writer) error {
	for _, c := range e.Changes {
		var text string
		h.mu.Lock()
		err := h.store.Locked(func() error {
			text = workspace.Diff(string(c.Path), string(c.Path), h.node(c.Before), h.node(c.After))
			return nil
		})
		if h.mu.Unlock(); err == nil {
			_, err = io.WriteString(w, text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// node returns a state in the form that the workspace writes. Loading it needs
// the store to be locked.
func (h *History) node(s state) workspace.Node {
	n := workspace.Node{Kind: s.Kind, Mode: s.Mode, ExactMode: !s.AnyMode}
	if s.hasContents() {
		n.Load = func() ([]byte, error) { return h.store.Get(s.Hash) }
	}
	return n
}
