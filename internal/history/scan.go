package history

import (
	"context"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
)

// scan is one comparison of the tree with the disk.
type scan struct {
	*tracker
	ctx   context.Context
	err   error
	since int64 // when the scan before began; 0 for none
	// whole scans look at everything, and linked ones have met a hard link.
	whole, linked bool
	buf           []byte
	prefetched    map[*directory]listing

	changes  changeSet
	toRead   []*reading
	leaving  []*node // tracked until now, and ignored from now on
	entering []*node // the other way round
	// What the saved files that changed or disappeared were.
	goneInodes map[uint64]bool
	goneHashes map[hash]bool
	goneSizes  map[int64]bool // of unsaved ones
}

// events looks at the entries of a directory that the watcher has named.
func (s *scan) events(dir *directory, names map[string]tree.Events) {
	switch {
	case dir.removed:
		return
	case dir.ignored:
		for name := range names {
			if rel := dir.path + "/" + name; !s.ws.Hides(rel) {
				s.changes.addUnsaved(rel)
			}
		}
		return
	}
	if s.whole || dir.scanned == s.scans {
		return
	}
	if names[tree.IgnoreFile]|names[".git"] != 0 {
		s.directory(dir, false, false)
		return
	}
	fd, err := s.ws.OpenDir(dir.path)
	if err != nil {
		return // its parent has an event too
	}
	defer unix.Close(fd)
	for name := range names {
		s.entry(fd, dir, name, nil, false, false)
	}
}

// directory compares all that lies below dir. If leaving, only what was tracked
// is looked at. If quiet, what is found is not a change.
func (s *scan) directory(dir *directory, leaving, quiet bool) {
	if s.err == nil {
		if s.err = s.ctx.Err(); s.count > maxTracked {
			s.err = errTooMany
		}
	}
	if s.err != nil {
		return
	}
	l, prefetched := s.prefetched[dir]
	delete(s.prefetched, dir)
	fd, err := s.ws.OpenDir(dir.path)
	if err != nil {
		if s.since == 0 { // the cache lacks modes, and may be out of date
			for name := range dir.children {
				s.remove(dir, name, true)
			}
		}
		return // what it held stays as it was last seen
	}
	defer unix.Close(fd)
	if s.buf == nil {
		s.buf = make([]byte, 32<<10)
	}
	if !prefetched {
		s.cursor.Watch(dir.path, fd)
		if l, err = readListing(fd, s.buf, len(dir.children)); err != nil {
			return
		}
	}
	dir.scanned = s.scans
	dir.rules = s.rules.Enter(dir.inherited, fd, dir.path)
	for i, name := range l.names {
		var known *unix.Stat_t
		if prefetched {
			known = &l.stats[i]
		}
		s.entry(fd, dir, name, known, leaving, quiet)
	}
	for name, n := range dir.children {
		if n.seen != s.scans {
			s.remove(dir, name, quiet)
		}
	}
}

// watchIgnored watches a directory that is not listed, to name what changes in it.
func (t *tracker) watchIgnored(dir *directory) {
	if t.cursor.Blind() {
		return
	}
	if fd, err := t.ws.OpenDir(dir.path); err == nil {
		t.cursor.Watch(dir.path, fd)
		unix.Close(fd)
	}
}

// entry compares one entry of a directory. known is its stat, or nil.
func (s *scan) entry(dirFD int, dir *directory, base string, known *unix.Stat_t, leaving, quiet bool) {
	rel, n := workspace.Join(dir.path, base), dir.children[base]
	if s.ws.Hides(rel) || n != nil && n.seen == s.scans && n.dir == nil {
		return
	}
	var st unix.Stat_t
	if known != nil {
		st = *known
	} else if err := unix.Fstatat(dirFD, base, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		if n != nil && workspace.IsMissing(err) {
			s.remove(dir, base, quiet)
		} else if n != nil {
			n.seen = s.scans
		}
		return
	}
	kind := workspace.KindOf(&st)
	if n != nil && n.Kind != kind {
		s.remove(dir, base, quiet)
		n = nil
	}
	ignored := leaving || kind == workspace.Special || dir.rules.Ignores(rel, kind == workspace.Dir)
	if n == nil {
		n = &node{ignored: ignored}
		dir.children[base] = n
		s.count++
	}
	if n.seen = s.scans; base == ".git" { // only its loss is worth naming
		n.Kind, n.ignored = kind, true
		return
	}
	if kind == workspace.Dir && n.dir == nil {
		n.dir = newDirectory(rel)
	}
	if n.ignored {
		now, linked := tree.StampOf(&st), st.Nlink > 1 && kind == workspace.File
		if s.linked = s.linked || now != n.Stamp && (linked || n.linked); !quiet && (now.Inode != n.Inode || now.Size != n.Size || now.Mtime != n.Mtime) {
			s.changes.addUnsaved(rel)
			s.noteGone(n)
		}
		if ignored {
			if n.Kind, n.Stamp, n.linked = kind, now, linked; n.dir != nil {
				n.dir.ignored = true
				s.watchIgnored(n.dir)
			} else if kind == workspace.File {
				s.ignoredFiles[n] = name(rel)
			}
			return
		}
		// It existed all along, so it must not pass for something that was added.
		n.ignored, n.racy, quiet = false, true, true
		s.entering = append(s.entering, n)
	} else if ignored {
		if s.leaving = append(s.leaving, n); kind == workspace.File {
			s.ignoredFiles[n] = name(rel)
		}
	}

	if kind != workspace.Dir {
		s.file(dirFD, rel, base, n, &st, quiet)
		return
	}
	before := n.state
	if n.state, n.Stamp = (state{Kind: kind, Mode: workspace.ModeOf(&st)}), tree.StampOf(&st); !quiet {
		s.changes.add(change{Path: name(rel), Before: before, After: n.state})
	}
	n.dir.inherited, n.dir.ignored = dir.rules, false
	s.directory(n.dir, ignored, quiet)
}

// remove forgets an entry that has disappeared.
func (s *scan) remove(dir *directory, base string, quiet bool) {
	n, rel := dir.children[base], workspace.Join(dir.path, base)
	delete(dir.children, base)
	delete(s.ignoredFiles, n)
	s.count--
	s.linked, s.unsynced = s.linked || n.linked, s.unsynced || !n.ignored
	if n.dir != nil {
		for child := range n.dir.children {
			s.remove(n.dir, child, quiet)
		}
		n.dir.removed = true
		s.cursor.Unwatch(rel)
	}
	s.noteGone(n)
	switch {
	case quiet:
	case n.ignored:
		s.changes.addUnsaved(rel)
	default:
		s.changes.add(change{Path: name(rel), Before: n.state})
	}
	s.setStored(n, 0)
}

func (t *tracker) setStored(n *node, size uint32) {
	t.held, n.stored = t.held+int64(size)-int64(n.stored), size
}

// finish records what was read, and lets go of what is now ignored.
func (s *scan) finish() {
	s.findCopies()
	for _, n := range s.entering {
		delete(s.ignoredFiles, n)
	}
	for _, r := range s.toRead {
		if !r.quiet {
			s.changes.add(change{Path: name(r.path), Before: r.before, After: r.node.state, Sole: s.isSole(r), CopyOf: r.copyOf})
		}
	}
	for _, n := range s.leaving {
		if n.dir != nil {
			for child := range n.dir.children {
				s.remove(n.dir, child, true)
			}
			n.dir.ignored = true
		}
		n.ignored, n.state = true, state{Kind: n.Kind}
		s.setStored(n, 0)
	}
	if s.since == 0 {
		s.vanished = nil // they were the cache's
	}
}
