package history

import (
	"context"
	"io"
	"maps"
	"slices"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/files/workspace"
)

// Listed is an entry as a person sees it.
type Listed struct {
	*Entry
	// Undone means that an undo has taken it back.
	Undone bool
	// Files and Ignored leave out hidden paths. Ignored holds what a command did to
	// ignored files, with a directory of build output as one.
	Files, Ignored []File
}

// Page selects the last Limit entries before the id Before. A zero sets no bound.
type Page struct{ Before, Limit int }

// List returns a page of the entries, oldest first, and whether there are older
// ones. It leaves out commands that only made ignored files. Reading the log takes
// no lock.
func (h *History) List(ctx context.Context, page Page) (listed []Listed, more bool, err error) {
	log, err := h.currentLog()
	if err != nil {
		return nil, false, err
	}
	for i, record := range slices.Backward(log.records) {
		if err := ctx.Err(); err != nil {
			return nil, false, err
		}
		if page.Before > 0 && record.ID >= page.Before {
			continue
		}
		e := log.entry(i)
		if e == nil || !e.IsStep() && !e.isUndo() && len(e.GitGained) == 0 {
			continue
		}
		more = page.Limit > 0 && len(listed) == page.Limit
		if more {
			break
		}
		listed = append(listed, h.listed(log, e))
	}
	slices.Reverse(listed)
	return listed, more, nil
}

// Find returns the entry with an id.
func (h *History) Find(id int) (Listed, error) {
	log, err := h.currentLog()
	if err != nil {
		return Listed{}, err
	}
	e := log.find(id)
	if e == nil {
		return Listed{}, noEntry(id)
	}
	return h.listed(log, e), nil
}

func noEntry(id int) error {
	return fault.New(fault.NotFound, "The history has no entry %d", id).WithHint("`loomtools history` lists the entries.")
}

func (h *History) currentLog() (*logbook, error) {
	h.recoverAbandoned()
	return h.readLog()
}

// loadUnlocked is load for a reader, who holds up writers for one entry at most.
func (h *History) loadUnlocked(e *Entry) {
	if len(e.Lists) > 0 {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.load(e)
	}
}

func (h *History) listed(log *logbook, e *Entry) Listed {
	h.loadUnlocked(e)
	e.Changes = slices.DeleteFunc(e.Changes, func(c change) bool { return h.hides(c.Path) })
	l := Listed{Entry: e, Undone: log.undone[e.ID], Files: e.Files()}
	var others []change
	var outputDirs []name
	for _, c := range e.Changes {
		dir := name(builtDir(string(c.Path), c.Before.IsDir() || c.After.IsDir()))
		switch {
		case c.Class == built && dir != "" && dir != c.Path:
			outputDirs = appendNew(outputDirs, dir)
		case c.Class == built, c.Class == ignored && e.Run != "":
			others = append(others, c)
		}
	}
	if len(others) > 0 {
		l.Ignored = filesOf(others, ignored, built)
	}
	for _, dir := range outputDirs {
		if !slices.ContainsFunc(l.Ignored, func(f File) bool { return f.Path == string(dir) }) {
			l.Ignored = append(l.Ignored, File{Path: string(dir), Action: "update"})
		}
	}
	return l
}

// Diff shows an entry's changes as a unified diff, one file at a time. It leaves
// out the contents of ignored files.
func (h *History) Diff(ctx context.Context, id int, w io.Writer) error {
	net, err := h.between(ctx, id, id)
	if err != nil {
		return err
	}
	for _, c := range net.changes {
		if err := ctx.Err(); err != nil {
			return err
		}
		if c.Class != shown || net.withheld[c.Path] {
			continue
		}
		text := workspace.Diff(string(c.Path), string(c.Path), net.node(c.Before, shown), net.node(c.After, shown))
		if _, err := io.WriteString(w, text); err != nil {
			return err
		}
	}
	return nil
}

// netChange is what a range of entries changed in all.
type netChange struct {
	*finder
	// changes counts a path that was ever ignored as ignored.
	changes []change
	// withheld are the paths among them whose contents were an ignored file's.
	withheld map[name]bool
}

// between folds the changes of the entries from one id to another, where 0 sets no bound.
func (h *History) between(ctx context.Context, from, to int) (*netChange, error) {
	log, err := h.currentLog()
	if err != nil {
		return nil, err
	}
	for _, id := range []int{from, to} {
		if id != 0 && log.find(id) == nil {
			return nil, noEntry(id)
		}
	}
	net := &netChange{finder: h.newFinder(false), withheld: make(map[name]bool)}
	if len(log.records) == 0 {
		return net, nil
	}
	h.mu.Lock()
	err = h.store.Refresh()
	h.mu.Unlock()
	if err != nil {
		return nil, err
	}

	known := &secrets{finder: net.finder, contents: make(map[hash]bool), paths: make(map[name]bool)}
	made := make(map[name]sequence)
	for _, e := range log.from(0) { // an earlier entry may have brought a secret into view
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if e.ID < from && e.Minor {
			continue
		}
		h.loadUnlocked(e)
		e.Changes = slices.DeleteFunc(e.Changes, func(c change) bool { return c.Class >= built || h.hides(c.Path) })
		net.learnEntry(e) // later entries may hold the contents too
		if to == 0 || e.ID <= to {
			known.note(e.Changes)
		}
		if e.ID >= from && (to == 0 || e.ID <= to) {
			net.add(made, e, known)
		}
		e.Changes = nil
	}
	for _, path := range slices.SortedFunc(maps.Keys(made), name.Compare) {
		net.changes = append(net.changes, made[path].net())
	}
	return net, nil
}

func (n *netChange) add(made map[name]sequence, e *Entry, known *secrets) {
	for _, c := range e.Changes {
		made[c.Path] = made[c.Path].with(e, c).bounded()
		if known.exposedBy(made[c.Path].net()) {
			n.withheld[c.Path] = true
		}
	}
}
