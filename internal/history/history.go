package history

import (
	"context"
	"crypto/rand"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/history/disk"
	"example.com/loomtools/internal/history/store"
)

// DefaultCap is the size that a workspace's history is held to.
const DefaultCap = 1 << 30

// Options configure a History.
type Options struct {
	StateDir string
	Cap      int64
	// MaxPaths bounds the paths that are held in memory. The default is 500,000.
	MaxPaths int
}

// History is one toolset's view of a workspace's history. It is safe for
// concurrent use. The nil *History records no command.
type History struct {
	ws      *workspace.Workspace
	options Options

	// id names the toolset, and neighbours those that were open when it opened.
	id         string
	opened     time.Time
	neighbours map[string]bool

	closing context.Context
	cancel  context.CancelFunc

	// mu guards the rest, and every recording.
	mu    sync.Mutex
	store store.Store
	// presence is an empty journal that tells others that this toolset is open.
	presence *store.Journal
	// Up to this size and this many entries, the store is not compacted again.
	compactAt        int64
	compactAtEntries int
	// copies spares copying a large file again while it has not changed.
	copies map[tree.Stamp]hash
	// written holds the small files that commands have lately left, and whose contents are
	// in the store. Nothing more has to be kept when one of those is removed or overwritten.
	written map[tree.Stamp]hash
	// writeClasses is for classifierForWrite.
	writeClasses *classifier

	recordings []*Recording
	byJobs     tally
	baseline   *baseline // nil unless commands run unheard
	// missedCommands means that some ran while the tree was too large for a baseline.
	missedCommands bool
}

// Open returns the history of a workspace, and becomes its recorder. It writes
// nothing, unless a toolset was killed in the middle of a command or an undo.
func Open(ws *workspace.Workspace, options Options) *History {
	if options.Cap == 0 {
		options.Cap = DefaultCap
	}
	if options.MaxPaths == 0 {
		options.MaxPaths = 500_000
	}
	h := &History{
		ws:      ws,
		options: options,
		id:      newID(),
		opened:  time.Now(),
		store:   store.New(filepath.Join(options.StateDir, "history", hostpath.Key(ws.Root())), ws.Root()),
		copies:  make(map[tree.Stamp]hash),
		written: make(map[tree.Stamp]hash),
	}
	h.closing, h.cancel = context.WithCancel(context.Background())
	ws.SetRecorder(h)
	h.neighbours = h.recoverAbandoned()
	return h
}

func newID() string { return strings.ToLower(rand.Text()[:8]) }

// ID names this toolset in the entries that it makes.
func (h *History) ID() string { return h.id }

// Close records what is still open, and saves what makes the next start quick.
func (h *History) Close() {
	if h == nil {
		return
	}
	h.cancel()
	h.mu.Lock()
	defer h.mu.Unlock()
	for len(h.recordings) > 0 {
		h.recordings[0].finish()
	}
	if h.baseline != nil {
		h.baseline.saveCache()
		h.baseline.close()
		h.baseline = nil
	}
	h.presence.Finish()
	h.presence = nil
	h.store.Close()
}

// gently is for use while a command may be running.
func (h *History) gently(path name) disk.Path { return disk.Path{Workspace: h.ws, Name: path} }

// insistently is for use where a mode must not stand in the way.
func (h *History) insistently(path name) disk.Path {
	return disk.Path{Workspace: h.ws, Name: path, Insist: true}
}

// hides reports whether a path must be neither saved nor named.
func (h *History) hides(path name) bool {
	return h.ws.Covers(string(path)) || strings.HasPrefix(path.Base(), workspace.TempPrefix)
}

// resolve returns the name that the history has for a path that a caller gave, or ""
// for the whole workspace. A final symlink is the thing named.
func (h *History) resolve(given string) (string, error) {
	if given == "" {
		return "", nil
	}
	dir, base := filepath.Split(strings.TrimRight(given, "/"))
	resolved, err := h.ws.Resolve(dir)
	path, inside := h.ws.Name(filepath.Join(resolved.Abs, base))
	if err != nil || !inside { // it is a root, whose parent is out of reach, or an error
		resolved, err = h.ws.Resolve(given)
		path = resolved.Rel
	}
	if path == "." {
		path = ""
	}
	return path, err
}
