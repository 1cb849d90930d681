package audit

import (
	"os"

	"golang.org/x/sys/unix"
)

// checkRoom tells, without adding to the file, whether size more bytes could be written to
// it. It cannot foresee a quota, or what others write in the meantime.
func checkRoom(file *os.File, size int) error {
	raw, err := file.SyscallConn() // which, unlike Fd, leaves a pipe non-blocking
	if err != nil {
		return err
	}
	var refusal error
	if err := raw.Control(func(fd uintptr) { refusal = roomAt(int(fd), uint64(size)) }); err != nil {
		return err
	}
	return refusal
}

func roomAt(fd int, size uint64) error {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return roomOnDisk(fd, uint64(stat.Size), size)
	case unix.S_IFIFO:
		polled := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
		if _, err := unix.Poll(polled, 0); err == nil && polled[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0 {
			return unix.EPIPE
		}
		return nil
	default:
		_, err := unix.Write(fd, nil)
		return err
	}
}

func roomOnDisk(fd int, length, size uint64) error {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_FSIZE, &limit) == nil && length+size > limit.Cur {
		return unix.EFBIG
	}
	var disk unix.Statfs_t
	if unix.Fstatfs(fd, &disk) != nil || disk.Blocks == 0 {
		return nil //nolint:nilerr // this file system does not tell
	}
	free := disk.Bavail
	if os.Geteuid() == 0 {
		free = disk.Bfree
	}
	if free*uint64(disk.Bsize) < size {
		return unix.ENOSPC
	}
	return nil
}
