package index

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

const (
	gramSize = 4
	// A signature has from 2^narrowest to 2^widest bits.
	narrowest, widest = 9, 15
	// fullest is the percentage of its bits that may be set. It is the chance that a
	// piece passes for having a gram that it lacks.
	fullest = 39
)

// hashOf returns widest bits. A narrower signature uses the low ones.
func hashOf(gram uint32) uint16 { return uint16(uint64(gram) * 0x9e3779b97f4a7c15 >> (64 - widest)) }

// lower puts the ASCII letters among eight bytes in lower case.
func lower(eight uint64) uint64 {
	const each = 0x0101010101010101
	// Adding to the low seven bits of a byte sets its top bit from some value on.
	low := eight & (0x7f * each)
	fromA := low + (0x80-'A')*each
	pastZ := low + (0x80-'Z'-1)*each
	isCapital := fromA &^ pastZ &^ eight & (0x80 * each)
	return eight | isCapital>>2
}

func mark(seen *[1 << widest]byte, mask uint16, eight uint64) {
	seen[hashOf(uint32(eight))&mask] = 1
	seen[hashOf(uint32(eight>>8))&mask] = 1
	seen[hashOf(uint32(eight>>16))&mask] = 1
	seen[hashOf(uint32(eight>>24))&mask] = 1
	seen[hashOf(uint32(eight>>32))&mask] = 1
}

// signature is room to work one out. It has a byte for each bit, since storing a
// byte is much quicker than setting a bit, and is made of words to be folded quickly.
type signature [1 << widest / 8]uint64

// of returns the signature of a text, as bytes of 0 or 1. It is valid until the next call.
func (s *signature) of(text []byte) []byte {
	// A text has at most two grams a byte, and nearly always far fewer.
	width := 1 << min(max(bits.Len(uint(3*len(text))), narrowest), widest)
	words := s[:width/8]
	clear(words)
	seen := (*[1 << widest]byte)(unsafe.Pointer(s))
	mask := uint16(width-1) % (1 << widest)
	// Eight bytes hold five grams, and most have no capital letter.
	const step = 8 - gramSize + 1
	for ; len(text) >= 8; text = text[step:] {
		eight := binary.LittleEndian.Uint64(text)
		mark(seen, mask, eight)
		if folded := lower(eight); folded != eight {
			mark(seen, mask, folded)
		}
	}
	for ; len(text) >= gramSize; text = text[1:] {
		gram := binary.LittleEndian.Uint32(text)
		seen[hashOf(gram)&mask] = 1
		seen[hashOf(uint32(lower(uint64(gram))))&mask] = 1
	}
	for len(words) > 1<<narrowest/8 && fold(words) {
		words = words[:len(words)/2]
	}
	return seen[:8*len(words)]
}

// fold merges the second half of a signature into the first, unless that would leave
// it too full.
func fold(words []uint64) bool {
	low, high := words[:len(words)/2], words[len(words)/2:]
	set := 0
	for i, word := range low {
		set += bits.OnesCount64(word | high[i])
	}
	if 100*set > fullest*8*len(low) {
		return false
	}
	for i := range low {
		low[i] |= high[i]
	}
	return true
}
