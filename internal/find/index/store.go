package index

import (
	"math"
	"math/bits"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/tree"
)

// segment holds 64 signatures, as columns.
//
// One writer at a time may fill a free column while searches read the others. Each
// word that it stores has the other columns' bits unchanged, so they need no lock.
type segment struct {
	id int
	// rows lies outside Go's heap, or the collector would let garbage grow to its size.
	rows   []uint64
	mapped []byte
	used   uint64 // a bit for each column
}

// store holds the segments, up to a cap.
type store struct {
	mu       sync.Mutex
	room     int                    // in bytes
	segments []*segment             // by id; nil where one was freed
	spare    [widest + 1][]*segment // those with a free column that no writer has, by width
}

// all returns the segments by id. Only those of a record in use may be read.
func (s *store) all() []*segment {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.segments)
}

// take gives a writer a segment with a free column, or nil if there is no room.
func (s *store) take(width int) *segment {
	s.mu.Lock()
	defer s.mu.Unlock()
	if spare := s.spare[width]; len(spare) > 0 {
		s.spare[width] = spare[:len(spare)-1]
		return spare[len(spare)-1]
	}
	size := 8 << width
	if size > s.room {
		return nil
	}
	mapped, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return nil
	}
	clear(mapped) // a page that is first read, and then written, faults twice
	s.room -= size
	seg := &segment{mapped: mapped, rows: unsafe.Slice((*uint64)(unsafe.Pointer(&mapped[0])), 1<<width)}
	seg.id = slices.Index(s.segments, nil)
	if seg.id < 0 {
		seg.id = len(s.segments)
		s.segments = append(s.segments, nil)
	}
	s.segments[seg.id] = seg
	return seg
}

// offer makes a segment's free columns available. The lock must be held.
func (s *store) offer(seg *segment) {
	if seg.used != math.MaxUint64 {
		width := bits.TrailingZeros(uint(len(seg.rows)))
		s.spare[width] = append(s.spare[width], seg)
	}
}

// keepOnly frees the columns that are not those of these files. No writer may be at
// work, and no search may hold another record.
func (s *store) keepOnly(files []*tree.Node) {
	s.mu.Lock()
	defer s.mu.Unlock()
	used := make([]uint64, len(s.segments))
	for _, n := range files {
		if r, ok := n.Note().(*record); ok {
			for _, p := range r.pieces {
				used[p.segment.id] |= 1 << p.column
			}
		}
	}
	clear(s.spare[:])
	for id, seg := range s.segments {
		switch {
		case seg == nil:
		case used[id] == 0:
			s.room += len(seg.mapped)
			s.segments[id] = nil
			_ = unix.Munmap(seg.mapped) // it cannot fail for a whole mapping
		default:
			seg.used = used[id]
			s.offer(seg)
		}
	}
}

// columns are the segments that one writer is filling.
type columns struct {
	store   *store
	filling [widest + 1]*segment
}

// add stores a signature, and reports false if there is no room.
func (c *columns) add(signature []byte) (seg *segment, column uint8, ok bool) {
	width := bits.TrailingZeros(uint(len(signature)))
	seg = c.filling[width]
	if seg == nil || seg.used == math.MaxUint64 {
		seg = c.store.take(width)
		c.filling[width] = seg
	}
	if seg == nil {
		return nil, 0, false
	}
	column = uint8(bits.TrailingZeros64(^seg.used)) % 64
	bit := uint64(1) << column
	seg.used |= bit
	rows := seg.rows[:len(signature)]
	for i, set := range signature {
		rows[i] = rows[i]&^bit | uint64(set)<<column
	}
	return seg, column, true
}

func (c *columns) release() {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	for _, seg := range c.filling {
		if seg != nil {
			c.store.offer(seg)
		}
	}
}
