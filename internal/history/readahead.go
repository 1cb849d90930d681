package history

import (
	"crypto/sha256"
	"slices"
	"sync"
	"time"

	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/history/disk"
	"example.com/loomtools/internal/history/store"
)

// The files of a flood do not settle while it lasts, so its call would have to wait
// for all of them to be read. Most are read ahead instead, without the lock that the
// command's writes wait for. That fixes no file's state: it stores contents, and
// notes them in History.written.

// readingAhead is the part of a recording that does so.
type readingAhead struct {
	// unread holds new files that git would show, the oldest first.
	unread []*touch
	// storedAhead is how much it has stored since the last cut. Only then is that taken
	// from the recording's room, which old contents need first.
	storedAhead int64
	// reading is held while a file is open, and guards each touch's revisited. The command
	// must not notice: a lease fails an open that may not wait, and NFS gives a removed file
	// another name for as long as it is open.
	reading sync.Mutex
	stopped bool // guarded by reading
}

// fileRead is a file that was read ahead.
type fileRead struct {
	stamp tree.Stamp
	id    hash
}

// noteNew takes in a touch whose path the command is about to make.
func (a *readingAhead) noteNew(t *touch) {
	t.isNew = !t.contended
	t.expectAnyFile()
	if t.isNew && t.Class == shown {
		a.unread = append(a.unread, t)
	}
}

// noteRevisited keeps a file from being read ahead, and waits if that has begun.
func (a *readingAhead) noteRevisited(t *touch) {
	a.reading.Lock()
	defer a.reading.Unlock()
	t.revisited = true
}

// stopReading returns once no file is being read, so that the workspace can be closed.
func (a *readingAhead) stopReading() {
	a.reading.Lock()
	defer a.reading.Unlock()
	a.stopped = true
}

var spareBuffers = sync.Pool{New: func() any { return new(buffers) }}

// readAhead works for a moment. What it does not get to is read with the rest.
func (r *Recording) readAhead() {
	b := spareBuffers.Get().(*buffers)
	defer spareBuffers.Put(b)
	defer b.dir.Close()
	var files []fileRead
	began := time.Now()
	for _, t := range r.takeUnread() {
		if time.Since(began) > floodPause {
			break
		}
		if stamp, ok := r.readIfAtRest(t, b); ok {
			id := hash(sha256.Sum256(b.data))
			b.batch.Add(store.Pack(id, b.data, &b.scratch))
			files = append(files, fileRead{stamp, id})
		}
		if b.batch.IsFull() {
			r.storeAhead(files, &b.batch)
			files = files[:0]
		}
	}
	r.storeAhead(files, &b.batch)
}

// takeUnread returns the files that are old enough for their stamps to be trusted.
func (r *Recording) takeUnread() []*touch {
	const oldEnough = 30 * time.Millisecond
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.hasRoomToReadAhead() {
		r.unread = nil
	}
	now := time.Now()
	end := slices.IndexFunc(r.unread, func(t *touch) bool { return now.Sub(time.UnixMicro(t.Heard)).Abs() < oldEnough })
	if end < 0 {
		end = len(r.unread)
	}
	taken := r.unread[:end]
	r.unread = slices.Clone(r.unread[end:])
	return slices.DeleteFunc(taken, func(t *touch) bool { return !t.isNew || t.Settled || r.touched[t.Path] != t })
}

func (r *Recording) hasRoomToReadAhead() bool { return !r.done && r.storedAhead < r.room/4 }

// readIfAtRest reads a file into b.data, unless it might yet change and keep its stamp.
// A write that is under way could do that, or one through a mapping.
func (r *Recording) readIfAtRest(t *touch, b *buffers) (stamp tree.Stamp, ok bool) {
	r.reading.Lock()
	defer r.reading.Unlock()
	if t.revisited || r.stopped {
		return stamp, false
	}
	began := tree.Clock()
	f, err := disk.Path{Workspace: r.ws, Name: t.Path, Held: &b.dir}.Hold()
	if err != nil {
		return stamp, false
	}
	defer f.Close()
	if !isSmall(f.State) || f.Stamp().Racy(began) || f.Writers() != disk.NoWriters {
		return stamp, false
	}
	b.data, err = f.Read(b.data)
	return f.Stamp(), err == nil
}

// storeAhead empties the batch that holds the files' contents.
func (r *Recording) storeAhead(files []fileRead, batch *store.Batch) {
	if len(files) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.hasRoomToReadAhead() {
		batch.Reset()
		return
	}
	for _, file := range files {
		r.noteWritten(file.stamp, file.id)
	}
	r.storedAhead += r.storeBatch(batch)
}
