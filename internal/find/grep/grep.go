// Package grep searches a workspace for lines that match an expression.
// The result is the same on every run, and memory depends on the limit alone.
package grep

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/linematch"
	"example.com/loomtools/internal/files/glob"
	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
)

// Options describe a search.
type Options struct {
	Pattern        *linematch.Pattern
	Glob           *glob.Pattern
	Context        int
	FilesOnly      bool
	IncludeIgnored bool
	Limit          int // of lines, or of files if FilesOnly
}

// File is a file with matches. Matches may hold fewer than Count.
type File struct {
	Path    string
	Count   int
	Matches []Match
}

// Result holds the first matches by path and line, and counts them all.
type Result struct {
	Files                  []File
	TotalLines, TotalFiles int
	// Busiest are the entries of the searched directory with the most matches.
	Busiest []File
	// These count files, or directories in the case of Ignored.
	Searched, Binary, Ignored, InPieces int
	Unreadable                          tree.Unreadable
}

// Search searches a file, or everything below a directory.
func Search(ctx context.Context, ws *workspace.Workspace, start workspace.Path, options Options) (*Result, error) {
	c := &collector{Options: options, below: make(map[string]int)}
	if start.Kind == workspace.Dir {
		w := tree.Walk{Unreadable: c.Unreadable.Add, NewVisitor: func() tree.Visitor { return c.newWorker(ctx).visit }}
		if err := w.Run(ctx, ws, start, options.IncludeIgnored); err != nil {
			return nil, err
		}
	} else {
		f, _, err := ws.OpenFile(start)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		if err := c.newWorker(ctx).searchFile(int(f.Fd()), start.Rel, path.Base(start.Rel)); err != nil {
			return nil, ws.Explain(start, err)
		}
	}
	c.finish()
	return &c.Result, nil
}

// collector keeps the first matches among those that the workers bring.
type collector struct {
	Options
	mu sync.Mutex
	Result
	workers []*worker
	held    int            // lines or files in Files
	cutoff  string         // once set, later paths are only counted
	below   map[string]int // matches by entry of the searched directory
}

type worker struct {
	fileSearch
	ctx                                 context.Context
	c                                   *collector
	cutoff                              string // a recent copy, to spare the lock
	searched, skipped, ignored, clipped int
}

func (c *collector) newWorker(ctx context.Context) *worker {
	w := &worker{fileSearch: fileSearch{Matcher: c.Pattern.NewMatcher(ctx), context: c.Context}, ctx: ctx, c: c}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.workers = append(c.workers, w)
	return w
}

func (w *worker) visit(e *tree.Entry) bool {
	only := w.c.Glob
	wantedDir := e.Kind == workspace.Dir && (only == nil || only.MayMatchBelow(e.Below))
	wantedFile := e.Kind == workspace.File && (only == nil || only.Match(e.Below))
	wanted := wantedDir || wantedFile
	if wanted && e.Ignored() && e.Name != ".git" {
		w.ignored++
	}
	if !wanted || e.Ignored() || e.Kind == workspace.Dir {
		return wanted
	}
	const flags = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC
	fd, err := unix.Openat(e.DirFD, e.Name, flags, 0)
	if err == nil {
		err = w.searchFile(fd, e.Path, e.Below)
		unix.Close(fd)
	}
	if err != nil && !workspace.IsMissing(err) {
		w.c.Unreadable.Add(e.Path)
	}
	return false
}

func (w *worker) searchFile(fd int, rel, below string) error {
	keep := w.c.Limit
	pastCutoff := w.cutoff != "" && rel > w.cutoff
	if w.c.FilesOnly || pastCutoff {
		keep = 0
	}
	if err := w.search(w.ctx, descriptor(fd), keep); err != nil {
		return err
	}
	if w.binary {
		w.skipped++
		return nil
	}
	w.searched++
	if w.inPieces {
		w.clipped++
	}
	if w.count > 0 {
		w.cutoff = w.c.add(File{rel, w.count, w.matches}, below)
	}
	return nil
}

func (c *collector) add(f File, below string) (cutoff string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.TotalLines += f.Count
	c.TotalFiles++
	if slash := strings.IndexByte(below, '/'); slash >= 0 {
		c.below[f.Path[:len(f.Path)-len(below)+slash+1]] += f.Count
	} else {
		c.noteBusy(f.Path, f.Count)
	}
	if c.cutoff == "" || f.Path < c.cutoff {
		c.Files = append(c.Files, f)
		c.held += max(len(f.Matches), 1)
		if c.held >= 2*c.Limit {
			c.cut()
		}
	}
	return c.cutoff
}

func (c *collector) noteBusy(name string, count int) {
	const most = 5
	c.Busiest = append(c.Busiest, File{Path: name, Count: count})
	slices.SortFunc(c.Busiest, func(a, b File) int { return cmp.Or(b.Count-a.Count, strings.Compare(a.Path, b.Path)) })
	c.Busiest = c.Busiest[:min(len(c.Busiest), most)]
}

func (c *collector) cut() {
	slices.SortFunc(c.Files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	c.held = 0
	for i := range c.Files {
		f := &c.Files[i]
		f.Matches = f.Matches[:min(len(f.Matches), c.Limit-c.held)]
		c.held += max(len(f.Matches), 1)
		if c.held == c.Limit {
			c.cutoff = f.Path
			c.Files = slices.Delete(c.Files, i+1, len(c.Files))
			return
		}
	}
}

func (c *collector) finish() {
	c.cut()
	for dir, count := range c.below {
		c.noteBusy(dir, count)
	}
	for _, w := range c.workers {
		c.Searched += w.searched
		c.Binary += w.skipped
		c.Ignored += w.ignored
		c.InPieces += w.clipped
	}
}
