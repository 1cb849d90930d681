package tree

import (
	"context"
	"path/filepath"
	"runtime"
	"slices"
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

// Entry is something in a directory.
type Entry struct {
	// DirFD is the open directory that holds Name, and Dir is its path.
	DirFD     int
	Dir, Name string
	// Path is relative to the root, and Below to where the walk began.
	Path, Below string
	Kind        workspace.Kind
	Depth       int // 1 for the first directory's own entries

	rules           *ignore.Rules
	judged, ignored bool
}

// Ignored reports whether a rule matches. Such a directory is never entered. It
// is worked out on demand, since a glob spares most entries the question.
func (e *Entry) Ignored() bool {
	if !e.judged {
		e.judged = true
		e.ignored = e.rules.Ignores(e.Path, e.Kind == workspace.Dir)
	}
	return e.ignored
}

// Stat fills in the entry's status.
func (e *Entry) Stat(st *unix.Stat_t) error {
	return unix.Fstatat(e.DirFD, e.Name, st, unix.AT_SYMLINK_NOFOLLOW)
}

// Visitor sees entries one at a time, and says whether to enter a directory.
// The entry is valid only during the call. One visitor sees all of a directory.
type Visitor func(*Entry) (enter bool)

// Unreadable counts the paths that could not be read, and names the first few.
type Unreadable struct {
	mu    sync.Mutex
	Paths []string
	Count int
}

// Add notes a path. It is safe for concurrent use.
func (u *Unreadable) Add(rel string) {
	const named = 5
	u.mu.Lock()
	defer u.mu.Unlock()
	u.Count++
	at, _ := slices.BinarySearch(u.Paths, rel)
	u.Paths = slices.Insert(u.Paths, at, rel)
	u.Paths = u.Paths[:min(len(u.Paths), named)]
}

// Walk describes one walk.
type Walk struct {
	// NewVisitor is called once by each goroutine that takes part.
	NewVisitor func() Visitor
	// Unreadable is told of each directory that could not be listed, by any goroutine.
	Unreadable func(dir string)
	// Cursor, if there is one, watches each directory before it is listed.
	Cursor *Cursor

	source Source
	start  string
	scope  scope

	mu      sync.Mutex
	more    sync.Cond
	queue   []directory // first in, first out, so shallow entries come first
	busy    int
	workers int
	done    sync.WaitGroup
	panic   any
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
	rules *ignore.Rules
}

// Run walks below start by git's ignore rules. includeIgnored lifts every rule but
// the one for .git. Only the first directory's failure is an error.
func (w *Walk) Run(ctx context.Context, ws *workspace.Workspace, start workspace.Path, includeIgnored bool) error {
	fd, err := ws.OpenDir(start.Rel)
	if err != nil {
		return ws.Explain(start, err)
	}
	unix.Close(fd)
	first := directory{rel: start.Rel}
	if !includeIgnored {
		// Whoever names an ignored directory wants what is in it.
		first.rules, includeIgnored = rulesAbove(ws, start.Rel)
	}
	if includeIgnored {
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
	r := reader{Walk: w, visit: w.NewVisitor(), buf: buf[:]}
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
	const mostWorkers = 12
	w.mu.Lock()
	defer w.mu.Unlock()
	if finished {
		w.busy--
	}
	w.queue = append(w.queue, found...)
	for len(w.queue) > w.workers && w.workers < min(runtime.GOMAXPROCS(0), mostWorkers) {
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

const direntBufferSize = 32 << 10

var buffers = sync.Pool{New: func() any { return new([direntBufferSize]byte) }}

// reader is the state of one goroutine.
type reader struct {
	*Walk
	visit Visitor
	buf   []byte
	found []directory
	entry Entry
}

func (r *reader) read(ctx context.Context, dir directory) error {
	fd, err := r.source.OpenDir(dir.rel)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	r.Cursor.Watch(dir.rel, fd)
	if r.scope == byRules {
		dir.rules = ReadRules(dir.rules, fd, dir.rel)
	}
	prefix := workspace.Join(dir.rel, "")
	skip := len(workspace.Join(r.start, ""))
	return workspace.ReadDir(fd, r.buf, func(name []byte, kind workspace.Kind) bool {
		path := prefix + string(name)
		if r.source.Hides(path) {
			return true
		}
		r.entry = Entry{
			DirFD: fd, Dir: dir.rel, Name: path[len(prefix):], Path: path, Below: path[skip:],
			Kind: kind, Depth: dir.depth + 1, rules: dir.rules, judged: r.scope == everything,
		}
		if r.visit(&r.entry) && kind == workspace.Dir && !r.entry.Ignored() {
			r.found = append(r.found, directory{path, dir.depth + 1, dir.rules})
		}
		return ctx.Err() == nil
	})
}
