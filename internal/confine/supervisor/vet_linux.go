package supervisor

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/hostpath"
)

const (
	maxVettedSize = 8 << 20
	// lockPatience bounds the wait for a lock, which a command could be holding.
	lockPatience = time.Second
)

// replaceVetted does what renaming source over target would do, if vet accepts the
// contents. The target is written in place: were it replaced, the mount that
// protects it in the sandbox would go.
func (s *Supervisor) replaceVetted(source, target string, vet func(before, after []byte) bool) error {
	// The source is opened as the command sees it, so that what is hidden stays so.
	from, err := openRegular(s.config.Root, source, unix.O_RDONLY, unix.RESOLVE_IN_ROOT)
	if err != nil {
		return err
	}
	defer from.Close()
	after, err := readWhole(from)
	if err != nil {
		return err
	}
	to, err := openRegular(unix.AT_FDCWD, target, unix.O_RDWR, 0)
	if errors.Is(err, unix.ENOENT) {
		if !vet(nil, after) {
			return unix.EPERM
		}
		return s.create(source, target, after)
	}
	if err != nil {
		return err
	}
	defer to.Close()

	// Two vetted writes at once could splice a file that nobody has vetted.
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	if hostpath.Flock(ctx, int(to.Fd())) != nil {
		return unix.EBUSY
	}
	defer hostpath.Unlock(int(to.Fd()))
	before, err := readWhole(to)
	if err != nil {
		return err
	}
	if !vet(before, after) {
		return unix.EPERM
	}
	if err := overwrite(to, after, len(before)); err != nil {
		_ = overwrite(to, before, len(before)) // the first error says what is wrong
		return err
	}
	return s.remove(source)
}

// create writes a new file, since the command may still have the source open.
func (s *Supervisor) create(source, target string, text []byte) error {
	const usualMode = 0o666
	fd, err := unix.Openat2(unix.AT_FDCWD, target, &unix.OpenHow{
		Flags:   unix.O_WRONLY | unix.O_CREAT | unix.O_EXCL | unix.O_CLOEXEC,
		Mode:    usualMode,
		Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
	if err != nil {
		return err
	}
	to := os.NewFile(uintptr(fd), target)
	defer to.Close()
	if _, err := to.Write(text); err != nil {
		_ = to.Truncate(0) // half a setting is not what was vetted
		return err
	}
	return s.remove(source)
}

func chmod(name string, mode uint32) error {
	f, err := openRegular(unix.AT_FDCWD, name, unix.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	return unix.Fchmod(int(f.Fd()), mode)
}

func openRegular(dir int, name string, access, resolve uint64) (*os.File, error) {
	fd, err := unix.Openat2(dir, name, &unix.OpenHow{
		Flags:   access | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC,
		Resolve: resolve | unix.RESOLVE_NO_SYMLINKS,
	})
	if err != nil {
		return nil, err
	}
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
		unix.Close(fd)
		return nil, unix.EPERM
	}
	return os.NewFile(uintptr(fd), name), nil
}

func readWhole(f *os.File) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(f, maxVettedSize+1))
	if len(data) > maxVettedSize {
		return nil, unix.EFBIG
	}
	return data, err
}

// overwrite first blanks out the old text's end, so that a reader never sees it
// after the new text.
func overwrite(f *os.File, text []byte, oldSize int) error {
	padding := bytes.Repeat([]byte("\n"), max(0, oldSize-len(text)))
	if _, err := f.WriteAt(append(bytes.Clone(text), padding...), 0); err != nil {
		return err
	}
	return f.Truncate(int64(len(text)))
}

func (s *Supervisor) remove(name string) error {
	dir, err := unix.Openat2(s.config.Root, path.Dir(name), &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_SYMLINKS,
	})
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return unix.Unlinkat(dir, path.Base(name), 0)
}
