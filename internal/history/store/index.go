package store

import (
	"bufio"
	"encoding/binary"
	"hash/crc32"
	"io"
	"maps"
	"slices"
)

// place is where an object lies in the objects file.
type place struct {
	offset int64
	size   uint32
}

// IndexRecordSize is what each object takes beyond its Size.
const IndexRecordSize = len(Hash{}) + 16

func appendIndexRecord(index []byte, h Hash, at place) []byte {
	start := len(index)
	index = append(index, h[:]...)
	index = binary.LittleEndian.AppendUint64(index, uint64(at.offset))
	index = binary.LittleEndian.AppendUint32(index, at.size)
	return binary.LittleEndian.AppendUint32(index, crc32.ChecksumIEEE(index[start:]))
}

func parseIndexRecord(record []byte) (h Hash, at place, sound bool) {
	fields := record[len(h):]
	at.offset = int64(binary.LittleEndian.Uint64(fields))
	at.size = binary.LittleEndian.Uint32(fields[8:])
	sound = binary.LittleEndian.Uint32(fields[12:]) == crc32.ChecksumIEEE(record[:len(record)-4])
	return Hash(record), at, sound
}

// readIndex reads the whole records up to size.
func (g *generation) readIndex(size int64) error {
	const mostReserved = 500_000
	count := (size - g.indexSize) / int64(IndexRecordSize)
	if count == 0 {
		return nil
	}
	if len(g.places) == 0 {
		g.places = make(map[Hash]place, min(count, mostReserved))
	}
	records := bufio.NewReaderSize(io.NewSectionReader(g.index, g.indexSize, size-g.indexSize), 64<<10)
	record := make([]byte, IndexRecordSize)
	dangling := make(map[Hash]bool)
	for range count {
		if _, err := io.ReadFull(records, record); err != nil {
			return err
		}
		g.indexSize += int64(len(record))
		h, at, sound := parseIndexRecord(record)
		if !sound {
			continue
		}
		delete(dangling, h)
		switch {
		case at.size == 0:
			delete(g.places, h)
			g.withdrawn++
		case at.offset < 0 || at.offset > g.objectsSize-int64(at.size):
			dangling[h] = true
		default:
			g.places[h] = at
		}
	}
	// Once other objects fill the space that a crash cut off, these would look sound.
	return g.withdraw(slices.Collect(maps.Keys(dangling))...)
}

func (g *generation) appendToIndex(records []byte) error {
	if err := writeWithReserve(g.dir, g.index, records, g.indexSize); err != nil {
		return err
	}
	g.indexSize += int64(len(records))
	return nil
}

// withdraw makes every process forget objects.
func (g *generation) withdraw(hashes ...Hash) error {
	var records []byte
	for _, h := range hashes {
		delete(g.places, h)
		g.withdrawn++
		records = appendIndexRecord(records, h, place{})
	}
	return g.appendToIndex(records)
}
