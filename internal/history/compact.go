package history

import (
	"context"
	"io/fs"
	"path/filepath"
	"slices"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/history/store"
)

const (
	// maxEntries bounds the log. Half of them are kept when it is full.
	maxEntries = 10_000
	// keptByPrune is how much of the latest source changes outlasts a pruning.
	keptByPrune = 1 << 20
)

func (h *History) size() int64 {
	packed, _ := h.store.Usage()
	return packed + h.store.Files().Counted()
}

func (h *History) full() bool {
	_, entries := h.store.Usage()
	return h.size() > max(h.options.Cap, h.compactAt) || entries > max(maxEntries, h.compactAtEntries)
}

// trim holds the store to its cap. The store must be locked.
func (h *History) trim() {
	if h.full() {
		_ = h.compact(false) // the store stays whole if it fails
		// Whatever came of it, trying again at once would bring no more.
		_, entries := h.store.Usage()
		h.compactAt = h.size() + h.options.Cap/8
		h.compactAtEntries = entries + maxEntries/8
	}
}

// Prune drops all the saved contents but those of the latest small changes to files
// that git shows, and returns how much room that gave back.
func (h *History) Prune(ctx context.Context) (freed int64, err error) {
	if !hostpath.Exists(h.store.Dir()) {
		return 0, ctx.Err()
	}
	h.recoverAbandoned()
	h.mu.Lock()
	defer h.mu.Unlock()
	err = h.locked(func() error {
		before := sizeOfDir(h.store.Dir())
		err := h.compact(true)
		freed = max(0, before-sizeOfDir(h.store.Dir()))
		return err
	})
	h.compactAt = 0
	h.compactAtEntries = 0
	return freed, err
}

func sizeOfDir(dir string) (size int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error { // it only informs
		if err == nil && info.Mode().IsRegular() {
			size += info.Size()
		}
		return nil
	})
	return size
}

// selection is what a compaction keeps.
type selection struct {
	*History
	room    int64
	kept    map[hash]bool
	objects []hash
	// packed and filed are what the kept objects and whole files take.
	packed, filed int64
	files         map[hash]bool // all that there are
}

// cost is the room that keeping some contents would take.
func (s *selection) cost(ids []hash) (cost int64) {
	counted := make(map[hash]bool)
	for _, id := range ids {
		if !s.kept[id] && !counted[id] {
			counted[id] = true
			packed, filed := s.sizeOf(id)
			cost += packed + filed
		}
	}
	return cost
}

func (s *selection) sizeOf(id hash) (packed, filed int64) {
	if size := s.store.Size(id); size > 0 {
		packed = int64(size) + int64(store.IndexRecordSize)
	}
	if s.files[id] {
		if size, shared := s.store.Files().Size(id); !shared {
			filed = size
		}
	}
	return packed, filed
}

func (s *selection) keep(ids []hash) {
	for _, id := range ids {
		if s.kept[id] {
			continue
		}
		s.kept[id] = true
		packed, filed := s.sizeOf(id)
		if packed > 0 {
			s.objects = append(s.objects, id)
		}
		s.packed += packed
		s.filed += filed
		s.room -= packed + filed
	}
}

// compact fills three quarters of the cap, in this order: what is not recorded yet,
// the newest step whatever its size, what the other steps need, newest first, and
// last what is expendable.
func (h *History) compact(prune bool) error {
	s := &selection{History: h, room: h.options.Cap * 3 / 4, kept: make(map[hash]bool), files: make(map[hash]bool)}
	// A file is linked only after a journal names it, so list the files first.
	for _, id := range h.store.Files().List() {
		s.files[id] = true
	}
	for _, journal := range h.store.Journals().Names() {
		r, _ := h.readJournal(journal)
		s.keep(r.ids())
	}
	s.keep(h.unrecorded())
	if prune {
		s.room = keptByPrune
	} else if h.baseline == nil {
		s.keep(idsOf(h.readCache()))
	}
	log, err := h.readLog()
	if err != nil {
		return err
	}
	records := s.chooseEntries(log, prune)

	used, _ := h.store.Usage()
	for _, record := range records {
		s.packed += int64(len(record.Body))
	}
	sweep := func() {
		for id := range s.files {
			if !s.kept[id] {
				h.store.Files().Remove(id)
			}
		}
		h.store.Files().SetCounted(s.filed)
	}
	sweep() // first, since a rewrite needs room
	if prune {
		_ = h.store.WriteCache(nil) // it would only name contents that are gone
	}
	if worthRewriting := prune || len(records) < len(log.records) || used-s.packed > h.options.Cap/16; !worthRewriting {
		return nil
	}
	return h.store.Rewrite(s.objects, records)
}

// chooseEntries keeps contents, and returns the records to keep.
func (s *selection) chooseEntries(log *logbook, prune bool) (records []store.Record) {
	entries := fewEnough(log)
	versions := newVersionCount(s.History, entries)
	share := s.room / 2
	var expendable [][]hash
	newest := !prune
	for _, e := range slices.Backward(entries) {
		record := log.records[log.indexOf(e.ID)]
		needed, spare := versions.split(e, log.undone[e.ID], prune)
		overhead := int64(len(record.Body))
		switch cost := s.cost(needed); {
		case newest:
			room := s.room
			s.keep(slices.Concat(e.Lists, needed))
			if e.IsStep() && !log.undone[e.ID] {
				s.keep(spare)
				newest = false
			}
			if room-s.room > share { // one huge step must not push out all the others
				s.room = room
			}
		case cost > share || prune && cost > s.room:
			// Its record stays, so that an undo stops here and says what is lost.
			s.keep(e.Lists)
			spare = slices.Concat(needed, spare)
		case cost+overhead > s.room && !prune:
			slices.Reverse(records)
			return records
		default:
			s.keep(slices.Concat(e.Lists, needed))
		}
		s.room -= overhead
		records = append(records, record)
		expendable = append(expendable, spare)
		e.Changes = nil // there may be millions in all
	}
	for _, ids := range expendable {
		if !prune && s.cost(ids) <= s.room {
			s.keep(ids)
		}
	}
	slices.Reverse(records)
	return records
}

// fewEnough returns the entries, less the oldest if there are too many. Those that
// are no steps go first.
func fewEnough(log *logbook) []*Entry {
	const recent = 100
	entries := log.from(0)
	if len(entries) <= maxEntries {
		return entries
	}
	excess := len(entries) - maxEntries/2
	cutoff := entries[len(entries)-recent].ID
	entries = slices.DeleteFunc(entries, func(e *Entry) bool {
		drop := excess > 0 && e.Minor && e.ID < cutoff
		if drop {
			excess--
		}
		return drop
	})
	return entries[excess:]
}

// versionCount knows the first and the last entry that changed each path: in all,
// and within each command.
type versionCount struct {
	*History
	spans map[pathInRun]span
}

type pathInRun struct {
	path name
	run  string
}

type span struct{ first, last int }

func newVersionCount(h *History, entries []*Entry) versionCount {
	v := versionCount{h, make(map[pathInRun]span)}
	parts := make(map[string]int)
	for _, e := range entries {
		parts[e.Run]++
	}
	for _, e := range entries {
		for _, c := range h.loaded(e).Changes {
			if c.Class == built {
				continue
			}
			if isBusySize(c) {
				v.note(pathInRun{path: c.Path}, e.ID)
			}
			if e.Run != "" && parts[e.Run] > 1 {
				v.note(pathInRun{c.Path, e.Run}, e.ID)
			}
		}
		if len(e.Lists) > 0 {
			e.Changes = nil
		}
	}
	return v
}

// isBusySize reports whether a file is so large that each of its versions counts.
func isBusySize(c change) bool { return max(c.Before.Size, c.After.Size) > 1<<20 }

func (v versionCount) note(key pathInRun, id int) {
	s, known := v.spans[key]
	if !known {
		s.first = id
	}
	s.last = id
	v.spans[key] = s
}

// split parts an entry's contents into those that undoing it needs, and the
// expendable: build output, and the versions of a busy file between its first and last.
func (v versionCount) split(e *Entry, undone, prune bool) (needed, spare []hash) {
	for _, c := range v.loaded(e).Changes {
		inRun, busyInRun := v.spans[pathInRun{c.Path, e.Run}]
		inAll, busyInAll := v.spans[pathInRun{path: c.Path}]
		busyInRun = busyInRun && e.Run != ""
		busyInAll = busyInAll && isBusySize(c)
		dispensable := c.Class == built || e.Minor && c.Class != inGit || prune && (c.Class != shown || undone)
		between := busyInRun && e.ID != inRun.first ||
			busyInAll && e.ID != inAll.first && e.ID != inAll.last && c.After.Exists()
		if dispensable || between {
			spare = append(spare, c.Before.IDs()...)
		} else {
			needed = append(needed, c.Before.IDs()...)
		}
		superseded := busyInRun && e.ID != inRun.last || busyInAll && e.ID != inAll.last
		if dispensable || superseded {
			spare = append(spare, c.After.IDs()...)
		} else {
			needed = append(needed, c.After.IDs()...)
		}
	}
	return needed, spare
}
