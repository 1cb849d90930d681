package history

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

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

// prefetch lists the directories of the cached tree on several threads, since
// those system calls are most of the time that reopening takes. A directory that
// gives any trouble is left to the scan.
func (t *tracker) prefetch(ctx context.Context) map[*directory]listing {
	dirs := []*directory{t.root}
	t.root.walk(func(n *node) {
		if n.dir != nil {
			dirs = append(dirs, n.dir)
		}
	})
	listings := make(map[*directory]listing, len(dirs))
	var mu sync.Mutex // guards listings and the watcher
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), 8, len(dirs)/2) {
		workers.Go(func() {
			buf := make([]byte, 32<<10)
			for i := next.Add(1) - 1; i < int64(len(dirs)) && ctx.Err() == nil; i = next.Add(1) - 1 {
				// Opening comes first, so that no watch is set through a symlink.
				fd, err := t.ws.OpenDir(dirs[i].path)
				if err != nil {
					continue
				}
				mu.Lock()
				t.watchDirectory(dirs[i])
				mu.Unlock()
				if l, ok := listWithStats(fd, buf, len(dirs[i].children)); ok {
					mu.Lock()
					listings[dirs[i]] = l
					mu.Unlock()
				}
				unix.Close(fd)
			}
		})
	}
	workers.Wait()
	return listings
}

func listWithStats(fd int, buf []byte, expected int) (listing, bool) {
	l, err := readListing(fd, buf, expected)
	if err != nil || len(l.names) > 2*expected+100 { // that bounds the memory
		return l, false
	}
	l.stats = make([]unix.Stat_t, len(l.names))
	for i, name := range l.names {
		if unix.Fstatat(fd, name, &l.stats[i], unix.AT_SYMLINK_NOFOLLOW) != nil {
			return l, false
		}
	}
	return l, true
}
