package history

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/klauspost/compress/s2"

	"example.com/loomtools/internal/files/workspace"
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
		encoded := s2.Encode((*scratch)[:cap(*scratch)], block) //nolint:staticcheck // the stored format is S2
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

// get returns contents, checked against their hash. Damaged ones are withdrawn,
// so that they are stored again.
func (g *generation) get(h hash) ([]byte, error) {
	if !g.has(h) {
		return nil, errNotSaved
	}
	packed, err := g.getPacked(h)
	var data []byte
	if err == nil {
		data, err = unpack(packed)
	}
	if err != nil || sha256.Sum256(data) != h {
		_ = g.withdraw(h) // if that fails, the next reader finds the damage again
		return nil, errNotSaved
	}
	return data, nil
}

// withdraw makes every process forget objects.
func (g *generation) withdraw(hashes ...hash) error {
	var index []byte
	for _, h := range hashes {
		delete(g.places, h)
		index, g.withdrawn = indexRecord(index, h, place{}), g.withdrawn+1
	}
	return g.publish(nil, index)
}

// copyObjects takes the objects that it lacks from another generation, except
// those that cannot be read.
func (g *generation) copyObjects(from *generation, hashes []hash) error {
	var batch []object
	size := 0
	for _, h := range hashes {
		if g.has(h) {
			continue
		}
		if packed, err := from.getPacked(h); err == nil {
			batch, size = append(batch, object{h, packed}), size+len(packed)
		}
		if size > blockSize {
			if err := g.add(batch...); err != nil {
				return err
			}
			batch, size = nil, 0
		}
	}
	return g.add(batch...)
}
