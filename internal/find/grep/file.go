package grep

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/linematch"
	"example.com/loomtools/internal/base/words"
)

const (
	bufferSize = 128 << 10
	// MaxLine is the longest line that is searched whole. Of a longer one, pieces
	// are searched that overlap by pieceOverlap.
	MaxLine      = 8 << 20
	pieceOverlap = 64 << 10
	// MaxWindow is the most text in which a match may span lines. A larger file is
	// searched one such window after another.
	MaxWindow = 32 << 20
)

// fileSearch searches one file after another, with one buffer.
type fileSearch struct {
	*linematch.Matcher
	recorder
	buf    []byte
	effort Effort

	// The state and result for the current file.
	text      Text
	offset    int64 // of buf in the file
	binary    bool
	inPieces  bool
	inWindows bool
}

func (s *fileSearch) begin(keep int) {
	s.recorder.begin(keep)
	s.offset = 0
	s.binary = false
	s.inPieces = false
	s.inWindows = false
	s.buf = slices.Grow(s.buf[:0], bufferSize)[:bufferSize]
}

// search searches a whole file, and describes up to keep matches.
func (s *fileSearch) search(ctx context.Context, fd, keep int) error {
	s.begin(keep)
	var n int
	s.text, n = OpenText(fd, s.buf)
	if s.text.Binary {
		s.binary = true
		return nil
	}
	if s.SpansLines() && s.text.Err == nil {
		n += s.readWindow(fd)
	}
	return s.scan(ctx, n)
}

// searchParts is search for a text file in which only some parts can match.
func (s *fileSearch) searchParts(ctx context.Context, fd int, parts []Part, keep int) error {
	// Context may lie outside the parts, so then they only tell whether to read it all.
	needsContext := keep > 0 && s.before+s.after > 0
	s.begin(keep)
	for _, part := range parts {
		s.text = Text{r: io.NewSectionReader(descriptor(fd), part.Offset, part.Size)}
		s.offset = part.Offset
		s.line = part.Line
		if err := s.scan(ctx, s.text.Fill(s.buf)); err != nil {
			return err
		}
		if needsContext && s.count > 0 {
			return s.search(ctx, fd, keep)
		}
	}
	return nil
}

// readWindow grows the full buffer to hold the rest of the file, if a window can,
// and returns how much more it has read.
func (s *fileSearch) readWindow(fd int) (added int) {
	var st unix.Stat_t
	_ = unix.Fstat(fd, &st) // it only saves growing in steps
	for s.text.Err == nil && len(s.buf) < MaxWindow {
		full := len(s.buf)
		s.grow(min(max(int(st.Size)+1, full+full/2), MaxWindow))
		added += s.text.Fill(s.buf[full:])
	}
	s.inWindows = s.text.Err == nil
	return added
}

func (s *fileSearch) grow(size int) { s.buf = slices.Grow(s.buf, size-len(s.buf))[:size] }

// scan searches the rest of the text, of which n bytes are in the buffer.
func (s *fileSearch) scan(ctx context.Context, n int) error {
	for s.text.Err == nil && ctx.Err() == nil {
		done := bytes.LastIndexByte(s.buf[:n], '\n') + 1
		switch {
		case done > 0:
			s.searchLines(s.buf[:done], true)
			s.offset += int64(done)
			n = copy(s.buf, s.buf[done:n])
		case len(s.buf) < MaxLine:
			s.grow(min(4*len(s.buf), MaxLine))
		default:
			n = s.searchPieces(ctx)
		}
		n += s.text.Fill(s.buf[n:])
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if !errors.Is(s.text.Err, io.EOF) {
		return s.text.Err
	}
	s.searchLines(s.buf[:n], false)
	return ctx.Err()
}

// searchLines searches whole lines. It counts them only where a number is needed.
func (s *fileSearch) searchLines(text []byte, more bool) {
	s.effort.Bytes += int64(len(text))
	if s.SpansLines() {
		text = dropCR(text)
	}
	s.Reset(text)
	passed := 0
	for from := 0; ; {
		start, after := s.Next(from)
		if start < 0 {
			break
		}
		s.count++
		if s.count <= s.keep {
			s.pass(text[passed:start])
			s.describe(text[start:after], s.offset+int64(start))
			passed = after
		}
		from = after
	}
	mayKeepMore := more && s.count < s.keep
	if mayKeepMore || s.after > 0 && len(s.matches) > 0 {
		s.pass(text[passed:])
	}
}

// dropCR turns each CRLF into LF, in place.
func dropCR(text []byte) []byte {
	if bytes.IndexByte(text, '\r') < 0 {
		return text
	}
	out := text[:0]
	for line := range bytes.Lines(text) {
		isEnded := line[len(line)-1] == '\n'
		out = append(out, linematch.Body(line)...)
		if isEnded {
			out = append(out, '\n')
		}
	}
	return out
}

// describe records the match that has these lines, at an offset in the buffer's text.
func (s *fileSearch) describe(lines []byte, offset int64) {
	if linematch.LineEnd(lines, 0) < len(lines) {
		s.recordSpan(lines)
		return
	}
	line := linematch.Body(lines)
	match := s.showMatch(line)
	if s.text.Decoded || s.SpansLines() || len(line) < tooLongToRead {
		match.Offset = 0
	} else {
		match.Offset += offset
	}
	s.record(match)
}

// showMatch clips a long line around its match, whose place it gives as the Offset.
func (s *fileSearch) showMatch(line []byte) Match {
	focus := 0
	if len(line) > shownWidth {
		focus = s.Locate(line)
	}
	return Match{Text: clip(line, focus), Clipped: len(line) > shownWidth, Offset: int64(focus)}
}

// searchPieces searches a line that fills the buffer. It leaves what follows the line
// at the buffer's start, and returns how much that is.
func (s *fileSearch) searchPieces(ctx context.Context) (n int) {
	s.inPieces = true
	match := Match{Text: clip(s.buf, 0)}
	found := false
	n = len(s.buf)
	for first := true; ctx.Err() == nil; first = false {
		end := linematch.LineEnd(s.buf[:n], 0)
		last := s.buf[end-1] == '\n' || s.text.Err != nil
		piece := linematch.Body(s.buf[:end])
		if !found && s.MatchesPiece(piece, first, last) {
			found = true
			s.count++
			match = s.showMatch(piece)
			match.Offset += s.offset
			if s.text.Decoded {
				match.Offset = 0
			}
		}
		if last {
			if found && s.count <= s.keep {
				s.record(match)
			} else {
				s.advance(match.Text)
			}
			s.offset += int64(end)
			return copy(s.buf, s.buf[end:n])
		}
		kept := copy(s.buf, words.Tail(s.buf, pieceOverlap))
		s.offset += int64(n - kept)
		n = kept + s.text.Fill(s.buf[kept:])
	}
	return 0
}
