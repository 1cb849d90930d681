package history

import (
	"context"
	"errors"
	"sync"

	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/history/store"
)

// maxTracked is the most paths that are tracked, which bounds memory.
const maxTracked = 500_000

var errTooMany = errors.New("the workspace has over 500,000 paths that git would not ignore")

// tracker knows what the tree holds, and keeps a copy of each file in the store,
// since a command gives no warning before it overwrites one.
type tracker struct {
	ws     *workspace.Workspace
	store  store.Store
	cap    int64
	root   *directory
	cursor *tree.Cursor // blind if the whole tree must be scanned each time
	count  int
	held   int64 // what the tree's contents take in the store

	scans    uint32
	began    int64         // when the last scan did, by the clock of file times
	checked  store.Version // the store, when the tree was last checked against it
	stale    bool          // the next scan must be a whole one
	unsynced bool          // the tree differs from its cache
	rules    *tree.RuleSet
	// vanished holds the latest unsaved files that disappeared.
	vanished []tree.Stamp
	// ignoredFiles holds the paths of those in directories that are not ignored.
	ignoredFiles map[*node]name
	// Since they were last reported: files that did not fit, and why saving failed.
	overflow int
	failure  error
}

func newTracker(ws *workspace.Workspace, s store.Store, sizeCap int64, watch bool) *tracker {
	t := &tracker{ws: ws, store: s, cap: sizeCap, stale: true, ignoredFiles: make(map[*node]name)}
	var opening sync.WaitGroup
	opening.Go(func() { t.failure = s.Refresh() }) // it reads the index
	defer opening.Wait()
	if t.root, t.count = loadTree(s); watch {
		t.cursor = tree.Subscribe(ws.Root())
	}
	return t
}

func (t *tracker) stopWatching() { t.cursor.Close() }

// refresh brings the tree up to date, and returns what has changed.
func (t *tracker) refresh(ctx context.Context, progress func(string)) (*changeSet, error) {
	s := &scan{tracker: t, ctx: ctx, since: t.began}
	t.scans++
	t.began = tree.Clock()
	changes := t.cursor.Changes()
	var touched []*directory
	for _, rel := range tree.ParentsFirst(changes.Dirs) {
		if dir := t.root.find(rel); dir != nil {
			touched = append(touched, dir)
		}
	}
	// Another process may have dropped contents that only this one needs.
	if err := t.store.Refresh(); err != nil || t.store.Version() != t.checked {
		t.failure = err
	}
	if now := t.store.Version(); now != t.checked {
		t.checked, t.stale = now, true
	}
	// An event outweighs a stamp, also if the entry is reached by a wider scan.
	for _, dir := range touched {
		for name := range changes.Dirs[dir.path] {
			if n := dir.children[name]; n != nil && n.dir == nil {
				n.racy = true
			}
		}
	}
	s.whole = t.renewRules() || t.stale || changes.Rescan
	for _, dir := range touched {
		s.events(dir, changes.Dirs[dir.path])
	}
	if s.whole || s.linked {
		// A write through one name of a hard link raises no event for the others.
		if t.root.inherited = t.rules.Base(); s.since == 0 {
			s.prefetched = t.prefetch(ctx)
		}
		s.directory(t.root, false, s.since == 0)
	}
	if s.count > maxTracked {
		s.err = errTooMany
	}
	if s.err == nil {
		s.readFiles(progress)
	}
	if t.stale = s.err != nil; t.stale {
		return nil, s.err
	}
	s.finish()
	return &s.changes, nil
}

// renewRules reports whether the ignore rules may have changed with no event.
func (t *tracker) renewRules() bool {
	if t.rules != nil && !t.rules.Outdated() {
		return false
	}
	t.rules = tree.NewRuleSet(t.ws)
	return true
}
