package history

import (
	"context"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
)

// listing is what a directory held, once it was being watched.
type listing struct {
	names []string
	stats []unix.Stat_t // nil unless it was prefetched
}

func readListing(fd int, buf []byte, expected int) (l listing, err error) {
	l.names = make([]string, 0, expected)
	err = workspace.ReadDir(fd, buf, func(name []byte, _ workspace.Kind) bool {
		l.names = append(l.names, string(name))
		return len(l.names) <= 2*maxTracked
	})
	return l, err
}

// prefetch walks the directories of the cached tree in parallel, since those
// system calls are most of the time that reopening takes. A directory that gives
// any trouble is left to the scan.
func (t *tracker) prefetch(ctx context.Context) map[*directory]listing {
	type attempt struct {
		listing
		dir    *directory
		failed bool
	}
	attempts := map[string]*attempt{".": {dir: t.root}}
	t.root.walk(func(n *node) {
		if n.dir != nil {
			attempts[n.dir.path] = &attempt{dir: n.dir}
		}
	})
	visit := func(e *tree.Entry) bool {
		a := attempts[e.Dir]
		expected := len(a.dir.children)
		hasGrown := len(a.names) > 2*expected+100 // that bounds the memory
		var st unix.Stat_t
		if hasGrown || e.Stat(&st) != nil {
			a.failed = true
			return attempts[e.Path] != nil
		}
		if a.names == nil {
			a.listing = listing{make([]string, 0, expected), make([]unix.Stat_t, 0, expected)}
		}
		a.names = append(a.names, e.Name)
		a.stats = append(a.stats, st)
		return attempts[e.Path] != nil
	}
	walk := tree.Walk{
		Cursor:     t.cursor,
		NewVisitor: func() tree.Visitor { return visit },
		Unreadable: func(dir string) { attempts[dir].failed = true },
	}
	if walk.RunAll(ctx, t.ws, ".") != nil {
		return nil
	}
	listings := make(map[*directory]listing, len(attempts))
	for _, a := range attempts {
		if !a.failed && a.names != nil {
			listings[a.dir] = a.listing
		}
	}
	return listings
}
