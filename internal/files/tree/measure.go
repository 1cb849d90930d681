package tree

import (
	"path"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/workspace"
)

const unmeasured = -1

// measure fills in the sizes. That is most of a listing's cost, so it is done only
// for what is listed, and in parallel.
func measure(ws *workspace.Workspace, items []Item) {
	const batch = 8
	if !slices.ContainsFunc(items, func(item Item) bool { return item.Size == unmeasured }) {
		return
	}
	total := int64(len(items))
	var taken, done atomic.Int64
	finished := make(chan struct{})
	work := func() {
		dir := OpenDirs{Source: ws}
		defer dir.Close()
		for end := taken.Add(batch); end-batch < total; end = taken.Add(batch) {
			part := items[end-batch : min(end, total)]
			for i := range part {
				part[i].measure(&dir)
			}
			if done.Add(int64(len(part))) == total {
				close(finished)
			}
		}
	}
	// One more than can run: the scheduler holds the latest back for this thread.
	if threads := min(runtime.GOMAXPROCS(0), 4, len(items)/32); threads > 1 {
		for range threads {
			go work()
		}
	}
	work()
	// Waiting for the items rather than the goroutines spares one that starts late.
	<-finished
}

// measure leaves the size of what has gone at 0.
func (item *Item) measure(dirs *OpenDirs) {
	if item.Size != unmeasured {
		return
	}
	item.Size = 0
	fd, err := dirs.Open(path.Dir(item.Path))
	if err != nil {
		return
	}
	var st unix.Stat_t
	if unix.Fstatat(fd, path.Base(item.Path), &st, unix.AT_SYMLINK_NOFOLLOW) == nil {
		item.Size = st.Size
	}
}

// OpenDirs keeps the latest directory open, for work that visits paths in order.
type OpenDirs struct {
	Source Source
	dir    string // "" if none is open
	fd     int
}

// Open returns a directory's descriptor, which is valid until the next call.
func (o *OpenDirs) Open(dir string) (int, error) {
	if dir == o.dir {
		return o.fd, nil
	}
	o.Close()
	fd, err := o.Source.OpenDir(dir)
	if err != nil {
		return -1, err
	}
	o.dir = dir
	o.fd = fd
	return fd, nil
}

func (o *OpenDirs) openFile(dir, name string) (int, error) {
	dirFD, err := o.Open(dir)
	if err != nil {
		return -1, err
	}
	return unix.Openat(dirFD, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
}

// Close closes the directory that is open, if one is.
func (o *OpenDirs) Close() {
	if o.dir != "" {
		unix.Close(o.fd)
		o.dir = ""
	}
}
