package history

import (
	"encoding/json"
	"errors"
	"os"
)

// maxEntries bounds the log. Half of them are kept when it is full.
const maxEntries = 10_000

func (s *store) full() bool {
	return s.size() > max(s.cap, s.compactAt) || s.entries > maxEntries
}

// compact writes the next generation, with the tree's contents and the newest
// entries that fit three quarters of the cap. The very newest always stays.
func (s *store) compact(tree []hash) error {
	s.compactAt = s.size() + s.cap/8 // a failure is not retried at once
	entries, err := s.readEntries()
	if err != nil {
		return err
	}
	live, size := make(map[hash]bool), int64(0)
	var order []hash
	keep := func(h hash) {
		if s.has(h) && !live[h] {
			live[h], size, order = true, size+int64(s.places[h].size)+int64(indexRecordSize), append(order, h)
		}
	}
	for _, h := range tree {
		keep(h)
	}
	first := len(entries)
	for ; first > 0 && len(entries)-first < maxEntries/2; first-- {
		kept := len(order)
		for _, h := range entries[first-1].hashes() {
			keep(h)
		}
		line, err := json.Marshal(entries[first-1])
		if err != nil {
			return err
		}
		size += int64(len(line))
		if size > s.cap*3/4 && first < len(entries) {
			order = order[:kept]
			break
		}
	}

	s.removeOtherGenerations()
	defer s.removeOtherGenerations()
	next, err := openGeneration(s.dir, newGenerationName())
	if err != nil {
		return err
	}
	if err := s.copyInto(next, order, entries[first:]); err != nil {
		next.close()
		return err
	}
	s.generation.close()
	s.generation, s.compactAt = next, next.size()+s.cap/8
	return s.lock.Sync()
}

func (s *store) copyInto(next *generation, objects []hash, entries []*Entry) error {
	if err := next.copyObjects(s.generation, objects); err != nil {
		return err
	}
	for _, e := range entries {
		if _, err := next.appendEntry(e); err != nil {
			return err
		}
	}
	dir, err := os.Open(s.path(next.name))
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := errors.Join(next.sync(), dir.Sync()); err != nil {
		return err
	}
	return s.setCurrent(next.name)
}

func (s *store) removeOtherGenerations() {
	files, _ := os.ReadDir(s.dir)
	for _, f := range files {
		if isGeneration(f.Name()) && f.Name() != s.name {
			_ = os.RemoveAll(s.path(f.Name())) // the next compaction tries again
		}
	}
}
