package index

import (
	"slices"

	"example.com/loomtools/internal/files/tree"
)

// digest packs the columns of all that is in a directory, so that a search can pass
// over files and whole subdirectories without fetching them. It never changes.
type digest struct {
	serial uint64
	groups []group // by position
	files  int     // that the groups stand for
	// others are the positions of the nodes that only a visit can settle.
	others []uint32
}

// group is the columns that one node, or all below it, has in one segment.
type group struct {
	columns  uint64
	segment  uint32
	position uint32
	files    uint32 // of the node
}

// renewDigest gives a shelf a digest if it has none, or if more can be packed by now.
func (s *state) renewDigest(shelf *tree.Shelf) {
	nodes := shelf.Nodes()
	canBePacked := func(position uint32) bool {
		return packableFile(nodes[position]) != nil || packableDir(nodes[position]) != nil
	}
	if old, _ := shelf.Note().(*digest); old != nil && !slices.ContainsFunc(old.others, canBePacked) {
		return
	}
	d := &digest{serial: s.made.Load(), groups: make([]group, 0, len(nodes))}
	for i, n := range nodes {
		if !d.pack(n, uint32(i)) {
			d.others = append(d.others, uint32(i))
		}
	}
	d.groups = slices.Clone(d.groups) // without the room that packing took
	shelf.SetNote(d)
}

// packableFile returns a node's record, if its columns alone say whether it can match.
func packableFile(n *tree.Node) *record {
	r, _ := n.Note().(*record)
	if r == nil || !n.Watched() || r.kind == notText || r.kind == opaque || r.hasOddCase {
		return nil
	}
	return r
}

// packableDir returns a node's digest, if that settles all below it.
func packableDir(n *tree.Node) *digest {
	shelf := n.Shelf()
	if shelf == nil {
		return nil
	}
	if d, _ := shelf.Note().(*digest); d != nil && len(d.others) == 0 {
		return d
	}
	return nil
}

func (d *digest) pack(n *tree.Node, position uint32) bool {
	first := len(d.groups)
	files := 1
	if r := packableFile(n); r != nil {
		for _, p := range r.pieces {
			d.groups = append(d.groups, group{columns: 1 << p.column, segment: uint32(p.segment.id)})
		}
	} else if below := packableDir(n); below != nil {
		files = below.files
		d.groups = append(d.groups, below.groups...)
	} else {
		return false
	}
	added := d.groups[first:]
	slices.SortFunc(added, func(a, b group) int { return int(a.segment) - int(b.segment) })
	d.groups = d.groups[:first]
	for _, g := range added {
		if last := len(d.groups) - 1; last >= first && d.groups[last].segment == g.segment {
			d.groups[last].columns |= g.columns
		} else {
			d.groups = append(d.groups, group{g.columns, g.segment, position, uint32(files)})
		}
	}
	d.files += files
	return true
}

// Skim implements grep.Sieve.
func (v *sieve) Skim(shelf *tree.Shelf, positions []uint32) (_ []uint32, skipped int, ok bool) {
	d, _ := shelf.Note().(*digest)
	// A match that spans lines may have its grams in different pieces.
	if d == nil || d.serial > v.newest || v.spansLines {
		return positions, 0, false
	}
	positions = append(positions, d.others...)
	skipped = d.files
	last := -1
	for _, g := range d.groups {
		if int(g.position) != last && v.passing(int(g.segment))&g.columns != 0 {
			positions = append(positions, g.position)
			skipped -= int(g.files)
			last = int(g.position)
		}
	}
	return positions, skipped, true
}
