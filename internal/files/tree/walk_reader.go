package tree

import (
	"bytes"
	"context"
	"sync"

	"example.com/loomtools/internal/files/ignore"
	"example.com/loomtools/internal/files/workspace"
)

const direntBufferSize = 32 << 10

var buffers = sync.Pool{New: func() any { return new([direntBufferSize]byte) }}

// reader is the state of one goroutine.
type reader struct {
	*Walk
	visit Visitor
	skim  Skimmer
	buf   []byte
	dirs  OpenDirs
	held  []heldEntry
	found []directory
	entry Entry
}

// heldEntry is an entry that the visitor has not seen yet.
type heldEntry struct {
	path string
	kind workspace.Kind
}

func (r *reader) read(ctx context.Context, dir directory) error {
	r.entry = Entry{Dir: dir.rel, Depth: dir.depth + 1, dirs: &r.dirs, doubtful: r.view.doubtful}
	if dir.folder != nil {
		if known := dir.folder.shelf.Load(); known != nil {
			r.recall(ctx, known)
			return nil
		}
	}
	fd, err := r.dirs.Open(dir.rel)
	if err != nil {
		return err
	}
	r.Cursor.Watch(dir.rel, fd)
	return r.list(ctx, dir, fd)
}

// list reads an open directory. Its first entries are held back, since a listing that
// shows no file of git's spares two lookups, and most directories are short.
func (r *reader) list(ctx context.Context, dir directory, fd int) error {
	const mostHeld = 1024
	prefix := workspace.Join(dir.rel, "")
	r.held = r.held[:0]
	hasRules := false
	err := workspace.ReadDir(fd, r.buf, func(name []byte, kind workspace.Kind) bool {
		r.held = append(r.held, heldEntry{prefix + string(name), kind})
		if !hasRules && (len(r.held) == mostHeld || mayBeGits(name)) {
			r.entry.rules = r.rulesFor(dir, fd)
			hasRules = true
		}
		if hasRules {
			r.offerHeld(ctx, len(prefix))
		}
		return ctx.Err() == nil
	})
	if !hasRules {
		r.entry.rules = r.rulesFor(dir, noGitFiles)
		r.offerHeld(ctx, len(prefix))
	}
	return err
}

// mayBeGits reports whether a name may be .git or .gitignore, on any file system.
func mayBeGits(name []byte) bool {
	const start = ".git"
	return len(name) >= len(start) && name[0] == '.' && bytes.EqualFold(name[:len(start)], []byte(start))
}

func (r *reader) rulesFor(dir directory, fd int) *ignore.Rules {
	switch {
	case r.scope != byRules:
		return nil
	case dir.entered:
		return dir.rules
	}
	return r.view.rules.Enter(dir.rules, fd, dir.rel)
}

func (r *reader) offerHeld(ctx context.Context, nameAt int) {
	e := &r.entry
	for _, held := range r.held {
		if ctx.Err() != nil {
			break
		}
		if r.source.Hides(held.path) {
			continue
		}
		e.Path = held.path
		e.Name = held.path[nameAt:]
		e.Kind = held.kind
		e.judged = r.scope == everything
		e.ignored = false
		r.offer()
	}
	r.held = r.held[:0]
}

// recall is read for a directory that the catalog has listed.
func (r *reader) recall(ctx context.Context, shelf *Shelf) {
	const checkEvery = 16
	r.entry.judged = true
	r.entry.rules = shelf.rules
	// A folder that came after the walk began may not have its endings yet.
	isSettled := !r.view.doubtful && r.Catalog.adoptions.Load() == r.view.adoptions
	if r.skim != nil && isSettled {
		if positions, ok := r.skim(shelf); ok {
			for n := 0; n < len(positions) && ctx.Err() == nil; n++ {
				r.recallOne(shelf, int(positions[n]))
			}
			return
		}
	}
	for i := range shelf.labels {
		if i%checkEvery == 0 && ctx.Err() != nil {
			return
		}
		r.recallOne(shelf, i)
	}
}

func (r *reader) recallOne(shelf *Shelf, i int) {
	e := &r.entry
	e.node = shelf.nodes[i]
	e.Path = shelf.path(i)
	e.Name = e.Path[shelf.nameAt:]
	e.Kind = shelf.labels[i].kind
	e.ignored = shelf.labels[i].ignored && (r.scope == byRules || e.Name == ".git")
	r.offer()
}

// offer shows the entry to the visitor, and queues it if it is to be entered.
func (r *reader) offer() {
	e := &r.entry
	e.Below = e.Path
	if r.start != "." {
		e.Below = e.Path[len(r.start)+1:]
	}
	if r.visit(e) && e.Kind == workspace.Dir && !e.Ignored() {
		below := directory{rel: e.Path, depth: e.Depth, rules: e.rules}
		if e.node != nil {
			below.folder = e.node.folder
		}
		r.found = append(r.found, below)
	}
}
