package store

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
)

// BlockSize is how much is compressed at a time, and a good size for one Add.
const BlockSize = 1 << 20

// maxObjectSize bounds the memory that a damaged object can ask for.
const maxObjectSize = 64 << 20

// Object is contents on their way into the store: S2 blocks, each with its
// length first, so that a large file needs no second copy of its size.
type Object struct {
	hash   Hash
	packed []byte
}

// Pack compresses contents whose hash is h. scratch is reused between calls.
func Pack(h Hash, data []byte, scratch *[]byte) Object {
	var packed []byte
	for _, block := range blocks(data) {
		packed = appendBlock(packed, block, scratch)
	}
	return Object{h, packed}
}

// Size is what the object will take on disk.
func (o Object) Size() uint32 { return uint32(len(o.packed)) }

// blocks gives one block even for no data, since a size of 0 means no object.
func blocks(data []byte) [][]byte {
	if len(data) == 0 {
		return [][]byte{nil}
	}
	return slices.Collect(slices.Chunk(data, BlockSize))
}

func appendBlock(packed, block []byte, scratch *[]byte) []byte {
	*scratch = slices.Grow((*scratch)[:0], s2.MaxEncodedLen(len(block)))
	encoded := s2.Encode((*scratch)[:cap(*scratch)], block) //nolint:staticcheck // the stored format is S2
	packed = slices.Grow(packed, 4+len(encoded))
	packed = binary.LittleEndian.AppendUint32(packed, uint32(len(encoded)))
	return append(packed, encoded...)
}

func unpack(packed []byte) (data []byte, err error) {
	for len(packed) > 0 {
		if len(packed) < 4 || int(binary.LittleEndian.Uint32(packed)) > len(packed)-4 {
			return nil, ErrNotSaved
		}
		block := packed[4:][:binary.LittleEndian.Uint32(packed)]
		packed = packed[4+len(block):]
		size, err := s2.DecodedLen(block)
		if err != nil || size > BlockSize || len(data)+size > maxObjectSize {
			return nil, ErrNotSaved
		}
		start := len(data)
		data = slices.Grow(data, size)[:start+size]
		if _, err := s2.Decode(data[start:], block); err != nil {
			return nil, ErrNotSaved
		}
	}
	return data, nil
}

func (g *generation) Size(h Hash) uint32 {
	if g == nil {
		return 0
	}
	return g.places[h].size
}

func (g *generation) has(h Hash) bool { return g.Size(h) > 0 }

var joinBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (g *generation) Add(objects ...Object) error {
	size := 0
	for _, o := range objects {
		size += len(o.packed)
	}
	buffer := joinBuffers.Get().(*[]byte)
	defer joinBuffers.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], size)
	packed := *buffer
	records := make([]byte, 0, len(objects)*IndexRecordSize)
	added := make(map[Hash]place, len(objects))
	for _, o := range objects {
		if _, twice := added[o.hash]; twice || g.has(o.hash) {
			continue
		}
		at := place{g.objectsSize + int64(len(packed)), o.Size()}
		added[o.hash] = at
		packed = append(packed, o.packed...)
		records = appendIndexRecord(records, o.hash, at)
	}
	if len(added) == 0 {
		return nil
	}
	if err := writeWithReserve(g.dir, g.objects, packed, g.objectsSize); err != nil {
		return errors.Join(err, g.objects.Truncate(g.objectsSize))
	}
	g.objectsSize += int64(len(packed))
	if err := g.appendToIndex(records); err != nil {
		return err
	}
	maps.Copy(g.places, added)
	return nil
}

// Put writes a block at a time, so that it holds no second copy of a large file.
func (g *generation) Put(data []byte) (Hash, error) {
	h := Hash(sha256.Sum256(data))
	if g.has(h) {
		return h, nil
	}
	var packed, scratch []byte
	at := place{offset: g.objectsSize}
	for _, block := range blocks(data) {
		packed = appendBlock(packed[:0], block, &scratch)
		if err := writeWithReserve(g.dir, g.objects, packed, at.offset+int64(at.size)); err != nil {
			return h, errors.Join(err, g.objects.Truncate(g.objectsSize))
		}
		at.size += uint32(len(packed))
	}
	g.objectsSize += int64(at.size)
	if err := g.appendToIndex(appendIndexRecord(nil, h, at)); err != nil {
		return h, err
	}
	g.places[h] = at
	return h, nil
}

func (g *generation) getPacked(h Hash) ([]byte, error) {
	at, ok := g.places[h]
	if !ok || at.size > 2*maxObjectSize {
		return nil, ErrNotSaved
	}
	packed := make([]byte, at.size)
	_, err := g.objects.ReadAt(packed, at.offset)
	return packed, err
}

// Get checks the contents against their hash. Damaged ones are withdrawn, so that
// they are stored again.
func (g *generation) Get(h Hash) ([]byte, error) {
	if !g.has(h) {
		return nil, ErrNotSaved
	}
	packed, err := g.getPacked(h)
	var data []byte
	if err == nil {
		data, err = unpack(packed)
	}
	if err != nil || sha256.Sum256(data) != h {
		_ = g.withdraw(h) // if that fails, the next reader finds the damage again
		return nil, ErrNotSaved
	}
	return data, nil
}

// copyObjects takes the objects that it lacks from another generation, except
// those that cannot be read.
func (g *generation) copyObjects(from *generation, hashes []Hash) error {
	var batch []Object
	size := 0
	for _, h := range hashes {
		if g.has(h) {
			continue
		}
		if packed, err := from.getPacked(h); err == nil {
			batch = append(batch, Object{h, packed})
			size += len(packed)
		}
		if size > BlockSize {
			if err := g.Add(batch...); err != nil {
				return err
			}
			batch = nil
			size = 0
		}
	}
	return g.Add(batch...)
}
