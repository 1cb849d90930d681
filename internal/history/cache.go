package history

import (
	"encoding/binary"
	"hash/crc32"

	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/history/disk"
)

// The cache spares a new baseline the reading of files that have not changed. One
// that is damaged or of another version only costs a slower start. After the magic,
// each file and directory has a path, its attributes, its hash and its numbers; a CRC-32 ends it.
const (
	cacheMagic   = "tree2"
	cacheNumbers = 8
)

// The values of a record's last number.
const (
	cachedFile = iota
	cachedLinkedFile
	cachedDir
)

func (b *baseline) saveCache() {
	if !b.unsynced {
		return
	}
	data := []byte(cacheMagic)
	for path, n := range b.nodes {
		if !n.isCached() || n.racy {
			continue
		}
		for _, text := range [...]string{string(path), string(n.Attrs)} {
			data = append(binary.AppendUvarint(data, uint64(len(text))), text...)
		}
		data = append(data, n.Hash[:]...)
		sort := uint64(cachedFile)
		if n.Linked {
			sort = cachedLinkedFile
		} else if n.IsDir() {
			sort = cachedDir
		}
		numbers := [cacheNumbers]uint64{
			n.Inode, uint64(n.Size), uint64(n.Mtime), uint64(n.ctime), uint64(n.Mode), uint64(n.UID), uint64(n.GID), sort,
		}
		for _, number := range numbers {
			data = binary.AppendUvarint(data, number)
		}
	}
	data = binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
	b.unsynced = b.store.Locked(func() error { return b.store.WriteCache(data) }) != nil
}

func (h *History) readCache() map[name]*node {
	const usualRecord = 100
	data := h.store.ReadCache()
	end := len(data) - 4
	sound := end >= len(cacheMagic) && string(data[:len(cacheMagic)]) == cacheMagic &&
		binary.LittleEndian.Uint32(data[end:]) == crc32.ChecksumIEEE(data[:end])
	if !sound {
		return make(map[name]*node)
	}
	nodes := make(map[name]*node, len(data)/usualRecord)
	var spare []node
	for r := (cacheReader{rest: data[len(cacheMagic):end]}); len(r.rest) > 0; {
		path := name(r.bytes(r.number()))
		if len(spare) == 0 {
			spare = make([]node, 256) // in one allocation
		}
		n := &spare[0]
		spare = spare[1:]
		*n = node{stored: 1, unclassed: true}
		n.Kind = workspace.File
		n.Attrs = disk.Attrs(r.bytes(r.number()))
		copy(n.Hash[:], r.bytes(uint64(len(n.Hash))))
		n.Inode = r.number()
		n.Size = int64(r.number())
		n.Mtime = int64(r.number())
		n.ctime = int64(r.number())
		n.Mode = uint32(r.number()) & 0o7777
		n.UID = uint32(r.number())
		n.GID = uint32(r.number())
		sort := r.number()
		n.Linked = sort == cachedLinkedFile
		if sort == cachedDir {
			n.Kind = workspace.Dir
			n.stored = 0
		}
		if r.bad {
			return make(map[name]*node)
		}
		nodes[path] = n
	}
	return nodes
}

type cacheReader struct {
	rest []byte
	bad  bool
}

func (r *cacheReader) number() uint64 {
	number, size := binary.Uvarint(r.rest)
	r.bad = r.bad || size <= 0
	r.rest = r.rest[max(size, 0):]
	return number
}

func (r *cacheReader) bytes(length uint64) []byte {
	if length > uint64(len(r.rest)) {
		r.bad = true
		return nil
	}
	taken := r.rest[:length]
	r.rest = r.rest[length:]
	return taken
}
