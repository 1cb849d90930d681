package disk

import "golang.org/x/sys/unix"

func chmodAt(dirFD int, base string, mode uint32) error {
	return unix.Fchmodat(dirFD, base, mode, unix.AT_SYMLINK_NOFOLLOW)
}

func mkfifoAt(_ int, _, abs string, mode uint32) error { return unix.Mkfifo(abs, mode) }

func writersOf(int) Writers { return UnknownWriters }

// Sync waits until a directory's whole file system is on the disk.
func Sync(int) error { return unix.Sync() }
