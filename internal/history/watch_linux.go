package history

import (
	"bytes"
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"
)

// watcher learns from inotify which entries to look at. Its events wait in the
// kernel until they are asked for, so it needs no goroutine, and an event is
// there as soon as the system call that caused it has returned.
type watcher struct {
	fd   int
	dirs map[int]*directory
	buf  []byte
	// addWatch is the system call, which tests replace to run out of watches.
	addWatch func(fd int, path string, mask uint32) (int, error)
}

// newWatcher returns nil where inotify would miss changes, or is used up.
func newWatcher(root string) *watcher {
	var fs unix.Statfs_t
	if unix.Statfs(root, &fs) != nil {
		return nil
	}
	switch uint32(fs.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC, unix.V9FS_MAGIC, unix.CEPH_SUPER_MAGIC:
		return nil
	}
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	return &watcher{fd: fd, dirs: make(map[int]*directory), buf: make([]byte, 16<<10), addWatch: unix.InotifyAddWatch}
}

// add reports false if watches have run out.
func (w *watcher) add(path string, dir *directory) bool {
	const events = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CLOSE_WRITE
	watch, err := w.addWatch(w.fd, path, events|unix.IN_ONLYDIR|unix.IN_DONT_FOLLOW|unix.IN_EXCL_UNLINK)
	if err != nil {
		return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.EACCES)
	}
	if dir.watch != watch {
		w.remove(dir)
	}
	dir.watch, w.dirs[watch] = watch, dir
	return true
}

// remove leaves a watch that has passed to the directory's new name.
func (w *watcher) remove(dir *directory) {
	if w.dirs[dir.watch] == dir {
		delete(w.dirs, dir.watch)
		_, _ = unix.InotifyRmWatch(w.fd, uint32(dir.watch)) // it goes by itself with its directory
	}
}

// drain returns the entries that have had events, and whether that is all of them.
func (w *watcher) drain() (touched map[*directory]map[string]bool, complete bool) {
	const mostReads = 1000 // a busy job could keep the queue from ever being empty
	complete = true
	for range mostReads {
		n, err := unix.Read(w.fd, w.buf)
		if n <= 0 {
			return touched, complete && errors.Is(err, unix.EAGAIN)
		}
		for rest := w.buf[:n]; len(rest) > 0; {
			watch, mask := int(int32(binary.NativeEndian.Uint32(rest))), binary.NativeEndian.Uint32(rest[4:])
			padded := rest[unix.SizeofInotifyEvent:][:binary.NativeEndian.Uint32(rest[12:])]
			rest = rest[unix.SizeofInotifyEvent+len(padded):]
			complete = complete && mask&(unix.IN_Q_OVERFLOW|unix.IN_UNMOUNT) == 0
			if dir := w.dirs[watch]; dir != nil && len(padded) > 0 {
				if touched == nil {
					touched = make(map[*directory]map[string]bool)
				}
				if touched[dir] == nil {
					touched[dir] = make(map[string]bool)
				}
				touched[dir][string(bytes.TrimRight(padded, "\x00"))] = true
			}
		}
	}
	return touched, false
}

func (w *watcher) close() { unix.Close(w.fd) }

// fileClock reads the clock that file times come from, which lags the real one.
func fileClock() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // this clock always exists
	return now.Nano()
}

// birthTime falls back on the time of the last write, which a move keeps too.
func birthTime(dirFD int, name string, st *unix.Stat_t) int64 {
	var x unix.Statx_t
	if unix.Statx(dirFD, name, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &x) != nil || x.Mask&unix.STATX_BTIME == 0 {
		return st.Mtim.Nano()
	}
	return x.Btime.Sec*1e9 + int64(x.Btime.Nsec)
}

// isBeingWritten reports whether some process has the file open for writing,
// which is just when the kernel refuses a read lease. Closing fd ends the lease.
func isBeingWritten(fd int) bool {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Is(err, unix.EAGAIN)
}
