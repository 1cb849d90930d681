package match

import (
	"bytes"
	"context"
	"slices"
	"strings"
)

// sieve tells which parts of a text could hold a string, on any rung. With it, thousands of
// changes take one pass over the text and not one each.
//
// It goes by grams: runs of 8 bytes of one line, or of 4 in a short line, with whitespace
// left out and typography folded. A match on any rung has all the grams of what it matches.
// Only the grams of the strings that will be looked for are recorded.
type sieve struct {
	// parts are the text, cut at line endings.
	parts [][]byte
	// places has the parts that a gram is or was in. A list of tooCommon is not complete.
	places map[uint64][]uint16
	// mayBeWanted spares most of the text's grams a look into places.
	mayBeWanted []uint64
}

const (
	mostParts  = 1 << 14
	mostGrams  = 1 << 20
	tooCommon  = 32
	filterBits = 22
)

func newSieve() *sieve {
	return &sieve{places: make(map[uint64][]uint16), mayBeWanted: make([]uint64, 1<<filterBits/64)}
}

func filterBit(gram uint64) (word int, mask uint64) {
	bit := gram * 0x9e3779b97f4a7c15 >> (64 - filterBits)
	return int(bit / 64), 1 << (bit % 64)
}

// eachGram calls visit with the last 8 bytes after each byte of a line that counts, and
// with how many such bytes there have been.
func eachGram(text []byte, visit func(last uint64, count int)) {
	var last uint64
	count := 0
	for at := 0; at < len(text); {
		b, size := Typography.next(text, at)
		at += size
		switch {
		case b == '\n':
			count = 0
		case b != '\r' && !isSpace(b):
			last = last<<8 | uint64(b)
			count++
			visit(last, count)
		}
	}
}

// sample calls visit with enough grams of a string to cover it.
func sample(s string, visit func(gram uint64)) {
	for line := range strings.Lines(s) {
		var final uint64
		length := 0
		eachGram([]byte(line), func(last uint64, count int) {
			if count >= 8 && count%4 == 0 {
				visit(last)
			}
			final = last
			length = count
		})
		if length >= 8 {
			visit(final)
			continue
		}
		for ; length >= 4; length-- {
			visit(uint64(uint32(final)))
			final >>= 8
		}
	}
}

// want names a string that will be looked for. It comes before fill.
func (s *sieve) want(needle string) {
	sample(needle, func(gram uint64) {
		if len(s.places) < mostGrams {
			s.places[gram] = nil
			word, mask := filterBit(gram)
			s.mayBeWanted[word] |= mask
		}
	})
}

// fill cuts the text into parts, which share its memory, and records their grams.
func (s *sieve) fill(ctx context.Context, text []byte) error {
	size := max(256, len(text)/mostParts+1)
	for len(text) > 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		end := lineAt(text, min(size, len(text))).next
		s.parts = append(s.parts, text[:end:end])
		s.record(len(s.parts)-1, text[:end])
		text = text[end:]
	}
	return nil
}

// record notes that a part holds these lines.
func (s *sieve) record(part int, lines []byte) {
	note := func(gram uint64) {
		if word, mask := filterBit(gram); s.mayBeWanted[word]&mask == 0 {
			return
		}
		list, wanted := s.places[gram]
		if wanted && len(list) < tooCommon && !slices.Contains(list, uint16(part)) {
			s.places[gram] = append(list, uint16(part))
		}
	}
	eachGram(lines, func(last uint64, count int) {
		if count >= 4 {
			note(uint64(uint32(last)))
		}
		if count >= 8 {
			note(last)
		}
	})
}

// candidates returns the parts with the rarest gram of some lines. Every match of them has
// a line in one of those parts. ok is false if no gram is rare.
func (s *sieve) candidates(lines ...string) (parts []uint16, ok bool) {
	for _, line := range lines {
		sample(line, func(gram uint64) {
			list, wanted := s.places[gram]
			if wanted && len(list) < tooCommon && (!ok || len(list) < len(parts)) {
				parts = list
				ok = true
			}
		})
	}
	return parts, ok
}

// around returns the ranges of parts that hold these, and at least margin lines on either
// side of each. They are in order, and do not touch.
func (s *sieve) around(parts []uint16, margin int) (ranges []span) {
	for _, part := range slices.Sorted(slices.Values(parts)) {
		r := span{int(part), int(part) + 1}
		for lines := 0; lines < margin && r.start > 0; r.start-- {
			lines += countLines(s.parts[r.start-1])
		}
		for lines := 0; lines < margin && r.end < len(s.parts); r.end++ {
			lines += countLines(s.parts[r.end])
		}
		if last := len(ranges) - 1; last >= 0 && r.start <= ranges[last].end {
			ranges[last].end = r.end
		} else {
			ranges = append(ranges, r)
		}
	}
	return ranges
}

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }
