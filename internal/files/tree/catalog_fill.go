package tree

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/workspace"
)

// Fill lists the directories that wait, and returns the files that are not ignored.
// Notes on any other nodes will never be seen again by a walk that starts later.
// Between directories it calls proceed, with no lock held, and gives up if that
// returns false. It also gives up if the cursor is blind.
func (c *Catalog) Fill(proceed func() bool) (files []*Node, ok bool) {
	for proceed() {
		job, files, ok := c.nextStep()
		if job == nil {
			return files, ok
		}
		job.read()
		c.mu.Lock()
		c.finishJob(job)
		c.mu.Unlock()
	}
	return nil, false
}

// nextStep returns a job or, if none is left, the result of Fill.
func (c *Catalog) nextStep() (job *listJob, files []*Node, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.waiting) == 0 {
		if !c.catchUp() {
			return nil, nil, false
		}
		c.markLinks()
	}
	if job, ok := c.nextJob(c.mostNodes); ok {
		return job, nil, true
	}
	c.orphans = nil
	c.freshFiles = 0
	c.freshBytes = 0
	for _, f := range c.folders {
		for _, n := range f.nodes {
			if n.isSearched() {
				files = append(files, n)
			}
		}
	}
	return nil, files, !c.cursor.Blind()
}

// EachShelf visits the shelves of the listed directories, each after those below it.
// The catalog is locked during a visit. proceed is as for Fill.
func (c *Catalog) EachShelf(visit func(*Shelf), proceed func() bool) {
	c.mu.Lock()
	dirs := ParentsFirst(c.folders)
	c.mu.Unlock()
	visitLocked := func(dir string) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if f := c.folders[dir]; f != nil && f.state == listed {
			visit(f.shelf.Load())
		}
	}
	for _, dir := range slices.Backward(dirs) {
		if !proceed() {
			return
		}
		visitLocked(dir)
	}
}

// listJob is the listing of one folder, which needs no lock once it has begun.
type listJob struct {
	nodeMaker
	ws      *workspace.Workspace
	ruleSet *RuleSet
	fd      int
	most    int
	hurried bool // most is the caller's patience, not the catalog's room

	nodes  []*Node
	weight int
	err    error
}

var errTooManyEntries = errors.New("too many entries")

// nextJob opens and watches a folder that waits.
func (c *Catalog) nextJob(most int) (*listJob, bool) {
	for len(c.waiting) > 0 {
		f := c.waiting[len(c.waiting)-1]
		c.waiting = c.waiting[:len(c.waiting)-1]
		if f.state != waiting {
			continue
		}
		room := c.mostNodes - c.nodes
		job := &listJob{ws: c.ws, ruleSet: c.rules, most: min(most, room), hurried: most < room}
		job.folder = f
		job.mounted = c.mounted
		job.fd, job.err = -1, errTooManyEntries
		if room > 0 && c.dirs < c.mostDirs {
			job.fd, job.err = c.ws.OpenDir(f.path)
		}
		if job.err == nil {
			c.cursor.Watch(f.path, job.fd)
		}
		f.state = beingListed
		f.missed = make(map[string]Events)
		return job, true
	}
	return nil, false
}

func (job *listJob) read() {
	if job.err != nil {
		return
	}
	defer unix.Close(job.fd)
	job.began = Clock()
	job.rules = job.ruleSet.Enter(job.folder.inherited, job.fd, job.folder.path)
	buf := buffers.Get().(*[direntBufferSize]byte)
	defer buffers.Put(buf)
	prefix := workspace.Join(job.folder.path, "")
	err := workspace.ReadDir(job.fd, buf[:], func(name []byte, _ workspace.Kind) bool {
		rel := prefix + string(name)
		if job.ws.Hides(rel) {
			return true
		}
		if job.weight >= job.most {
			job.err = errTooManyEntries
			return false
		}
		n, err := job.make(job.fd, rel, rel[len(prefix):])
		if err == nil {
			job.nodes = append(job.nodes, n)
			job.weight += n.weight()
		} else if !workspace.IsMissing(err) {
			job.err = err
		}
		return job.err == nil
	})
	job.err = errors.Join(job.err, err)
}

func (c *Catalog) finishJob(job *listJob) {
	f := job.folder
	if f.state == gone {
		return
	}
	missed := f.missed
	f.missed = nil
	if job.hurried && errors.Is(job.err, errTooManyEntries) {
		c.relist(f)
		return
	}
	c.unlisted--
	if job.err != nil {
		f.state = unlistable
		f.noteEndings(nil)
		c.cursor.Unwatch(f.path)
		return
	}
	for _, n := range job.nodes {
		if note := c.orphans[n.Stamp]; note != nil && n.isSearched() {
			n.SetNote(note)
		}
		c.admit(n)
	}
	f.state = listed
	c.dirs++
	// No walk may see the nodes before the events that it has missed are applied.
	f.nodes = job.nodes
	c.update(f, job.rules, missed)
}

// Audit compares each file's stamp with the disk, to find the changes that raise no
// event: a write through a memory mapping that is still open, or through a hard link
// that was made where nothing is watched. proceed is as for Fill.
func (c *Catalog) Audit(files []*Node, proceed func() bool) {
	var changes Changes
	dirs := OpenDirs{Source: c.ws}
	defer dirs.Close()
	for _, n := range files {
		if !proceed() {
			return
		}
		fd, err := dirs.Open(n.dir())
		var st unix.Stat_t
		if err == nil {
			err = unix.Fstatat(fd, n.name(), &st, unix.AT_SYMLINK_NOFOLLOW)
		}
		// A node that is both linked and racy is never believed, so it is renewed too.
		if err != nil || StampOf(&st) != n.Stamp || n.linked && n.racy {
			changes.touch(n.Path)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.apply(changes)
}
