package history

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/history/disk"
	"example.com/loomtools/internal/history/store"
)

// largestIgnored is the largest ignored file that the baseline copies.
const largestIgnored = 1 << 20

var errTooMany = errors.New("too many paths")

// baseline knows what the roots hold, and keeps copies in the store, for commands
// that give no warning before they overwrite a file. Its user holds h.mu.
type baseline struct {
	*History
	nodes map[name]*node
	// areas follow each root, and each repository outside them.
	areas       map[name]*tree.Follower
	dirs, repos []name
	classes     *classifier
	reach       reach
	// rescans counts the walks of a whole area.
	rescans uint32

	held     int64         // what the copies take in the store
	checked  store.Version // the store, when the nodes were last checked against it
	lastID   int           // how far the log had come when the last refresh began
	unsynced bool          // the nodes differ from their cache

	// The walk in progress counts what it finds, and stops if that is too much.
	found    atomic.Int64
	stopWalk context.CancelCauseFunc

	// overflow counts the files that did not fit, until they are reported.
	overflow int
}

// reach says which ignored directories a baseline looks into.
type reach uint8

const (
	allDirs reach = iota
	// noBuildOutput is for a tree that has too many paths with it, or no watcher, so that
	// each command would pay for a walk of node_modules.
	noBuildOutput
	noIgnoredDirs
)

// node is what was last seen at a path.
type node struct {
	state
	ctime int64
	class class
	// unclassed means that class is not worked out yet. Most files never need it.
	unclassed bool
	// rescan is the latest of the baseline's rescans that found it.
	rescan uint32
	// stored is what its contents take in the store, or 0 if they are not there.
	stored int64
	// racy means that it could have changed again without its stamp changing.
	racy bool
	// closed marks a directory that is not looked into.
	closed bool
}

func (n *node) stamp() tree.Stamp { return disk.Seen{State: n.state, Ctime: n.ctime}.Stamp() }

// matches reports whether a walk has found the node unchanged.
func (n *node) matches(found tree.Found) bool {
	if n.IsDir() { // its state has neither a size nor a time
		return !n.closed && !n.racy && n.Inode == found.Stamp.Inode && n.ctime == found.Stamp.Ctime
	}
	return !n.racy && n.stamp() == found.Stamp
}

// isCached reports whether the cache is to hold the node.
func (n *node) isCached() bool { return n.stored > 0 || n.IsDir() && !n.closed }

// findings is what a refresh has found.
type findings struct {
	changes changeSet
	// unsaved are closed directories that have gone.
	unsaved []name
}

func (h *History) newBaseline(reach reach) *baseline {
	b := &baseline{History: h, areas: make(map[name]*tree.Follower), reach: reach}
	var reading sync.WaitGroup
	reading.Go(func() { b.nodes = h.readCache() })
	_ = h.store.Refresh() // the first refresh tries again
	reading.Wait()
	return b
}

func (b *baseline) close() {
	for _, area := range b.areas {
		area.Close()
	}
	clear(b.areas)
}

// followRoots starts to follow the roots that are new, and returns them.
func (b *baseline) followRoots() (added []name) {
	follow := func(top name, source tree.Source) {
		if b.areas[top] == nil {
			b.areas[top] = b.follow(top, source)
			if top == "." {
				b.areas[top].Expect(len(b.nodes) * 5 / 4)
			}
			added = append(added, top)
		}
	}
	for _, root := range b.roots() {
		follow(name(root.Shown(".")), root)
	}
	if len(added) == 0 {
		return nil
	}
	b.dirs = appendNew(b.dirs, b.addedDirs()...)
	b.repos = appendNew(b.repos, b.distantRepos()...)
	for _, repo := range b.repos {
		follow(repo, tree.Unfiltered(repo))
	}
	if b.classes != nil {
		for path, n := range b.nodes {
			b.classOf(path, n) // while the old rules are at hand
		}
	}
	b.classes = b.newClassifier(b.repos)
	return added
}

// classOf returns a node's class under the rules as they were last read.
func (b *baseline) classOf(path name, n *node) class {
	if n.unclassed {
		n.class = b.classes.of(path, n.IsDir())
		n.unclassed = false
	}
	return n.class
}

// walksBuildOutput reports whether each refresh has to walk through build output.
func (b *baseline) walksBuildOutput() bool {
	for top, area := range b.areas {
		if b.reach != allDirs || !area.Blind() {
			continue
		}
		for path, n := range b.nodes {
			if n.IsDir() && n.class == built && path.Within(top) {
				return true
			}
		}
	}
	return false
}

// unwatched returns the directories that are not looked into. The nil *baseline has none.
func (b *baseline) unwatched() (dirs []name) {
	if b == nil || b.reach == allDirs {
		return nil
	}
	for path, n := range b.nodes {
		if n.closed {
			dirs = append(dirs, path)
		}
	}
	return dirs
}

func (b *baseline) follow(top name, source tree.Source) *tree.Follower {
	return tree.Follow(source, func(rel string, kind workspace.Kind) (report, enter bool) {
		if b.found.Add(1) > int64(b.options.MaxPaths) {
			b.stopWalk(errTooMany)
		}
		return true, kind == workspace.Dir && b.enters(top.Child(rel))
	})
}

// enters reports whether a directory is looked into. One that is, stays so: else a
// command could add a rule, and delete what it then covers unnoticed.
func (b *baseline) enters(dir name) bool {
	if n := b.nodes[dir]; b.reach == allDirs || n != nil && n.IsDir() && !n.closed && !n.unclassed {
		return true
	}
	class := b.classes.of(dir, true)
	return class != built && (class != ignored || b.reach != noIgnoredDirs)
}

// refresh brings the nodes up to date, and returns what has changed.
func (b *baseline) refresh(ctx context.Context, progress func(string)) (findings, error) {
	// Another process may have dropped contents that only this one needs.
	if b.store.Refresh() == nil {
		b.lastID = b.store.NextID() - 1
		b.store.Rescue(b.unrecorded)
	}
	s := &scan{baseline: b, findings: findings{changes: changeSet{}}, quiet: b.followRoots(), progress: progress}
	for top, area := range b.areas {
		if err := s.update(ctx, top, area); err != nil {
			return findings{}, err
		}
	}
	s.addHardLinks()
	if version := b.store.Version(); version != b.checked {
		b.checked = version
		s.addUnstored()
	}
	if err := s.read(ctx); err != nil {
		return findings{}, err
	}
	if len(s.quiet) == 0 && (s.rulesChanged || b.classes.outdated()) {
		if err := s.applyNewRules(ctx); err != nil {
			return findings{}, err
		}
	}
	if len(b.nodes) > b.options.MaxPaths {
		return findings{}, errTooMany
	}
	return s.findings, nil
}

func (b *baseline) storedSize(s state) int64 {
	if !s.IsFile() {
		return 0
	}
	if size := b.store.Size(s.Hash); size > 0 {
		return int64(size)
	}
	id := s.Hash
	if !s.IsHashed() {
		id = s.StandIn()
	}
	size, shared := b.store.Files().Size(id)
	if shared {
		return 1
	}
	return size
}

func (b *baseline) wantsCopy(path name, n *node) bool {
	switch class := b.classOf(path, n); {
	case !n.IsFile() || class == built && b.classes.surelyBuilt(path):
		return false
	case class == ignored, class == built:
		return n.Size <= largestIgnored
	}
	return n.Size <= workspace.MaxFileSize || isGitObject(path, b.repos)
}

func (b *baseline) ids() []hash { return idsOf(b.nodes) }

func idsOf(nodes map[name]*node) (ids []hash) {
	for _, n := range nodes {
		if n.IsHashed() {
			ids = append(ids, n.Hash)
		} else if n.IsFile() && n.stored > 0 {
			ids = append(ids, n.StandIn())
		}
	}
	return ids
}
