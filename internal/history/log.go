package history

import (
	"encoding/json"

	"example.com/loomtools/internal/history/store"
)

// readEntries returns the entries, oldest first. The store must be locked.
func (h *History) readEntries() (entries []*Entry, err error) {
	err = h.store.Records(func(r store.Record) {
		e := new(Entry)
		if json.Unmarshal(r.Body, e) == nil && e.ID == r.ID && e.sound() {
			entries = append(entries, e)
		}
	})
	return entries, err
}

// appendEntry gives e the next id, and returns how to take it back while the
// store is still locked.
func (h *History) appendEntry(e *Entry) (retract func(), err error) {
	e.ID = h.store.NextID()
	record, err := e.record()
	if err != nil {
		return nil, err
	}
	return h.store.Append(record)
}

func (e *Entry) record() (store.Record, error) {
	body, err := json.Marshal(e)
	return store.Record{ID: e.ID, Body: body}, err
}

func (h *History) has(contents hash) bool { return h.store.Size(contents) > 0 }
