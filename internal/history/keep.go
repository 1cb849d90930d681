package history

import (
	"context"
	"crypto/sha256"
	"errors"
	"io/fs"
	"runtime"
	"sync"
	"sync/atomic"

	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/history/disk"
	"example.com/loomtools/internal/history/store"
)

var (
	errTooLarge = errors.New("it is too large to show")
	errNoRoom   = errors.New("there is no room for a copy")
)

// keeper puts the contents of files into the store before they are lost. Its user
// holds h.mu.
type keeper struct {
	*History
	// room is how much more it may copy. A link takes none of it.
	room int64
	// filed is how much it has added to the store's whole files.
	filed int64
}

func (h *History) newKeeper() keeper { return keeper{History: h, room: h.options.Cap} }

// link keeps a file that is about to lose its name, under its stand-in.
func (k *keeper) link(p disk.Path, s state) error {
	err := p.In(func(dirFD int, base string) error { return k.store.Files().Link(dirFD, base, s.StandIn()) })
	if err == nil {
		k.filed += store.RoomFor(s.Size)
	}
	return err
}

// copy keeps a file whatever happens to it, and returns its hash. The store must
// be locked.
func (k *keeper) copy(p disk.Path, seen disk.Seen) (id hash, err error) {
	if isSmall(seen.State) {
		return k.pack(p, seen.Size)
	}
	if !k.hasCopy(seen) {
		if !k.mayCopy(seen.Size) {
			return id, errNoRoom
		}
		id, err = k.copyWhole(p)
		if err != nil {
			return id, err
		}
		k.noteCopy(seen, id)
	}
	id = k.copies[seen.Stamp()]
	if seen.Stamp().Racy(tree.Clock()) {
		delete(k.copies, seen.Stamp())
	}
	return id, nil
}

func (k *keeper) pack(p disk.Path, size int64) (id hash, err error) {
	if size > k.room {
		return id, errNoRoom
	}
	data, err := p.Read(size, nil)
	if err != nil {
		return id, err
	}
	before, _ := k.store.Usage()
	id, err = k.store.Put(data)
	after, _ := k.store.Usage()
	k.room -= after - before
	return id, err
}

func (k *keeper) hasCopy(seen disk.Seen) bool {
	id, known := k.copies[seen.Stamp()]
	return known && k.store.Files().Has(id)
}

func (k *keeper) noteCopy(seen disk.Seen, id hash) {
	const mostRemembered = 1000
	if len(k.copies) >= mostRemembered {
		clear(k.copies)
	}
	k.copies[seen.Stamp()] = id
	k.room -= seen.Size
	k.filed += store.RoomFor(seen.Size)
}

func (h *History) noteWritten(stamp tree.Stamp, id hash) {
	const mostRemembered = 50_000
	if len(h.written) >= mostRemembered {
		clear(h.written)
	}
	h.written[stamp] = id
}

// mayCopy leaves the command some of the disk.
func (k *keeper) mayCopy(size int64) bool {
	return size <= k.room && size+min(size, 64<<20) <= disk.Free(k.store.Dir())
}

// copyWhole needs no lock.
func (h *History) copyWhole(p disk.Path) (hash, error) {
	f, err := p.Open()
	if err != nil {
		return hash{}, err
	}
	defer f.Close()
	return h.store.Files().Copy(h.closing, f)
}

// account adds what was filed to the store's count. The store must be locked.
func (k *keeper) account() {
	if files := k.store.Files(); k.filed > 0 {
		files.SetCounted(files.Counted() + k.filed)
		k.filed = 0
	}
}

// packer hashes many files at once, and adds them to the store in batches. The
// goroutine that waits for it holds h.mu.
type packer struct {
	*History
	mu    sync.Mutex // guards the store, and the rest
	room  int64
	batch store.Batch
}

// buffers belong to one goroutine.
type buffers struct {
	data, scratch []byte
	batch         store.Batch
	dir           disk.HeldDir
}

// inParallel calls do for 0 to n-1, on several goroutines if there are many. Only one
// at a time may use a path that insists: two that widen one mode would not restore it.
func inParallel(ctx context.Context, n int, do func(i int, b *buffers)) {
	stride := min(max(16, n/256), 256) // neighbours tend to share a directory
	var next atomic.Int64
	work := func() {
		var b buffers
		for start := int(next.Add(int64(stride))) - stride; start < n; start = int(next.Add(int64(stride))) - stride {
			for i := start; i < min(start+stride, n) && ctx.Err() == nil; i++ {
				do(i, &b)
			}
			b.dir.Close()
		}
	}
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), 4, 1+n/64) - 1 {
		workers.Go(work)
	}
	work()
	workers.Wait()
}

// each is inParallel for work that reads with the packer.
func (p *packer) each(ctx context.Context, n int, do func(i int, b *buffers)) {
	inParallel(ctx, n, do)
	p.storeBatch(&p.batch)
}

func (p *packer) hasRoom() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.room > 0
}

// read sets a file's hash, and with keep also stores it if there is room.
func (p *packer) read(path disk.Path, s *state, keep bool, b *buffers) {
	gentle := path
	gentle.Insist = false
	data, err := gentle.Read(s.Size, b.data)
	if path.Insist && errors.Is(err, fs.ErrPermission) {
		p.mu.Lock()
		data, err = path.Read(s.Size, b.data)
		p.mu.Unlock()
	}
	if err != nil {
		return // its stand-in must do
	}
	b.data = data
	s.Hash = sha256.Sum256(data)
	if !keep || !p.lacks(s.Hash) {
		return
	}
	object := store.Pack(s.Hash, data, &b.scratch)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.room -= int64(object.Size())
	p.batch.Add(object)
	if p.batch.IsFull() {
		p.storeBatch(&p.batch)
	}
}

func (p *packer) lacks(id hash) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.room > 0 && p.store.Size(id) == 0
}

// storeBatch empties a batch into the store, and returns the most that the store has grown by.
func (h *History) storeBatch(batch *store.Batch) int64 {
	if batch.Size() == 0 {
		return 0
	}
	defer batch.Reset()
	_ = h.store.Locked(func() error { // what is missing is named when it is needed
		// These copies can be done without, so they leave the last of the disk alone.
		if disk.Free(h.store.Dir()) < 2*batch.Size() {
			return errNoRoom
		}
		return h.store.Add(batch)
	})
	return batch.Size()
}
