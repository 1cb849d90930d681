// Package gitindex reads git's index, without running git: versions 2 to 4, split
// and sparse ones, with either kind of object id.
package gitindex

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
)

// Entry is one path of the index.
type Entry struct {
	// Path ends in a slash if it stands for a whole directory of a sparse checkout.
	Path string
	Mode uint32
	// ID is the object's, as bytes.
	ID string
	// Stage is 0 but in a conflict.
	Stage uint8
	// Size and MtimeSec are the low bits of what the file had when git last saw it
	// match. They are 0 if it never has.
	Size, MtimeSec uint32
}

// SameAs reports whether two entries stage the same thing.
func (e Entry) SameAs(other Entry) bool {
	return e.Path == other.Path && e.Stage == other.Stage && e.Mode == other.Mode && e.ID == other.ID
}

var errDamaged = errors.New("git's index is damaged, or of an unknown version")

// Parse returns the entries, sorted by path and stage. shared reads a file that
// lies beside the index, which a split index needs.
func Parse(data []byte, shared func(name string) []byte) ([]Entry, error) {
	// The index does not say how long its ids are, but only one length fits.
	for _, idSize := range []int{sha1.Size, sha256.Size} {
		entries, link, ok := parse(data, idSize)
		if !ok {
			continue
		}
		if len(link) < idSize || bytes.Count(link[:idSize], []byte{0}) == idSize {
			return entries, nil
		}
		base, _, ok := parse(shared("sharedindex."+hex.EncodeToString(link[:idSize])), idSize)
		if !ok {
			return nil, errDamaged
		}
		return merge(base, entries, link[idSize:])
	}
	return nil, errDamaged
}

// parse reads one file. link is the extension that marks a split index.
func parse(data []byte, idSize int) (entries []Entry, link []byte, ok bool) {
	const headerSize = 12
	if len(data) < headerSize+idSize || string(data[:4]) != "DIRC" {
		return nil, nil, false
	}
	r := reader{rest: data[headerSize : len(data)-idSize], idSize: idSize, version: binary.BigEndian.Uint32(data[4:])}
	count := int(binary.BigEndian.Uint32(data[8:]))
	if r.version < 2 || r.version > 4 || count > len(r.rest)/statSize {
		return nil, nil, false
	}
	entries = make([]Entry, count)
	// Version 4 can spell any amount of path in a small file.
	room := 16 * len(data)
	for i := range entries {
		if room < 0 || !r.entry(&entries[i]) {
			return nil, nil, false
		}
		room -= len(entries[i].Path)
	}
	for rest := r.rest; len(rest) > 0; {
		if len(rest) < 8 || int(binary.BigEndian.Uint32(rest[4:])) > len(rest)-8 {
			return nil, nil, false
		}
		body := rest[8:][:binary.BigEndian.Uint32(rest[4:])]
		if string(rest[:4]) == "link" {
			link = body
		}
		rest = rest[8+len(body):]
	}
	return entries, link, true
}

// statSize is the length of the ten numbers that start an entry.
const statSize = 40

type reader struct {
	rest     []byte
	idSize   int
	version  uint32
	previous string // version 4 writes a path as a change to the one before
}

func (r *reader) entry(e *Entry) bool {
	const extendedFlag, lengthMask = 0x4000, 0xfff
	at := statSize + r.idSize + 2
	if len(r.rest) < at+2 {
		return false
	}
	e.MtimeSec = binary.BigEndian.Uint32(r.rest[8:])
	e.Mode = binary.BigEndian.Uint32(r.rest[24:])
	e.Size = binary.BigEndian.Uint32(r.rest[36:])
	e.ID = string(r.rest[statSize:][:r.idSize])
	flags := binary.BigEndian.Uint16(r.rest[at-2:])
	e.Stage = uint8(flags >> 12 & 3)
	if flags&extendedFlag != 0 {
		at += 2
	}

	prefix := ""
	if r.version == 4 {
		dropped, size := offsetNumber(r.rest[at:])
		if size == 0 || dropped > len(r.previous) {
			return false
		}
		prefix = r.previous[:len(r.previous)-dropped]
		at += size
	}
	length := bytes.IndexByte(r.rest[at:], 0)
	if length < 0 {
		return false
	}
	e.Path = prefix + string(r.rest[at:at+length])
	end := at + length + 1
	if r.version < 4 {
		end = (end + 7) &^ 7
	}
	if end > len(r.rest) || int(flags&lengthMask) != min(len(e.Path), lengthMask) {
		return false
	}
	r.previous = e.Path
	r.rest = r.rest[end:]
	return true
}

// offsetNumber reads git's own kind of varint. A size of 0 means a bad one.
func offsetNumber(data []byte) (n, size int) {
	for i, b := range data[:min(len(data), 4)] {
		n |= int(b & 0x7f)
		if b < 0x80 {
			return n, i + 1
		}
		n = (n + 1) << 7
	}
	return 0, 0
}

// merge applies a split index to its base. Two bitmaps say which entries of the
// base are deleted, and which are replaced by the first of own.
func merge(base, own []Entry, bitmaps []byte) ([]Entry, error) {
	deleted, bitmaps := setBits(bitmaps, len(base))
	replaced, _ := setBits(bitmaps, len(base))
	if len(replaced) > len(own) {
		return nil, errDamaged
	}
	for i, position := range replaced {
		own[i].Path = base[position].Path
		base[position] = own[i]
	}
	for _, position := range deleted {
		base[position].Path = ""
	}
	entries := slices.DeleteFunc(append(base, own[len(replaced):]...), func(e Entry) bool { return e.Path == "" })
	slices.SortFunc(entries, Compare)
	return entries, nil
}

// Compare orders entries as the index does.
func Compare(a, b Entry) int {
	return cmp.Or(strings.Compare(a.Path, b.Path), cmp.Compare(a.Stage, b.Stage))
}

// setBits lists the bits below limit that are set in an EWAH bitmap. In one, a
// marker word gives a run of equal words, and how many plain words follow.
func setBits(data []byte, limit int) (positions []int, rest []byte) {
	if len(data) < 12 || int(binary.BigEndian.Uint32(data[4:])) > (len(data)-12)/8 {
		return nil, nil
	}
	words := data[8:][:8*int(binary.BigEndian.Uint32(data[4:]))]
	rest = data[12+len(words):]
	at, plain := 0, 0
	for ; len(words) > 0 && at < limit; words = words[8:] {
		word := binary.BigEndian.Uint64(words)
		if plain > 0 {
			for bit := range min(64, limit-at) {
				if word>>bit&1 == 1 {
					positions = append(positions, at+bit)
				}
			}
			at += 64
			plain--
			continue
		}
		end := min(at+64*int(uint32(word>>1)), limit)
		for ; word&1 == 1 && at < end; at++ {
			positions = append(positions, at)
		}
		at = end
		plain = int(word >> 33)
	}
	return positions, rest
}
