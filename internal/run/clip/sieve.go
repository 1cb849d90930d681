package clip

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// Sieve picks the failures out of a stream that is too long to keep.
type Sieve struct {
	// text is the end of the stream so far, from offset base on.
	text     []byte
	base     int64
	scanned  int
	failures failures
}

// NewSieve returns a sieve for a stream that starts at an offset.
func NewSieve(offset int64) *Sieve { return &Sieve{base: offset, failures: failures{raw: true}} }

const (
	// sieveRoom is how much text a sieve keeps of each rank of failure.
	sieveRoom = 64 << 10
	// sieveBatch is how much is gathered for one search.
	sieveBatch = 48 << 10
	// neighbours is kept on each side of what is searched, as its context.
	neighbours = 2 << 10
)

// Write takes the next bytes. The last 64 KiB may not have been searched yet.
func (s *Sieve) Write(p []byte) {
	s.text = append(s.text, p...)
	if len(s.text)-s.scanned < sieveBatch {
		return
	}
	end := len(s.text) - neighbours
	if lineRest := bytes.IndexByte(s.text[end-neighbours:end], '\n'); lineRest >= 0 {
		s.search(s.text, end-neighbours+lineRest+1)
		return
	}
	s.search(s.text[:end], end) // a very long line is taken in pieces
}

// search looks for failures up to end, with visible as their context, and drops what is no longer needed.
func (s *Sieve) search(visible []byte, end int) {
	// A flood can come faster than it is searched, but then its start has all there is to find.
	searched := end
	if batch := s.text[s.scanned:end]; len(batch) > 2*neighbours && (repeatsItself(batch) || hasNoLetters(batch)) {
		searched = s.scanned + neighbours
		visible = visible[:searched]
	}
	s.failures.scan(visible, s.base, s.scanned, searched, sieveRoom/2)
	drop := max(end-neighbours, 0)
	s.text = s.text[:copy(s.text, s.text[drop:])]
	s.base += int64(drop)
	s.scanned = end - drop
}

// hasNoLetters reports whether p has only digits, punctuation and control codes.
func hasNoLetters(p []byte) bool {
	const step, highBits = 32, 0xc0c0c0c0c0c0c0c0
	word := binary.LittleEndian.Uint64
	for ; len(p) >= step; p = p[step:] {
		if (word(p)|word(p[8:])|word(p[16:])|word(p[24:]))&highBits != 0 {
			return false
		}
	}
	return !slices.ContainsFunc(p, func(b byte) bool { return b >= '@' })
}

// repeatsItself reports whether p is one line, or one byte, over and over.
func repeatsItself(p []byte) bool {
	_, rest, _ := bytes.Cut(p[:neighbours], []byte("\n"))
	period := max(bytes.IndexByte(rest, '\n')+1, 1)
	return bytes.Equal(p[period:], p[:len(p)-period])
}

// Excerpt is a line of a stream, shortened if it is long.
type Excerpt struct {
	Offset, End int64
	Text        string
}

// Excerpts returns in order the lines, of failures and around them, that start between two offsets.
func (s *Sieve) Excerpts(from, to int64) (lines []Excerpt) {
	chosen, _ := s.failures.choose(from, to, 2*sieveRoom)
	for _, e := range chosen {
		if e.offset >= from {
			from = min(e.end, to)
			lines = append(lines, Excerpt{e.offset, from, e.text})
		}
	}
	return lines
}
