package disk

import (
	"errors"
	"strconv"

	"golang.org/x/sys/unix"
)

// chmodAt never follows a link, which Linux's fchmodat would.
func chmodAt(dirFD int, base string, mode uint32) error {
	fd, err := unix.Openat(dirFD, base, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || st.Mode&unix.S_IFMT == unix.S_IFLNK {
		return unix.ELOOP
	}
	return unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), mode)
}

func mkfifoAt(dirFD int, base, _ string, mode uint32) error { return unix.Mkfifoat(dirFD, base, mode) }

// writersOf uses that the kernel refuses a read lease just when the file is open,
// or mapped, for writing. Closing fd ends the lease.
func writersOf(fd int) Writers {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	switch {
	case err == nil:
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK) // a child may hold a copy of fd
		return NoWriters
	case errors.Is(err, unix.EAGAIN):
		return HasWriters
	}
	return UnknownWriters
}

// Sync waits until a directory's whole file system is on the disk.
func Sync(dirFD int) error { return unix.Syncfs(dirFD) }
