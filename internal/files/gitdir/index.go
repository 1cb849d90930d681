package gitdir

import (
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"example.com/loomtools/internal/files/gitindex"
	"example.com/loomtools/internal/files/ignore"
)

const maxIndexSize = 256 << 20

// Tracked is the sorted set of paths in git's index, from the top of the work tree.
// They are in lower case if the checkout ignores case.
type Tracked []string

// Has reports whether a path is tracked or, for a directory, anything in it is.
func (t Tracked) Has(path string, isDir bool) bool {
	if _, found := slices.BinarySearch(t, path); found || !isDir {
		return found
	}
	inside := path + "/"
	at, _ := slices.BinarySearch(t, inside)
	return at < len(t) && strings.HasPrefix(t[at], inside)
}

// Differing yields the paths that are in just one of two sets.
func (t Tracked) Differing(other Tracked) iter.Seq[string] {
	return func(yield func(string) bool) {
		a, b := t, other
		for len(a)+len(b) > 0 {
			if len(a) == 0 || len(b) > 0 && b[0] < a[0] {
				a, b = b, a
			}
			if len(b) > 0 && a[0] == b[0] {
				b = b[1:]
			} else if !yield(a[0]) {
				return
			}
			a = a[1:]
		}
	}
}

// IndexFile returns the path of git's index.
func (c *Checkout) IndexFile() string { return filepath.Join(c.dir, "index") }

// ReadTracked reads git's index. One that is missing or damaged tracks nothing.
func (c *Checkout) ReadTracked() Tracked {
	read := func(name string) []byte { return readUpTo(filepath.Join(c.dir, name), maxIndexSize) }
	entries, _ := gitindex.Parse(read("index"), read)
	paths := make([]string, len(entries))
	for i, entry := range entries {
		paths[i] = entry.Path
		if c.IgnoreCase {
			paths[i] = ignore.Fold(entry.Path)
		}
	}
	if c.IgnoreCase {
		slices.Sort(paths)
	}
	return slices.Compact(paths) // a path in conflict has several entries
}
