package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/hostpath"
)

// guard is a mount over one path, which is checked before each command since it
// goes silently when the host replaces the file.
type guard struct {
	Kind guardKind
	Path []byte
	// The file's identity on the host, to tell when it has been replaced.
	inode   uint64
	changed int64
}

// guardKind is ordered from the weakest to the strongest.
type guardKind int

const (
	pinned   guardKind = iota // cannot be renamed or removed
	readOnly                  // nor changed
	blank                     // looks empty
	refused                   // cannot be opened
)

// guardList collects guards, one for each path.
type guardList struct {
	writable []string // where commands can rename things
	guards   []guard
	index    map[string]int
	looked   map[string]look // guarded paths share most of their directories
}

type look struct {
	mode    uint32
	inode   uint64
	changed int64
	err     error
}

func (l *guardList) lstat(path string) look {
	seen, ok := l.looked[path]
	if !ok {
		var st unix.Stat_t
		err := unix.Lstat(path, &st)
		seen = look{uint32(st.Mode) & unix.S_IFMT, st.Ino, st.Ctim.Nano(), err} //nolint:unconvert // 16 bits on macOS
		l.looked[path] = seen
	}
	return seen
}

// put guards a path that is taken as it is. The stronger of two kinds wins, since
// two mounts on one path would each seem to have displaced the other.
func (l *guardList) put(kind guardKind, path string) {
	i, seen := l.index[path]
	if seen && l.guards[i].Kind >= kind {
		return
	}
	st := l.lstat(path)
	if st.err != nil {
		return
	}
	g := guard{kind, []byte(path), st.inode, st.changed}
	if kind == pinned && st.mode == unix.S_IFDIR {
		g.changed = 0 // it moves with every entry; the guards below tell of a replacement
	}
	if seen {
		l.guards[i] = g
		return
	}
	l.index[path], l.guards = len(l.guards), append(l.guards, g)
}

func (l *guardList) pin(path string) {
	if hostpath.WithinAny(path, l.writable) && !slices.Contains(l.writable, path) {
		l.put(pinned, path)
	}
}

// add guards what a path leads to, and pins each directory and link on the way,
// so that the path cannot be made to lead elsewhere. If nothing is there, it
// returns the path that would have to be created.
func (l *guardList) add(kind guardKind, path string) (missing string) {
	if errors.Is(l.lstat(path).err, unix.ENOENT) {
		return path
	}
	const maxLinks = 40
	at, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(at, rest[0])
		if rest = rest[1:]; next == at {
			continue
		}
		if _, seen := l.index[next]; seen && l.guards[l.index[next]].changed == 0 {
			at = next // a directory that is pinned already
			continue
		}
		st := l.lstat(next)
		switch {
		case errors.Is(st.err, unix.EACCES):
			if hostpath.WithinAny(at, l.writable) { // a command could open it up again
				l.put(readOnly, at)
			}
			return ""
		case st.err != nil:
			return filepath.Join(next, filepath.Join(rest...))
		}
		if l.pin(next); st.mode != unix.S_IFLNK {
			at = next
			continue
		}
		target, err := os.Readlink(next)
		if links++; err != nil || links > maxLinks {
			return ""
		}
		if rest = append(strings.Split(target, "/"), rest...); filepath.IsAbs(target) {
			at = "/"
		}
	}
	if kind != pinned && at != os.DevNull {
		l.put(kind, at)
	}
	return ""
}

// refreshGuards has the init mend its guards if any guarded file has changed.
func (s *Sandbox) refreshGuards(ctx context.Context, live *session) error {
	if live.plan.Mode == Off {
		return nil
	}
	plan := live.plan
	list := &guardList{writable: append([]string{plan.Temp}, plan.Write...), index: make(map[string]int, 16), looked: make(map[string]look, 32)}
	s.guardRepository(list, plan)
	if live.plan.Mode != Namespaces {
		return nil
	}
	for _, m := range plan.Mounts { // a mount moves with the directory above it
		if parent := filepath.Dir(m.Target); hostpath.WithinAny(parent, list.writable) && !slices.Contains(list.writable, parent) {
			list.add(pinned, parent)
		}
	}
	for _, path := range s.config.Protect {
		list.add(readOnly, path)
	}
	for _, path := range live.credentials.present(time.Now()) {
		list.add(blank, path)
	}
	if err := s.guardHidden(ctx, list); err != nil {
		return err
	}
	if slices.EqualFunc(list.guards, live.guarded, func(a, b guard) bool {
		return a.Kind == b.Kind && a.inode == b.inode && a.changed == b.changed && string(a.Path) == string(b.Path)
	}) {
		return nil
	}
	live.guarded = nil
	if _, _, err := live.call(&message{Op: opGuard, Guards: list.guards}); err != nil {
		return err
	}
	live.guarded = list.guards
	return nil
}

// guardHidden walks the whole workspace, since a match may be anywhere.
func (s *Sandbox) guardHidden(ctx context.Context, list *guardList) error {
	const most = 10_000
	if len(s.hidden) == 0 {
		return nil
	}
	root := s.config.Root
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		rel := strings.TrimPrefix(path[len(root):], "/")
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case len(list.guards) > most:
			return errors.New("--hide matches too many paths; name their directory instead")
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil && path == root:
			return err
		case err != nil: // a command could make it readable, and look inside
			list.put(refused, path)
			return fs.SkipDir
		case rel == "" || !s.hidden.Match(rel):
			return nil
		}
		// Renaming a directory above it could take a file out of the pattern's reach.
		anchored := false
		for _, pattern := range s.hidden {
			anchored = anchored || pattern.Anchored() && pattern.Match(rel)
		}
		if _, err := os.Lstat(path); anchored || entry.Type() == fs.ModeSymlink || err != nil {
			list.add(refused, path)
		} else {
			list.put(refused, path)
		}
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
}
