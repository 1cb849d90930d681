package history

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/history/disk"
	"example.com/loomtools/internal/history/gitloss"
)

// scan is one refresh.
type scan struct {
	*baseline
	findings
	progress func(string)
	// quiet lists directories whose contents were there all along, and are no change.
	quiet        []name
	toRead       map[name]bool
	rulesChanged bool
	// linked holds the inodes of files with several names that lost one.
	linked []uint64
}

func (s *scan) isQuiet(path name) bool {
	return slices.ContainsFunc(s.quiet, func(dir name) bool { return path != dir && path.Within(dir) })
}

// update learns from one area's follower which paths are gone, and which need reading.
func (s *scan) update(ctx context.Context, top name, area *tree.Follower) error {
	ctx, s.stopWalk = context.WithCancelCause(ctx)
	defer s.stopWalk(nil)
	s.found.Store(0)
	update, err := area.Update(ctx)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		return nil //nolint:nilerr // a root that cannot be listed stays as it was last seen
	}

	stale := s.staleNodes(top, update)
	if update.Rescan {
		s.rescans++
	}
	if slices.Contains(s.quiet, top) && !slices.Contains(s.repos, top) {
		s.pinRules(top, update.Found)
	}
	// In a large tree, finding the nodes takes longer than comparing them.
	known := make([]*node, len(update.Found))
	inParallel(context.WithoutCancel(ctx), len(known), func(i int, _ *buffers) { known[i] = s.nodes[top.Child(update.Found[i].Path)] })
	unmet := len(s.nodes)
	var unreadable []name
	for i, found := range update.Found {
		path := top.Child(found.Path)
		if found.Unreadable {
			unreadable = append(unreadable, path)
			continue
		}
		n := known[i]
		if n != nil && n.closed && found.Kind == workspace.Dir {
			s.quiet = append(s.quiet, path)
		}
		hadEvent := stale[path]
		delete(stale, path)
		if n == nil && s.adopt(path, found) {
			continue
		}
		if n == nil || hadEvent || !n.matches(found) {
			s.queue(path)
		}
		if n != nil {
			n.rescan = s.rescans
			unmet--
		}
		switch {
		case n == nil || !n.unclassed:
		case n.IsDir():
			n.closed = !s.enters(path)
			s.classOf(path, n)
		case gitloss.IsIndex(path.Base()):
			s.classOf(path, n) // this reads what is tracked, before a command can change it
		}
	}
	if update.Rescan && unmet > 0 {
		for path, n := range s.nodes {
			if n.rescan != s.rescans && path.Within(top) {
				stale[path] = false
			}
		}
	}
	for path := range stale {
		if !slices.ContainsFunc(unreadable, path.Within) {
			s.remove(path)
		}
	}
	return nil
}

// pinRules fixes the ignore rules of a whole root as they are now. The nodes from the
// cache get their class only when they change, and by then the rules may have.
func (s *scan) pinRules(top name, all []tree.Found) {
	shaped := make(map[name]bool)
	for _, found := range all {
		if path := name(found.Path); tree.ShapesRules(path.Base()) {
			shaped[path.Parent()] = true
		}
	}
	s.classes.pin(top, true)
	for _, found := range all {
		if found.Kind == workspace.Dir {
			s.classes.pin(top.Child(found.Path), shaped[name(found.Path)])
		}
	}
}

// adopt makes a node of build output that was there all along from what the walk saw.
// There may be very much of it, and none is copied.
func (s *scan) adopt(path name, found tree.Found) bool {
	isPlain := found.Kind == workspace.File && found.Stamp.Inode != 0 && !found.Racy
	if !isPlain || !s.isQuiet(path) || builtDir(string(path), false) == "" {
		return false
	}
	if s.classes.of(path, false) != built || !s.classes.surelyBuilt(path) {
		return false
	}
	seen := state{
		Kind: workspace.File, Mode: found.Mode, UID: found.UID, GID: found.GID, Linked: found.Linked,
		Inode: found.Stamp.Inode, Size: found.Stamp.Size, Mtime: found.Stamp.Mtime,
	}
	s.nodes[path] = &node{state: seen, ctime: found.Stamp.Ctime, class: built, rescan: s.rescans}
	return true
}

// staleNodes returns the nodes that events have made void, unless they are found again.
// Those with an event of their own are true.
func (s *scan) staleNodes(top name, update tree.Update) map[name]bool {
	stale := make(map[name]bool)
	dirs := make(map[name]bool)
	for _, dir := range update.StaleDirs {
		dirs[top.Child(dir)] = true
	}
	if len(dirs) > 0 {
		for path := range s.nodes {
			for dir := range path.Parents {
				if dirs[dir] {
					stale[path] = false
				}
			}
		}
	}
	for _, rel := range update.Stale {
		if s.nodes[top.Child(rel)] != nil {
			stale[top.Child(rel)] = true
		}
	}
	return stale
}

func (s *scan) queue(path name) {
	if s.toRead == nil {
		s.toRead = make(map[name]bool)
	}
	s.toRead[path] = true
}

func (s *scan) remove(path name) {
	n := s.nodes[path]
	if n.closed && !s.isQuiet(path) {
		s.unsaved = append(s.unsaved, path)
	}
	s.replace(path, &node{})
	delete(s.nodes, path)
}

// replace notes the change from the node at a path to another.
func (s *scan) replace(path name, now *node) {
	old := s.nodes[path]
	if old == nil {
		old = &node{class: now.class}
	}
	s.nodes[path] = now
	s.held += now.stored - old.stored
	s.unsynced = s.unsynced || old.isCached() || now.isCached()
	if old.Linked && !now.SameFile(old.state) {
		s.linked = append(s.linked, old.Inode)
	}
	if s.isQuiet(path) || plainlySame(old.state, now.state) {
		return
	}
	class := s.classOf(path, old)
	s.rulesChanged = s.rulesChanged || tree.ShapesRules(path.Base())
	// git only renews the time of an object that it would write again.
	renewed := class == inGit && old.Inode == now.Inode && old.Size == now.Size && isGitObject(path, s.repos)
	if !renewed {
		s.changes.add(change{Path: path, Before: old.state, After: now.state, Class: class})
	}
}

// addHardLinks queues the other names of the files that changed: a write through
// one name raises no event for the others.
func (s *scan) addHardLinks() {
	inodes := make(map[uint64]bool)
	for _, inode := range s.linked {
		inodes[inode] = true
	}
	for path := range s.toRead {
		if s.isQuiet(path) || isGitObject(path, s.repos) {
			continue
		}
		if n := s.nodes[path]; n != nil && n.Linked {
			inodes[n.Inode] = true
		}
		if seen, _ := s.gently(path).Look(); seen.Linked {
			inodes[seen.Inode] = true
		}
	}
	if len(inodes) == 0 {
		return
	}
	for path, n := range s.nodes {
		if n.IsFile() && inodes[n.Inode] {
			s.queue(path)
		}
	}
}

// addUnstored queues the files that should have a copy, and lack one.
func (s *scan) addUnstored() {
	paths, nodes := make([]name, 0, len(s.nodes)), make([]*node, 0, len(s.nodes))
	for path, n := range s.nodes {
		paths = append(paths, path)
		nodes = append(nodes, n)
	}
	var held atomic.Int64
	var mu sync.Mutex
	inParallel(context.Background(), len(nodes), func(i int, _ *buffers) {
		n := nodes[i]
		n.stored = s.storedSize(n.state)
		held.Add(n.stored)
		if n.stored == 0 && s.wantsCopy(paths[i], n) {
			mu.Lock()
			defer mu.Unlock()
			s.queue(paths[i])
		}
	})
	s.held = held.Load()
}

// read looks at the queued paths, and saves their contents.
func (s *scan) read(ctx context.Context) error {
	if len(s.toRead) == 0 {
		return nil
	}
	// If room runs out, what may be build output goes without a copy, and not the sources.
	var paths, output []name
	for _, path := range slices.Sorted(maps.Keys(s.toRead)) {
		if builtDir(string(path), false) != "" && s.classes.of(path, false) == built {
			output = append(output, path)
		} else {
			paths = append(paths, path)
		}
	}
	paths = append(paths, output...)
	s.toRead = nil
	fresh := make([]*node, len(paths))
	began := tree.Clock()
	p := &packer{History: s.History, room: s.options.Cap/2 - s.held} // the other half is for the changes
	reported := time.Now()
	p.each(ctx, len(paths), func(i int, b *buffers) {
		fresh[i] = s.readOne(paths[i], p, b)
		p.mu.Lock()
		defer p.mu.Unlock()
		if s.progress != nil && time.Since(reported) > 500*time.Millisecond {
			s.progress(fmt.Sprintf("Saving the workspace for undo: %d of %d files", i, len(paths)))
			reported = time.Now()
		}
	})
	for i, n := range fresh {
		if n != nil {
			n.racy = n.stamp().Racy(began)
			s.accept(paths[i], n, p)
		}
	}
	return ctx.Err()
}

// readOne returns nil for a path that has gone again, of which an event follows.
func (s *scan) readOne(path name, p *packer, b *buffers) *node {
	seen, err := disk.Path{Workspace: s.ws, Name: path, Held: &b.dir}.Look()
	if err != nil || !seen.Exists() {
		return nil
	}
	n := &node{state: seen.State, ctime: seen.Ctime, class: s.classes.of(path, seen.IsDir())}
	n.closed = seen.IsDir() && !s.enters(path)
	if old := s.nodes[path]; old != nil && old.IsHashed() && !old.racy && old.stamp() == n.stamp() && old.stored > 0 {
		n.Hash = old.Hash
		return n
	}
	isObject := n.class == inGit && isGitObject(path, s.repos)
	// A change that does not fit is still hashed, so that undo can tell whose it is.
	if s.wantsCopy(path, n) && !isObject && (p.hasRoom() || !s.isQuiet(path) && n.class != built) {
		p.read(s.gently(path), &n.state, true, b)
	}
	return n
}

func (s *scan) accept(path name, n *node, p *packer) {
	wanted := s.wantsCopy(path, n)
	if wanted && n.class == inGit && isGitObject(path, s.repos) && s.storedSize(n.state) == 0 {
		// git never changes an object, so for these a link is as good as a copy.
		k := keeper{History: s.History, room: p.room}
		if k.link(s.gently(path), n.state) != nil {
			_ = s.store.Locked(func() (err error) { // it counts as overflow below
				n.Hash, err = k.copy(s.gently(path), disk.Seen{State: n.state, Ctime: n.ctime})
				k.account()
				return err
			})
		}
		p.room = k.room
	}
	n.stored = s.storedSize(n.state)
	old := s.nodes[path]
	if wanted && n.class != built && n.stored == 0 && p.room <= 0 && (old == nil || old.stamp() != n.stamp()) {
		s.overflow++
	}
	s.replace(path, n)
}

// applyNewRules classifies every node anew. The changes keep their old classes, but
// for new paths, which had none.
func (s *scan) applyNewRules(ctx context.Context) error {
	s.classes = s.newClassifier(s.repos)
	opened := false
	for path, n := range s.nodes {
		n.class = s.classes.of(path, n.IsDir())
		n.unclassed = false
		if c, changed := s.changes[path]; changed && !c.Before.Exists() {
			c.Class = n.class
			s.changes[path] = c
		}
		opened = opened || n.closed && s.enters(path)
	}
	if opened {
		s.close()
		s.quiet = s.followRoots()
		for top, area := range s.areas {
			if err := s.update(ctx, top, area); err != nil {
				return err
			}
		}
		for path, n := range s.nodes {
			n.closed = n.closed && !s.enters(path)
		}
	}
	s.addUnstored()
	return s.read(ctx)
}
