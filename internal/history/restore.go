package history

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/history/disk"
	"example.com/loomtools/internal/history/store"
)

// afterEffect runs after each change to the tree. Tests kill the process from it.
var afterEffect = func() {}

// syncFileSystem is left out by tests, since it waits for every other program's writes too.
var syncFileSystem = disk.Sync

// mostSynced is how many files are synced one by one. For more, one sync of the
// file system is quicker.
const mostSynced = 16

// restorer turns paths from one state into another. It needs no backups in the tree,
// since it first sets aside in the store what it will displace, so removing can come
// first, and going back is the same work the other way round. The store must be locked.
type restorer struct {
	*finder
	keeper keeper
	repos  []name
	// moves is sorted by path.
	moves []*move
	// lenient goes on after an error, as a rollback must.
	lenient bool

	// parked holds the links that it made in the store.
	parked map[hash]bool
	// renamed means that setting aside gave some contents a new id.
	renamed bool
	// twins holds where a file with several names has been restored, by its stand-in.
	twins  map[hash]name
	inodes map[uint64][]name

	// partial paths lack their owner or an attribute, and unkept ones are gone for good.
	partial, unkept []name
}

type move struct {
	target
	path name
}

func (f *finder) newRestorer(repos []name) *restorer {
	return &restorer{finder: f, keeper: f.newKeeper(), repos: repos, parked: make(map[hash]bool), twins: make(map[hash]name)}
}

func (r *restorer) account() { r.keeper.account() }

func (r *restorer) changes() []change {
	changes := make([]change, len(r.moves))
	for i, m := range r.moves {
		changes[i] = change{Path: m.path, Before: m.now.State, After: m.want, Class: m.class}
	}
	return changes
}

// outcome is changes, with the new states as they have turned out.
func (r *restorer) outcome() []change {
	changes := r.changes()
	for i, c := range changes {
		if !c.After.Exists() {
			continue
		}
		if seen, err := r.path(c.Path).Look(); err == nil && seen.Kind == c.After.Kind {
			seen.Hash = c.After.Hash
			changes[i].After = seen.State
		}
	}
	return changes
}

// inPlace reports whether the file must be rewritten itself, for its other names' sake.
func (m *move) inPlace() bool {
	return m.want.Linked && m.now.IsFile() && m.now.Inode == m.want.Inode
}

// staysPut reports whether what is there needs only its metadata set. A file that
// shares that with others must be the very one that is wanted.
func (m *move) staysPut() bool {
	if m.now.Kind != m.want.Kind {
		return false
	}
	return !m.now.HasContents() || m.keepsContents && (m.now.Inode == m.want.Inode || !m.now.Linked && !m.want.Linked)
}

// setAside saves the contents that are about to be displaced, and those that are
// needed and exist only in the tree.
func (r *restorer) setAside(ctx context.Context) error {
	needed := make(map[name]bool)
	var toWrite int64
	for _, m := range r.moves {
		if !m.want.IsFile() || m.staysPut() {
			continue
		}
		from, _ := r.locate(m.want)
		needed[from.path] = true
		if from.packed || isSmall(m.want) {
			toWrite += store.RoomFor(m.want.Size)
		}
	}
	delete(needed, "")
	// On a full disk, keeping what a call made would keep the disk full.
	tight := disk.Free(r.store.Dir()) < toWrite+16<<20

	for _, m := range r.moves {
		if err := ctx.Err(); err != nil {
			return err
		}
		if !m.now.IsFile() || m.staysPut() || r.isStored(m.now.State) {
			continue
		}
		precious := m.forced || needed[m.path]
		delete(needed, m.path)
		err := errNoRoom
		if precious || !tight || m.now.Size < 64<<10 {
			err = r.keep(m, precious)
		}
		if err != nil && precious && !r.lenient {
			return r.explain(m.path, err)
		}
		if err != nil && m.class != built {
			r.unkept = append(r.unkept, m.path)
		}
	}
	for path := range needed {
		seen, err := r.path(path).Look()
		if err == nil {
			err = r.keepCopy(&move{path: path, target: target{now: seen}}, true)
		}
		if err != nil && !r.lenient {
			return r.explain(path, err)
		}
	}
	return nil
}

func (r *restorer) isStored(s state) bool {
	return slices.ContainsFunc(s.IDs(), func(id hash) bool {
		_, found := r.inStore(id)
		return found
	})
}

func (r *restorer) keep(m *move, precious bool) error {
	bulk := isBulk(change{Path: m.path, Class: m.class}, r.repos)
	prefersCopy := !bulk && (isSmall(m.now.State) || m.now.Linked)
	if m.inPlace() {
		return r.keepCopy(m, precious)
	}
	if prefersCopy && r.keepCopy(m, precious) == nil {
		return nil
	}
	if r.keeper.link(r.path(m.path), m.now.State) != nil {
		return r.keepCopy(m, precious)
	}
	r.parked[m.now.StandIn()] = true
	afterEffect()
	return nil
}

func (r *restorer) keepCopy(m *move, precious bool) error {
	if precious { // the cap does not count, since the undo depends on it
		r.keeper.room = max(r.keeper.room, m.now.Size)
	}
	id, err := r.keeper.copy(r.path(m.path), m.now)
	if err != nil {
		return err
	}
	r.renamed = r.renamed || m.now.Hash != id
	m.now.Hash = id
	r.equate(m.now.StandIn(), id)
	return nil
}

func (r *restorer) explain(path name, err error) error {
	return r.ws.Explain(r.ws.At(string(path)), err)
}

// apply removes from the bottom up, creates from the top down, and then gives
// directories their modes.
func (r *restorer) apply(ctx context.Context) error {
	var failure error
	each := func(moves []*move, do func(*move) error) {
		for _, m := range moves {
			failure = cmp.Or(failure, ctx.Err())
			if failure != nil {
				return
			}
			if err := do(m); err != nil && !r.lenient {
				failure = r.explain(m.path, err)
			}
		}
	}
	upwards := slices.Clone(r.moves)
	slices.Reverse(upwards)
	each(upwards, r.clear)
	each(r.moves, r.rewrite)
	each(r.moves, r.place)
	each(upwards, r.closeDir)
	if failure != nil || len(r.moves) <= mostSynced {
		return failure
	}
	if fd, err := r.ws.OpenDir("."); err == nil {
		_ = syncFileSystem(fd) // the history still has all the contents
		unix.Close(fd)
	}
	return nil
}

func (r *restorer) clear(m *move) error {
	if !m.now.Exists() || m.now.Kind == m.want.Kind {
		return nil
	}
	defer afterEffect()
	return r.path(m.path).Remove(m.now.IsDir())
}

// rewrite restores a file that has other names, which then all show the old contents.
func (r *restorer) rewrite(m *move) error {
	if !m.inPlace() {
		return nil
	}
	defer afterEffect()
	p := r.path(m.path)
	_, done := r.twins[m.want.StandIn()]
	r.twins[m.want.StandIn()] = m.path
	if !done && !m.keepsContents {
		err := r.withContents(m, func(contents io.Reader) error { return p.Overwrite(contents, len(r.moves) <= mostSynced) })
		if err = cmp.Or(err, r.setTime(p, m)); err != nil {
			return err
		}
	}
	return r.setMetadata(p, m)
}

func (r *restorer) place(m *move) error {
	p := r.path(m.path)
	switch {
	case !m.want.Exists(), m.inPlace(), m.want.IsDir() && m.now.IsDir():
		return nil
	case m.staysPut():
		defer afterEffect()
		return r.setMetadata(p, m)
	case m.want.IsDir():
		defer afterEffect()
		return p.Make(m.want)
	}
	temp := p.Temp()
	taken, err := r.prepare(temp, m)
	if errors.Is(err, unix.EEXIST) || errors.Is(err, unix.ENOSPC) {
		// Removing the old file first leaves a gap, but may make just the room needed.
		if errors.Is(err, unix.ENOSPC) {
			_ = p.Remove(false) // the second try tells
		}
		_ = temp.Remove(false)
		taken, err = r.prepare(temp, m)
	}
	afterEffect()
	if err == nil {
		err = r.setMetadata(temp, m)
	}
	if err == nil {
		err = p.TakeTemp()
	}
	if err != nil {
		_ = temp.Remove(false) // the first error is the one to tell
		return err
	}
	afterEffect()
	if m.want.Linked {
		r.twins[m.want.StandIn()] = m.path
	}
	if taken != (hash{}) {
		r.store.Files().Remove(taken)
		r.places[taken] = append(r.places[taken], m.path)
	}
	return nil
}

// prepare makes the wanted file at temp. If it is one of the store's own, its id is returned.
func (r *restorer) prepare(temp disk.Path, m *move) (taken hash, err error) {
	if !m.want.IsFile() {
		want := m.want
		if want.Kind == workspace.Symlink && want.Target == "" {
			target, err := r.bytes(want)
			if err != nil {
				return taken, err
			}
			want.Target = name(target)
		}
		return taken, temp.Make(want)
	}
	if twin := r.twinOf(m); twin != "" && temp.LinkTo(r.path(twin)) == nil {
		return taken, nil
	}

	// The very file that was removed can come back without a copy. A small one is
	// copied all the same, so that the history can still show it.
	from, _ := r.locate(m.want)
	isOriginal := !from.packed && from.path == "" && from.id == m.want.StandIn()
	moveBack := func() bool { return isOriginal && temp.LinkToKept(r.store.Files().Path(from.id)) == nil }
	if (!isSmall(m.want) || m.want.Linked || r.parked[from.id]) && moveBack() {
		return from.id, nil
	}
	err = r.withContents(m, func(contents io.Reader) error { return temp.Create(m.want, contents, len(r.moves) <= mostSynced) })
	if err == nil {
		return taken, r.setTime(temp, m)
	}
	if isOriginal && temp.Remove(false) == nil && moveBack() { // it is unreadable, or the disk is full
		return from.id, nil
	}
	return taken, err
}

func (r *restorer) withContents(m *move, write func(io.Reader) error) error {
	if m.class == shown && isSmall(m.want) && !m.want.IsHashed() {
		// It will have a new time, so from now on only its hash can name it.
		if data, err := r.bytes(m.want); err == nil {
			id, _ := r.store.Put(data) // without the copy, the hash still tells a conflict
			r.equate(m.want.StandIn(), id)
			m.want.Hash = id
		}
	}
	contents, err := r.open(m.want)
	if err != nil {
		return err
	}
	defer contents.Close()
	return write(contents)
}

// setTime leaves a source file new, so that builds notice it. Any other gets its old
// time back, which also names contents that were never read.
func (r *restorer) setTime(p disk.Path, m *move) error {
	if !m.want.WasSeen() || m.class == shown && isSmall(m.want) {
		return nil
	}
	if err := p.SetMtime(m.want.Mtime); !errors.Is(err, unix.EPERM) { // only its owner may
		return err
	}
	return nil
}

func (r *restorer) setMetadata(p disk.Path, m *move) error {
	want := m.want
	if !want.WasSeen() && m.now.Kind == want.Kind { // the owner is not recorded, so it stays
		want = m.now.State
		if !m.want.AnyMode {
			want.Mode = m.want.Mode
		}
		if want.IsFile() {
			want.Mode &= m.now.Mode | 0o1777
		}
	}
	whole, err := p.SetMetadata(want)
	if !whole {
		r.partial = append(r.partial, m.path)
	}
	return err
}

func (r *restorer) closeDir(m *move) error {
	if !m.want.IsDir() {
		return nil
	}
	defer afterEffect()
	return r.setMetadata(r.path(m.path), m)
}

// twinOf returns a path that holds the very file that is wanted, or "".
func (r *restorer) twinOf(m *move) name {
	if !m.want.Linked {
		return ""
	}
	if twin, restored := r.twins[m.want.StandIn()]; restored || isBulk(change{Path: m.path, Class: m.class}, r.repos) {
		return twin
	}
	if r.inodes == nil {
		r.inodes = r.findInodes()
	}
	for _, path := range r.inodes[m.want.Inode] {
		seen, err := r.path(path).Look()
		r.learn(path, seen.State)
		if err == nil && seen.Inode == m.want.Inode && r.unchanged(seen.State, m.want) {
			return path
		}
	}
	return ""
}

// findInodes returns the present names of the wanted files that had several.
func (r *restorer) findInodes() map[uint64][]name {
	var mu sync.Mutex
	found := make(map[uint64][]name)
	wanted := make(map[uint64]bool)
	for _, m := range r.moves {
		wanted[m.want.Inode] = wanted[m.want.Inode] || m.want.Linked
	}
	r.walk(func(path name, st *unix.Stat_t) {
		if wanted[st.Ino] && !isControl(path, r.repos) {
			mu.Lock()
			defer mu.Unlock()
			found[st.Ino] = append(found[st.Ino], path)
		}
	})
	return found
}

// rollBack takes back as much of some changes as was made. It leaves a path that
// someone else has changed since.
func (h *History) rollBack(changes []change, repos []name) {
	r := h.newFinder(true).newRestorer(repos)
	r.lenient = true
	r.learnAll(changes)
	swept := make(map[name]bool)
	for _, c := range changes {
		p := r.path(c.Path)
		if !swept[c.Path.Parent()] {
			swept[c.Path.Parent()] = true
			_ = p.Temp().Remove(false) // there is seldom one
		}
		now, err := p.Look()
		r.learn(c.Path, now.State)
		m := &move{path: c.Path, target: target{now: now, want: c.Before, class: c.Class}}
		if now.Kind == c.Before.Kind {
			m.keepsContents, _ = r.sameContents(now.State, c.Before)
		}
		ours := !now.HasContents() || m.keepsContents || m.inPlace()
		if !ours && now.Kind == c.After.Kind {
			ours, _ = r.sameContents(now.State, c.After)
		}
		untouched := now.SameMetadata(c.Before) && m.keepsContents
		if untouched && now.Linked && !c.Before.Linked {
			h.store.Files().Remove(c.Before.StandIn())
		}
		if err == nil && ours && !untouched && (m.keepsContents || r.has(c.Before)) {
			m.forced = now.IsFile() // it may have been moved here out of the store
			r.moves = append(r.moves, m)
		}
	}
	// It is lenient, and so fails only if it is cancelled.
	_ = r.setAside(context.Background())
	_ = r.apply(context.Background())
}
