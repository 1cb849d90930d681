package history

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/history/disk"
	"example.com/loomtools/internal/history/store"
)

// A journal is named after its toolset. One with no suffix is empty, and only shows
// that the toolset is open. A command's says what it has touched, and an undo's what
// it is about to change.
const undoSuffix = ".undo"

// journalLine has one of its fields set. A later line overrides an earlier one about
// the same thing.
type journalLine struct {
	Entry   *Entry  `json:"entry,omitempty"`
	Touch   *touch  `json:"touch,omitempty"`
	Outside *change `json:"outside,omitempty"`
}

func addLine(j *store.Journal, line journalLine) error {
	text, err := json.Marshal(line)
	if err != nil {
		return err
	}
	return j.Add(text)
}

func (r *Recording) note(t *touch) {
	if r.ensureJournal() {
		r.line = appendTouchLine(r.line[:0], t)
		_ = r.journal.Add(r.line) // see ensureJournal
	}
}

func (r *Recording) noteOutside(path name, before state) {
	if r.ensureJournal() {
		_ = addLine(r.journal, journalLine{Outside: &change{Path: path, Before: before}}) // see ensureJournal
	}
}

func (r *Recording) noteHeader() {
	if r.journal != nil {
		_ = addLine(r.journal, journalLine{Entry: &r.header}) // see ensureJournal
	}
}

// ensureJournal reports whether there is a journal, or one could be started. Keeping it
// is a best effort: without a journal, only a kill loses anything.
func (r *Recording) ensureJournal() bool {
	if r.journal != nil {
		return true
	}
	// Opening the store first makes sure that its format is ours.
	if r.locked(r.announce) != nil {
		return false
	}
	journal, err := r.store.Journals().Start(r.id + "." + newID())
	if err != nil {
		return false
	}
	r.journal = journal
	r.noteHeader()
	return true
}

// tendJournal shows that the process lives, and drops lines that were overridden.
func (r *Recording) tendJournal() {
	const slack, longLine = 16 << 20, 4 << 10
	switch {
	case r.journal == nil:
	case r.journal.Size() > slack+longLine*int64(len(r.touched)+len(r.outside)):
		r.restartJournal()
	default:
		r.journal.Touch()
	}
}

// restartJournal replaces the journal by one of what is still to be recorded.
func (r *Recording) restartJournal() {
	old := r.journal
	r.journal = nil
	if r.call.Heard && !r.done {
		for _, t := range r.touched {
			r.note(t)
		}
		for path, seen := range r.outside {
			r.noteOutside(path, seen.State)
		}
	}
	old.Finish()
}

// readJournal returns the last entry that a journal has, with its touches and its
// paths outside, and when its process was last known to live.
func (h *History) readJournal(journal string) (r *Recording, lived time.Time) {
	lines, lived := h.store.Journals().Read(journal)
	r = h.newRecording(Entry{})
	for _, text := range lines {
		var line journalLine
		if json.Unmarshal(text, &line) != nil {
			continue
		}
		switch {
		case line.Entry != nil && line.Entry.allowsAll(line.Entry.Changes):
			r.header = *line.Entry
		case line.Touch != nil && r.header.allows(change{Path: line.Touch.Path, Before: line.Touch.Before, After: line.Touch.Before}):
			r.touched[line.Touch.Path] = line.Touch
		case line.Outside != nil && line.Outside.Path.IsAbs():
			r.outside[line.Outside.Path] = disk.Seen{State: line.Outside.Before}
		}
	}
	return r, lived
}

// recoverAbandoned records the commands, and takes back the half-done undos, of
// toolsets that were killed. It returns the toolsets that are open.
func (h *History) recoverAbandoned() (open map[string]bool) {
	open = make(map[string]bool)
	for _, journal := range h.store.Journals().Names() {
		toolset, _, atWork := strings.Cut(journal, ".")
		adopted := h.store.Journals().Adopt(journal)
		switch {
		case adopted == nil:
			open[toolset] = open[toolset] || !atWork
		case !atWork:
			adopted.Finish()
		case h.recoverFrom(journal) != nil:
			adopted.Abandon() // the next start tries again
		default:
			adopted.Finish()
		}
	}
	return open
}

func (h *History) recoverFrom(journal string) error {
	if !strings.HasSuffix(journal, undoSuffix) {
		h.mu.Lock()
		defer h.mu.Unlock()
		return h.locked(func() error { return h.recoverCommand(journal) })
	}
	// The plan changes nothing itself, but runs with other writers kept out.
	_, err := h.ws.Update(context.Background(), workspace.Write{Name: "undo", Plan: func(*workspace.Tx) error {
		if err := h.ws.CheckWrite("."); err != nil {
			return err
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		return h.locked(func() error { return h.recoverUndo(journal) })
	}})
	return err
}

func (h *History) recoverCommand(journal string) error {
	// A command's processes outlive a kill by a moment, and the journal is touched
	// only now and then.
	const grace = 2 * slowTick
	r, lived := h.readJournal(journal)
	log, err := h.readLog()
	if err != nil || r.header.Run == "" {
		return err
	}
	recorded := func(e *Entry) bool { return e.Run == r.header.Run && e.Part == r.header.Part }
	for _, e := range log.matching(0, r.header.Run) {
		if recorded(e) { // the kill came between the entry and the journal's renewal
			for _, c := range h.loaded(e).Changes {
				delete(r.touched, c.Path)
			}
			clear(r.outside)
		}
	}
	for _, t := range r.touched {
		t.opened = true
		t.linked = t.Before.IsFile() && !t.Before.Linked && h.store.Files().Has(t.Before.StandIn())
		if t.linked {
			r.filed += store.RoomFor(t.Before.Size)
		}
		seen, _ := h.insistently(t.Path).Look()
		if !t.Settled && seen.HasContents() && seen.Ctime > lived.Add(grace).UnixNano() {
			t.After = unknownContents(seen.State) // someone has changed it since
			t.Settled = true
		}
	}
	r.header.Time = lived.UTC()
	r.call.Heard = true
	r.done = true
	r.cut(nil)
	return r.tally.failure
}

func (h *History) loaded(e *Entry) *Entry {
	h.load(e)
	return e
}

// recoverUndo forgets an undo that was cut short, so that running it again does
// what was meant and no more.
func (h *History) recoverUndo(journal string) error {
	r, _ := h.readJournal(journal)
	log, err := h.readLog()
	if err != nil {
		return err
	}
	finished := slices.ContainsFunc(log.from(r.header.ID), func(e *Entry) bool {
		return e.ID == r.header.ID && e.Toolset == r.header.Toolset && e.isUndo()
	})
	if !finished {
		h.rollBack(r.header.Changes, r.header.Repos)
	}
	return nil
}

// unrecorded lists the contents that no entry refers to yet, but one may.
func (h *History) unrecorded() (ids []hash) {
	if h.baseline != nil {
		ids = h.baseline.ids()
	}
	for _, r := range h.recordings {
		ids = append(ids, r.ids()...)
	}
	return ids
}

func (r *Recording) ids() (ids []hash) {
	for _, t := range r.touched {
		ids = append(append(ids, t.Before.IDs()...), t.After.IDs()...)
	}
	for _, c := range r.header.Changes {
		ids = append(append(ids, c.Before.IDs()...), c.After.IDs()...)
	}
	return ids
}
