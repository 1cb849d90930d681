package history

import (
	"encoding/binary"
	"hash/crc32"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/ignore"
	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/history/store"
)

// node is what was last seen at a path.
type node struct {
	state
	tree.Stamp
	dir *directory // for a directory
	// stored is what its contents take in the store, or 0 if they are not there.
	stored  uint32
	ignored bool
	// racy means that it could have changed again without its stamp changing.
	racy bool
	// linked means that it had other names.
	linked bool
	seen   uint32 // the last scan that listed it
}

type directory struct {
	path     string
	children map[string]*node
	// inherited are the ignore rules from above, and rules add its own.
	inherited, rules *ignore.Rules
	ignored, removed bool
	scanned          uint32 // the last scan that listed it
}

func (d *directory) walk(visit func(*node)) {
	for _, n := range d.children {
		if visit(n); n.dir != nil {
			n.dir.walk(visit)
		}
	}
}

// find returns the directory at a path from the root d, or nil.
func (d *directory) find(rel string) *directory {
	if rel == "." {
		return d
	}
	for name := range strings.SplitSeq(rel, "/") {
		n := d.children[name]
		if n == nil || n.dir == nil {
			return nil
		}
		d = n.dir
	}
	return d
}

func (d *directory) hashes() (hashes []hash) {
	d.walk(func(n *node) {
		if n.stored > 0 {
			hashes = append(hashes, n.Hash)
		}
	})
	return hashes
}

// The tree file is a cache: a damaged or unknown one only costs a slower start.
// Each directory is a list of files and directories, ended by an empty name.
const (
	treeMagic      = "tree1"
	fileRecordSize = 4*8 + len(hash{})
)

func (d *directory) encode(out []byte) []byte {
	for name, n := range d.children {
		if n.ignored || n.dir == nil && (n.Kind != workspace.File || n.stored == 0 || n.racy) {
			continue
		}
		out = append(append(binary.LittleEndian.AppendUint16(out, uint16(len(name))), name...), byte(n.Kind))
		if n.dir != nil {
			out = n.dir.encode(out)
			continue
		}
		for _, field := range [...]uint64{n.Inode, uint64(n.Size), uint64(n.Mtime), uint64(n.Ctime)} {
			out = binary.LittleEndian.AppendUint64(out, field)
		}
		out = append(out, n.Hash[:]...)
	}
	return append(out, 0, 0)
}

// decode returns what follows the directory's records, or nil if they are bad.
func (d *directory) decode(data []byte, count *int) []byte {
	for len(data) >= 2 && len(d.path) < 2*unix.PathMax {
		length := int(binary.LittleEndian.Uint16(data))
		if data = data[2:]; length == 0 {
			return data
		} else if len(data) <= length {
			break
		}
		name, n := string(data[:length]), &node{state: state{Kind: workspace.Kind(data[length])}}
		data, d.children[name] = data[length+1:], n
		if *count++; n.Kind == workspace.Dir {
			n.dir = newDirectory(workspace.Join(d.path, name))
			data = n.dir.decode(data, count)
			continue
		}
		if len(data) < fileRecordSize {
			break
		}
		field := func(i int) uint64 { return binary.LittleEndian.Uint64(data[8*i:]) }
		n.Stamp = tree.Stamp{Inode: field(0), Size: int64(field(1)), Mtime: int64(field(2)), Ctime: int64(field(3))}
		n.Hash = hash(data[32:])
		data = data[fileRecordSize:]
	}
	return nil
}

func newDirectory(path string) *directory {
	return &directory{path: path, children: make(map[string]*node)}
}

func saveTree(s store.Store, root *directory) error {
	data := root.encode([]byte(treeMagic))
	data = binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
	return s.Locked(func() error { return s.WriteCache(data) })
}

// loadTree returns the cached tree, or an empty one, and how many nodes it has.
func loadTree(s store.Store) (root *directory, count int) {
	data := s.ReadCache()
	if end := len(data) - 4; end >= len(treeMagic) && string(data[:len(treeMagic)]) == treeMagic &&
		binary.LittleEndian.Uint32(data[end:]) == crc32.ChecksumIEEE(data[:end]) {
		if root = newDirectory("."); root.decode(data[len(treeMagic):end], &count) != nil {
			return root, count
		}
	}
	return newDirectory("."), 0
}
