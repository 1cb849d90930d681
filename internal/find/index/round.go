package index

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/files/tree"
)

// round brings the index up to date with the catalog. If it cannot, searches scan.
func (ix *Index) round(withContents bool) {
	if survive(func() error { return ix.update(withContents) }) != nil {
		ix.discard()
	}
}

// survive keeps a fault in the background from ending the whole process.
func survive(work func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fault.New(fault.Internal, "Indexing failed: %v", p)
		}
	}()
	return work()
}

var errCannotWatch = errors.New("the workspace cannot be watched")

func (ix *Index) update(withContents bool) error {
	s := ix.current()
	pace := pacer{ix: ix}
	files, ok := s.catalog.Fill(pace.proceed)
	if ok && time.Since(s.audited) > auditEvery {
		s.catalog.Audit(files, pace.proceed)
		s.audited = time.Now()
		files, ok = s.catalog.Fill(pace.proceed)
	}
	if !ok {
		return errCannotWatch
	}
	if !withContents {
		return nil
	}
	// A call that began before the Fill may still hold a record that is gone now.
	ix.outlastReaders()
	s.store.keepOnly(files)
	pending := slices.DeleteFunc(files, func(n *tree.Node) bool {
		return n.Note() != nil || s.hasContents && isBusy(n)
	})
	s.hasContents = true
	// Neighbours then share segments, and a search of one directory asks only a few.
	slices.SortFunc(pending, func(a, b *tree.Node) int { return strings.Compare(a.Path, b.Path) })
	err := ix.makeRecords(s, pending)
	s.catalog.EachShelf(s.renewDigest, pace.proceed)
	return err
}

// isBusy reports whether a file is large and has just changed. It may be a log, which
// costs less to scan than to index again after each search.
func isBusy(n *tree.Node) bool {
	const large, lately = 1 << 20, 10 * time.Second
	return n.Stamp.Size > large && tree.Clock()-n.Stamp.Ctime < int64(lately)
}

func (ix *Index) makeRecords(s *state, files []*tree.Node) error {
	const batch, mostWorkers = 64, 4
	var taken atomic.Int64
	var workers errgroup.Group
	// Other calls take some 15 ms longer while every processor is busy, so one is left
	// to them if there are more than two.
	processors := max(runtime.GOMAXPROCS(0)-1, min(runtime.GOMAXPROCS(0), 2))
	for range min(processors, mostWorkers, (len(files)+batch-1)/batch) {
		workers.Go(func() error {
			return survive(func() error {
				w := newWriter(ix, s)
				defer w.close()
				for {
					from := int(taken.Add(batch)) - batch
					if from >= len(files) {
						return nil
					}
					for _, n := range files[from:min(from+batch, len(files))] {
						if !w.index(n) {
							return nil
						}
					}
				}
			})
		})
	}
	return workers.Wait()
}

// pacer keeps one goroutine of a round out of the way of searches.
type pacer struct {
	ix        *Index
	busyUntil time.Time
}

// proceed waits while a search is under way, and reports false once the index is
// closed. Searches that never let up leave it a twentieth of the time.
func (p *pacer) proceed() bool {
	const turn, longestWait, step = 5 * time.Millisecond, 95 * time.Millisecond, time.Millisecond
	if p.ix.searching.Load() > 0 && time.Now().After(p.busyUntil) {
		for began := time.Now(); p.ix.searching.Load() > 0; time.Sleep(step) {
			if time.Since(began) > longestWait {
				p.busyUntil = time.Now().Add(turn)
				break
			}
		}
	}
	return p.ix.ctx.Err() == nil
}
