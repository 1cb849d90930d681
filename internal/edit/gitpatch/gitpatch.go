// Package gitpatch writes patches that git apply takes: exact to the byte, for
// files of any kind and size.
package gitpatch

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/loomtools/internal/edit/diff"
)

// largestText is the largest file that is compared line by line.
const largestText = 64 << 20

// ErrUnreadable means that a side could not be read. Nothing was written.
var ErrUnreadable = errors.New("the contents cannot be read")

// Side is a file before or after a change. nil is no file.
type Side struct {
	Symlink, Executable bool
	// Open may be called several times.
	Open func() (io.ReadCloser, error)
}

// Writer writes the parts of one patch.
type Writer struct {
	To io.Writer
	// SHA256 selects the ids of a repository in that format.
	SHA256 bool
}

// blob is a side that has been read once.
type blob struct {
	*Side
	mode, id string
	size     int64
	// text holds the contents, if isText.
	text   []byte
	isText bool
}

// File writes the change to one path, and reports whether there is any.
func (w Writer) File(path string, before, after *Side) (differs bool, err error) {
	old, oldErr := w.read(before)
	updated, newErr := w.read(after)
	if oldErr != nil || newErr != nil {
		return false, ErrUnreadable
	}
	if old.mode == updated.mode && old.id == updated.id {
		return false, nil
	}
	if before != nil && after != nil && before.Symlink != after.Symlink { // git knows no change of kind
		none, _ := w.read(nil)
		return true, errors.Join(w.write(path, old, none), w.write(path, none, updated))
	}
	return true, w.write(path, old, updated)
}

func (w Writer) read(side *Side) (blob, error) {
	sum := sha1.New()
	if w.SHA256 {
		sum = sha256.New()
	}
	b := blob{Side: side, mode: "100644", id: strings.Repeat("0", 2*sum.Size()), isText: true}
	switch {
	case side == nil:
		b.mode = ""
		return b, nil
	case side.Symlink:
		b.mode = "120000"
	case side.Executable:
		b.mode = "100755"
	}
	err := b.with(func(contents io.Reader) (err error) {
		if b.text, err = io.ReadAll(io.LimitReader(contents, largestText)); err != nil {
			return err
		}
		rest, err := io.Copy(io.Discard, contents)
		b.size = int64(len(b.text)) + rest
		return err
	})
	if err != nil {
		return b, err
	}
	whole := b.size == int64(len(b.text))
	b.isText = whole && utf8.Valid(b.text) && bytes.IndexByte(b.text, 0) < 0
	fmt.Fprintf(sum, "blob %d\x00", b.size)
	if whole {
		sum.Write(b.text)
	} else {
		err = b.copyTo(sum)
	}
	b.id = hex.EncodeToString(sum.Sum(nil))
	return b, err
}

func (b blob) with(use func(io.Reader) error) error {
	contents, err := b.Open()
	if err != nil {
		return err
	}
	defer contents.Close()
	return use(contents)
}

func (b blob) copyTo(w io.Writer) error {
	if b.Side == nil {
		return nil
	}
	return b.with(func(contents io.Reader) error {
		_, err := io.CopyN(w, contents, b.size)
		return err
	})
}

func (w Writer) write(path string, old, updated blob) error {
	header := "diff --git " + diff.Quote("a/"+path) + " " + diff.Quote("b/"+path) + "\n"
	index := "index " + old.id + ".." + updated.id
	oldName, newName := path, path
	switch {
	case old.Side == nil:
		header += "new file mode " + updated.mode + "\n"
		oldName = ""
	case updated.Side == nil:
		header += "deleted file mode " + old.mode + "\n"
		newName = ""
	case old.mode != updated.mode:
		header += "old mode " + old.mode + "\nnew mode " + updated.mode + "\n"
	default:
		index += " " + old.mode
	}
	if old.id != updated.id {
		header += index + "\n"
	}
	if _, err := io.WriteString(w.To, header); err != nil || old.id == updated.id || old.size+updated.size == 0 {
		return err
	}

	if old.isText && updated.isText {
		// Lines that do not fit a diff's bound go whole, as a binary file's do.
		if lines := diff.Texts(oldName, newName, old.text, updated.text); !strings.HasSuffix(lines, "\n"+diff.Cut) {
			_, err := io.WriteString(w.To, lines)
			return err
		}
	}
	if _, err := io.WriteString(w.To, "GIT binary patch\n"); err != nil {
		return err
	}
	return errors.Join(w.literal(updated), w.literal(old))
}

// literal writes a whole file, deflated and in base 85.
func (w Writer) literal(b blob) error {
	if _, err := fmt.Fprintf(w.To, "literal %d\n", b.size); err != nil {
		return err
	}
	lines := &base85Lines{to: w.To}
	deflated := zlib.NewWriter(lines)
	if err := errors.Join(b.copyTo(deflated), deflated.Close(), lines.flush()); err != nil {
		return err
	}
	_, err := io.WriteString(w.To, "\n")
	return err
}

// base85Lines writes lines of git's base 85, each with a letter for its length first.
type base85Lines struct {
	to      io.Writer
	pending []byte
}

const (
	lengthLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	digits        = "0123456789" + lengthLetters + "!#$%&()*+-;<=>?@^_`{|}~"
)

func (l *base85Lines) Write(data []byte) (int, error) {
	for _, b := range data {
		l.pending = append(l.pending, b)
		if len(l.pending) < len(lengthLetters) {
			continue
		}
		if err := l.flush(); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

func (l *base85Lines) flush() error {
	if len(l.pending) == 0 {
		return nil
	}
	line := []byte{lengthLetters[len(l.pending)-1]}
	for group := range slices.Chunk(l.pending, 4) {
		var padded [4]byte
		copy(padded[:], group)
		n := binary.BigEndian.Uint32(padded[:])
		for place := uint32(85 * 85 * 85 * 85); place > 0; place /= 85 {
			line = append(line, digits[n/place%85])
		}
	}
	l.pending = l.pending[:0]
	_, err := l.to.Write(append(line, '\n'))
	return err
}
