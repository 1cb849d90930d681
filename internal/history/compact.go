package history

import (
	"slices"

	"example.com/loomtools/internal/history/store"
)

// maxEntries bounds the log. Half of them are kept when it is full.
const maxEntries = 10_000

func (h *History) full() bool {
	size, entries := h.store.Usage()
	return size > max(h.options.Cap, h.compactAt) || entries > maxEntries
}

// compact keeps the tree's contents and the newest entries that fit three
// quarters of the cap. The very newest always stays.
func (h *History) compact(tree []hash) error {
	defer func() { // a failure is not retried at once either
		size, _ := h.store.Usage()
		h.compactAt = size + h.options.Cap/8
	}()
	entries, err := h.readEntries()
	if err != nil {
		return err
	}
	var objects []hash
	var size int64
	live := make(map[hash]bool)
	keep := func(hashes []hash) {
		for _, contents := range hashes {
			if h.has(contents) && !live[contents] {
				live[contents] = true
				objects = append(objects, contents)
				size += int64(h.store.Size(contents)) + int64(store.IndexRecordSize)
			}
		}
	}
	keep(tree)

	var records []store.Record
	for _, e := range slices.Backward(entries[max(0, len(entries)-maxEntries/2):]) {
		record, err := e.record()
		if err != nil {
			return err
		}
		kept := len(objects)
		keep(e.hashes())
		size += int64(len(record.Body))
		if size > h.options.Cap*3/4 && len(records) > 0 {
			objects = objects[:kept]
			break
		}
		records = append(records, record)
	}
	slices.Reverse(records)
	return h.store.Rewrite(objects, records)
}
