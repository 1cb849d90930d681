package tree

import (
	"math"
	"slices"
	"sync/atomic"

	"example.com/loomtools/internal/files/glob"
	"example.com/loomtools/internal/files/workspace"
)

// ending is a hash of the last two bytes of a path. Most globs fix those, so it lets a
// listing pass over files, and whole directories, without fetching their names.
type ending uint8

func endingOf(path string) ending {
	if len(path) < 2 {
		return 0
	}
	return ending(path[len(path)-2]*31 + path[len(path)-1])
}

// endings is a set that only grows, so that it needs no lock.
type endings [4]atomic.Uint64

func (set *endings) has(e ending) bool { return set[e/64].Load()>>(e%64)&1 != 0 }

// noteEndings adds those of a shelf to the folder, and to each folder above it. What a
// listing reports whatever its glob counts as having every ending: a symlink, an ignored
// directory, and a folder that cannot be listed, for which shelf is nil.
func (f *folder) noteEndings(shelf *Shelf) {
	var added [len(endings{})]uint64
	isReported := func(l label) bool { return l.kind == workspace.Symlink || l.kind == workspace.Dir && l.ignored }
	if shelf == nil || slices.ContainsFunc(shelf.labels, isReported) {
		for i := range added {
			added[i] = math.MaxUint64
		}
	} else {
		for _, l := range shelf.labels {
			added[l.ending/64] |= 1 << (l.ending % 64)
		}
	}
	for ; f != nil; f = f.parent {
		for i, bits := range added {
			f.endings[i].Or(bits)
		}
	}
}

// skimByEnding returns a maker of skimmers that leave out the files which end unlike
// any match of the pattern and, if prune, the directories that hold only such files.
// It is nil if a match may end in any way.
func skimByEnding(pattern *glob.Pattern, prune bool) func() Skimmer {
	const mostEndings = 16
	var wanted []ending
	for _, suffix := range pattern.Suffixes() {
		if len(suffix) < 2 || len(wanted) == mostEndings {
			return nil
		}
		wanted = append(wanted, endingOf(suffix))
	}
	matters := func(s *Shelf, i int) bool {
		if slices.Contains(wanted, s.labels[i].ending) {
			return true
		}
		if s.labels[i].kind == workspace.File {
			return false
		}
		below := s.nodes[i].folder
		return !prune || below == nil || slices.ContainsFunc(wanted, below.endings.has)
	}
	return func() Skimmer {
		var positions []uint32
		return func(s *Shelf) ([]uint32, bool) {
			positions = positions[:0]
			for i := range s.labels {
				if matters(s, i) {
					positions = append(positions, uint32(i))
				}
			}
			return positions, true
		}
	}
}
