package clip

import "bytes"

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

// sieveRoom is how much text a sieve keeps of each rank of failure.
const sieveRoom = 64 << 10

// Write takes the next bytes. The last 64 KiB may not have been searched yet.
func (s *Sieve) Write(p []byte) {
	const (
		batch      = 48 << 10
		neighbours = 4 << 10 // kept on each side of what is searched, as its context
	)
	s.text = append(s.text, p...)
	if len(s.text)-s.scanned < batch {
		return
	}
	visible := s.text
	end := bytes.LastIndexByte(s.text[:len(s.text)-neighbours], '\n') + 1
	if len(s.text)-end >= batch { // a very long line is taken in pieces
		end = len(s.text) - neighbours
		visible = s.text[:end]
	}
	s.failures.scan(visible, s.base, s.scanned, end, sieveRoom/2)
	drop := max(end-neighbours, 0)
	s.text = s.text[:copy(s.text, s.text[drop:])]
	s.base += int64(drop)
	s.scanned = end - drop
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
