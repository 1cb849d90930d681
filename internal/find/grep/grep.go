// Package grep searches a workspace for lines that match an expression.
// The result is the same on every run, and memory depends on the limit alone.
package grep

import (
	"context"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/linematch"
	"example.com/loomtools/internal/files/glob"
	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
)

// Options describe a search.
type Options struct {
	Pattern *linematch.Pattern
	// A file is searched if all the Globs match it.
	Globs          []*glob.Pattern
	Before, After  int // lines of context
	FilesOnly      bool
	IncludeIgnored bool
	// The first Skip are left out, and the next Limit returned: of matches, or of
	// files if FilesOnly.
	Skip, Limit int

	// These two only save work. The result is the same without them.
	Catalog *tree.Catalog
	Sieve   Sieve
}

// Sieve knows where a search cannot match. It is used by several goroutines.
type Sieve interface {
	// Sift says what to do with a file. For SearchParts it appends them to parts.
	Sift(e *tree.Entry, parts []Part) (Verdict, []Part)
	// Skim is a tree.Skimmer that appends to positions. It leaves out only text files
	// that are not ignored and cannot match, and directories of those. skipped counts
	// the files.
	Skim(shelf *tree.Shelf, positions []uint32) (_ []uint32, skipped int, ok bool)
}

// Verdict is what a Sieve knows of a file.
type Verdict int

// The verdicts.
const (
	SearchWhole Verdict = iota
	SearchParts
	NoMatch
	IsBinary
)

// Part is a stretch of whole lines, of which the first has the number Line.
type Part struct {
	Offset, Size int64
	Line         int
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
	Counts
	// MissedNonASCII is as in linematch.
	MissedNonASCII bool
	Unreadable     tree.Sample
	Links          tree.Links
	// Effort is what the search took, which is what a Sieve lessens.
	Effort Effort
}

// Counts are of files, or also of directories in the case of Ignored.
type Counts struct {
	// With Globs and a Sieve, Searched is exact only if nothing has matched.
	Searched, Binary, Ignored int
	// InPieces had a line over MaxLine, and InWindows were over MaxWindow.
	InPieces, InWindows int
}

// Effort counts the entries that were looked at, and what was read.
type Effort struct {
	Entries, Files int
	Bytes          int64
}

// Search searches a file, or everything below a directory.
func Search(ctx context.Context, ws *workspace.Workspace, start workspace.Path, options Options) (*Result, error) {
	skim := options.Sieve != nil
	result, err := search(ctx, ws, start, options, skim)
	if err == nil && skim && len(options.Globs) > 0 && result.TotalFiles == 0 {
		// Only a look at each name tells how many files the globs have let through.
		return search(ctx, ws, start, options, false)
	}
	return result, err
}

func search(
	ctx context.Context, ws *workspace.Workspace, start workspace.Path, options Options, skim bool,
) (*Result, error) {
	c := &collector{Options: options, ws: ws, below: make(map[string]int)}
	c.Limit += c.Skip
	if !slices.ContainsFunc(c.Globs, (*glob.Pattern).Anchored) {
		c.covered = start.Abs
	}
	if start.Kind == workspace.Dir {
		walk := tree.Walk{
			NewVisitor: func() tree.Visitor { return c.newWorker(ctx).visit },
			Unreadable: c.Unreadable.Add,
			Catalog:    c.Catalog,
		}
		if skim {
			walk.NewSkimmer = c.newSkimmer
		}
		if err := walk.Run(ctx, ws, start, options.IncludeIgnored); err != nil {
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

func (c *collector) newSkimmer() tree.Skimmer {
	var positions []uint32
	return func(shelf *tree.Shelf) (_ []uint32, ok bool) {
		var skipped int
		positions, skipped, ok = c.Sieve.Skim(shelf, positions[:0])
		c.skimmed.Add(int64(skipped))
		return positions, ok
	}
}

type worker struct {
	fileSearch
	ctx    context.Context
	c      *collector
	cutoff string // a recent copy, to spare the lock
	parts  []Part // of the current file; none for all of it
	counts Counts
}

func (c *collector) newWorker(ctx context.Context) *worker {
	w := &worker{ctx: ctx, c: c}
	w.Matcher = c.Pattern.NewMatcher(ctx)
	w.WatchForNonASCII()
	w.before, w.after = c.Before, c.After
	c.mu.Lock()
	defer c.mu.Unlock()
	c.workers = append(c.workers, w)
	return w
}

func (w *worker) visit(e *tree.Entry) (enter bool) {
	w.effort.Entries++
	if e.Kind == workspace.Special || !w.wants(e) {
		return false
	}
	if e.Ignored() && w.isSpelled(e) {
		e.Admit()
	}
	switch {
	case e.Ignored():
		if e.Name != ".git" && e.Kind != workspace.Symlink {
			w.counts.Ignored++
		}
	case e.Kind == workspace.Dir:
		return true
	case e.Kind == workspace.Symlink:
		w.c.Links.Consider(w.c.ws, e, w.c.covered)
	default:
		w.visitFile(e)
	}
	return false
}

// wants applies the globs. A symlink matters only as a directory.
func (w *worker) wants(e *tree.Entry) bool {
	for _, only := range w.c.Globs {
		if e.Kind == workspace.File && !only.Match(e.Below, false) {
			return false
		}
		if e.Kind != workspace.File && !only.MayMatchBelow(e.Below) {
			return false
		}
	}
	return true
}

func (w *worker) isSpelled(e *tree.Entry) bool {
	return slices.ContainsFunc(w.c.Globs, func(only *glob.Pattern) bool {
		return only.Spells(e.Below, e.Kind != workspace.File)
	})
}

func (w *worker) visitFile(e *tree.Entry) {
	verdict := SearchWhole
	if w.c.Sieve != nil {
		verdict, w.parts = w.c.Sieve.Sift(e, w.parts[:0])
	}
	switch verdict {
	case NoMatch:
		w.counts.Searched++
		return
	case IsBinary:
		w.counts.Binary++
		return
	case SearchWhole:
		w.parts = w.parts[:0]
	case SearchParts:
	}
	fd, err := e.Open()
	if err == nil {
		err = w.searchFile(fd, e.Path, e.Below)
		unix.Close(fd)
	}
	if err != nil && !workspace.IsMissing(err) {
		w.c.Unreadable.Add(e.Path)
	}
}

func (w *worker) searchFile(fd int, rel, below string) (err error) {
	keep := w.c.Limit
	if w.c.FilesOnly || w.cutoff != "" && rel > w.cutoff {
		keep = 0
	}
	w.effort.Files++
	if len(w.parts) > 0 {
		err = w.searchParts(w.ctx, fd, w.parts, keep)
	} else {
		err = w.search(w.ctx, fd, keep)
	}
	if err != nil {
		return err
	}
	if w.binary {
		w.counts.Binary++
		return nil
	}
	w.counts.Searched++
	if w.inPieces {
		w.counts.InPieces++
	}
	if w.inWindows {
		w.counts.InWindows++
	}
	if w.count > 0 {
		w.cutoff = w.c.add(File{rel, w.count, w.matches}, below)
	}
	return nil
}
