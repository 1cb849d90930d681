package store

import (
	"errors"
	"os"
	"syscall"

	"example.com/loomtools/internal/base/hostpath"
)

// The reserve is an empty file that takes up room. It is given up when the disk is
// full, so that the command that filled it can still be recorded and undone.

func (s *disk) Reserve(size int64) {
	path := s.path("reserve")
	if hostpath.Exists(path) {
		return
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return
	}
	defer f.Close()
	if errors.Is(allocate(f, size), syscall.ENOSPC) {
		_ = os.Remove(path) // the next call tries again
	}
}

// freedReserve reports whether err was for want of room, and there is some now.
func freedReserve(dir string, err error) bool {
	full := errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
	return full && os.Remove(dir+"/reserve") == nil
}

func writeWithReserve(dir string, f *os.File, data []byte, offset int64) error {
	_, err := f.WriteAt(data, offset)
	if freedReserve(dir, err) {
		_, err = f.WriteAt(data, offset)
	}
	return err
}
