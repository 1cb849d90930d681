package history

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/confine/writes"
	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/history/disk"
)

// hearing is the part of a recording that only a heard command needs.
type hearing struct {
	// classes judges by the ignore rules as they were. It is nil until a write is heard.
	classes *classifier
	// hardLinks holds the names of the files that have several, once one has changed.
	hardLinks map[fileID][]name
	// arrivals are paths to which something from outside is being moved.
	arrivals []name
	// cutAt is how many touches it may hold in memory.
	cutAt int
	// missed means that a write could not be followed.
	missed bool
	// movesUnseen means that the command may have put files in places without their being heard of.
	movesUnseen bool
	// While mayPostpone, a large copy is left in postponed, to be made without the lock.
	mayPostpone bool
	postponed   *largeFile
	// While a write is being heard, by is its system call, and held is set.
	by   writes.Call
	held *disk.HeldDir
}

type largeFile struct {
	path name
	seen disk.Seen
}

// fate is what a write may do to the file at a path.
type fate uint8

const (
	spared      fate = iota // its contents stay, though perhaps under another name
	removed                 // it loses this name
	carriedOff              // it gets a name where its changes are not heard
	overwritten             // its contents change
)

// Before implements writes.Listener. It keeps what the write may destroy.
func (r *Recording) Before(event writes.Event) {
	large := r.hear(event, nil, hash{})
	if large == nil {
		return
	}
	id, _ := r.copyWhole(r.gently(large.path)) // the second hearing deals with a failure
	r.hear(event, large, id)
}

// Unheard implements writes.Listener.
func (r *Recording) Unheard() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.missed = true
	r.movesUnseen = true
}

// hear handles an event, unless it returns a file to be copied first. The second
// time it is given that file, and the copy's id.
func (r *Recording) hear(event writes.Event, copied *largeFile, id hash) *largeFile {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.done {
		return nil
	}
	if id != (hash{}) {
		r.noteCopy(copied.seen, id)
	}
	r.mayPostpone = copied == nil
	r.postponed = nil
	if len(r.touched) >= r.cutAt {
		r.cut(nil)
		r.cutAt = len(r.touched) + r.options.MaxPaths/5
	}
	r.prepare()
	r.admitArrivals()

	r.by = event.By
	r.held = new(disk.HeldDir)
	defer func() {
		r.held.Close()
		r.held = nil
		r.by = writes.Call{}
	}()
	path, to := r.nameOf(event.Path), r.nameOf(event.To)
	switch event.Op {
	case writes.Write:
		r.alter(path, overwritten)
	case writes.Metadata:
		r.alter(path, spared)
	case writes.Create:
		if path != "" {
			r.noteNew(r.touch(path, disk.Seen{}, spared))
		}
	case writes.Remove:
		if seen, ok := r.glance(path); ok && seen.Exists() && !r.isOwnSocket(path, seen) {
			r.touch(path, seen, removed).leaves = true
		}
	case writes.Link, writes.RenameNew:
		if seen, _ := r.look(to); !seen.Exists() {
			r.move(path, to, spared)
		}
	case writes.Rename:
		r.move(path, to, removed)
	case writes.Exchange:
		r.move(path, to, spared)
		r.move(to, path, spared)
	}
	r.mayPostpone = false
	return r.postponed
}

// isOwnSocket reports whether a socket has appeared since the command began. Binding
// one is not heard, so its removal would look like the loss of something older.
func (r *Recording) isOwnSocket(path name, seen disk.Seen) bool {
	isSocket := seen.Kind == workspace.Special && !seen.FIFO
	return isSocket && r.touched[path] == nil && seen.Ctime > r.began-int64(quickTick)
}

// prepare learns where things are, before the command's first write moves them.
func (r *Recording) prepare() {
	if r.classes != nil {
		return
	}
	if len(r.written) > 0 && r.store.Refresh() != nil { // another process may have dropped them
		clear(r.written)
	}
	for _, dir := range r.addedDirs() {
		r.addDir(dir)
	}
	r.header.Repos = appendNew(r.header.Repos, r.distantRepos()...)
	r.classes = r.newClassifier(r.header.Repos)
}

func (r *Recording) addDir(dir name) {
	if !slices.Contains(r.header.Dirs, dir) {
		r.header.Dirs = append(r.header.Dirs, dir)
		r.noteHeader()
	}
}

// nameOf returns the name of a path that the history keeps, or "". It notes one
// that lies beyond every root.
func (r *Recording) nameOf(abs string) name {
	const mostOutside = 10_000
	if abs == "" {
		return ""
	}
	text, inside := r.ws.Name(abs)
	path := name(text)
	switch {
	case inside && r.hides(path):
		return ""
	case inside && path.IsAbs() && !slices.ContainsFunc(r.header.Dirs, path.Within): // it was granted meanwhile
		root, _ := r.ws.Split(text)
		r.addDir(name(root.Root()))
	}
	if inside || slices.ContainsFunc(r.header.Repos, path.Within) {
		return path
	}
	if _, known := r.outside[path]; !known && len(r.outside) < mostOutside {
		seen, _ := r.gently(path).Look() // what cannot be seen counts as absent
		r.outside[path] = seen
		r.noteOutside(path, seen.State)
	}
	return ""
}

// near is gently for the paths of the write that is being heard.
func (r *Recording) near(path name) disk.Path {
	return disk.Path{Workspace: r.ws, Name: path, Held: r.held}
}

func (r *Recording) look(path name) (seen disk.Seen, ok bool) {
	if path == "" {
		return seen, false
	}
	seen, err := r.near(path).Look()
	r.missed = r.missed || err != nil && !errors.Is(err, unix.ENAMETOOLONG)
	return seen, err == nil
}

// glance is look for a path that the event names, which the supervisor has just resolved.
func (r *Recording) glance(path name) (seen disk.Seen, ok bool) {
	if path == "" {
		return seen, false
	}
	if seen, err := r.gently(path).Glance(); err == nil {
		return seen, true
	}
	return r.look(path)
}

// alter handles a change to a file itself, which shows under all its names.
func (r *Recording) alter(path name, what fate) {
	t := r.touched[path]
	if t != nil && what == overwritten {
		r.noteRevisited(t)
	}
	if t != nil && t.isNew && !t.Settled { // as when tar sets a mode
		t.contended = true
		t.heard(r.by)
		r.noteActivity(t)
		return
	}
	seen, ok := r.look(path)
	futile := what == overwritten && seen.Exists() && !seen.IsFile() || what == spared && !seen.Exists()
	if !ok || futile || r.isOwnSocket(path, seen) {
		return
	}
	t = r.touch(path, seen, what)
	if !seen.Exists() {
		r.noteNew(t)
	}
	if !seen.Linked || isBulk(t.change, r.header.Repos) {
		return
	}
	if r.hardLinks == nil {
		r.hardLinks = r.findHardLinks()
	}
	id := fileID{seen.Device, seen.Inode}
	for _, other := range r.hardLinks[id] {
		if twin, ok := r.look(other); ok && other != path && id == (fileID{twin.Device, twin.Inode}) {
			r.touch(other, twin, what)
		}
	}
}

// findHardLinks lists the files of every root that have several names.
func (h *History) findHardLinks() map[fileID][]name {
	var mu sync.Mutex
	links := make(map[fileID][]name)
	h.walk(func(path name, st *unix.Stat_t) {
		if workspace.KindOf(st) == workspace.File && st.Nlink > 1 {
			id := fileID{uint64(st.Dev), st.Ino} //nolint:unconvert // 32 bits on macOS
			mu.Lock()
			defer mu.Unlock()
			links[id] = append(links[id], path)
		}
	})
	return links
}

// walk visits all that is in the roots, on several goroutines.
func (h *History) walk(visit func(name, *unix.Stat_t)) {
	for _, root := range h.roots() {
		visitor := func(e *tree.Entry) bool {
			var st unix.Stat_t
			if e.Stat(&st) == nil {
				visit(name(root.Shown(e.Path)), &st)
			}
			return true
		}
		walk := tree.Walk{NewVisitor: func() tree.Visitor { return visitor }, Unreadable: func(string) {}}
		_ = walk.RunAll(context.Background(), root, ".") // what cannot be listed is done without
	}
}

// move handles a rename or a link. Either end is "" if the history does not keep it.
func (r *Recording) move(from, to name, displaced fate) {
	source, sourceKept := r.look(from)
	target, targetKept := r.look(to)
	if sourceKept && !source.Exists() {
		return
	}
	if targetKept {
		r.touch(to, target, displaced).expectFile(source.Inode)
	}
	if !sourceKept {
		if targetKept {
			r.touched[to].expectAnyFile()
			r.arrivals = append(r.arrivals, to)
		}
		return
	}
	if targetKept {
		moved := r.touch(from, source, spared)
		if arrival := r.touched[to]; arrival != nil && arrival.lender == nil { // its descriptor follows the file
			arrival.lender = moved.lender
		}
	} else {
		r.touch(from, source, carriedOff)
	}
	if !source.IsDir() {
		return
	}
	children, err := r.gently(from).List()
	if err != nil {
		r.unsaved = append(r.unsaved, from)
		r.movesUnseen = true
	}
	for _, child := range children {
		if r.hides(from.Child(child)) {
			continue
		}
		inner := to.Child(child)
		if !targetKept || r.hides(inner) {
			inner = ""
		}
		r.move(from.Child(child), inner, spared)
	}
}

// admitArrivals takes all that is in a directory from outside for new.
func (r *Recording) admitArrivals() {
	r.arrivals = slices.DeleteFunc(r.arrivals, func(path name) bool {
		t := r.touched[path]
		seen, _ := r.look(path)
		if t != nil && seen.Inode == t.last.Inode {
			return time.Since(t.heardAt) > patience // it has not arrived yet, or never will
		}
		if t != nil && seen.IsDir() {
			r.admitBelow(path)
		}
		return true
	})
}

func (r *Recording) admitBelow(dir name) {
	children, err := r.gently(dir).List()
	if err != nil { // what it holds stays when it is undone
		r.movesUnseen = true
	}
	for _, child := range children {
		path := dir.Child(child)
		seen, ok := r.look(path)
		if !ok || r.hides(path) {
			continue
		}
		t := r.touched[path]
		if t == nil {
			t = r.newTouch(path, disk.Seen{})
		}
		t.unsettle()
		t.expectAnyFile()
		r.note(t)
		if seen.IsDir() {
			r.admitBelow(path)
		}
	}
}

// touch makes a path the recording's, and keeps what stands there as its fate requires.
func (r *Recording) touch(path name, seen disk.Seen, what fate) *touch {
	t := r.touched[path]
	if t != nil {
		r.noteRevisited(t)
	}
	if t != nil && !t.Settled && r.replacedByOthers(t, seen) {
		r.fixAfter(t, seen)
	}
	if t != nil && t.Settled && r.changedByOthers(t, seen) {
		r.cut(map[name]bool{path: true})
		r.prepare()
		t = nil
	}
	switch {
	case t == nil:
		lender := r.release(r, path, seen.IsDir())
		if lender != nil {
			seen, _ = r.look(path)
		}
		t = r.newTouch(path, seen)
		t.lender = lender
		t.expectOnly(seen.Inode)
		r.note(t)
	case t.Settled:
		t.unsettle()
		t.expectOnly(seen.Inode)
		t.contended = true
		r.note(t)
	default:
		t.contended = true
	}
	t.heard(r.by)
	t.isNew = false
	t.leaves = false
	t.last = seen.Stamp()
	t.opened = t.opened || what == overwritten
	r.noteActivity(t)
	if seen.IsFile() {
		r.keep(path, seen, what)
	}
	return t
}

func (r *Recording) changedByOthers(t *touch, seen disk.Seen) bool {
	if seen.Stamp() == t.last {
		return false
	}
	f := r.newFinder(false)
	f.learn(t.Path, seen.State)
	return !f.same(t.After, seen.State)
}

func (r *Recording) newTouch(path name, seen disk.Seen) *touch {
	t := &touch{first: seen.Stamp(), last: seen.Stamp(), device: seen.Device}
	now := time.Now()
	t.change = change{Path: path, Before: seen.State, Class: r.classes.of(path, seen.IsDir()), Heard: now.UnixMicro()}
	if seen.HasContents() && isControl(path, r.header.Repos) {
		t.Fresh = r.mayBePlanted(path, seen)
	}
	if len(r.touched) == 0 {
		r.header.Began = now.UTC()
	}
	r.touched[path] = t
	if contents, known := r.written[seen.Stamp()]; known && !seen.Linked && r.store.Size(contents) > 0 {
		t.Before.Hash = contents
	} else if seen.IsFile() {
		id := fileID{seen.Device, seen.Inode}
		r.unkept[id] = append(r.unkept[id], t)
	}
	return t
}

// keep saves the file at path, if it is one whose old contents are still needed.
func (r *Recording) keep(path name, seen disk.Seen, what fate) {
	id := fileID{seen.Device, seen.Inode}
	waiting := r.unkept[id]
	if len(waiting) == 0 {
		return
	}
	first := waiting[0]
	bulk := isBulk(first.change, r.header.Repos)
	// A link is no copy: it changes with the file's other names, and through open descriptors.
	linkWillDo := !isControl(first.Path, r.header.Repos) && (bulk || !first.Before.Linked)
	switch {
	case what == spared:
		if isSmall(seen.State) && !bulk {
			r.keepCopy(path, seen)
		}
	case what == overwritten:
		if !r.keepCopy(path, seen) {
			r.stopWaiting(id)
		}
	case what == removed && linkWillDo && (bulk || r.near(path).Writers() != disk.HasWriters):
		_ = r.keepLink(path, waiting) || r.keepCopy(path, seen)
	default:
		_ = r.keepCopy(path, seen) || r.keepLink(path, waiting)
	}
}

func (r *Recording) keepLink(path name, waiting []*touch) bool {
	if r.link(r.near(path), waiting[0].Before) != nil {
		return false
	}
	for _, t := range waiting {
		t.linked = true
	}
	return true
}

// keepCopy reports whether the copy was made, or has been postponed.
func (r *Recording) keepCopy(path name, seen disk.Seen) bool {
	if r.mayPostpone && !isSmall(seen.State) && !r.hasCopy(seen) && r.mayCopy(seen.Size) {
		r.postponed = &largeFile{path, seen}
		return true
	}
	id := fileID{seen.Device, seen.Inode}
	// The journal must name the copy before another process can trim the store.
	err := r.locked(func() error {
		contents, err := r.copy(r.gently(path), seen)
		if err != nil {
			return err
		}
		for _, t := range r.unkept[id] {
			t.Before.Hash = contents
			r.note(t)
		}
		return nil
	})
	if err == nil {
		r.stopWaiting(id)
	}
	return err == nil
}

// stopWaiting also drops a link to the file, which is about to be of no use.
func (r *Recording) stopWaiting(id fileID) {
	for _, t := range r.unkept[id] {
		if t.linked || t.Before.Linked {
			r.store.Files().Remove(t.Before.StandIn())
			t.linked = false
		}
	}
	delete(r.unkept, id)
}
