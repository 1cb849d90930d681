package tree

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/glob"
	"example.com/loomtools/internal/files/workspace"
)

// ListOptions select what a listing holds.
type ListOptions struct {
	// Recursive listings follow the ignore rules, unless IncludeIgnored.
	Recursive, IncludeIgnored bool
	MaxDepth                  int // 0 for none
	Pattern                   *glob.Pattern
	Limit                     int
	// Catalog, if there is one, only saves work.
	Catalog *Catalog
}

// Item is one entry of a listing.
type Item struct {
	Path    string
	Size    int64
	Kind    workspace.Kind
	Ignored bool
	Depth   int
}

// Listing is sorted by path, and says what it leaves out.
type Listing struct {
	Items []Item
	// Truncated means that the limit hid something, and TooDeep the depth.
	Truncated, TooDeep bool
	// Ignored counts the files left out, and directories not entered, by a rule.
	Ignored    int
	Unreadable Sample
	Links      Links
	// Visited counts the entries that were looked at, which a Catalog lessens.
	Visited int
}

// Shallower orders items by which should survive a cut.
func Shallower(a, b Item) int {
	return cmp.Or(cmp.Compare(a.Depth, b.Depth), strings.Compare(a.Path, b.Path))
}

// ByPath orders items as they are listed.
func ByPath(a, b Item) int { return strings.Compare(a.Path, b.Path) }

// List lists a directory, in memory that depends on the limit alone.
func List(ctx context.Context, ws *workspace.Workspace, start workspace.Path, options ListOptions) (*Listing, error) {
	l := &lister{ListOptions: options, ws: ws}
	if l.Pattern == nil || !l.Pattern.Anchored() {
		l.covered = start.Abs
	}
	l.Items = make([]Item, 0, 256)
	w := Walk{Unreadable: l.Unreadable.Add, NewVisitor: l.newVisitor, Catalog: options.Catalog}
	if options.Catalog != nil && l.Pattern != nil {
		w.NewSkimmer = skimByEnding(l.Pattern, l.MaxDepth == 0) // or it must be seen what lies too deep
	}
	if err := w.Run(ctx, ws, start, options.IncludeIgnored || !options.Recursive); err != nil {
		return nil, err
	}
	for _, visited := range l.visited {
		l.Visited += *visited
	}
	l.cut()
	slices.SortFunc(l.Items, ByPath)
	measure(ws, l.Items)
	return &l.Listing, nil
}

type lister struct {
	ListOptions
	ws      *workspace.Workspace
	covered string // the directory that is listed whole, if one is

	mu sync.Mutex
	Listing
	visited []*int // by each visitor
	last    Item   // once Truncated, nothing after it can be listed
}

func (l *lister) newVisitor() Visitor {
	// A whole cache line, so that the visitors do not slow each other.
	visited := &new([16]int)[0]
	l.mu.Lock()
	defer l.mu.Unlock()
	l.visited = append(l.visited, visited)
	return func(e *Entry) bool {
		*visited++
		return l.visit(e)
	}
}

func (l *lister) visit(e *Entry) (enter bool) {
	isDir := e.Kind == workspace.Dir
	matches := l.Pattern == nil || l.Pattern.Match(e.Below, isDir)
	leadsOn := e.Kind != workspace.File && l.Recursive && (l.Pattern == nil || l.Pattern.MayMatchBelow(e.Below))
	if leadsOn && e.Kind == workspace.Symlink && !e.Ignored() {
		l.Links.Consider(l.ws, e, l.covered)
	}
	enter = leadsOn && isDir
	if !matches && !enter {
		return false
	}
	item := Item{Path: e.Path, Kind: e.Kind, Ignored: e.Ignored() && l.Recursive, Depth: e.Depth}
	if !isDir {
		item.Size = unmeasured
		if !e.unwatched() {
			item.Size = e.node.Stamp.Size
		}
	}
	if item.Ignored && l.Pattern != nil && l.Pattern.Spells(e.Below, isDir) {
		e.Admit()
	}
	leftOut := item.Ignored && e.Ignored() && e.Name != ".git"
	if leftOut && !isDir {
		matches = false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if leftOut {
		l.Ignored++
	}
	if matches && (!l.Truncated || Shallower(item, l.last) < 0) {
		l.Items = append(l.Items, item)
		if len(l.Items) >= 2*l.Limit {
			l.cut()
		}
	}
	if enter && !e.Ignored() && e.Depth == l.MaxDepth {
		l.TooDeep = l.TooDeep || !isEmpty(e)
		return false
	}
	return enter && (!l.Truncated || e.Depth < l.last.Depth)
}

func (l *lister) cut() {
	if len(l.Items) > l.Limit {
		slices.SortFunc(l.Items, Shallower)
		l.Items = l.Items[:l.Limit]
		l.last = l.Items[l.Limit-1]
		l.Truncated = true
	}
}

func isEmpty(e *Entry) bool {
	fd, err := e.Open()
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	empty := true
	err = workspace.ReadDir(fd, make([]byte, 1024), func([]byte, workspace.Kind) bool {
		empty = false
		return false
	})
	return err == nil && empty
}
