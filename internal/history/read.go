package history

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/history/store"
)

// reading is a file or a link whose contents may have changed.
type reading struct {
	path   string
	node   *node
	before state
	quiet  bool
	target []byte // of a link
	// arrived means that it is another inode than was there, made at born.
	arrived bool
	born    int64
	// copyOf is an ignored file with the same contents.
	copyOf name
	// same means that its stamp is unchanged.
	same bool
}

// file queues an entry for reading, unless its stamp shows that there is no need.
func (s *scan) file(dirFD int, rel, base string, n *node, st *unix.Stat_t, quiet bool) {
	now, kind := tree.StampOf(st), workspace.KindOf(st)
	r := reading{path: rel, node: n, before: n.state, quiet: quiet, same: now == n.Stamp, arrived: now.Inode != n.Inode}
	wasLinked := n.linked
	if n.linked = st.Nlink > 1 && kind == workspace.File; r.same && !n.racy {
		n.Mode = modeOf(st)
		if s.setStored(n, s.store.Size(n.Hash)); n.stored > 0 || !s.fits(n) || !s.store.Version().IsOpen() {
			return
		}
	}
	if n.Kind != workspace.Absent && !r.same && (r.arrived || n.stored > 0) {
		s.noteGone(n)
	}
	if s.setStored(n, 0); r.arrived && !quiet {
		if r.born = birthTime(dirFD, base, st); st.Nlink > 1 {
			r.born = math.MaxInt64 // it has another name
		}
	}
	if kind == workspace.Symlink {
		r.target, _ = workspace.ReadLink(dirFD, base) // if it has just gone, an event follows
	}
	s.linked = s.linked || n.linked || wasLinked
	n.Kind, n.Mode, n.Stamp, n.racy = kind, modeOf(st), now, true
	s.unsynced = s.unsynced || kind == workspace.File && n.Size <= workspace.MaxFileSize // the cache holds no others
	queued := r
	s.toRead = append(s.toRead, &queued)
}

// modeOf leaves out a link's mode, which cannot be set.
func modeOf(st *unix.Stat_t) uint32 {
	if workspace.KindOf(st) == workspace.Symlink {
		return 0
	}
	return workspace.ModeOf(st)
}

// fits leaves half of the cap for the changes.
func (t *tracker) fits(n *node) bool {
	return n.Size <= workspace.MaxFileSize && t.held < t.cap/2
}

// readFiles hashes the queued files and stores their contents, in parallel.
func (s *scan) readFiles(progress func(string)) {
	if len(s.toRead) == 0 {
		return
	}
	b := &batcher{scan: s, progress: progress, reported: time.Now()}
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), 4, 1+len(s.toRead)/16) {
		workers.Go(func() {
			var data, scratch []byte
			for i := next.Add(1) - 1; i < int64(len(s.toRead)) && s.ctx.Err() == nil; i = next.Add(1) - 1 {
				b.read(s.toRead[i], &data, &scratch)
			}
		})
	}
	workers.Wait()
	b.flush()
	s.err = s.ctx.Err()
}

// batcher gathers objects, to write many at once.
type batcher struct {
	*scan
	progress func(string)

	mu       sync.Mutex // guards all of the above and below, and the store
	objects  []store.Object
	nodes    []*node
	size     int
	done     int
	reported time.Time
}

func (b *batcher) read(r *reading, data, scratch *[]byte) {
	n := r.node
	b.mu.Lock()
	fits := b.fits(n) || n.Kind == workspace.Symlink
	// A change that does not fit is still hashed, so that undo can tell whose it is.
	readable := fits || !r.quiet && n.Size <= workspace.MaxFileSize
	if b.done++; b.progress != nil && time.Since(b.reported) > 500*time.Millisecond {
		b.progress(fmt.Sprintf("Saving the workspace for undo: %d of %d files", b.done, len(b.toRead)))
		b.reported = time.Now()
	}
	if !fits && !r.same && n.Size <= workspace.MaxFileSize {
		b.overflow++
	}
	b.mu.Unlock()

	contents, err := r.target, error(nil)
	if n.Kind == workspace.File && readable {
		*data = slices.Grow((*data)[:0], int(n.Size))[:n.Size]
		contents, err = readInto(b.ws, r.path, *data)
	}
	n.racy = n.Racy(b.began)
	if err != nil || !readable {
		if !r.same {
			n.Hash = standIn(n.Inode, n.Size, n.Mtime)
		}
		n.racy = false
		return
	}
	if n.Hash = sha256.Sum256(contents); r.same && r.before.Hash == standIn(n.Inode, n.Size, n.Mtime) {
		r.quiet = true // it was merely not read before
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if size := b.store.Size(n.Hash); size > 0 {
		b.setStored(n, size)
		return
	}
	if !fits {
		return
	}
	b.mu.Unlock()
	o := store.Pack(n.Hash, contents, scratch)
	b.mu.Lock()
	b.setStored(n, o.Size())
	if b.objects, b.nodes, b.size = append(b.objects, o), append(b.nodes, n), b.size+int(o.Size()); b.size > store.BlockSize {
		b.flush()
	}
}

func (b *batcher) flush() {
	if len(b.objects) == 0 {
		return
	}
	if err := b.store.Locked(func() error { return b.store.Add(b.objects...) }); err != nil {
		b.failure = err
		for _, n := range b.nodes {
			b.setStored(n, 0)
		}
	}
	b.objects, b.nodes, b.size = nil, nil, 0
}

func readInto(ws *workspace.Workspace, rel string, buf []byte) ([]byte, error) {
	fd, err := ws.OpenFD(rel)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	for done := 0; done < len(buf); {
		n, err := unix.Pread(fd, buf[done:], int64(done))
		if err != nil && !errors.Is(err, unix.EINTR) {
			return nil, err
		} else if n == 0 {
			return buf[:done], nil
		}
		done += max(n, 0)
	}
	return buf, nil
}
