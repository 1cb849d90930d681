package gitindex

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// Paths is the set of paths that an index tracks. The nil *Paths is empty.
type Paths struct{ sorted []string }

// PathsOf returns the paths of entries from Parse.
func PathsOf(entries []Entry) *Paths {
	p := &Paths{sorted: make([]string, len(entries))}
	for i, e := range entries {
		p.sorted[i] = e.Path
	}
	return p
}

// Has reports whether a file is tracked.
func (p *Paths) Has(rel string) bool {
	if p == nil {
		return false
	}
	_, found := slices.BinarySearch(p.sorted, rel)
	return found
}

// HasBelow reports whether anything below a directory is tracked.
func (p *Paths) HasBelow(dir string) bool {
	if p == nil {
		return false
	}
	prefix := dir + "/"
	i, _ := slices.BinarySearch(p.sorted, prefix)
	return i < len(p.sorted) && strings.HasPrefix(p.sorted[i], prefix)
}

type cachedPaths struct {
	file  os.FileInfo
	paths *Paths
}

var cache struct {
	sync.Mutex
	byDir map[string]cachedPaths
}

// Tracked returns what the index in a git directory tracks, or nil if it cannot be
// read. The answer is the same pointer for as long as the file is unchanged.
func Tracked(gitDir string) *Paths {
	const mostCached = 64
	info, err := os.Stat(filepath.Join(gitDir, "index"))
	if gitDir == "" || err != nil {
		return nil
	}
	cache.Lock()
	defer cache.Unlock()
	last, known := cache.byDir[gitDir]
	if known && os.SameFile(last.file, info) && last.file.ModTime().Equal(info.ModTime()) && last.file.Size() == info.Size() {
		return last.paths
	}
	read := func(name string) []byte { return ReadFile(filepath.Join(gitDir, name)) }
	var paths *Paths
	if entries, err := Parse(read("index"), read); err == nil {
		paths = PathsOf(entries)
	}
	if cache.byDir == nil || len(cache.byDir) >= mostCached {
		cache.byDir = make(map[string]cachedPaths)
	}
	cache.byDir[gitDir] = cachedPaths{info, paths}
	return paths
}

// ReadFile returns a regular file of at most 256 MiB, or nil. It never blocks,
// whatever a command has put there.
func ReadFile(path string) []byte {
	const maxSize = 256 << 20
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxSize {
		return nil
	}
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(f, data); err != nil {
		return nil
	}
	return data
}
