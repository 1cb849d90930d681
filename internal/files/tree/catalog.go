package tree

import (
	"sync"
	"sync/atomic"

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
	adoptions           atomic.Uint64 // counts the folders that have come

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
	doubtful  bool
	adoptions uint64 // the catalog's, at the time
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
	return view{start: c.folders[dir], rules: c.rules, doubtful: c.unlisted > 0, adoptions: c.adoptions.Load()}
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
	nodes = append(nodes, fresh...)
	f.nodes = nodes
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
	c.adoptions.Add(1)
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
