package tree

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/workspace"
)

// Filter chooses what a Follower reports, and which directories it follows. It is
// called from several goroutines.
type Filter func(rel string, kind workspace.Kind) (report, enter bool)

// Update is what a Follower has found. Apply its fields in their order.
type Update struct {
	// Rescan voids all that was reported before: Found is the whole tree.
	Rescan bool
	// Stale lists the paths that were touched, whatever the filter says of them, and
	// StaleDirs those of them that were followed directories. What was reported at
	// the one or below the other is gone, unless Found has it again.
	Stale, StaleDirs []string
	// Found has each directory before what it holds.
	Found []Found
}

// Found is a path that is new, or may have changed.
type Found struct {
	Path           string
	Kind           workspace.Kind
	Stamp          Stamp // zero if it cannot be had, like the next four
	Mode, UID, GID uint32
	// Linked means that it has other names.
	Linked bool
	// Racy means that the stamp is too fresh to show the next change.
	Racy bool
	// Unreadable marks a directory that could not be listed, whatever the filter
	// says of it. It is tried again by each update.
	Unreadable bool
}

func foundAt(rel string, kind workspace.Kind, st *unix.Stat_t) Found {
	return Found{Path: rel, Kind: kind, Stamp: StampOf(st), Mode: workspace.ModeOf(st), UID: st.Uid, GID: st.Gid, Linked: st.Nlink > 1}
}

// Follower reports what changes in a tree, with no regard to ignore rules. Once it
// has walked the tree, an update costs only as much as has changed, unless its cursor
// is blind. It is not safe for concurrent use.
type Follower struct {
	source Source
	filter Filter
	cursor *Cursor // nil until the first update

	root       rootIdentity
	failed     bool                       // the last update did, and took changes with it
	followed   map[string]map[string]bool // the followed directories in each one, by path
	unreadable []string
	expected   int
}

// rootIdentity stands in for the events that only a parent would get.
type rootIdentity struct {
	inode       uint64
	mode, owner uint32
}

// Follow returns a follower. It does nothing until its first update, which is a
// rescan. The caller closes it.
func Follow(source Source, filter Filter) *Follower {
	return &Follower{source: source, filter: filter}
}

// Close stops the watching. The follower must not be used afterwards.
func (f *Follower) Close() { f.cursor.Close() }

// Blind reports whether each update has to walk the whole tree.
func (f *Follower) Blind() bool { return f.cursor.Blind() }

// Expect makes room for about so many paths in the first update.
func (f *Follower) Expect(paths int) { f.expected = paths }

// Update returns what has changed since the last call.
func (f *Follower) Update(ctx context.Context) (Update, error) {
	root, err := identify(f.source)
	if err != nil {
		return Update{}, err
	}
	if f.cursor == nil {
		f.cursor = Subscribe(f.source.Root())
	}
	began := Clock()
	changes := f.cursor.Changes()
	u := updater{Follower: f}
	rescan := changes.Rescan || f.failed || root != f.root
	if rescan || !u.lookAt(changes) {
		f.forget(".")
		f.followed = map[string]map[string]bool{".": nil}
		u = updater{Follower: f, Update: Update{Rescan: true}, toWalk: []string{"."}}
		u.Found = slices.Grow(u.Found, f.expected)
		f.expected = 0
	}
	f.root = root
	f.unreadable = nil
	if len(u.toWalk) > 0 {
		walk := Walk{Cursor: f.cursor, Unreadable: u.noteUnreadable, NewVisitor: func() Visitor { return u.visit }}
		err = walk.RunAll(ctx, f.source, u.toWalk...)
	}
	f.failed = err != nil
	for i := range u.Found {
		u.Found[i].Racy = u.Found[i].Stamp.Racy(began)
	}
	return u.Update, err
}

func identify(source Source) (rootIdentity, error) {
	fd, err := source.OpenDir(".")
	if err != nil {
		return rootIdentity{}, err
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	err = unix.Fstat(fd, &st)
	return rootIdentity{st.Ino, workspace.ModeOf(&st), st.Uid}, err
}

// forget stops following a directory and those below it.
func (f *Follower) forget(dir string) {
	for below := range f.followed[dir] {
		f.forget(below)
	}
	delete(f.followed, dir)
	delete(f.followed[path.Dir(dir)], dir)
	f.cursor.Unwatch(dir)
}

// updater is the state of one update.
type updater struct {
	*Follower
	mu sync.Mutex // guards the update and the follower during the walk
	Update
	toWalk []string
}

// lookAt examines the touched entries, and reports whether it could.
func (u *updater) lookAt(changes Changes) bool {
	for _, dir := range u.unreadable {
		if dir == "." {
			return false
		}
		changes.touch(dir)
	}
	// Parents come first, since what is found there can void the events below.
	for _, dir := range ParentsFirst(changes.Dirs) {
		_, followed := u.followed[dir]
		if followed && !u.lookIn(dir, changes.Dirs[dir]) {
			return false
		}
	}
	for _, dir := range u.toWalk {
		u.follow(dir)
	}
	return true
}

// ParentsFirst returns the keys of a map by directory, each before those below it.
func ParentsFirst[V any](byDir map[string]V) []string {
	return slices.SortedFunc(maps.Keys(byDir), func(a, b string) int {
		return strings.Compare(workspace.Join(a, ""), workspace.Join(b, ""))
	})
}

func (u *updater) lookIn(dir string, names map[string]Events) bool {
	fd, err := u.source.OpenDir(dir)
	if err != nil {
		return workspace.IsMissing(err) // then its parent has an event on the way
	}
	defer unix.Close(fd)
	for name := range names {
		rel := workspace.Join(dir, name)
		if u.source.Hides(rel) {
			continue
		}
		u.Stale = append(u.Stale, rel)
		if _, followed := u.followed[rel]; followed {
			u.StaleDirs = append(u.StaleDirs, rel)
			u.forget(rel)
		}
		var st unix.Stat_t
		err := unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW)
		if workspace.IsMissing(err) {
			continue
		}
		if err != nil {
			return false
		}
		kind := workspace.KindOf(&st)
		report, enter := u.filter(rel, kind)
		if report {
			u.Found = append(u.Found, foundAt(rel, kind, &st))
		}
		if enter && kind == workspace.Dir {
			u.toWalk = append(u.toWalk, rel)
		}
	}
	return true
}

func (u *updater) follow(dir string) {
	parent := path.Dir(dir)
	if u.followed[parent] == nil {
		u.followed[parent] = make(map[string]bool)
	}
	u.followed[parent][dir] = true
	u.followed[dir] = nil
}

func (u *updater) visit(e *Entry) bool {
	report, enter := u.filter(e.Path, e.Kind)
	enter = enter && e.Kind == workspace.Dir
	if !report && !enter {
		return false
	}
	found := Found{Path: e.Path, Kind: e.Kind}
	var st unix.Stat_t
	if report && e.Stat(&st) == nil {
		found = foundAt(e.Path, e.Kind, &st)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if report {
		u.Found = append(u.Found, found)
	}
	if enter {
		u.follow(e.Path)
	}
	return enter
}

func (u *updater) noteUnreadable(dir string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.unreadable = append(u.unreadable, dir)
	u.Found = append(u.Found, Found{Path: dir, Kind: workspace.Dir, Unreadable: true})
}
