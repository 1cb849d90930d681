package tree

import (
	"strings"
	"sync/atomic"

	"example.com/loomtools/internal/files/ignore"
	"example.com/loomtools/internal/files/workspace"
)

// Shelf is one version of what a directory holds. It is never changed, only
// replaced, so walks need no lock.
type Shelf struct {
	note  atomic.Pointer[any]
	rules *ignore.Rules
	nodes []*Node
	// What a walk needs of each node is repeated here, packed. Fetching every node from
	// memory would be most of the time that a search takes.
	paths  string
	labels []label
	nameAt int
}

type label struct {
	end     uint32 // of its path in paths
	ending  ending
	kind    workspace.Kind
	ignored bool
}

func newShelf(dir string, rules *ignore.Rules, nodes []*Node) *Shelf {
	s := &Shelf{rules: rules, nodes: nodes, labels: make([]label, len(nodes)), nameAt: len(workspace.Join(dir, ""))}
	size := 0
	for _, n := range nodes {
		size += len(n.Path)
	}
	var paths strings.Builder
	paths.Grow(size)
	for i, n := range nodes {
		paths.WriteString(n.Path)
		s.labels[i] = label{uint32(paths.Len()), endingOf(n.Path), n.Kind, n.ignored}
	}
	s.paths = paths.String()
	return s
}

func (s *Shelf) path(i int) string {
	start := uint32(0)
	if i > 0 {
		start = s.labels[i-1].end
	}
	return s.paths[start:s.labels[i].end]
}

// Nodes returns the entries, in no order. The slice must not be changed.
func (s *Shelf) Nodes() []*Node { return s.nodes }

// Note returns what SetNote was given, or nil if anything has changed since, in the
// directory or below it.
func (s *Shelf) Note() any {
	if note := s.note.Load(); note != nil {
		return *note
	}
	return nil
}

// SetNote attaches what has been worked out from the nodes, and from the shelves below
// them. It may be called only from within EachShelf.
func (s *Shelf) SetNote(note any) { s.note.Store(&note) }

// Skimmer returns the positions of the only nodes of a shelf that are worth a visit,
// or false if all are. If it goes by what files contain, it may leave out only those
// that are Watched, and directories with no others below them.
type Skimmer func(*Shelf) (positions []uint32, ok bool)
