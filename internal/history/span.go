package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/files/gitdir"
	"example.com/loomtools/internal/files/workspace"
)

// Span is a call during which commands run.
type Span struct {
	history *History
	entry   Entry
	// all is what the call has changed, and pending the part not yet recorded.
	all, pending changeSet
	failure      error
}

// Report is what a call has changed.
type Report struct {
	// Files is nil if changes are not tracked.
	Files []File
	// Notes say what cannot be undone.
	Notes []string
}

// Begin starts a span, after saving whatever is not saved yet. That takes a
// while the first time, and is all that ctx and progress are for.
func (h *History) Begin(ctx context.Context, name, detail string, progress func(string)) (*Span, error) {
	if h == nil {
		return &Span{}, nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.tracker == nil && h.gaveUp == nil {
		h.tracker = newTracker(h.ws, h.store, h.options.Cap, !h.options.Scan)
		if _, err := h.tracker.refresh(ctx, progress); err != nil {
			if h.giveUp(err); !errors.Is(err, errTooMany) {
				h.gaveUp = nil
				return nil, err
			}
		} else {
			h.saveTree()
		}
	} else {
		h.catchUp(true)
	}
	s := &Span{history: h, entry: Entry{Name: name, Detail: words.Shorten(detail, 200), Head: h.head()}}
	h.spans = append(h.spans, s)
	return s, nil
}

// head is bounded, since a command can write anything to HEAD.
func (h *History) head() string {
	return strings.ToValidUTF8(words.Tail(gitdir.Find(h.ws.Root()).Head(), 400), "?")
}

func (h *History) giveUp(err error) {
	h.tracker.stopWatching()
	h.tracker, h.gaveUp = nil, err
}

func (h *History) refresh() *changeSet {
	if h.tracker == nil {
		return &changeSet{}
	}
	changes, err := h.tracker.refresh(context.Background(), nil)
	if err != nil {
		h.giveUp(err)
		return &changeSet{}
	}
	h.store.Rescue(func() []hash { return append(h.needed(), (&Entry{Changes: changes.sorted()}).hashes()...) })
	return changes
}

// rescue keeps what another process's compaction, or the store's removal, would
// take from under a running command. e is about to be recorded.
func (h *History) rescue(e *Entry) {
	h.store.Rescue(func() []hash { return append(h.needed(), e.hashes()...) })
}

// needed lists the contents that no entry refers to yet, but one may.
func (h *History) needed() (hashes []hash) {
	if h.tracker != nil {
		hashes = h.tracker.root.hashes()
	}
	for _, s := range h.spans {
		for _, c := range s.pending.changes {
			hashes = append(hashes, c.Before.Hash)
		}
	}
	return hashes
}

// catchUp puts what has changed down to whatever was running: a call, a job or,
// if nothing was, other people.
func (h *History) catchUp(unsure bool) { h.attribute(h.refresh(), unsure) }

func (h *History) attribute(changes *changeSet, unsure bool) {
	if len(h.spans) > 0 {
		h.spans[0].add(changes)
	} else if h.jobs > 0 {
		h.recordForJobs(changes, unsure)
	}
}

func (h *History) recordForJobs(changes *changeSet, unsure bool) {
	const mostUnreported = 100_000
	if len(changes.changes) == 0 {
		return
	}
	if len(h.byJobs.changes) < mostUnreported {
		h.byJobs.merge(changes)
	}
	if e := (&Entry{Name: "job", Unsure: unsure, Head: h.head()}); changes.fill(e) {
		if err := h.append(e); err != nil {
			h.unrecorded = err
		}
	}
}

// yieldOpenFiles leaves to the jobs the files that are still being written when
// the span ends. A request to a server is not a change for undo to take back
// merely because the server has logged it.
func (s *Span) yieldOpenFiles() {
	h := s.history
	var open changeSet
	for path, c := range s.pending.changes {
		if c.Before.Kind != workspace.File || c.After.Kind != workspace.File {
			continue
		}
		if fd, err := h.ws.OpenFD(string(path)); err == nil {
			if isBeingWritten(fd) {
				open.add(c)
				delete(s.pending.changes, path)
				delete(s.all.changes, path)
			}
			unix.Close(fd)
		}
	}
	h.recordForJobs(&open, true)
}

func (s *Span) add(changes *changeSet) {
	s.history.flushOverlapping(s, changes)
	s.all.merge(changes)
	s.pending.merge(changes)
}

// flushOverlapping records other spans' changes early if a path of theirs is
// about to change again, so that the log has each path's changes in order.
func (h *History) flushOverlapping(except *Span, changing *changeSet) {
	for _, s := range h.spans {
		if s != except && len(changing.changes) > 0 && s.pending.overlaps(changing) {
			s.flush()
		}
	}
}

func (s *Span) flush() {
	if e := s.entry; s.pending.fill(&e) {
		if err := s.history.append(&e); err != nil {
			s.failure = err
		}
	}
}

func (h *History) append(e *Entry) error {
	return h.store.Locked(func() error {
		h.rescue(e)
		e.Time = time.Now().UTC()
		if _, err := h.appendEntry(e); err != nil {
			return err
		}
		h.trim()
		return nil
	})
}

// trim holds the store to its cap. The store must be locked.
func (h *History) trim() {
	if h.tracker == nil {
		h.rescue(&Entry{}) // nothing else would close a replaced generation
	}
	if !h.full() {
		return
	}
	tree := h.needed()
	if h.tracker == nil {
		root, _ := loadTree(h.store)
		root.walk(func(n *node) { tree = append(tree, n.Hash) })
	}
	_ = h.compact(tree) // the generation in use stays whole if it fails
}

// End records what has changed since Begin.
func (s *Span) End() Report {
	h := s.history
	if h == nil {
		return Report{}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	s.add(h.refresh())
	h.spans = slices.DeleteFunc(h.spans, func(other *Span) bool { return other == s })
	if h.jobs > 0 && len(h.spans) == 0 {
		s.yieldOpenFiles()
	}
	s.flush()
	t := h.tracker
	if t == nil {
		return Report{Notes: []string{fmt.Sprintf("Commands' changes are not tracked and cannot be undone: %v.", h.gaveUp)}}
	}
	changes := s.all.sorted()
	r := Report{Files: report(changes)}
	if t.overflow > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("The workspace is too big for the history (%s): commands' changes to %s cannot be undone. Those of the file tools can.",
			words.Size(h.options.Cap), words.Count(t.overflow, "file")))
		t.overflow = 0
	}
	var lost []string
	for _, c := range changes {
		if c.Before.hasContents() && !h.has(c.Before.Hash) {
			lost = append(lost, c.Path.String())
		}
	}
	switch err := cmp.Or(s.failure, t.failure); {
	case err != nil && len(changes) > 0 && (s.failure != nil || len(lost) > 0):
		r.Notes = append(r.Notes, cannotUndo(err))
	case len(lost) > 0:
		r.Notes = append(r.Notes, "The change to "+words.List(lost, 5)+" cannot be undone: "+whyUnsaved+".")
	}
	if h.unrecorded != nil {
		r.Notes = append(r.Notes, "Files changed while jobs ran. "+cannotUndo(h.unrecorded))
	}
	t.failure, h.unrecorded = nil, nil
	if h.full() {
		_ = h.store.Locked(func() error { h.trim(); return nil }) // tried again after the next call
	}
	return r
}

const whyUnsaved = "the old contents were not saved (over 64 MiB, unreadable, or beyond the history's size cap)"

func cannotUndo(err error) string {
	cause, _, _ := strings.Cut(fault.From(err).Message, "\n")
	return "This cannot be undone: the history cannot be written (" + cause + ")."
}

// JobStarted notes that changes between calls may now be a job's.
func (h *History) JobStarted() {
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.jobs++
}

// JobEnded records a job's last changes. A job that ends by itself is a command
// like any other; one that has to be stopped ran while people worked.
func (h *History) JobEnded(stopped bool) {
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.catchUp(stopped)
	h.jobs--
}

// ByJobs returns what has changed between calls while jobs ran, once.
func (h *History) ByJobs() []File {
	if h == nil {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.jobs > 0 {
		h.catchUp(true)
	}
	files := report(h.byJobs.sorted())
	h.byJobs = changeSet{}
	return files
}
