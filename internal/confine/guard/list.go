package guard

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/plan"
)

// entry is a guard, with its file's identity on the host, which tells when the
// file has been replaced.
type entry struct {
	kind plan.GuardKind
	path string
	stamp
}

// list collects guards, one for each path.
type list struct {
	writable []string // where commands can rename things
	entries  []entry
	index    map[string]int
	looked   map[string]look // guarded paths share most of their directories
}

// look is the outcome of one lstat.
type look struct {
	fileType uint32
	stamp
	err error
}

func lstat(path string) look {
	var st unix.Stat_t
	err := unix.Lstat(path, &st)
	fileType := uint32(st.Mode) & unix.S_IFMT //nolint:unconvert // 16 bits on macOS
	return look{fileType, stamp{st.Ino, st.Ctim.Nano()}, err}
}

func newList(writable []string) *list {
	return &list{writable: writable, index: make(map[string]int, 16), looked: make(map[string]look, 32)}
}

func (l *list) guards() []plan.Guard {
	guards := make([]plan.Guard, len(l.entries))
	for i, e := range l.entries {
		guards[i] = plan.Guard{Kind: e.kind, Path: []byte(e.path)}
	}
	return guards
}

func (l *list) lstat(path string) look {
	seen, ok := l.looked[path]
	if !ok {
		seen = lstat(path)
		l.looked[path] = seen
	}
	return seen
}

// put guards a path that is taken as it is. The stronger of two kinds wins, since
// two mounts on one path would each seem to have displaced the other.
func (l *list) put(kind plan.GuardKind, path string) {
	i, listed := l.index[path]
	if listed && l.entries[i].kind >= kind {
		return
	}
	file := l.lstat(path)
	if file.err != nil {
		return
	}
	e := entry{kind, path, file.stamp}
	if kind == plan.Pinned && file.fileType == unix.S_IFDIR {
		e.changed = 0 // it moves with every entry; the guards below tell of a replacement
	}
	if listed {
		l.entries[i] = e
		return
	}
	l.index[path] = len(l.entries)
	l.entries = append(l.entries, e)
}

// movable reports whether a command could rename a path.
func (l *list) movable(path string) bool {
	return hostpath.WithinAny(path, l.writable) && !slices.Contains(l.writable, path)
}

func (l *list) isPinnedDir(path string) bool {
	i, listed := l.index[path]
	return listed && l.entries[i].changed == 0
}

// add guards what a path leads to, and pins each directory and link on the way,
// so that the path cannot be made to lead elsewhere. If nothing is there, it
// returns the path that would have to be created.
func (l *list) add(kind plan.GuardKind, path string) (missing string) {
	if errors.Is(l.lstat(path).err, unix.ENOENT) {
		return path
	}
	const maxLinks = 40
	at := "/"
	rest := strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(at, rest[0])
		rest = rest[1:]
		if next == at || l.isPinnedDir(next) {
			at = next
			continue
		}
		file := l.lstat(next)
		switch {
		case errors.Is(file.err, unix.EACCES):
			if hostpath.WithinAny(at, l.writable) { // a command could open it up again
				l.put(plan.ReadOnly, at)
			}
			return ""
		case file.err != nil:
			return filepath.Join(next, filepath.Join(rest...))
		}
		if l.movable(next) {
			l.put(plan.Pinned, next)
		}
		if file.fileType != unix.S_IFLNK {
			at = next
			continue
		}
		links++
		target, err := os.Readlink(next)
		if err != nil || links > maxLinks {
			return ""
		}
		rest = append(strings.Split(target, "/"), rest...)
		if filepath.IsAbs(target) {
			at = "/"
		}
	}
	if kind != plan.Pinned && at != os.DevNull {
		l.put(kind, at)
	}
	return ""
}
