package workspace

import (
	"slices"
	"sync/atomic"
	"time"

	"example.com/loomtools/internal/base/hostpath"
)

// closedInside holds the closed paths that lie in the root, as credentials do when
// the root is the home directory. Most roots have none, so it is seldom asked anew.
type closedInside struct {
	latest atomic.Pointer[closedNames]
}

type closedNames struct {
	names []string // relative to the root, and sorted
	at    time.Time
}

// refreshClosed is called for each path that is resolved.
func (w *Workspace) refreshClosed() {
	last := w.inside.latest.Load()
	if last != nil && len(last.names) == 0 && time.Since(last.at) < time.Second {
		return
	}
	next := &closedNames{at: time.Now()}
	for _, path := range w.access.Closed() {
		if hostpath.Within(path, w.root) && path != w.root {
			next.names = append(next.names, w.relative(path))
		}
	}
	slices.Sort(next.names)
	w.inside.latest.Store(next)
}

func (w *Workspace) closedNames() []string {
	if w.inside.latest.Load() == nil {
		w.refreshClosed()
	}
	return w.inside.latest.Load().names
}

// isClosed reports whether a relative name is that of a closed path.
func (w *Workspace) isClosed(rel string) bool {
	_, found := slices.BinarySearch(w.closedNames(), rel)
	return found
}
