package grep

import (
	"bytes"
	"context"
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/linematch"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/content/textfile"
)

const (
	bufferSize = 128 << 10
	// MaxLine is the longest line that is searched whole. Of a longer one, pieces
	// are searched that overlap by pieceOverlap.
	MaxLine      = 8 << 20
	pieceOverlap = 64 << 10
	shownWidth   = 400
)

// Match is a matching line. Long lines are clipped.
type Match struct {
	Line          int
	Text          string
	Before, After []string
}

// fileSearch searches one file after another, with one buffer.
type fileSearch struct {
	*linematch.Matcher
	context int
	buf     []byte

	// The state and result for the current file.
	keep     int // the most matches to describe
	matches  []Match
	count    int
	line     int      // the number of the first line not yet passed
	recent   []string // the last lines passed, for context
	binary   bool
	inPieces bool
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

func fill(r io.Reader, p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var got int
		got, err = r.Read(p[n:])
		n += got
	}
	return n, err
}

// reset forgets the previous file.
func (s *fileSearch) reset(keep int) {
	s.keep = keep
	s.matches = nil
	s.count = 0
	s.line = 1
	s.recent = s.recent[:0]
	s.binary = false
	s.inPieces = false
}

func (s *fileSearch) search(ctx context.Context, r io.Reader, keep int) error {
	s.reset(keep)
	if len(s.buf) != bufferSize {
		s.buf = make([]byte, bufferSize)
	}
	n, err := fill(r, s.buf)
	codec, _ := textfile.Detect(s.buf[:n], "") // only a label can be refused
	s.binary = codec.IsBinary(s.buf[:n])
	if s.binary {
		return nil
	}
	if codec.BOM != nil {
		r = textfile.NewReader(io.MultiReader(bytes.NewReader(bytes.Clone(s.buf[:n])), r))
		n, err = fill(r, s.buf)
	}
	for err == nil {
		done := bytes.LastIndexByte(s.buf[:n], '\n') + 1
		switch {
		case done > 0:
			s.searchLines(s.buf[:done], true)
			n = copy(s.buf, s.buf[done:n])
		case len(s.buf) < MaxLine:
			s.buf = append(s.buf, make([]byte, min(3*len(s.buf), MaxLine-len(s.buf)))...)
		default:
			n, err = s.searchPieces(ctx, r)
			if err != nil {
				continue
			}
		}
		var got int
		got, err = fill(r, s.buf[n:])
		if ctx.Err() != nil {
			return ctx.Err()
		}
		n += got
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	s.searchLines(s.buf[:n], false)
	return ctx.Err()
}

// searchLines searches whole lines. It counts them only where a number is needed.
func (s *fileSearch) searchLines(text []byte, more bool) {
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
			line := linematch.Body(text[start:after])
			s.record(s.clipAroundMatch(line))
			passed = after
		}
		from = after
	}
	needsLineNumber := more && s.count < s.keep
	if s.keep > 0 && (needsLineNumber || s.context > 0) {
		s.pass(text[passed:])
	}
}

// pass goes over lines that are not recorded as matches.
func (s *fileSearch) pass(text []byte) {
	end := s.line + bytes.Count(text, []byte("\n"))
	if s.context > 0 && (len(s.matches) > 0 || s.count <= s.keep) {
		// Only the first and the last few can be anyone's context.
		for n := 0; len(text) > 0; n++ {
			if n == s.context && end-s.line > s.context {
				from := len(text)
				for i := 0; i < s.context && from > 0; i++ {
					from = bytes.LastIndexByte(text[:from-1], '\n') + 1
				}
				text = text[from:]
				s.line = end - bytes.Count(text, []byte("\n"))
			}
			after := linematch.LineEnd(text, 0)
			s.advance(clip(linematch.Body(text[:after]), 0))
			text = text[after:]
		}
	}
	s.line = end
}

func (s *fileSearch) record(text string) {
	match := Match{Line: s.line, Text: text}
	if s.context > 0 {
		match.Before = append([]string{}, s.recent...)
	}
	s.advance(text)
	s.matches = append(s.matches, match)
}

// advance takes one line as context for the matches around it.
func (s *fileSearch) advance(text string) {
	for i := len(s.matches) - 1; i >= 0 && s.line-s.matches[i].Line <= s.context; i-- {
		s.matches[i].After = append(s.matches[i].After, text)
	}
	s.line++
	if s.context > 0 {
		s.recent = append(s.recent[max(0, len(s.recent)-s.context+1):], text)
	}
}

func (s *fileSearch) clipAroundMatch(line []byte) string {
	if len(line) <= shownWidth {
		return textfile.Lossy(line)
	}
	return clip(line, s.Locate(line))
}

func clip(line []byte, focus int) string {
	var prefix, suffix string
	if from := min(focus-shownWidth/4, len(line)-shownWidth); from > 0 {
		line = words.Tail(line, len(line)-from)
		prefix = "…"
	}
	if len(line) > shownWidth {
		line = words.Head(line, shownWidth)
		suffix = "…"
	}
	return prefix + textfile.Lossy(line) + suffix
}

// searchPieces searches a line that fills the buffer, and leaves what follows it
// at the buffer's start.
func (s *fileSearch) searchPieces(ctx context.Context, r io.Reader) (n int, err error) {
	s.inPieces = true
	text := clip(s.buf, 0)
	found := false
	n = len(s.buf)
	for first := true; ; first = false {
		end := linematch.LineEnd(s.buf[:n], 0)
		last := s.buf[end-1] == '\n' || err != nil
		if piece := linematch.Body(s.buf[:end]); !found && s.MatchesPiece(piece, first, last) {
			text = s.clipAroundMatch(piece)
			found = true
		}
		if last {
			if found {
				s.count++
			}
			if found && s.count <= s.keep {
				s.record(text)
			} else {
				s.advance(text)
			}
			return copy(s.buf, s.buf[end:n]), err
		}
		kept := copy(s.buf, words.Tail(s.buf, pieceOverlap))
		n, err = fill(r, s.buf[kept:])
		if ctx.Err() != nil {
			return 0, ctx.Err()
		}
		n += kept
	}
}
