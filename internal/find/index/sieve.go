package index

import (
	"math"
	"slices"
	"sync/atomic"

	"example.com/loomtools/internal/base/linematch"
	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/find/grep"
)

// sieve puts one query to the records. It implements grep.Sieve.
type sieve struct {
	query
	usesCase, spansLines bool
	// A segment is asked once, so a record that was made later may not be in the answer.
	newest   uint64
	segments []*segment
	answers  []answer // by segment
}

type answer struct {
	columns atomic.Uint64
	known   atomic.Bool
}

// newSieve returns nil if every piece would pass.
func newSieve(s *state, pattern *linematch.Pattern) grep.Sieve {
	v := &sieve{spansLines: pattern.SpansLines(), newest: s.made.Load()}
	v.query, v.usesCase = queryOf(pattern.Syntax())
	if v.isEmpty() {
		return nil
	}
	v.segments = s.store.all()
	v.answers = make([]answer, len(v.segments))
	return v
}

// Sift implements grep.Sieve.
func (v *sieve) Sift(e *tree.Entry, parts []grep.Part) (grep.Verdict, []grep.Part) {
	r, _ := e.Note().(*record)
	switch {
	case r == nil, r.serial > v.newest, r.kind == opaque, r.hasOddCase && v.usesCase:
		return grep.SearchWhole, parts
	case r.kind == notText:
		return grep.IsBinary, parts
	case v.spansLines && len(r.pieces) > 1:
		// The result counts the files that are too large for a window.
		if r.size >= grep.MaxWindow || v.holdsAcross(r.pieces) {
			return grep.SearchWhole, parts
		}
		return grep.NoMatch, parts
	}
	for i, p := range r.pieces {
		if v.passing(p.segment.id)>>p.column&1 != 0 {
			parts = r.addPart(parts, i)
		}
	}
	switch {
	case len(parts) == 0:
		return grep.NoMatch, parts
	case r.kind == decoded, parts[0].Size == r.size:
		return grep.SearchWhole, parts
	case !e.HasKnownStamp(): // it is being written just now, so its lines may have moved
		return grep.SearchWhole, parts
	}
	return grep.SearchParts, parts
}

// addPart joins a piece to the last part, if they are neighbours.
func (r *record) addPart(parts []grep.Part, i int) []grep.Part {
	p := r.pieces[i]
	end := r.size
	if i+1 < len(r.pieces) {
		end = r.pieces[i+1].offset
	}
	if last := len(parts) - 1; last >= 0 && parts[last].Offset+parts[last].Size == p.offset {
		parts[last].Size = end - parts[last].Offset
		return parts
	}
	return append(parts, grep.Part{Offset: p.offset, Size: end - p.offset, Line: int(p.line)})
}

// passing returns the columns of a segment that pass the query.
func (v *sieve) passing(id int) uint64 {
	a := &v.answers[id]
	if !a.known.Load() {
		a.columns.Store(v.filter(v.segments[id].rows, math.MaxUint64))
		a.known.Store(true)
	}
	return a.columns.Load()
}

// filter returns those of the columns that pass.
func (q *query) filter(rows []uint64, columns uint64) uint64 {
	mask := len(rows) - 1
	// Each look-up misses the cache. With no test between them, they wait together.
	for i, gram := range q.grams {
		columns &= rows[int(gram)&mask]
		if i%8 == 7 && columns == 0 {
			return 0
		}
	}
	for _, choice := range q.choices {
		passed := uint64(0)
		for i := 0; i < len(choice) && passed != columns; i++ {
			passed |= choice[i].filter(rows, columns&^passed)
		}
		columns = passed
	}
	return columns
}

// holdsAcross reports whether the pieces pass between them, as they may for a match
// that spans lines.
func (q *query) holdsAcross(pieces []piece) bool {
	for _, gram := range q.grams {
		has := func(p piece) bool { return p.segment.rows[int(gram)&(len(p.segment.rows)-1)]>>p.column&1 != 0 }
		if !slices.ContainsFunc(pieces, has) {
			return false
		}
	}
	for _, choice := range q.choices {
		if !slices.ContainsFunc(choice, func(option query) bool { return option.holdsAcross(pieces) }) {
			return false
		}
	}
	return true
}
