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
// command's writes wait for. That decides nothing: it only fills History.written.

// readingAhead is the part of a recording that does so.
type readingAhead struct {
	// unread holds new files that git would show, the oldest first.
	unread []*touch
	// asking is held while the kernel is asked about a file's writers, since that fails
	// an open which may not wait. A touch's reopened is set with it held.
	asking sync.Mutex
}

// fileRead is a file that was read ahead.
type fileRead struct {
	stamp  tree.Stamp
	id     hash
	object store.Object
}

// noteNew takes in a touch whose path the command is about to make.
func (a *readingAhead) noteNew(t *touch) {
	t.isNew = !t.contended
	t.expectAnyFile()
	if t.isNew && t.Class == shown {
		a.unread = append(a.unread, t)
	}
}

func (a *readingAhead) noteReopened(t *touch) {
	a.asking.Lock()
	defer a.asking.Unlock()
	t.reopened = true
}

// readAhead works for a moment. What it does not get to is read with the rest.
func (r *Recording) readAhead() {
	var b buffers
	defer b.dir.Close()
	var files []fileRead
	size := 0
	began := time.Now()
	for _, t := range r.takeUnread() {
		if time.Since(began) > floodPause {
			break
		}
		if file, ok := r.readIfAtRest(t, &b); ok {
			files = append(files, file)
			size += int(file.object.Size())
		}
		if size > store.BlockSize {
			r.storeAhead(files)
			files = nil
			size = 0
		}
	}
	r.storeAhead(files)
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

// hasRoomToReadAhead leaves most of the room to old contents, which undo depends on.
func (r *Recording) hasRoomToReadAhead() bool { return !r.done && r.room > r.options.Cap/4*3 }

func (r *Recording) readIfAtRest(t *touch, b *buffers) (file fileRead, ok bool) {
	began := tree.Clock()
	f, err := disk.Path{Workspace: r.ws, Name: t.Path, Held: &b.dir}.Hold()
	if err != nil {
		return file, false
	}
	defer f.Close()
	if !isSmall(f.State) || f.Stamp().Racy(began) || !r.isClosed(t, f) {
		return file, false
	}
	data, err := f.Read(b.data)
	if err != nil {
		return file, false
	}
	b.data = data
	id := hash(sha256.Sum256(data))
	return fileRead{f.Stamp(), id, store.Pack(id, data, &b.scratch)}, true
}

// isClosed matters because a write that is under way, or one through a mapping, need
// not change the stamp again.
func (a *readingAhead) isClosed(t *touch, f disk.HeldFile) bool {
	a.asking.Lock()
	defer a.asking.Unlock()
	return !t.reopened && f.Writers() == disk.NoWriters
}

func (r *Recording) storeAhead(files []fileRead) {
	if len(files) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.hasRoomToReadAhead() {
		return
	}
	p := &packer{History: r.History}
	for _, file := range files {
		r.noteWritten(file.stamp, file.id)
		if r.store.Size(file.id) == 0 {
			p.batch = append(p.batch, file.object)
			p.size += int(file.object.Size())
		}
	}
	r.room -= int64(p.size)
	p.flush()
}
