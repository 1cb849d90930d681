package tree

import (
	"context"
	"path/filepath"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/ignore"
	"example.com/loomtools/internal/files/workspace"
)

// Source is a tree to walk. A *workspace.Workspace is one.
type Source interface {
	// Root returns the absolute path of the root.
	Root() string
	// OpenDir opens a directory by its relative path.
	OpenDir(rel string) (fd int, err error)
	// Hides reports whether a walk must pass over an entry.
	Hides(rel string) bool
}

// Unfiltered is the tree at an absolute path, with nothing hidden.
type Unfiltered string

// Root implements Source.
func (u Unfiltered) Root() string { return string(u) }

// OpenDir implements Source.
func (u Unfiltered) OpenDir(rel string) (int, error) {
	return unix.Open(filepath.Join(string(u), rel), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}

// Hides implements Source.
func (Unfiltered) Hides(string) bool { return false }

// Visitor sees entries one at a time, and says whether to enter a directory.
// The entry is valid only during the call. One visitor sees all of a directory.
type Visitor func(*Entry) (enter bool)

// Walk describes one walk.
type Walk struct {
	// NewVisitor is called once by each goroutine that takes part.
	NewVisitor func() Visitor
	// Unreadable is told of each directory that could not be listed, by any goroutine.
	Unreadable func(dir string)
	// Cursor, if there is one, watches each directory before it is listed.
	Cursor *Cursor
	// Catalog, if there is one, spares Run the reading of directories.
	Catalog *Catalog
	// NewSkimmer, if there is one, is called like NewVisitor.
	NewSkimmer func() Skimmer

	source Source
	start  string
	scope  scope
	view   view // with only its rules, if there is no catalog

	mu                   sync.Mutex
	more                 sync.Cond
	queue                []directory // first in, first out, so shallow entries come first
	busy                 int
	workers, mostWorkers int
	done                 sync.WaitGroup
	panic                any
}

// scope is how much of a tree a walk takes to be ignored.
type scope int

const (
	byRules scope = iota
	allButGit
	everything
)

type directory struct {
	rel   string
	depth int
	// rules are those that it inherits or, if it is entered, those for its entries.
	rules   *ignore.Rules
	entered bool
	folder  *folder // if it is in the catalog
}

// Run walks below start by git's ignore rules. includeIgnored lifts every rule but
// the one for .git. Only the first directory's failure is an error.
func (w *Walk) Run(ctx context.Context, ws *workspace.Workspace, start workspace.Path, includeIgnored bool) error {
	fd, err := ws.OpenDir(start.Rel)
	if err != nil {
		return ws.Explain(start, err)
	}
	defer unix.Close(fd)
	w.view = w.Catalog.viewOf(start.Rel)
	first := directory{rel: start.Rel, entered: true, folder: w.view.start}
	switch {
	case includeIgnored:
	case first.folder == nil:
		w.view.rules = NewRuleSet(ws)
		first.rules = w.view.rules.inside(start.Rel, make(map[string]*ignore.Rules))
	default:
		if known := first.folder.shelf.Load(); known != nil {
			first.rules = known.rules
		} else {
			first.rules = w.view.rules.Enter(first.folder.inherited, fd, start.Rel)
		}
	}
	// Whoever names an ignored directory wants what is in it.
	if includeIgnored || first.rules.IsSealed() {
		w.scope = allButGit
	}
	w.start = start.Rel
	return w.run(ctx, ws, []directory{first})
}

// RunAll walks below each of dirs, and takes nothing to be ignored, not even .git.
func (w *Walk) RunAll(ctx context.Context, source Source, dirs ...string) error {
	queue := make([]directory, len(dirs))
	for i, dir := range dirs {
		queue[i].rel = dir
	}
	w.scope = everything
	w.start = "."
	return w.run(ctx, source, queue)
}

func (w *Walk) run(ctx context.Context, source Source, first []directory) error {
	w.source = source
	w.more.L = &w.mu
	w.queue = first
	w.workers = 1
	w.mostWorkers = min(runtime.GOMAXPROCS(0), 12)
	w.work(ctx)
	w.done.Wait()
	if w.panic != nil {
		panic(w.panic) // on the caller's goroutine, where it can be recovered
	}
	return ctx.Err()
}

func (w *Walk) work(ctx context.Context) {
	defer func() {
		if p := recover(); p != nil {
			w.mu.Lock()
			w.panic = p
			w.more.Broadcast()
			w.mu.Unlock()
		}
	}()
	buf := buffers.Get().(*[direntBufferSize]byte)
	defer buffers.Put(buf)
	r := reader{Walk: w, visit: w.NewVisitor(), buf: buf[:], dirs: OpenDirs{Source: w.source}}
	defer r.dirs.Close()
	if w.NewSkimmer != nil {
		r.skim = w.NewSkimmer()
	}
	dir, ok := w.take(ctx, nil, false)
	for ok {
		r.found = r.found[:0]
		if err := r.read(ctx, dir); err != nil && !workspace.IsMissing(err) {
			w.Unreadable(dir.rel)
		}
		dir, ok = w.take(ctx, r.found, true)
	}
}

// take queues the directories just found, and waits for the next one to read.
func (w *Walk) take(ctx context.Context, found []directory, finished bool) (directory, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if finished {
		w.busy--
	}
	w.queue = append(w.queue, found...)
	for len(w.queue) > w.workers && w.workers < w.mostWorkers {
		w.workers++
		w.done.Go(func() { w.work(ctx) })
	}
	if len(found) > 1 || w.busy == 0 || ctx.Err() != nil {
		w.more.Broadcast()
	}
	for len(w.queue) == 0 && w.busy > 0 && w.panic == nil {
		w.more.Wait()
	}
	if len(w.queue) == 0 || w.panic != nil || ctx.Err() != nil {
		return directory{}, false
	}
	dir := w.queue[0]
	w.queue = w.queue[1:]
	w.busy++
	return dir, true
}
