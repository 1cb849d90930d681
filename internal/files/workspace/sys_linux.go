package workspace

import (
	"bytes"
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"
)

// openBeneath opens rel below dirFD, and refuses any symlink on the way.
func openBeneath(dirFD int, rel string, flags int) (int, error) {
	how := unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC), Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(dirFD, rel, &how)
	switch err { //nolint:errorlint // a bare errno
	case unix.ENOSYS, unix.EPERM, unix.EAGAIN, unix.EINTR, unix.ENAMETOOLONG:
		return openStepwise(dirFD, rel, flags)
	}
	return fd, err
}

// ReadDir calls visit for each entry of a freshly opened directory, until it
// returns false. The name is valid only during the call, and a NUL follows it.
func ReadDir(fd int, buf []byte, visit func(name []byte, kind Kind) bool) error {
	const lengthAt, typeAt, nameAt = 16, 18, 19
	for {
		n, err := unix.Getdents(fd, buf)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if n <= 0 {
			return err
		}
		for rest := buf[:n]; len(rest) > 0; {
			record := rest[:binary.NativeEndian.Uint16(rest[lengthAt:])]
			rest = rest[len(record):]
			name := record[nameAt : nameAt+bytes.IndexByte(record[nameAt:], 0)]
			if string(name) == "." || string(name) == ".." {
				continue
			}
			kind := Special
			switch record[typeAt] {
			case unix.DT_REG:
				kind = File
			case unix.DT_DIR:
				kind = Dir
			case unix.DT_LNK:
				kind = Symlink
			case unix.DT_UNKNOWN:
				var st unix.Stat_t
				if unix.Fstatat(fd, string(name), &st, unix.AT_SYMLINK_NOFOLLOW) != nil {
					continue
				}
				kind = KindOf(&st)
			}
			if !visit(name, kind) {
				return nil
			}
		}
	}
}

func renameExclusive(fromFD int, from string, toFD int, to string) error {
	return unix.Renameat2(fromFD, from, toFD, to, unix.RENAME_NOREPLACE)
}

func syncFileSystem(fd int) error { return unix.Syncfs(fd) }

// openHandle holds a file without opening it for anything.
func openHandle(dirFD int, name string) (int, error) {
	return unix.Openat(dirFD, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}

// startWriting sends a file's contents on their way to the disk, and does not wait.
func startWriting(fd int) {
	_ = unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WRITE) // the sync that follows reports what went wrong
}
