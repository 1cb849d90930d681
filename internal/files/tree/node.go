package tree

import (
	"sync/atomic"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/ignore"
	"example.com/loomtools/internal/files/workspace"
)

// Node is one version of an entry. Any event on the entry replaces its node.
type Node struct {
	Path  string
	Stamp Stamp
	Kind  workspace.Kind

	ignored, racy, linked bool
	nameAt                uint16
	folder                *folder
	note                  atomic.Value
}

func (n *Node) name() string { return n.Path[n.nameAt:] }

func (n *Node) dir() string {
	if n.nameAt == 0 {
		return "."
	}
	return n.Path[:n.nameAt-1]
}

// weight is how many entries the node counts for, since a long path takes more room.
func (n *Node) weight() int { return 1 + len(n.Path)/128 }

// Shelf returns what a directory holds, or nil if the node is not a listed directory.
func (n *Node) Shelf() *Shelf {
	if n.folder == nil {
		return nil
	}
	return n.folder.shelf.Load()
}

// Watched reports whether any write to the file would raise an event.
func (n *Node) Watched() bool { return !n.linked }

func (n *Node) isSearched() bool { return n.Kind == workspace.File && !n.ignored }

// Open opens the file for reading, and never blocks. The caller closes it.
func (n *Node) Open(dirs *OpenDirs) (fd int, err error) { return dirs.openFile(n.dir(), n.name()) }

// Note returns what SetNote was given, or nil.
func (n *Node) Note() any { return n.note.Load() }

// SetNote attaches what has been learned by reading the file, after the node was
// handed out. All notes must be of one type. A note lasts as long as the contents.
func (n *Node) SetNote(note any) { n.note.Store(note) }

// folder is a directory that is not ignored. An event on the directory itself
// replaces it by a new one.
type folder struct {
	path      string
	parent    *folder
	inherited *ignore.Rules
	shelf     atomic.Pointer[Shelf] // nil while it is not listed
	endings   endings               // of all that is or was below it

	// The catalog's lock guards these.
	state  folderState
	nodes  []*Node           // those on the books, if it is listed
	missed map[string]Events // while it is being listed
}

// setShelf also drops the notes above, which speak of what was here.
func (f *folder) setShelf(shelf *Shelf) {
	if shelf != nil {
		f.noteEndings(shelf)
	}
	f.shelf.Store(shelf)
	for above := f.parent; above != nil; above = above.parent {
		if theirs := above.shelf.Load(); theirs != nil {
			theirs.note.Store(nil)
		}
	}
}

type folderState uint8

const (
	waiting folderState = iota
	beingListed
	listed
	unlistable // it is unreadable, or does not fit
	gone
)

// nodeMaker makes the nodes of one folder.
type nodeMaker struct {
	folder  *folder
	rules   *ignore.Rules
	mounted map[string]bool
	began   int64
}

// lookUp returns the nodes of those names that exist. It reports false if the whole
// folder must be listed again.
func (m nodeMaker) lookUp(ws *workspace.Workspace, names map[string]Events) (nodes []*Node, ok bool) {
	fd, err := ws.OpenDir(m.folder.path)
	if err != nil {
		return nil, false
	}
	defer unix.Close(fd)
	for name := range names {
		if ShapesRules(name) {
			return nil, false
		}
		rel := workspace.Join(m.folder.path, name)
		if ws.Hides(rel) {
			continue
		}
		n, err := m.make(fd, rel, name)
		if err == nil {
			nodes = append(nodes, n)
		} else if !workspace.IsMissing(err) {
			return nil, false
		}
	}
	return nodes, true
}

func (m nodeMaker) make(dirFD int, rel, name string) (*Node, error) {
	if len(rel) > unix.PathMax {
		return nil, unix.ENAMETOOLONG
	}
	var st unix.Stat_t
	if err := unix.Fstatat(dirFD, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return nil, err
	}
	n := &Node{Path: rel, Stamp: StampOf(&st), Kind: workspace.KindOf(&st), nameAt: uint16(len(rel) - len(name))}
	n.racy = n.Stamp.Racy(m.began)
	// A file that is mounted here has its other name where it came from.
	n.linked = n.Kind == workspace.File && (st.Nlink > 1 || m.mounted[rel])
	n.ignored = m.rules.Ignores(rel, n.Kind == workspace.Dir)
	if n.Kind == workspace.Dir && !n.ignored {
		n.folder = &folder{path: rel, parent: m.folder, inherited: m.rules}
	}
	return n, nil
}
