package history

import (
	"cmp"
	"context"
	"slices"
	"time"

	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/history/disk"
)

// A write is heard before it happens, and nothing tells when it is over. So each
// touched path is looked at until its write has plainly happened and the file is
// closed. That fixes its new state, and what a person saves there afterwards is not
// taken for the command's.
const (
	quickTick = 10 * time.Millisecond
	slowTick  = 500 * time.Millisecond
	// While a command makes flood writes within floodPause, as tar does, it is not held up:
	// its files are looked at once it slows down, or all together at its end.
	flood      = 32
	floodPause = 100 * time.Millisecond
	// patience is how long after its hearing a system call is taken to have returned.
	patience = 2 * time.Second
	// jobPause is how long a job must be quiet for its changes to be recorded, so
	// that other processes see them.
	jobPause = 2 * time.Second
)

// settling is the part of a recording that runs on a timer.
type settling struct {
	unsettled []*touch
	timer     *time.Timer
	nextTick  time.Time // zero if none is due
	// lastWrite is when the command last wrote, and lastEdit when to other than bulk.
	lastWrite, lastEdit time.Time
	// edits holds the times of the latest edits, in a ring. The oldest is at nextEdit.
	edits    [flood]time.Time
	nextEdit int
	// hasNews means that a cut may find something that the last one did not.
	hasNews bool
}

func (r *Recording) noteActivity(t *touch) {
	r.lastWrite = t.heardAt
	r.hasNews = true
	if isBulk(t.change, r.header.Repos) {
		r.wake(slowTick)
	} else {
		r.lastEdit = t.heardAt
		r.edits[r.nextEdit] = t.heardAt
		r.nextEdit = (r.nextEdit + 1) % flood
		r.enqueue(t)
		r.wakeToSettle()
	}
}

func (r *Recording) enqueue(t *touch) {
	if !t.queued {
		t.queued = true
		r.unsettled = append(r.unsettled, t)
	}
}

// wake has tick run within some time.
func (r *Recording) wake(within time.Duration) {
	due := time.Now().Add(within)
	if r.done || !r.nextTick.IsZero() && r.nextTick.Before(due) {
		return
	}
	r.nextTick = due
	if r.timer == nil {
		r.timer = time.AfterFunc(within, r.tick)
	} else {
		r.timer.Reset(within)
	}
}

// wakeToSettle has tick run soon, but not before a flood can be over.
func (r *Recording) wakeToSettle() {
	if r.isFlooded(len(r.unsettled)) {
		r.wake(floodPause)
	} else {
		r.wake(quickTick)
	}
}

func (r *Recording) tick() {
	for due := r.takeDue(); len(due) > 0; {
		due = r.settleSome(due)
	}
	r.readAhead()

	r.mu.Lock()
	defer r.mu.Unlock()
	r.nextTick = time.Time{}
	if r.done {
		return
	}
	comparesBursts := !r.call.Heard && r.call.Bursts > 0
	if comparesBursts {
		r.compare(false)
	}
	r.cutIfQuiet()
	r.tendJournal()
	if len(r.unsettled) > 0 && time.Since(r.lastEdit) < 2*floodPause {
		r.wakeToSettle()
	} else if len(r.touched)+len(r.outside) > 0 || comparesBursts {
		r.wake(slowTick)
	}
}

func (r *Recording) isFlooded(waiting int) bool {
	return waiting > flood && time.Since(r.edits[r.nextEdit]) < floodPause
}

func (r *Recording) takeDue() (due []*touch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	if r.isFlooded(len(r.unsettled)) {
		return nil
	}
	r.unsettled = slices.DeleteFunc(r.unsettled, func(t *touch) bool {
		isDue := now.Sub(t.heardAt) >= quickTick/2
		if isDue {
			t.queued = false
			due = append(due, t)
		}
		return isDue
	})
	return due
}

// settleSome looks at the first few touches, since the command's writes wait meanwhile.
// It returns those that are still to be looked at.
func (r *Recording) settleSome(due []*touch) (rest []*touch) {
	const batchSize = 32
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.done {
		return nil
	}
	if r.isFlooded(len(due)) { // the pause is over
		for _, t := range due {
			r.enqueue(t)
		}
		return nil
	}
	batch := due[:min(len(due), batchSize)]
	var settled []*touch
	for _, t := range batch {
		if r.touched[t.Path] != t || t.Settled || t.queued {
			continue
		}
		seen, err := r.gently(t.Path).Look()
		if err == nil && r.isOver(t, seen) {
			r.fixAfter(t, seen)
			settled = append(settled, t)
		} else if err == nil && (!seen.Linked || time.Since(t.heardAt) < patience) {
			r.enqueue(t)
		}
	}
	r.readAfters(settled)
	for _, t := range settled {
		r.note(t)
		r.hasNews = true
	}
	return due[len(batch):]
}

// isOver reports whether the writes that were heard of can no longer change a path.
func (r *Recording) isOver(t *touch, seen disk.Seen) bool {
	if seen.Linked || slices.Contains(r.arrivals, t.Path) { // it can change through another name
		return false
	}
	// Only its time names a large file's contents, and programs set that after closing it.
	if !isSmall(seen.State) && time.Since(t.heardAt) < patience {
		return false
	}
	// These change for other reasons than the write, or before it holds the file open.
	misleading := seen.IsDir() && seen.Inode == t.last.Inode || seen.IsFile() && seen.Size == 0
	happened := seen.Stamp() != t.last && !misleading && !t.contended
	if !happened && time.Since(t.heardAt) < patience && !t.callsReturned() {
		return false
	}
	if seen.IsFile() && r.gently(t.Path).Writers() != disk.NoWriters {
		return false
	}
	again, err := r.gently(t.Path).Look() // the write may have ended only just now
	return err == nil && again.State == seen.State
}

// readAfters hashes the new files that are worth it. It stores those that a diff,
// or a look at git's state, will want.
func (r *Recording) readAfters(touches []*touch) {
	p := &packer{History: r.History, room: r.room / 2}
	offered := p.room
	wasRead := make([]bool, len(touches))
	began := tree.Clock()
	p.each(context.Background(), len(touches), func(i int, b *buffers) {
		t := touches[i]
		if !t.After.IsFile() || t.After.IsHashed() {
			return
		}
		path := r.pathOf(t)
		worthIt := !isBulk(t.change, r.header.Repos) && (isSmall(t.After) || t.Class == inGit && t.After.Size <= 16*smallFile)
		// A program can write a file and then set its old time again.
		inDisguise := t.opened && t.Before.IsHashed() && t.Before.SameFile(t.After) && (isSmall(t.After) || t.last != t.first)
		// On some file systems, a write through a mapping leaves the stamp as it was.
		mayBeRewritten := t.revisited || t.opened && t.Before.Exists()
		if contents, known := r.written[t.last]; worthIt && known && !mayBeRewritten && !p.lacks(contents) {
			t.After.Hash = contents
		} else if worthIt {
			p.read(path, &t.After, t.Class != ignored, b)
			wasRead[i] = t.After.IsHashed()
		} else if inDisguise {
			t.After.Hash = digestAt(r.gently(t.Path))
		}
	})
	r.room -= offered - p.room
	for i, t := range touches {
		if wasRead[i] && !t.last.Racy(began) {
			r.noteWritten(t.last, t.After.Hash)
		}
	}
}

// pathOf gets past modes once the command has ended.
func (r *Recording) pathOf(t *touch) disk.Path {
	if r.done {
		return r.insistently(t.Path)
	}
	return r.gently(t.Path)
}

func (r *Recording) cutIfQuiet() {
	pauses := r.call.Bursts > 0 || r.inBackground()
	if !pauses || !r.hasNews || time.Since(r.lastWrite) < cmp.Or(r.call.Bursts, jobPause) {
		return
	}
	r.cut(nil)
	if r.call.Bursts > 0 {
		r.header.Run = newID()
		r.header.Part = 0
		clear(r.made)
		r.noteHeader()
	}
}
