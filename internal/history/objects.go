package history

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/s2"

	"example.com/loomtools/internal/workspace"
)

// object is contents on their way into the store: S2 blocks, each with its
// length first, so that a large file needs no second copy of its size.
type object struct {
	hash   hash
	packed []byte
}

const blockSize = 1 << 20

func pack(data []byte, scratch *[]byte) (packed []byte) {
	for first := true; first || len(data) > 0; first = false {
		block := data[:min(len(data), blockSize)]
		*scratch = slices.Grow((*scratch)[:0], s2.MaxEncodedLen(len(block)))
		encoded := s2.Encode((*scratch)[:cap(*scratch)], block)
		packed = append(binary.LittleEndian.AppendUint32(slices.Grow(packed, 4+len(encoded)), uint32(len(encoded))), encoded...)
		data = data[len(block):]
	}
	return packed
}

var errNotSaved = errors.New("its contents are not in the history")

func unpack(packed []byte) (data []byte, err error) {
	for len(packed) > 0 {
		if len(packed) < 4 || int(binary.LittleEndian.Uint32(packed)) > len(packed)-4 {
			return nil, errNotSaved
		}
		block := packed[4:][:binary.LittleEndian.Uint32(packed)]
		size, err := s2.DecodedLen(block)
		if err != nil || size > blockSize || len(data)+size > workspace.MaxFileSize {
			return nil, errNotSaved
		}
		data = slices.Grow(data, size)
		if _, err := s2.Decode(data[len(data):len(data)+size], block); err != nil {
			return nil, errNotSaved
		}
		data, packed = data[:len(data)+size], packed[4+len(block):]
	}
	return data, nil
}

func (g *generation) has(h hash) bool {
	if g == nil {
		return false
	}
	_, ok := g.places[h]
	return ok
}

func indexRecord(index []byte, h hash, at place) []byte {
	start := len(index)
	index = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(append(index, h[:]...), uint64(at.offset)), at.size)
	return binary.LittleEndian.AppendUint32(index, crc32.ChecksumIEEE(index[start:]))
}

// add appends the objects that the store lacks.
func (g *generation) add(objects ...object) error {
	var packed, index []byte
	added := make(map[hash]place, len(objects))
	for _, o := range objects {
		if _, twice := added[o.hash]; !twice && !g.has(o.hash) {
			added[o.hash] = place{g.objectsSize + int64(len(packed)), uint32(len(o.packed))}
			packed, index = append(packed, o.packed...), indexRecord(index, o.hash, added[o.hash])
		}
	}
	if len(added) == 0 {
		return nil
	}
	if _, err := g.objects.WriteAt(packed, g.objectsSize); err != nil {
		return errors.Join(err, g.objects.Truncate(g.objectsSize))
	}
	g.objectsSize += int64(len(packed))
	return g.publish(added, index)
}

func (g *generation) publish(added map[hash]place, index []byte) error {
	if _, err := g.index.WriteAt(index, g.indexSize); err != nil {
		return err
	}
	g.indexSize += int64(len(index))
	for h, at := range added {
		g.places[h] = at
	}
	return nil
}

// put stores contents a block at a time, and returns their hash.
func (g *generation) put(data []byte) (hash, error) {
	h := hash(sha256.Sum256(data))
	if g.has(h) {
		return h, nil
	}
	var scratch []byte
	at := place{offset: g.objectsSize}
	for first := true; first || len(data) > 0; first = false {
		block := data[:min(len(data), blockSize)]
		n, err := g.objects.WriteAt(pack(block, &scratch), at.offset+int64(at.size))
		if err != nil {
			return h, errors.Join(err, g.objects.Truncate(g.objectsSize))
		}
		at.size, data = at.size+uint32(n), data[len(block):]
	}
	g.objectsSize += int64(at.size)
	return h, g.publish(map[hash]place{h: at}, indexRecord(nil, h, at))
}

func (g *generation) getPacked(h hash) ([]byte, error) {
	at, ok := g.places[h]
	if !ok || at.size > 2*workspace.MaxFileSize {
		return nil, errNotSaved
	}
	packed := make([]byte, at.size)
	_, err := g.objects.ReadAt(packed, at.offset)
	return packed, err
}

// get returns contents, checked against their hash. Damaged ones are forgotten,
// so that they are stored again.
func (g *generation) get(h hash) ([]byte, error) {
	packed, err := g.getPacked(h)
	var data []byte
	if err == nil {
		data, err = unpack(packed)
	}
	if err != nil || sha256.Sum256(data) != h {
		delete(g.places, h)
		return nil, errNotSaved
	}
	return data, nil
}

// maxEntries bounds the log. Half of them are kept when it is full.
const maxEntries = 10_000

func (s *store) full() bool {
	return s.objectsSize+s.logSize > max(s.cap, s.compactAt) || s.entries > maxEntries
}

// compact writes the next generation, with the tree's contents and the newest
// entries that fit three quarters of the cap. The very newest always stays.
func (s *store) compact(tree []hash) error {
	s.compactAt = s.objectsSize + s.logSize + s.cap/8 // a failure is not retried at once
	entries, err := s.readEntries()
	if err != nil {
		return err
	}
	live, size := make(map[hash]bool), int64(0)
	var order []hash
	keep := func(h hash) {
		if s.has(h) && !live[h] {
			live[h], size, order = true, size+int64(s.places[h].size), append(order, h)
		}
	}
	for _, h := range tree {
		keep(h)
	}
	first := len(entries)
	for ; first > 0 && len(entries)-first < maxEntries/2; first-- {
		kept := len(order)
		for _, c := range entries[first-1].Changes {
			keep(c.Before.Hash)
			keep(c.After.Hash)
			size += int64(len(c.Path)) + 256
		}
		if size > s.cap*3/4 && first < len(entries) {
			order = order[:kept]
			break
		}
	}

	number, _ := strconv.Atoi(strings.TrimPrefix(s.name, "g"))
	s.removeOtherGenerations()
	defer s.removeOtherGenerations()
	next, err := openGeneration(s.dir, "g"+strconv.Itoa(number+1))
	if err != nil {
		return err
	}
	if err := s.copyInto(next, order, entries[first:]); err != nil {
		next.close()
		return err
	}
	s.generation.close()
	s.generation, s.compactAt = next, next.objectsSize+next.logSize+s.cap/8
	return s.lock.Sync()
}

func (s *store) copyInto(next *generation, objects []hash, entries []*Entry) error {
	var batch []object
	size := 0
	for i, h := range objects {
		packed, err := s.getPacked(h)
		if err != nil {
			return err
		}
		if batch, size = append(batch, object{h, packed}), size+len(packed); size > blockSize || i == len(objects)-1 {
			if err := next.add(batch...); err != nil {
				return err
			}
			batch, size = nil, 0
		}
	}
	for _, e := range entries {
		if _, err := next.appendEntry(e); err != nil {
			return err
		}
	}
	if err := next.sync(); err != nil {
		return err
	}
	link := s.path(next.name + ".link")
	if err := os.Symlink(next.name, link); err != nil {
		return err
	}
	return os.Rename(link, s.path("current"))
}

func (s *store) removeOtherGenerations() {
	files, _ := os.ReadDir(s.dir)
	for _, f := range files {
		if strings.HasPrefix(f.Name(), "g") && f.Name() != s.name {
			_ = os.RemoveAll(s.path(f.Name())) // the next compaction tries again
		}
	}
}
