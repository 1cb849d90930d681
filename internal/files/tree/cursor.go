package tree

import (
	"math"
	"path"
	"slices"
	"sync"
)

// Events says what has happened to an entry. Several may have, in any order.
type Events uint8

// The events.
const (
	Created Events = 1 << iota // or moved here
	Removed                    // or moved away
	Written
	Altered // its mode, owner or times
)

// Changes is what has happened since a cursor was last asked.
type Changes struct {
	// Rescan means that Dirs may be incomplete. A cursor's first answer says so too.
	Rescan bool
	// Dirs holds the touched entries of each watched directory, by name.
	Dirs map[string]map[string]Events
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

// mostPending bounds the memory of a cursor that is seldom asked.
const mostPending = 1 << 16

// Cursor is safe for concurrent use. The nil *Cursor is blind.
type Cursor struct {
	watcher *watcher

	// The watcher's lock guards these.
	watches map[string]int // by directory
	limit   int
	blind   bool
	pending Changes
	count   int // of the entries in pending
}

// watcher hands the kernel's events to the cursors of one root.
type watcher struct {
	root string

	mu       sync.Mutex
	notifier *notifier // nil if there is none to be had
	cursors  []*Cursor
	// A watch is on an inode, which several cursors may know, under several names.
	listeners map[int][]listener
	// unwanted holds the watches that have lost their last listener since the last drain.
	unwanted []int
}

type listener struct {
	cursor *Cursor
	dir    string
}

var watchers = struct {
	sync.Mutex
	byRoot map[string]*watcher
}{byRoot: make(map[string]*watcher)}

// Subscribe returns a cursor, which watches nothing yet, on the tree at an
// absolute path. The caller closes it.
func Subscribe(root string) *Cursor {
	watchers.Lock()
	defer watchers.Unlock()
	w := watchers.byRoot[root]
	if w == nil {
		w = &watcher{root: root, listeners: make(map[int][]listener)}
		watchers.byRoot[root] = w
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.notifier == nil {
		w.notifier = newNotifier(root)
	}
	c := &Cursor{watcher: w, watches: make(map[string]int), limit: math.MaxInt, blind: w.notifier == nil}
	c.pending.Rescan = true
	w.cursors = append(w.cursors, c)
	return c
}

// Close gives up the cursor's watches, and leaves it blind.
func (c *Cursor) Close() {
	if c == nil {
		return
	}
	watchers.Lock()
	defer watchers.Unlock()
	w := c.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	at := slices.Index(w.cursors, c)
	if at < 0 {
		return
	}
	w.cursors = slices.Delete(w.cursors, at, at+1)
	if len(w.cursors) == 0 {
		delete(watchers.byRoot, w.root)
		if w.notifier != nil {
			w.notifier.close()
		}
		c.watches = nil // they went with the notifier
	}
	c.goBlind()
}

// Limit makes the cursor go blind rather than watch more than so many
// directories. All of a user's programs draw on one allowance of watches.
func (c *Cursor) Limit(directories int) {
	c.watcher.mu.Lock()
	defer c.watcher.mu.Unlock()
	c.limit = directories
}

// Blind reports whether every answer from now on is "rescan".
func (c *Cursor) Blind() bool {
	if c == nil {
		return true
	}
	c.watcher.mu.Lock()
	defer c.watcher.mu.Unlock()
	return c.blind
}

// mountPoints returns the paths that were mounted on as of the last Changes. A change
// to those is a rescan. The cursor must not be blind.
func (c *Cursor) mountPoints() map[string]bool {
	c.watcher.mu.Lock()
	defer c.watcher.mu.Unlock()
	return c.watcher.notifier.mountPoints()
}

// Watch starts to report the entries of the open directory fd, under the name dir.
// Call it before listing the directory, so that no change falls between the two.
// When dir is itself reported as touched, it may be another directory by then: watch
// and list it again.
func (c *Cursor) Watch(dir string, fd int) {
	if c == nil {
		return
	}
	w := c.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	if c.blind {
		return
	}
	old, known := c.watches[dir]
	if !known && len(c.watches) >= c.limit {
		c.goBlind()
		return
	}
	watch, ok := w.notifier.add(fd)
	if !ok {
		c.goBlind()
		return
	}
	if known && old == watch {
		return
	}
	c.unwatch(dir)
	c.watches[dir] = watch
	w.listeners[watch] = append(w.listeners[watch], listener{c, dir})
}

// Unwatch stops reporting the entries of dir. It leaves the directories below it.
func (c *Cursor) Unwatch(dir string) {
	if c == nil {
		return
	}
	c.watcher.mu.Lock()
	defer c.watcher.mu.Unlock()
	c.unwatch(dir)
}

func (c *Cursor) unwatch(dir string) {
	watch, known := c.watches[dir]
	if !known {
		return
	}
	delete(c.watches, dir)
	w := c.watcher
	w.listeners[watch] = slices.DeleteFunc(w.listeners[watch], func(l listener) bool { return l == listener{c, dir} })
	if len(w.listeners[watch]) == 0 {
		delete(w.listeners, watch)
		w.unwanted = append(w.unwanted, watch)
	}
}

// goBlind leaves the watches to the subscribers that can still use them.
func (c *Cursor) goBlind() {
	for dir := range c.watches {
		c.unwatch(dir)
	}
	c.blind = true
	if len(c.watcher.cursors) > 0 && len(c.watcher.unwanted) > 0 {
		c.watcher.drain()
	}
}

// Changes returns what has happened since the last call.
func (c *Cursor) Changes() Changes {
	if c == nil {
		return Changes{Rescan: true}
	}
	c.watcher.mu.Lock()
	defer c.watcher.mu.Unlock()
	if !c.blind {
		c.watcher.drain()
	}
	changes := c.pending
	changes.Rescan = changes.Rescan || c.blind
	c.pending = Changes{}
	c.count = 0
	return changes
}

// drain hands out the events, and removes the watches that nobody has taken up again.
// Each removal is an event too, so a great many at once would overflow the queue.
func (w *watcher) drain() {
	const batch = 1000
	w.handOut()
	for watches := range slices.Chunk(w.unwanted, batch) {
		for _, watch := range watches {
			if len(w.listeners[watch]) == 0 {
				w.notifier.remove(watch)
			}
		}
		w.handOut()
	}
	w.unwanted = nil
}

func (w *watcher) handOut() {
	complete := w.notifier.drain(func(watch int, name []byte, events Events) {
		for _, l := range w.listeners[watch] {
			l.cursor.note(l.dir, name, events)
		}
	})
	if complete {
		return
	}
	for _, c := range w.cursors {
		c.pending.Rescan = true
	}
}

func (c *Cursor) note(dir string, name []byte, events Events) {
	names := c.pending.Dirs[dir]
	earlier := names[string(name)]
	if earlier|events == earlier {
		return
	}
	if earlier == 0 {
		if c.count == mostPending {
			c.pending.Rescan = true
			return
		}
		c.count++
	}
	if names == nil {
		if c.pending.Dirs == nil {
			c.pending.Dirs = make(map[string]map[string]Events)
		}
		names = make(map[string]Events)
		c.pending.Dirs[dir] = names
	}
	names[string(name)] = earlier | events
}
