package grep

import (
	"bytes"
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/content/textfile"
)

// Text reads a file as a search sees it.
type Text struct {
	// Binary files are not searched. Of a Decoded one, the text is not the file's
	// own bytes, so an offset in the one means nothing in the other.
	Binary, Decoded bool
	// Err is io.EOF once the end has been read.
	Err error

	r io.Reader
}

// OpenText reads the start of an open file's text into buf, which must hold at least
// textfile.SniffSize bytes, and returns how much that is.
func OpenText(fd int, buf []byte) (t Text, n int) {
	t.r = descriptor(fd)
	n = t.Fill(buf)
	codec, _ := textfile.Detect(buf[:n], "") // only a label can be refused
	t.Binary = codec.IsBinary(buf[:n])
	if t.Binary || codec.BOM == nil {
		return t, n
	}
	whole := io.MultiReader(bytes.NewReader(bytes.Clone(buf[:n])), descriptor(fd))
	t = Text{Decoded: true, r: textfile.NewReader(whole)}
	n = t.Fill(buf)
	return t, n
}

// Fill reads on until p is full or Err is set.
func (t *Text) Fill(p []byte) (n int) {
	for n < len(p) && t.Err == nil {
		var got int
		got, t.Err = t.r.Read(p[n:])
		n += got
	}
	return n
}

// descriptor reads a regular file. A short read means its end, which saves a
// system call on nearly every file.
type descriptor int

func (fd descriptor) Read(p []byte) (int, error) {
	n, err := unix.Read(int(fd), p)
	for errors.Is(err, unix.EINTR) {
		n, err = unix.Read(int(fd), p)
	}
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return max(n, 0), err
}

// ReadAt lets an io.SectionReader read a part of the file.
func (fd descriptor) ReadAt(p []byte, offset int64) (int, error) {
	n, err := unix.Pread(int(fd), p, offset)
	for errors.Is(err, unix.EINTR) {
		n, err = unix.Pread(int(fd), p, offset)
	}
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return max(n, 0), err
}
