package supervisor

import (
	"sync"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/wire"
)

// removedFiles holds the small files that the supervisor has just removed for a command.
// Freeing a file is half of the work of removing it, and so happens in the background.
type removedFiles struct {
	held    []int
	freeing sync.WaitGroup
}

// mayBeFreedLater reports whether nobody will miss a file's room for a moment. On a
// network's file system, a file that is held would get another name.
func mayBeFreedLater(st *unix.Stat_t) bool {
	const small = 64 << 10
	return st.Mode&unix.S_IFMT == unix.S_IFREG && st.Size <= small && hostpath.IsOnDisk(st)
}

// hold is called just before a file is removed.
func (f *removedFiles) hold(dir int, name string) {
	const batchSize = 32
	if len(f.held) == batchSize {
		batch := f.held
		f.held = make([]int, 0, batchSize)
		f.freeing.Wait()
		f.freeing.Go(func() { wire.CloseAll(batch) })
	}
	if fd, err := unix.Openat(dir, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); err == nil {
		f.held = append(f.held, fd)
	}
}

// free returns once all of them are freed.
func (f *removedFiles) free() {
	wire.CloseAll(f.held)
	f.held = f.held[:0]
	f.freeing.Wait()
}
