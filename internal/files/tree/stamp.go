package tree

import (
	"time"

	"golang.org/x/sys/unix"
)

// Stamp changes when a file does, unless it is Racy.
type Stamp struct {
	Inode              uint64
	Size, Mtime, Ctime int64
}

// StampOf returns the stamp of a file's status.
func StampOf(st *unix.Stat_t) Stamp {
	return Stamp{Inode: st.Ino, Size: st.Size, Mtime: st.Mtim.Nano(), Ctime: st.Ctim.Nano()}
}

// StampAt returns the stamp of what a path leads to, or the zero Stamp.
func StampAt(path string) Stamp {
	var st unix.Stat_t
	if unix.Stat(path, &st) != nil {
		return Stamp{}
	}
	return StampOf(&st)
}

// Racy reports whether the file could change again and keep this stamp, because
// the clock had hardly moved since its last change. takenAfter is a reading of
// Clock from before the stamp was taken.
func (s Stamp) Racy(takenAfter int64) bool {
	tick := 20 * time.Millisecond
	// A time of whole seconds is a sign of a file system with a coarse clock.
	if s.Ctime%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	return s.Ctime+int64(tick) > takenAfter
}
