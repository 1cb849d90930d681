package tree

import (
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"example.com/loomtools/internal/files/gitdir"
	"example.com/loomtools/internal/files/ignore"
)

// version identifies what a file held when it was read.
type version struct {
	stamp Stamp
	racy  bool
}

// versionAt must be called before the file is read.
func versionAt(path string) version {
	now := Clock()
	stamp := StampAt(path)
	return version{stamp, stamp.Racy(now)}
}

func (v version) exists() bool { return v.stamp != Stamp{} }

// stillHolds reports whether what was read at version v is still there at now.
func (v version) stillHolds(now version) bool { return !v.racy && v.stamp == now.stamp }

// inputs reads small files, and can tell later whether any of its answers would
// be different. It implements gitdir.Files.
type inputs struct {
	mu      sync.Mutex
	texts   map[string]text
	present map[string]bool
	invalid bool
}

type text struct {
	version
	contents string
}

func readText(path string, v version) text {
	if !v.exists() {
		return text{version: v}
	}
	return text{v, gitdir.ReadSmall(path)}
}

func (in *inputs) Read(path string) string {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.texts == nil {
		in.texts = make(map[string]text)
	}
	if _, known := in.texts[path]; !known {
		in.texts[path] = readText(path, versionAt(path))
	}
	return in.texts[path].contents
}

func (in *inputs) Exists(path string) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.present == nil {
		in.present = make(map[string]bool)
	}
	if _, known := in.present[path]; !known {
		in.present[path] = versionAt(path).exists()
	}
	return in.present[path]
}

func (in *inputs) invalidate() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.invalid = true
}

func (in *inputs) changed() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	for path, was := range in.present {
		in.invalid = in.invalid || versionAt(path).exists() != was
	}
	for path, was := range in.texts {
		if now := versionAt(path); !was.stillHolds(now) {
			in.texts[path] = readText(path, now)
			in.invalid = in.invalid || in.texts[path].contents != was.contents
		}
	}
	return in.invalid
}

// gitIndex reads a repository's index when a rule first matches, since until then
// it does not matter what is tracked.
type gitIndex struct {
	checkout    *gitdir.Checkout
	strip, lead string // as in ignore.Repository

	loading sync.Mutex
	loaded  atomic.Pointer[trackedFiles]
}

type trackedFiles struct {
	version
	gitdir.Tracked
}

// recentIndexes spares each search the parsing of a large index.
var recentIndexes = sync.OnceValue(func() *lru.Cache[indexKey, *trackedFiles] {
	cache, _ := lru.New[indexKey, *trackedFiles](16) // only a size of 0 is refused
	return cache
})

type indexKey struct {
	file       string
	ignoreCase bool
}

func (g *gitIndex) read() *trackedFiles {
	key := indexKey{g.checkout.IndexFile(), g.checkout.IgnoreCase}
	now := versionAt(key.file)
	if recent, ok := recentIndexes().Get(key); ok && recent.stillHolds(now) {
		return recent
	}
	files := &trackedFiles{now, g.checkout.ReadTracked()}
	recentIndexes().Add(key, files)
	return files
}

func (g *gitIndex) load() *trackedFiles {
	if files := g.loaded.Load(); files != nil {
		return files
	}
	g.loading.Lock()
	defer g.loading.Unlock()
	if g.loaded.Load() == nil {
		g.loaded.Store(g.read())
	}
	return g.loaded.Load()
}

func (g *gitIndex) tracks(fromTop string, isDir bool) bool { return g.load().Has(fromTop, isDir) }

// reload returns the workspace's paths that have become tracked or untracked, and
// whether they were no more than limit.
func (g *gitIndex) reload(limit int) (paths []string, complete bool) {
	g.loading.Lock()
	defer g.loading.Unlock()
	before := g.loaded.Load()
	if before == nil || before.stillHolds(versionAt(g.checkout.IndexFile())) {
		return nil, true
	}
	after := g.read()
	g.loaded.Store(after)
	lead := g.lead
	if g.checkout.IgnoreCase {
		lead = ignore.Fold(lead)
	}
	for fromTop := range before.Differing(after.Tracked) {
		if len(paths) == limit {
			return nil, false
		}
		if rel, inside := strings.CutPrefix(fromTop, lead); inside && filepath.IsLocal(rel) {
			paths = append(paths, filepath.Clean(g.strip+rel))
		}
	}
	return paths, true
}
