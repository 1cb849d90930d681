package history

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/history/disk"
)

// mostNamed is how many paths a note, or a list in an entry, names.
const mostNamed = 20

// cut writes an entry of what the command has changed so far. While it still
// runs, files that it has open are left for later, unless they are demanded.
func (r *Recording) cut(demanded map[name]bool) {
	r.hasNews = false
	if len(r.touched)+len(r.outside)+len(r.unsaved) == 0 && !r.missed {
		r.restartJournal()
		return
	}
	if r.call.Heard {
		r.prepare()
		r.admitArrivals()
	}
	r.room -= r.storedAhead
	r.storedAhead = 0
	ready := r.lookAtAll(demanded)
	f := r.newFinder(r.done)
	f.reserve(len(ready))
	for _, t := range ready {
		f.learn(t.Path, t.After)
	}
	r.reclassify(ready)
	refreshed := func(t *touch) bool {
		return t.Class == inGit && t.Before.SameMetadata(t.After) && f.sameIndex(t.Path, t.Before, t.After, r.header.Repos)
	}
	changed := slices.DeleteFunc(slices.Clone(ready), refreshed)
	if r.call.Heard {
		r.readAfters(changed)
	}
	e := r.header
	changed = slices.DeleteFunc(changed, func(t *touch) bool {
		unchanged := f.unchanged(t.Before, t.After)
		if unchanged {
			e.noteAlike(t.change)
		}
		return unchanged
	})
	e.Changes = slices.Grow(e.Changes, len(changed))
	for _, t := range changed {
		e.Changes = append(e.Changes, t.change)
		if t.After.IsHashed() {
			f.learn(t.Path, t.After)
		}
	}
	e.Outside = r.changedOutside()
	r.nameUnsaved(&e)
	recorded := r.judge(&e, f)
	if !recorded {
		changed = nil
	}
	r.dropNeedlessLinks(ready, changed)
	if recorded {
		r.commit(&e, f)
	} else if r.filed > 0 || r.room < r.options.Cap { // copies were made for nothing
		_ = r.locked(func() error { // the next entry trims too
			r.account()
			r.trim()
			return nil
		})
	}
	r.room = r.options.Cap
	r.letGo(ready, demanded)
	r.restartJournal()
}

// noteAlike takes in a write that changed nothing. Small files that git shows need no
// note, since entries know them by their hashes.
func (e *Entry) noteAlike(c change) {
	const most = 1000
	mayLackHash := c.Class == ignored || c.Class == built || c.Class == shown && !isSmall(c.After)
	if mayLackHash && c.After.IsFile() && !c.Before.SameFile(c.After) && len(e.Alike) < most {
		e.Alike = append(e.Alike, [2]hash{c.Before.StandIn(), c.After.StandIn()})
	}
}

// lookAtAll fixes the new state of each touch that is to be recorded now, and returns
// those, sorted by path.
func (r *Recording) lookAtAll(demanded map[name]bool) []*touch {
	// In order, each directory is opened once, and the entry needs no sorting.
	all := slices.SortedFunc(maps.Values(r.touched), func(a, b *touch) int { return a.Path.Compare(b.Path) })
	unsettled := slices.DeleteFunc(slices.Clone(all), func(t *touch) bool { return t.Settled })
	later := make(map[*touch]bool)
	found, errs := make([]disk.Seen, len(unsettled)), make([]error, len(unsettled))
	inParallel(context.Background(), len(unsettled), func(i int, b *buffers) {
		found[i], errs[i] = disk.Path{Workspace: r.ws, Name: unsettled[i].Path, Held: &b.dir}.Look()
	})
	for i, t := range unsettled {
		seen, err := found[i], errs[i]
		if err != nil && r.done {
			seen, err = r.insistently(t.Path).Look()
		}
		mayWait := !r.done && !demanded[t.Path]
		switch {
		case err != nil && mayWait:
		case err != nil:
			r.unsaved = append(r.unsaved, t.Path)
			delete(r.touched, t.Path)
		case mayWait && seen.IsFile() && !r.replacedByOthers(t, seen) && r.gently(t.Path).Writers() == disk.HasWriters:
			r.tellOpen(t, seen.State)
		case mayWait && plainlySame(t.Before, seen.State) && time.Since(t.heardAt) < patience:
			r.hasNews = true // the write may be yet to come
		default:
			r.fixAfter(t, seen)
			t.Settled = false // a write that was heard may be yet to come
			continue
		}
		later[t] = true
	}
	return slices.DeleteFunc(all, func(t *touch) bool { return later[t] })
}

// tellOpen reports a change that is not recorded yet.
func (r *Recording) tellOpen(t *touch, now state) {
	c := change{Path: t.Path, Before: t.Before, After: now, Class: t.Class}
	if t.told != nil {
		c.Before = *t.told
	}
	t.told = &now
	if c.Class == shown {
		r.tally.add(c)
	}
}

// reclassify judges new paths by the ignore rules as they are now, and as what they
// have become. An old path keeps its class, so that removing a rule shows no secret.
func (r *Recording) reclassify(touches []*touch) {
	if !r.call.Heard {
		return
	}
	classes := r.classes
	shapesRules := func(t *touch) bool { return t.Class == inGit || t.Path.Base() == ".gitignore" }
	if slices.ContainsFunc(touches, shapesRules) {
		classes = r.newClassifier(r.header.Repos)
	}
	for _, t := range touches {
		if !t.Before.Exists() && t.After.Exists() && (classes != r.classes || t.After.IsDir()) {
			t.Class = classes.of(t.Path, t.After.IsDir())
		}
	}
	if !r.done {
		r.classes = r.newClassifier(r.header.Repos)
	}
}

// changedOutside returns the first paths beyond every root that did change.
func (r *Recording) changedOutside() (changed []name) {
	for _, path := range slices.Sorted(maps.Keys(r.outside)) {
		seen, _ := r.gently(path).Look()
		if plainlySame(r.outside[path].State, seen.State) {
			continue // a running command may yet change it
		}
		delete(r.outside, path)
		if len(changed) < mostNamed {
			changed = append(changed, path)
		}
	}
	if r.done {
		clear(r.outside)
	}
	return changed
}

func (r *Recording) nameUnsaved(e *Entry) {
	if r.missed && r.done {
		r.unsaved = append(r.unsaved, r.findMissed()...)
		r.missed = false
	}
	slices.Sort(r.unsaved)
	e.UnsavedCount = len(r.unsaved)
	e.Unsaved = r.unsaved[:min(len(r.unsaved), mostNamed)]
	r.unsaved = nil
}

// findMissed is the net under the supervisor. It lists what has changed since the
// command began, or last had an entry, without being heard of.
func (r *Recording) findMissed() (missed []name) {
	explained := make(map[name]bool)
	for path := range r.touched {
		explained[path] = true
		explained[path.Parent()] = true
	}
	// The clock of file times lags the real one.
	since := max(r.began, r.lastCut) - int64(quickTick)
	var mu sync.Mutex
	r.walk(func(path name, st *unix.Stat_t) {
		if st.Ctim.Nano() > since && !explained[path] {
			mu.Lock()
			defer mu.Unlock()
			missed = append(missed, path)
		}
	})
	return missed
}

// dropNeedlessLinks removes the store's links to files that are still in the tree,
// as after an unlink that failed. Some programs refuse a file with two names.
func (r *Recording) dropNeedlessLinks(ready, recorded []*touch) {
	present := make(map[uint64]bool)
	for _, t := range ready {
		present[t.After.Inode] = true
	}
	needed := make(map[uint64]bool)
	for _, t := range recorded {
		needed[t.Before.Inode] = !present[t.Before.Inode]
	}
	for _, t := range ready {
		if t.linked && !needed[t.Before.Inode] {
			r.store.Files().Remove(t.Before.StandIn())
		}
	}
}

// commit appends an entry, and reports it.
func (r *Recording) commit(e *Entry, f *finder) {
	r.header.Part++
	r.lastCut = time.Now().UnixNano()
	err := r.locked(func() error {
		if _, err := r.appendEntry(e); err != nil {
			return err
		}
		r.account()
		r.tallyEntry(e, f)
		r.trim()
		return nil
	})
	if err != nil {
		r.tallyEntry(e, f)
		r.tally.failure = err
	}
}

func (r *Recording) tallyEntry(e *Entry, f *finder) {
	if r.tally.changes == nil {
		r.tally.changes = make(changeSet, min(len(e.Changes), mostTallied))
	}
	for _, c := range e.Changes {
		t := r.touched[c.Path]
		if c.Class != inGit || c.Before.HasContents() {
			r.tally.noteKept(c, t != nil && t.linked && !c.Before.SameFile(c.After) || f.has(c.Before))
		}
		if t != nil && t.told != nil {
			c.Before = *t.told
		}
		r.tally.add(c)
		if c.Class == ignored && !c.Before.Exists() && len(r.made) < r.options.MaxPaths {
			r.made[c.Path] = true
		}
	}
	r.tally.noteEntry(e)
	r.tally.diskIsFull = disk.Free(r.store.Dir()) < 16<<20
}

// letGo forgets the recorded touches. One whose write may be yet to come starts
// afresh, and one that another command has open goes back to that command.
func (r *Recording) letGo(recorded []*touch, demanded map[name]bool) {
	for _, t := range recorded {
		delete(r.touched, t.Path)
		id := fileID{t.device, t.Before.Inode}
		r.unkept[id] = slices.DeleteFunc(r.unkept[id], func(other *touch) bool { return other == t })
		if len(r.unkept[id]) == 0 {
			delete(r.unkept, id)
		}
	}
	for _, t := range recorded {
		inFlight := !r.done && !t.Settled && !demanded[t.Path] && time.Since(t.heardAt) < patience
		lent := t.lender != nil && !t.lender.done && !demanded[t.Path] && t.After.Kind == workspace.File
		if lent && r.gently(t.Path).Writers() == disk.HasWriters {
			t.lender.alter(t.Path, overwritten)
		} else if inFlight {
			r.startAfresh(t)
		}
	}
}

func (r *Recording) startAfresh(old *touch) {
	seen, ok := r.look(old.Path)
	if !ok {
		return
	}
	t := r.newTouch(old.Path, seen)
	t.heardAt = old.heardAt
	t.opened = old.opened
	t.contended = true
	if seen.SameFile(old.After) && r.store.Size(old.After.Hash) > 0 {
		t.Before.Hash = old.After.Hash
	}
	r.enqueue(t)
	r.wake(slowTick)
}
