package history

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"time"

	"example.com/loomtools/internal/history/store"
)

const (
	// An entry with more changes keeps them out of the log, which then stays quick to read.
	mostInline = 32
	listLength = 10_000
)

// locked runs do with the store locked, and its loss or replacement made good.
func (h *History) locked(do func() error) error {
	return h.store.Locked(func() error {
		h.store.Rescue(h.unrecorded)
		return do()
	})
}

// appendEntry gives e the next id, and returns how to take it back while the
// store is still locked.
func (h *History) appendEntry(e *Entry) (retract func(), err error) {
	if e.Toolset == h.id {
		// Whoever opens from now on must learn that this toolset is open.
		if err := h.announce(); err != nil {
			return nil, err
		}
		e.Time = time.Now().UTC()
	}
	e.ID = h.store.NextID()
	e.Control = slices.ContainsFunc(e.Changes, func(c change) bool { return isControl(c.Path, e.Repos) })
	if len(e.Changes) > mostInline {
		var list []byte
		for part := range slices.Chunk(e.Changes, listLength) {
			list = appendChanges(list[:0], part)
			id, err := h.store.Put(list)
			if err != nil {
				return nil, err
			}
			e.Lists = append(e.Lists, id)
		}
	}
	stored := *e
	if len(e.Lists) > 0 {
		stored.Changes = nil
	}
	body, err := json.Marshal(&stored)
	if err != nil {
		return nil, err
	}
	return h.store.Append(store.Record{ID: e.ID, Body: body})
}

func (h *History) announce() (err error) {
	if h.presence == nil {
		h.presence, err = h.store.Journals().Start(h.id)
		h.store.Reserve(h.options.Cap / 1024)
	}
	return err
}

// logbook is the log at one moment. It parses an entry only once it is asked for.
type logbook struct {
	records []store.Record
	entries []*Entry
	// undone holds the ids that are no longer in effect, and excepted the paths
	// within which an entry is not.
	undone   map[int]bool
	excepted map[int][]name
}

// readLog needs no lock.
func (h *History) readLog() (*logbook, error) {
	log := &logbook{}
	last := 0
	err := h.store.Records(func(r store.Record) {
		if r.ID > last {
			log.records = append(log.records, r)
			last = r.ID
		}
	})
	log.entries = make([]*Entry, len(log.records))
	log.followUndos()
	return log, err
}

// entry returns the i-th entry, or nil if it is damaged. A long one's changes must
// still be loaded.
func (l *logbook) entry(i int) *Entry {
	if l.entries[i] == nil {
		e := new(Entry)
		if json.Unmarshal(l.records[i].Body, e) == nil && e.ID == l.records[i].ID && e.isSound() {
			l.entries[i] = e
		}
	}
	return l.entries[i]
}

// isSound also refuses an undo of entries that were yet to come, which would hide them.
func (e *Entry) isSound() bool {
	isLater := func(id int) bool { return id >= e.ID }
	return e.allowsAll(e.Changes) && !slices.ContainsFunc(e.Undoes, isLater) && !slices.ContainsFunc(e.Partly, isLater)
}

func (e *Entry) allowsAll(changes []change) bool {
	return !slices.ContainsFunc(changes, func(c change) bool { return !e.allows(c) })
}

// newestFirst yields the sound entries.
func (l *logbook) newestFirst(yield func(*Entry) bool) {
	for i := range slices.Backward(l.records) {
		if e := l.entry(i); e != nil && !yield(e) {
			return
		}
	}
}

// matching returns the entries from an id on whose JSON holds a text, oldest first.
func (l *logbook) matching(from int, text string) (entries []*Entry) {
	for i, r := range l.records {
		if r.ID >= from && bytes.Contains(r.Body, []byte(text)) && l.entry(i) != nil {
			entries = append(entries, l.entry(i))
		}
	}
	return entries
}

// from returns the entries from an id on, oldest first.
func (l *logbook) from(id int) []*Entry { return l.matching(id, "") }

// find returns the entry with an id, or nil.
func (l *logbook) find(id int) *Entry {
	if i := l.indexOf(id); i >= 0 {
		return l.entry(i)
	}
	return nil
}

// indexOf returns the place of a record, or -1.
func (l *logbook) indexOf(id int) int {
	i, found := slices.BinarySearchFunc(l.records, id, func(r store.Record, id int) int { return r.ID - id })
	if !found {
		return -1
	}
	return i
}

// followUndos works backwards, since an undo can itself be undone.
func (l *logbook) followUndos() {
	l.undone = make(map[int]bool)
	l.excepted = make(map[int][]name)
	below := math.MaxInt
	var kept []int
	for i, r := range slices.Backward(l.records) {
		if r.ID >= below && !slices.Contains(kept, r.ID) {
			l.undone[r.ID] = true
		}
		if l.undone[r.ID] || !bytes.Contains(r.Body, []byte(`"name":"undo"`)) || l.entry(i) == nil {
			continue
		}
		e := l.entry(i)
		if e.To > 0 {
			below = min(below, e.To)
			kept = append(kept, e.Kept...)
		}
		for _, id := range e.Undoes {
			l.undone[id] = true
		}
		for _, id := range e.Partly {
			l.excepted[id] = append(l.excepted[id], e.Only)
		}
	}
}

// load fetches a long entry's changes. If they are damaged or gone, the entry says
// that the whole workspace changed without a record. The caller holds h.mu.
func (h *History) load(e *Entry) {
	if len(e.Changes) > 0 {
		return
	}
	for _, id := range e.Lists {
		var part []change
		list, err := h.get(id)
		if err != nil || json.Unmarshal(list, &part) != nil || !e.allowsAll(part) {
			e.Changes = nil
			e.Unsaved = []name{"."}
			return
		}
		e.Changes = append(e.Changes, part...)
	}
}

func (h *History) get(id hash) (data []byte, err error) {
	err = h.store.Locked(func() error {
		data, err = h.store.Get(id)
		return err
	})
	return data, err
}
