package index

import (
	"bytes"
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/find/grep"
)

// record is what is known of one version of a file. It never changes.
type record struct {
	serial uint64
	size   int64 // of the text
	pieces []piece
	kind   recordKind
	// hasOddCase means that the text has a character beyond ASCII that (?i) takes for
	// an ASCII letter. That is so rare that queries leave it to this flag.
	hasOddCase bool
}

type recordKind uint8

const (
	plain   recordKind = iota
	decoded            // the offsets of its pieces are not the file's
	notText
	opaque // it is unreadable, or has a line too long to index
)

// piece reaches to the next one's offset.
type piece struct {
	segment *segment
	offset  int64
	line    uint32
	column  uint8
}

const (
	// longestLine is the size of the buffer that files are read through.
	longestLine = 1 << 20
	// largestFile keeps one file from taking all the room, and line numbers in 32 bits.
	largestFile = 1 << 30
)

var oddCases = [][]byte{[]byte("\u212a"), []byte("\u017f")} // the Kelvin sign and the long s

// writer makes records, on one goroutine.
type writer struct {
	pacer
	state     *state
	dirs      tree.OpenDirs
	columns   columns
	buf       []byte
	signature signature
}

func newWriter(ix *Index, s *state) *writer {
	w := &writer{pacer: pacer{ix: ix}, state: s, buf: make([]byte, longestLine)}
	w.dirs.Source = ix.ws
	w.columns.store = &s.store
	return w
}

func (w *writer) close() {
	w.dirs.Close()
	w.columns.release()
}

var errStopped = errors.New("the index is full, or closed")

// index notes a record on a file. It reports false if no more can be made.
func (w *writer) index(n *tree.Node) bool {
	if !w.proceed() {
		return false
	}
	r := new(record)
	err := w.read(n, r)
	if errors.Is(err, errStopped) {
		return false
	}
	if err != nil {
		r = &record{kind: opaque}
	}
	r.serial = w.state.made.Add(1)
	n.SetNote(r)
	return true
}

func (w *writer) read(node *tree.Node, r *record) error {
	if node.Stamp.Size > largestFile {
		return unix.EFBIG
	}
	fd, err := node.Open(&w.dirs)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	// A binary file is known by its start, so the first read is a short one.
	const start = 128 << 10
	text, n := grep.OpenText(fd, w.buf[:start])
	if text.Binary {
		r.kind = notText
		return nil
	}
	if text.Decoded {
		r.kind = decoded
	}
	line := uint32(1)
	for {
		rest, err := w.addPieces(r, w.buf[:n], &line, text.Err != nil)
		switch {
		case err != nil:
			return err
		case errors.Is(text.Err, io.EOF):
			return nil
		case text.Err != nil:
			return text.Err
		case len(rest) == len(w.buf), r.size > largestFile:
			return unix.EFBIG
		}
		n = copy(w.buf, rest)
		n += text.Fill(w.buf[n:min(len(w.buf), n+start)])
	}
}

// addPieces returns the end of the text that must wait for what follows it.
func (w *writer) addPieces(r *record, text []byte, line *uint32, isLast bool) (rest []byte, err error) {
	size := w.ix.pieceSize
	for len(text) > 0 {
		end := -1
		if len(text) > size+size/2 { // a shorter rest is better left whole
			end = bytes.IndexByte(text[size:], '\n')
		}
		switch {
		case end >= 0:
			end += size + 1
		case isLast:
			end = len(text)
		default:
			return text, nil
		}
		if err := w.addPiece(r, text[:end], *line); err != nil {
			return nil, err
		}
		*line += uint32(bytes.Count(text[:end], []byte("\n")))
		text = text[end:]
	}
	return nil, nil
}

func (w *writer) addPiece(r *record, text []byte, line uint32) error {
	if !w.proceed() {
		return errStopped
	}
	seg, column, ok := w.columns.add(w.signature.of(text))
	if !ok {
		return errStopped
	}
	r.pieces = append(r.pieces, piece{seg, r.size, line, column})
	r.size += int64(len(text))
	for _, odd := range oddCases {
		r.hasOddCase = r.hasOddCase || bytes.Contains(text, odd)
	}
	return nil
}
