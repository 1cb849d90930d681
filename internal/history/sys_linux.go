package history

import (
	"errors"

	"golang.org/x/sys/unix"
)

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
