package workspace

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// openBeneath opens rel below dirFD, and refuses any symlink on the way.
func openBeneath(dirFD int, rel string, flags int) (int, error) {
	return openStepwise(dirFD, rel, flags)
}

// ReadDir calls visit for each entry of a freshly opened directory, until it
// returns false. The name is valid only during the call, and a NUL follows it.
func ReadDir(fd int, buf []byte, visit func(name []byte, kind Kind) bool) error {
	own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	dir := os.NewFile(uintptr(own), ".")
	defer dir.Close()
	for {
		entries, err := dir.ReadDir(256)
		for _, entry := range entries {
			kind := Special
			switch entry.Type() {
			case 0:
				kind = File
			case fs.ModeDir:
				kind = Dir
			case fs.ModeSymlink:
				kind = Symlink
			}
			buf = append(append(buf[:0], entry.Name()...), 0)
			if !visit(buf[:len(buf)-1], kind) {
				return nil
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func renameExclusive(fromFD int, from string, toFD int, to string) error {
	return unix.RenameatxNp(fromFD, from, toFD, to, unix.RENAME_EXCL)
}

func syncFileSystem(int) error { return unix.Sync() }

func openHandle(int, string) (int, error) { return -1, unix.ENOTSUP }

func startWriting(int) {}
