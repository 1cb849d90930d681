package walk

import (
	"cmp"
	"context"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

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
	Unreadable Unreadable
}

// Shallower orders items by which should survive a cut.
func Shallower(a, b Item) int {
	return cmp.Or(cmp.Compare(a.Depth, b.Depth), strings.Compare(a.Path, b.Path))
}

// ByPath orders items as they are listed.
func ByPath(a, b Item) int { return strings.Compare(a.Path, b.Path) }

// List lists a directory, in memory that depends on the limit alone.
func List(ctx context.Context, ws *workspace.Workspace, start workspace.Path, options ListOptions) (*Listing, error) {
	l := &lister{ListOptions: options}
	l.Items = make([]Item, 0, 256)
	w := Walk{Workspace: ws, Start: start, IncludeIgnored: options.IncludeIgnored || !options.Recursive,
		Unreadable: &l.Unreadable, NewVisitor: func() Visitor { return l.visit }}
	if err := w.Run(ctx); err != nil {
		return nil, err
	}
	l.cut()
	slices.SortFunc(l.Items, ByPath)
	measure(ws, l.Items)
	return &l.Listing, nil
}

type lister struct {
	ListOptions
	mu sync.Mutex
	Listing
	last Item // once Truncated, nothing after it can be listed
}

func (l *lister) visit(e *Entry) (enter bool) {
	isDir := e.Kind == workspace.Dir
	matches := l.Pattern == nil || l.Pattern.Match(e.Below)
	enter = isDir && l.Recursive && (l.Pattern == nil || l.Pattern.MayMatchBelow(e.Below))
	if !matches && !enter {
		return false
	}
	item := Item{Path: e.Path, Kind: e.Kind, Ignored: e.Ignored() && l.Recursive, Depth: e.Depth}
	if item.Ignored && !isDir && e.Name != ".git" {
		matches = false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if item.Ignored && e.Name != ".git" {
		l.Ignored++
	}
	if matches && (!l.Truncated || Shallower(item, l.last) < 0) {
		if l.Items = append(l.Items, item); len(l.Items) >= 2*l.Limit {
			l.cut()
		}
	}
	if enter && !e.Ignored() && e.Depth == l.MaxDepth {
		l.TooDeep = l.TooDeep || !isEmpty(e)
		return false
	}
	return enter && (!l.Truncated || e.Depth < l.last.Depth)
}

// measure fills in the sizes. That is most of a listing's cost, so it is done only
// for what is listed, and in parallel.
func measure(ws *workspace.Workspace, items []Item) {
	const batch = 8
	var taken, done atomic.Int64
	finished := make(chan struct{})
	work := func() {
		dir, fd := "", -1
		for end := taken.Add(batch); end-batch < int64(len(items)); end = taken.Add(batch) {
			part := items[end-batch : min(end, int64(len(items)))]
			for i := range part {
				if part[i].Kind == workspace.Dir {
					continue
				}
				parent, name := path.Split(part[i].Path)
				if parent = cmp.Or(strings.TrimSuffix(parent, "/"), "."); parent != dir {
					closeIfOpen(fd)
					fd, _ = ws.OpenDir(parent) // if it has gone, the sizes stay 0
					dir = parent
				}
				if st := new(unix.Stat_t); unix.Fstatat(fd, name, st, unix.AT_SYMLINK_NOFOLLOW) == nil {
					part[i].Size = st.Size
				}
			}
			if done.Add(int64(len(part))) == int64(len(items)) {
				close(finished)
			}
		}
		closeIfOpen(fd)
	}
	// One more than can run: the scheduler holds the latest back for this thread.
	if threads := min(runtime.GOMAXPROCS(0), 4, len(items)/32); threads > 1 {
		for range threads {
			go work()
		}
	}
	// Waiting for the items rather than the goroutines spares one that starts late.
	if work(); len(items) > 0 {
		<-finished
	}
}

func closeIfOpen(fd int) {
	if fd >= 0 {
		unix.Close(fd)
	}
}

func (l *lister) cut() {
	if len(l.Items) > l.Limit {
		slices.SortFunc(l.Items, Shallower)
		l.Items, l.last, l.Truncated = l.Items[:l.Limit], l.Items[l.Limit-1], true
	}
}

func isEmpty(e *Entry) bool {
	fd, err := unix.Openat(e.DirFD, e.Name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	empty := true
	return workspace.ReadDir(fd, make([]byte, 1024), func([]byte, workspace.Kind) bool {
		empty = false
		return false
	}) == nil && empty
}
