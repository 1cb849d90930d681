package tree

import (
	"path"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/ignore"
	"example.com/loomtools/internal/files/workspace"
)

// Catalog is the part of a workspace that is not ignored, in memory. A Walk that is
// given one first brings it up to date, and then sees just what it would on disk.
// Where a directory is not listed in the catalog, the walk reads the disk: so it
// goes for those that Fill has not reached yet, and those that do not fit.
// It is safe for concurrent use.
type Catalog struct {
	ws                  *workspace.Workspace
	mostNodes, mostDirs int

	mu      sync.Mutex
	cursor  *Cursor
	rules   *RuleSet
	mounted map[string]bool // never changed, only replaced
	folders map[string]*folder
	// waiting may also hold folders that have gone, or that are listed by now.
	waiting     []*folder
	unlisted    int // the folders that are still to be tried
	nodes, dirs int // what is listed
	// The files that have come since the last Fill.
	freshFiles int
	freshBytes int64
	// orphans holds the notes of files in dropped folders, until Fill has ended.
	orphans map[Stamp]any
	// A write through one name of a hard link raises no event for the others.
	// newLinks holds the inodes whose other names must be found and marked.
	newLinks    map[uint64]bool
	linkedRules map[string]*Node // the ignore files that have other names
}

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

// NewCatalog returns an empty catalog, which will hold at most so many entries. The
// caller fills it and closes it.
func NewCatalog(ws *workspace.Workspace, mostEntries int) *Catalog {
	return &Catalog{
		ws: ws, mostNodes: mostEntries, mostDirs: watchAllowance() / 2, cursor: Subscribe(ws.Root()),
		folders: make(map[string]*folder), linkedRules: make(map[string]*Node),
	}
}

// Close stops the watching. Walks then read the disk.
func (c *Catalog) Close() { c.cursor.Close() }

// Cursor returns the catalog's cursor. Once that is blind, the catalog is of no use.
func (c *Catalog) Cursor() *Cursor { return c.cursor }

// NeedsFill reports whether it is time for a Fill: directories wait to be listed,
// many files are new since the last one, or the cursor has gone blind.
func (c *Catalog) NeedsFill() bool {
	const manyFiles, manyBytes = 64, 1 << 20
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.unlisted > 0 || c.freshFiles >= manyFiles || c.freshBytes >= manyBytes || c.cursor.Blind()
}

// view is what a walk needs of a catalog.
type view struct {
	start *folder // nil if the catalog is of no help there
	rules *RuleSet
	// doubtful means that some directory is not listed yet. It could hold another
	// name for any file, so no node can be believed without a look at its stamp.
	doubtful bool
}

// viewOf brings the catalog up to date, for a walk that starts at dir.
func (c *Catalog) viewOf(dir string) view {
	// A few new directories are listed at once, which costs less than doubting.
	const mostAtOnce = 2000
	if c == nil {
		return view{}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.catchUp() {
		return view{}
	}
	for budget := mostAtOnce; budget > 0; {
		job, ok := c.nextJob(budget)
		if !ok {
			break
		}
		job.read()
		budget -= 1 + job.weight
		c.finishJob(job)
	}
	c.markLinks()
	// Nothing is known if the cursor went blind just now.
	if c.cursor.Blind() {
		return view{}
	}
	return view{start: c.folders[dir], rules: c.rules, doubtful: c.unlisted > 0}
}

// catchUp applies what has happened, and reports false if that cannot be known.
func (c *Catalog) catchUp() bool {
	if c.cursor.Blind() {
		return false
	}
	changes := c.cursor.Changes()
	if c.rules == nil || changes.Rescan || c.rules.Outdated() {
		c.restart()
		return true
	}
	for rel, n := range c.linkedRules {
		if n.racy || StampAt(c.ws.At(rel).Abs) != n.Stamp {
			changes.touch(rel)
		}
	}
	c.apply(changes)
	return true
}

func (c *Catalog) restart() {
	if root := c.folders["."]; root != nil {
		c.drop(root)
	}
	c.waiting = nil
	c.rules = NewRuleSet(c.ws)
	c.mounted = c.cursor.mountPoints()
	c.adopt(&folder{path: ".", inherited: c.rules.Base()})
}

// apply replaces the nodes of the touched entries.
func (c *Catalog) apply(changes Changes) {
	for _, dir := range ParentsFirst(changes.Dirs) {
		f := c.folders[dir]
		if f == nil {
			continue
		}
		names := changes.Dirs[dir]
		switch f.state {
		case beingListed:
			for name, events := range names {
				f.missed[name] |= events
			}
		case listed:
			c.update(f, f.shelf.Load().rules, names)
		case waiting, unlistable, gone:
		}
	}
}

// update puts a folder's nodes on a new shelf, once the named ones are renewed.
func (c *Catalog) update(f *folder, rules *ignore.Rules, names map[string]Events) {
	if len(names) == 0 {
		// Only a first listing has no names. Its nodes are new, and can share the shelf's paths.
		shelf := newShelf(f.path, rules, f.nodes)
		for i, n := range f.nodes {
			n.Path = shelf.path(i)
		}
		f.setShelf(shelf)
		return
	}
	maker := nodeMaker{folder: f, rules: rules, mounted: c.mounted, began: Clock()}
	fresh, ok := maker.lookUp(c.ws, names)
	// The slack keeps a full catalog from listing a folder again at every event.
	isOverfull := c.nodes > c.mostNodes+c.mostNodes/4
	if !ok || isOverfull {
		c.relist(f)
		return
	}
	nodes := make([]*Node, 0, len(f.nodes)+len(fresh))
	for _, n := range f.nodes {
		if names[n.name()] == 0 {
			nodes = append(nodes, n)
		} else {
			c.release(n)
		}
	}
	for _, n := range fresh {
		c.admit(n)
	}
	f.nodes = append(nodes, fresh...)
	f.setShelf(newShelf(f.path, rules, f.nodes))
}

// relist forgets what a folder holds, and has it listed again.
func (c *Catalog) relist(f *folder) {
	c.empty(f)
	f.setShelf(nil)
	f.state = waiting
	c.unlisted++
	c.waiting = append(c.waiting, f)
}

func (c *Catalog) adopt(f *folder) {
	c.folders[f.path] = f
	c.unlisted++
	c.waiting = append(c.waiting, f)
}

// drop leaves the folder's shelf to the walks that are under way.
func (c *Catalog) drop(f *folder) {
	c.empty(f)
	f.state = gone
	delete(c.folders, f.path)
}

func (c *Catalog) empty(f *folder) {
	const mostOrphans = 1 << 20
	c.cursor.Unwatch(f.path)
	if f.state == waiting || f.state == beingListed {
		c.unlisted--
	}
	if f.state != listed {
		return
	}
	c.dirs--
	for _, n := range f.nodes {
		if note := n.Note(); note != nil && !n.racy && len(c.orphans) < mostOrphans {
			if c.orphans == nil {
				c.orphans = make(map[Stamp]any)
			}
			c.orphans[n.Stamp] = note
		}
		c.release(n)
	}
	f.nodes = nil
}

// admit and release keep the books on a node that comes or goes.
func (c *Catalog) admit(n *Node) {
	c.nodes += n.weight()
	if n.folder != nil {
		c.adopt(n.folder)
	}
	if n.isSearched() {
		c.freshFiles++
		c.freshBytes += n.Stamp.Size
	}
	if !n.linked {
		return
	}
	if c.newLinks == nil {
		c.newLinks = make(map[uint64]bool)
	}
	c.newLinks[n.Stamp.Inode] = true
	if n.name() == IgnoreFile {
		c.linkedRules[n.Path] = n
	}
}

func (c *Catalog) release(n *Node) {
	c.nodes -= n.weight()
	if n.folder != nil {
		c.drop(n.folder)
	}
	if n.linked {
		delete(c.linkedRules, n.Path)
	}
}

// markLinks looks again at the files that have gained another name. It waits until
// all is listed, and so do the doubts of walks.
func (c *Catalog) markLinks() {
	if len(c.newLinks) == 0 || c.unlisted > 0 {
		return
	}
	var changes Changes
	for _, f := range c.folders {
		for _, n := range f.nodes {
			if !n.linked && n.Kind == workspace.File && c.newLinks[n.Stamp.Inode] {
				changes.touch(n.Path)
			}
		}
	}
	c.apply(changes)
	c.newLinks = nil
}

// touch adds an event that no watcher has reported.
func (changes *Changes) touch(rel string) {
	dir := path.Dir(rel)
	if changes.Dirs == nil {
		changes.Dirs = make(map[string]map[string]Events)
	}
	if changes.Dirs[dir] == nil {
		changes.Dirs[dir] = make(map[string]Events)
	}
	changes.Dirs[dir][path.Base(rel)] |= Altered
}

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
