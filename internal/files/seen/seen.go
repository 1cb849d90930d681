// Package seen remembers which parts of which files a model has been shown, so
// that it is not let to replace work that it has not seen.
package seen

import (
	"cmp"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"example.com/loomtools/internal/content/textfile"
	"example.com/loomtools/internal/files/workspace"
)

// Past these bounds the oldest is forgotten, which only asks for another read.
const (
	maxFiles = 10_000
	maxParts = 1024
)

type part struct {
	start, end int64
	sum        uint64
}

// Files is safe for concurrent use. It compares contents, not times.
type Files struct {
	mu    sync.Mutex
	seed  maphash.Seed
	parts *simplelru.LRU[string, []part]
}

// New returns a memory of nothing.
func New() *Files {
	parts, _ := simplelru.NewLRU[string, []part](maxFiles, nil) // fails only on a bad size
	return &Files{seed: maphash.MakeSeed(), parts: parts}
}

// Show notes that data, which the file holds from start on, was shown.
func (f *Files) Show(path string, start int64, data []byte) {
	shown := part{start, start + int64(len(data)), maphash.Bytes(f.seed, data)}
	f.mu.Lock()
	defer f.mu.Unlock()
	old, _ := f.parts.Get(path)
	parts := make([]part, 0, len(old)+1)
	for _, p := range old[max(0, len(old)-maxParts):] {
		if p.start != shown.start || p.end != shown.end {
			parts = append(parts, p)
		}
	}
	f.parts.Add(path, append(parts, shown))
}

// Observe follows the model's own writes: it knows a file that it gave whole, and
// an edit keeps a known file known.
func (f *Files) Observe(written workspace.Written) {
	for _, c := range written.Changes {
		switch written.Source {
		case workspace.FromModel:
			if c.After.Kind == workspace.File {
				f.wrote(c.Path, c.After.Data)
			}
		case workspace.FromEdits:
			if c.InPlace() && f.All(c.Path, c.Before.Data) {
				f.wrote(c.Path, c.After.Data)
			}
		case workspace.FromProgram:
		}
	}
}

// wrote notes that the model knows data to be the whole file.
func (f *Files) wrote(path string, data []byte) {
	f.mu.Lock()
	f.parts.Remove(path)
	f.mu.Unlock()
	f.Show(path, 0, data)
}

// All reports whether every byte of data but its BOM was shown as it is now.
func (f *Files) All(path string, data []byte) bool {
	f.mu.Lock()
	parts, known := f.parts.Get(path)
	f.mu.Unlock()
	codec, _ := textfile.Detect(data, "") // only a label can be refused
	covered := int64(len(codec.BOM))
	byStart := func(a, b part) int { return cmp.Compare(a.start, b.start) }
	for _, p := range slices.SortedFunc(slices.Values(parts), byStart) {
		extends := p.start <= covered && p.end > covered && p.end <= int64(len(data))
		if extends && maphash.Bytes(f.seed, data[p.start:p.end]) == p.sum {
			covered = p.end
		}
	}
	return known && covered >= int64(len(data))
}
