package store

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/klauspost/compress/s2"
)

// BlockSize is how much is compressed at a time, and a good size for a Batch.
const BlockSize = 1 << 20

// lengthSize is the room that a block's length takes.
const lengthSize = 4

// maxObjectSize bounds the memory that a damaged object can ask for.
const maxObjectSize = 64 << 20

// Object is contents on their way into the store: S2 blocks, each with its
// length first, so that a large file needs no second copy of its size.
type Object struct {
	hash   Hash
	packed []byte
}

// Pack compresses contents whose hash is h. The object lies in scratch, and lasts until
// that is used again.
func Pack(h Hash, data []byte, scratch *[]byte) Object {
	*scratch = (*scratch)[:0]
	for _, block := range blocks(data) {
		*scratch = appendBlock(*scratch, block)
	}
	return Object{h, *scratch}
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

func appendBlock(packed, block []byte) []byte {
	packed = slices.Grow(packed, lengthSize+s2.MaxEncodedLen(len(block)))
	// With that much room, it encodes in place.
	encoded := s2.Encode(packed[len(packed)+lengthSize:cap(packed)], block) //nolint:staticcheck // the stored format is S2
	packed = binary.LittleEndian.AppendUint32(packed, uint32(len(encoded)))
	return append(packed, encoded...)
}

func unpack(packed []byte) (data []byte, err error) {
	for len(packed) > 0 {
		if len(packed) < lengthSize || int(binary.LittleEndian.Uint32(packed)) > len(packed)-lengthSize {
			return nil, ErrNotSaved
		}
		block := packed[lengthSize:][:binary.LittleEndian.Uint32(packed)]
		packed = packed[lengthSize+len(block):]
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

func (g *generation) Add(batch *Batch) error {
	records := make([]byte, 0, len(batch.objects)*IndexRecordSize)
	added := make(map[Hash]place, len(batch.objects))
	end := g.objectsSize
	batch.keepIf(func(h Hash, size uint32) bool {
		if _, twice := added[h]; twice || g.has(h) {
			return false
		}
		added[h] = place{end, size}
		records = appendIndexRecord(records, h, added[h])
		end += int64(size)
		return true
	})
	if len(added) == 0 {
		return nil
	}
	if err := writeWithReserve(g.dir, g.objects, batch.packed, g.objectsSize); err != nil {
		return errors.Join(err, g.objects.Truncate(g.objectsSize))
	}
	g.objectsSize = end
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
	var packed []byte
	at := place{offset: g.objectsSize}
	for _, block := range blocks(data) {
		packed = appendBlock(packed[:0], block)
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
	var batch Batch
	for _, h := range hashes {
		if g.has(h) {
			continue
		}
		if packed, err := from.getPacked(h); err == nil {
			batch.Add(Object{h, packed})
		}
		if batch.IsFull() {
			if err := g.Add(&batch); err != nil {
				return err
			}
			batch.Reset()
		}
	}
	return g.Add(&batch)
}
