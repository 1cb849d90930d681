// Package walk visits a workspace tree in parallel, by git's ignore rules. It
// follows no symlink, and never shows what is hidden.
package walk

import (
	"context"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/gitdir"
	"example.com/loomtools/internal/files/ignore"
	"example.com/loomtools/internal/files/workspace"
)

// IgnoreFile is the name of git's ignore files.
const IgnoreFile = ".gitignore"

// Entry is something in a directory.
type Entry struct {
	// DirFD is the open directory that holds Name.
	DirFD int
	Name  string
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
		e.judged, e.ignored = true, e.rules.Ignores(e.Path, e.Kind == workspace.Dir)
	}
	return e.ignored
}

// Visitor sees entries one at a time, and says whether to enter a directory.
// The entry is valid only during the call.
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
	Workspace *workspace.Workspace
	Start     workspace.Path
	// IncludeIgnored lifts every ignore rule but the one for .git.
	IncludeIgnored bool
	// NewVisitor is called once by each goroutine that takes part.
	NewVisitor func() Visitor
	Unreadable *Unreadable

	mu      sync.Mutex
	more    sync.Cond
	queue   []directory // first in, first out, so shallow entries come first
	busy    int
	workers int
	done    sync.WaitGroup
	panic   any
}

type directory struct {
	rel   string
	depth int
	rules *ignore.Rules
}

// Run walks. Only the first directory's failure is an error.
func (w *Walk) Run(ctx context.Context) error {
	fd, err := w.Workspace.OpenDir(w.Start.Rel)
	if err != nil {
		return w.Workspace.Explain(w.Start, err)
	}
	unix.Close(fd)
	first := directory{rel: w.Start.Rel}
	if !w.IncludeIgnored {
		// Whoever names an ignored directory wants what is in it.
		first.rules, w.IncludeIgnored = rulesAbove(w.Workspace, w.Start.Rel)
	}
	w.more.L, w.queue, w.workers = &w.mu, []directory{first}, 1
	w.work(ctx)
	w.done.Wait()
	if w.panic != nil {
		panic(w.panic) // on the caller's goroutine, where it can be recovered
	}
	return ctx.Err()
}

// BaseRules returns the rules that come from outside the tree.
func BaseRules(ws *workspace.Workspace) (rules *ignore.Rules) {
	for _, file := range gitdir.Find(ws.Root()).ExcludeFiles(ws.Env()) {
		rules = rules.Add(".", gitdir.ReadSmall(file))
	}
	return rules
}

// ReadRules returns rules overridden by the ignore file of an open directory.
func ReadRules(rules *ignore.Rules, dirFD int, rel string) *ignore.Rules {
	const maxSize = 4 << 20
	fd, err := unix.Openat(dirFD, IgnoreFile, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return rules
	}
	f := os.NewFile(uintptr(fd), IgnoreFile)
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return rules
	}
	text, _ := io.ReadAll(io.LimitReader(f, maxSize)) // like git, go on with what there is
	return rules.Add(rel, string(text))
}

func rulesAbove(ws *workspace.Workspace, start string) (rules *ignore.Rules, ignored bool) {
	rules = BaseRules(ws)
	if start == "." {
		return rules, false
	}
	dir := "."
	for name := range strings.SplitSeq(start, "/") {
		if fd, err := ws.OpenDir(dir); err == nil {
			rules = ReadRules(rules, fd, dir)
			unix.Close(fd)
		}
		if dir = workspace.Join(dir, name); rules.Ignores(dir, true) {
			return nil, true
		}
	}
	return rules, false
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
	for dir, ok := w.take(ctx, nil, false); ok; dir, ok = w.take(ctx, r.found, true) {
		r.read(ctx, dir)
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
	for len(w.queue) > w.workers && w.workers < min(runtime.GOMAXPROCS(0), 12) {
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

func (r *reader) read(ctx context.Context, dir directory) {
	r.found = r.found[:0]
	fd, err := r.Workspace.OpenDir(dir.rel)
	if err != nil {
		if !workspace.IsMissing(err) {
			r.Unreadable.Add(dir.rel)
		}
		return
	}
	defer unix.Close(fd)
	if !r.IncludeIgnored {
		dir.rules = ReadRules(dir.rules, fd, dir.rel)
	}
	prefix, skip := workspace.Join(dir.rel, ""), len(workspace.Join(r.Start.Rel, ""))
	err = workspace.ReadDir(fd, r.buf, func(name []byte, kind workspace.Kind) bool {
		path := prefix + string(name)
		if r.Workspace.Hides(path) {
			return true
		}
		r.entry = Entry{DirFD: fd, Name: path[len(prefix):], Path: path, Below: path[skip:], Kind: kind, Depth: dir.depth + 1, rules: dir.rules}
		if r.visit(&r.entry) && kind == workspace.Dir && !r.entry.Ignored() {
			r.found = append(r.found, directory{path, dir.depth + 1, dir.rules})
		}
		return ctx.Err() == nil
	})
	if err != nil && !workspace.IsMissing(err) {
		r.Unreadable.Add(dir.rel)
	}
}
