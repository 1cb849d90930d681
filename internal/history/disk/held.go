package disk

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/workspace"
)

// HeldFile is an open regular file, and how it looked when it was opened, but for its
// extended attributes. An os.File would double the system calls, and there may be very
// many files.
type HeldFile struct {
	Seen
	fd int
}

// Hold opens a regular file for reading. It opens nothing else, since that would
// let go a process that waits at a named pipe.
func (p Path) Hold() (HeldFile, error) {
	var st unix.Stat_t
	err := p.In(func(dirFD int, base string) error { return unix.Fstatat(dirFD, base, &st, unix.AT_SYMLINK_NOFOLLOW) })
	if err != nil || workspace.KindOf(&st) != workspace.File {
		return HeldFile{}, cmp.Or(err, error(unix.EINVAL))
	}
	return p.hold(unix.O_RDONLY)
}

func (p Path) hold(flags int) (HeldFile, error) {
	fd, err := p.openFD(flags)
	if err != nil {
		return HeldFile{}, err
	}
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || workspace.KindOf(&st) != workspace.File {
		unix.Close(fd)
		return HeldFile{}, unix.EINVAL
	}
	return HeldFile{seenOf(&st), fd}, nil
}

// Close closes the file.
func (f HeldFile) Close() { unix.Close(f.fd) }

// Writers is Path.Writers.
func (f HeldFile) Writers() Writers { return writersOf(f.fd) }

// Read returns as many bytes as the file had, in buf if they fit.
func (f HeldFile) Read(buf []byte) ([]byte, error) { return readStart(f.fd, f.Size, buf) }

func readStart(fd int, size int64, buf []byte) ([]byte, error) {
	buf = slices.Grow(buf[:0], int(size))[:size]
	for done := 0; done < len(buf); {
		n, err := unix.Pread(fd, buf[done:], int64(done))
		if err != nil && !errors.Is(err, unix.EINTR) {
			return nil, err
		}
		if n == 0 {
			return nil, io.ErrUnexpectedEOF
		}
		done += max(n, 0)
	}
	return buf, nil
}
