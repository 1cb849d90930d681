package supervisor

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/wire"
)

// removedFiles holds the small files that the supervisor has just removed for a command.
// Freeing a file is half of the work of removing it, and so happens in the background.
type removedFiles struct {
	mu      sync.Mutex
	held    []int
	freeing sync.WaitGroup
	// overdue frees a batch that does not fill. inotify tells of a removal only then.
	overdue *time.Timer
}

// mayBeFreedLater reports whether nobody will miss a file's room for a moment. On a
// network's file system, a file that is held would get another name.
func mayBeFreedLater(st *unix.Stat_t) bool {
	const small = 64 << 10
	return st.Mode&unix.S_IFMT == unix.S_IFREG && st.Size <= small && hostpath.IsOnDisk(st)
}

const longestHold = 20 * time.Millisecond

// removedBatchSize is large, since each batch wakes another thread. But two batches can
// be open for each command, and must leave the process its descriptors.
var removedBatchSize = sync.OnceValue(func() int {
	const most, shareOfLimit = 128, 64
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // else the batches are the smallest
	return int(max(1, min(most, limit.Cur/shareOfLimit)))
})

// hold is called just before a file is removed.
func (f *removedFiles) hold(dir int, name string) {
	fd, err := unix.Openat(dir, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.held) == removedBatchSize() {
		f.freeInBackground()
	}
	f.held = append(f.held, fd)
	if f.overdue == nil {
		f.overdue = time.AfterFunc(longestHold, f.free)
	} else if len(f.held) == 1 {
		f.overdue.Reset(longestHold)
	}
}

func (f *removedFiles) freeInBackground() {
	batch := f.held
	f.held = make([]int, 0, removedBatchSize())
	f.freeing.Wait()
	f.freeing.Go(func() { wire.CloseAll(batch) })
}

// free returns once all of them are freed.
func (f *removedFiles) free() {
	f.mu.Lock()
	defer f.mu.Unlock()
	wire.CloseAll(f.held)
	f.held = f.held[:0]
	f.freeing.Wait()
}
