package tree

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
)

// Mirror holds the paths of a tree that a filter reports, with their stamps. It is
// safe for concurrent use.
type Mirror struct {
	mu       sync.Mutex
	follower *Follower
	known    map[string]Found
}

// Diff lists paths in order. Changed may name one that was only touched.
type Diff struct {
	Added, Changed, Removed []string
}

// NewMirror returns an empty mirror. It does nothing until its first update, to
// which every path is new. The caller closes it.
func NewMirror(source Source, filter Filter) *Mirror {
	return &Mirror{follower: Follow(source, filter), known: make(map[string]Found)}
}

// Close stops the watching. The mirror must not be updated afterwards.
func (m *Mirror) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.follower.Close()
}

// All returns what the last update left, sorted by path.
func (m *Mirror) All() []Found {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.SortedFunc(maps.Values(m.known), func(a, b Found) int { return strings.Compare(a.Path, b.Path) })
}

// Update brings the mirror up to date, and returns the difference. After an error,
// the next update makes up for this one.
func (m *Mirror) Update(ctx context.Context) (Diff, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	update, err := m.follower.Update(ctx)
	if err != nil {
		return Diff{}, err
	}
	before := m.takeStale(update)
	var diff Diff
	for _, found := range update.Found {
		old, existed := before[found.Path]
		_, repeated := m.known[found.Path]
		switch {
		case repeated: // a directory that then proved unreadable
		case !existed:
			diff.Added = append(diff.Added, found.Path)
		case old.Racy || old.Stamp != found.Stamp:
			diff.Changed = append(diff.Changed, found.Path)
		}
		delete(before, found.Path)
		m.known[found.Path] = found
	}
	slices.Sort(diff.Added)
	slices.Sort(diff.Changed)
	diff.Removed = slices.Sorted(maps.Keys(before))
	return diff, nil
}

// takeStale removes and returns what an update makes void.
func (m *Mirror) takeStale(update Update) map[string]Found {
	if update.Rescan {
		stale := m.known
		m.known = make(map[string]Found, len(stale))
		return stale
	}
	stale := make(map[string]Found)
	for _, rel := range update.Stale {
		if found, known := m.known[rel]; known {
			found.Racy = true // an event outweighs a stamp
			stale[rel] = found
			delete(m.known, rel)
		}
	}
	if len(update.StaleDirs) == 0 {
		return stale
	}
	dirs := make(map[string]bool)
	for _, dir := range update.StaleDirs {
		dirs[dir] = true
	}
	for rel, found := range m.known {
		above := path.Dir(rel)
		for above != "." && !dirs[above] {
			above = path.Dir(above)
		}
		if dirs[above] {
			stale[rel] = found
			delete(m.known, rel)
		}
	}
	return stale
}
