package history

import (
	"crypto/sha256"
	"time"

	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/history/disk"
	"example.com/loomtools/internal/history/store"
)

// While a command floods, its files are not settled, since that would hold it up. But
// they can be read on another processor meanwhile, so that its end need not wait for that.

// readAhead stores the files that a flood has left behind. It holds h.mu only briefly.
func (r *Recording) readAhead() {
	var b buffers
	defer b.dir.Close()
	var objects []store.Object
	read := make(map[tree.Stamp]hash)
	size := 0
	for _, path := range r.takeUnread() {
		p := disk.Path{Workspace: r.ws, Name: path, Held: &b.dir}
		began := tree.Clock()
		seen, err := p.Look()
		if err != nil || !seen.IsFile() || !isSmall(seen.State) || seen.Stamp().Racy(began) {
			continue
		}
		// If it changes meanwhile, so does its stamp, and this copy is never used.
		b.data, err = p.Read(seen.Size, b.data)
		if err != nil {
			continue
		}
		id := sha256.Sum256(b.data)
		read[seen.Stamp()] = id
		objects = append(objects, store.Pack(id, b.data, &b.scratch))
		size += len(b.data)
		if size > 4*store.BlockSize {
			break
		}
	}
	if len(objects) > 0 {
		r.keepRead(objects, read)
	}
}

// takeUnread returns the next paths that were first heard of a while ago.
func (r *Recording) takeUnread() (paths []name) {
	const most, age = 500, 50 * time.Millisecond
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.done || !r.isFlooded(len(r.unsettled)) || r.room <= r.options.Cap/2 {
		r.unread = nil
	}
	for len(r.unread) > 0 && len(paths) < most && time.Since(r.unread[0].heardAt) > age {
		if t := r.unread[0]; t.Class == shown && !t.Settled && !t.leaves {
			paths = append(paths, t.Path)
		}
		r.unread = r.unread[1:]
	}
	return paths
}

func (r *Recording) keepRead(objects []store.Object, read map[tree.Stamp]hash) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.done {
		return
	}
	p := &packer{History: r.History, batch: objects}
	for _, object := range objects {
		p.size += int(object.Size())
	}
	r.room -= int64(p.size)
	p.flush()
	for stamp, id := range read {
		r.noteWritten(stamp, id)
	}
}
