package index

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/find/grep"
)

// limits are the sizes that an index works with. Tests make them small.
type limits struct {
	// A search that looks at so many entries, or reads so many bytes, shows that the
	// tree is large enough to gain.
	largeEntries int
	largeBytes   int64

	mostEntries    int // in the catalog
	mostSignatures int // in bytes
	pieceSize      int
}

var defaultLimits = limits{
	largeEntries:   2000,
	largeBytes:     16 << 20,
	mostEntries:    500_000,
	mostSignatures: 128 << 20,
	pieceSize:      32 << 10,
}

const (
	// auditEvery is the least time between two checks of all the stamps.
	auditEvery = 30 * time.Second
	// retryAfter is how long to go without an index after watches have run out.
	retryAfter = 5 * time.Minute
)

// Index searches and lists a workspace. It costs nothing until a large tree is
// searched a second time. It is safe for concurrent use.
type Index struct {
	ws *workspace.Workspace
	limits
	ctx    context.Context // of the rounds
	cancel context.CancelFunc
	rounds sync.WaitGroup
	// searching counts the calls under way, to which the rounds give way.
	searching atomic.Int32

	mu sync.Mutex
	// What has been asked so far.
	searches         int
	isLarge, grepped bool

	state     *state          // nil while there is no index
	readers   *sync.WaitGroup // the calls that may use the state, since the last sweep
	inRound   bool
	notBefore time.Time
}

// state is what an index holds.
type state struct {
	catalog *tree.Catalog
	store   store
	// made counts the records, which tells those newer than a query from the older.
	made atomic.Uint64

	// Only rounds change these, and others read them only between rounds.
	hasContents bool
	audited     time.Time
}

// New returns the index of a workspace. The caller closes it.
func New(ws *workspace.Workspace) *Index {
	ix := &Index{ws: ws, limits: defaultLimits, readers: new(sync.WaitGroup)}
	ix.ctx, ix.cancel = context.WithCancel(context.Background())
	return ix
}

// Close stops the building, and frees the memory. The nil *Index may be closed.
func (ix *Index) Close() {
	if ix == nil {
		return
	}
	ix.mu.Lock()
	ix.cancel()
	ix.mu.Unlock()
	ix.rounds.Wait()
	ix.discard()
}

// Search is grep.Search, from a start in the index's workspace.
func (ix *Index) Search(ctx context.Context, start workspace.Path, options grep.Options) (*grep.Result, error) {
	if start.Kind != workspace.Dir {
		return grep.Search(ctx, ix.ws, start, options)
	}
	var result *grep.Result
	var err error
	ix.using(func(s *state) {
		if s != nil {
			options.Catalog = s.catalog
			options.Sieve = newSieve(s, options.Pattern)
		}
		result, err = grep.Search(ctx, ix.ws, start, options)
	})
	if err != nil {
		return nil, err
	}
	isLarge := result.Effort.Entries >= ix.largeEntries || result.Effort.Bytes >= ix.largeBytes
	ix.searched(isLarge && !options.IncludeIgnored, true)
	return result, nil
}

// List is tree.List, from a start in the index's workspace.
func (ix *Index) List(ctx context.Context, start workspace.Path, options tree.ListOptions) (*tree.Listing, error) {
	if !options.Recursive {
		return tree.List(ctx, ix.ws, start, options)
	}
	var listing *tree.Listing
	var err error
	ix.using(func(s *state) {
		if s != nil {
			options.Catalog = s.catalog
		}
		listing, err = tree.List(ctx, ix.ws, start, options)
	})
	if err != nil {
		return nil, err
	}
	ix.searched(listing.Visited >= ix.largeEntries && !options.IncludeIgnored, false)
	return listing, nil
}

// using runs a call with the state, or with nil, and keeps its columns from being freed.
func (ix *Index) using(call func(*state)) {
	ix.searching.Add(1)
	defer ix.searching.Add(-1)
	ix.mu.Lock()
	s, readers := ix.state, ix.readers
	readers.Add(1)
	ix.mu.Unlock()
	defer readers.Done()
	call(s)
}

// outlastReaders returns once the calls that are under way now have ended.
func (ix *Index) outlastReaders() {
	ix.mu.Lock()
	earlier := ix.readers
	ix.readers = new(sync.WaitGroup)
	ix.mu.Unlock()
	earlier.Wait()
}

// searched starts a round, if it is time for one.
func (ix *Index) searched(isLarge, isGrep bool) {
	ix.mu.Lock()
	ix.searches++
	ix.isLarge = ix.isLarge || isLarge
	ix.grepped = ix.grepped || isGrep
	isWanted := ix.isLarge && ix.searches >= 2 && time.Now().After(ix.notBefore)
	mayStart := isWanted && !ix.inRound && ix.ctx.Err() == nil
	s, withContents := ix.state, ix.grepped
	if mayStart {
		ix.inRound = true
		ix.rounds.Add(1)
	}
	ix.mu.Unlock()
	if !mayStart {
		return
	}
	if s != nil && !s.needsRound(withContents) {
		ix.endRound()
		return
	}
	go func() {
		defer ix.endRound()
		ix.round(withContents)
	}()
}

func (s *state) needsRound(withContents bool) bool {
	return withContents && !s.hasContents || time.Since(s.audited) > auditEvery || s.catalog.NeedsFill()
}

func (ix *Index) endRound() {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	ix.inRound = false
	ix.rounds.Done()
}

// current returns the state, which it makes if there is none. Only rounds call it.
func (ix *Index) current() *state {
	if ix.state == nil {
		s := &state{catalog: tree.NewCatalog(ix.ws, ix.mostEntries), audited: time.Now()}
		s.store.room = ix.mostSignatures
		ix.mu.Lock()
		ix.state = s
		ix.mu.Unlock()
	}
	return ix.state
}

// discard goes back to scanning, for a while.
func (ix *Index) discard() {
	ix.mu.Lock()
	s := ix.state
	ix.state = nil
	ix.notBefore = time.Now().Add(retryAfter)
	ix.mu.Unlock()
	if s == nil {
		return
	}
	ix.outlastReaders()
	s.catalog.Close()
	s.store.keepOnly(nil)
}
