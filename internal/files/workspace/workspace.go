// Package workspace is the only code that opens workspace files. It holds the
// path rules, and the one transaction that every write goes through.
//
// A path is first resolved to a name with no symlink in it, and the rules are
// checked on that name. It is then opened from the root's descriptor with
// symlinks refused, so a link swapped in meanwhile fails instead of escaping.
//
// That name is relative to the root. For a path that the user has opened outside
// the root it is absolute, and is opened from / in the same way.
package workspace

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/files/glob"
)

// Options are the rules of a workspace.
type Options struct {
	Env      hostpath.Env
	StateDir string
	ReadOnly bool
	Hide     []string
	// Access opens paths beyond the root. It may be nil.
	Access Access
	// Guarded files, such as loomtools' own configuration, cannot be written.
	Guarded []string
}

// Workspace is an open directory tree. It is safe for concurrent use.
type Workspace struct {
	root     string
	rootFD   int
	options  Options
	hidden   glob.Set
	stateRel string   // the state directory, if it lies inside
	states   []string // and wherever it lies, with those of other toolsets
	access   Access
	inside   closedInside
	branch   *branch // nil for the main tree

	recorder  Recorder
	observers []Observer

	writing chan struct{} // held for a transaction; guards journal
	journal journal
	freeing sync.WaitGroup // see freeLater
}

// Open opens the tree at root, and rolls back a write that was cut short.
func Open(root string, options Options) (*Workspace, error) {
	hidden, err := glob.CompileSet(options.Hide)
	if err != nil {
		return nil, fault.Prefix("--hide", err)
	}
	root = hostpath.Real(options.Env.Expand(root))
	fd, err := unix.Open(root, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fault.Prefix("Cannot open the workspace "+root, err).WithHint("Name a directory that exists.")
	}
	w := &Workspace{root: root, rootFD: fd, options: options, hidden: hidden, writing: make(chan struct{}, 1)}
	w.journal = journal{stateDir: options.StateDir, key: hostpath.Key(root)}
	w.access = cmp.Or[Access](options.Access, rootAlone{})
	state := hostpath.Real(options.StateDir)
	if hostpath.Within(state, root) {
		w.stateRel, _ = filepath.Rel(root, state)
	}
	w.states = []string{state, hostpath.Real(options.Env.StateDir()), hostpath.Real(hostpath.Spare())}
	if w.journal.pending() {
		// Taking the lock is what recovers.
		if err := w.locked(context.Background(), func() error { return nil }); err != nil {
			unix.Close(fd)
			return nil, err
		}
	}
	return w, nil
}

// Close releases the workspace, after any write in progress. No other method
// may be running or be called afterwards.
func (w *Workspace) Close() error {
	w.writing <- struct{}{}
	w.freeing.Wait()
	return errors.Join(w.journal.close(), unix.Close(w.rootFD))
}

// Root returns the absolute path of the root, without symlinks.
func (w *Workspace) Root() string { return w.root }

// Env returns the environment that the workspace was opened with.
func (w *Workspace) Env() hostpath.Env { return w.options.Env }

// Hides reports whether an entry of a directory that is not hidden is hidden.
func (w *Workspace) Hides(rel string) bool {
	isStaged := strings.Contains(rel, TempPrefix) && isTemp(path.Base(rel))
	if w.branch != nil || filepath.IsAbs(rel) {
		return isStaged || w.Covers(rel)
	}
	return isStaged || rel == w.stateRel || w.hidden.Match(rel) || w.isClosed(rel)
}

// OpenDir opens a directory by its resolved name. The caller closes it.
func (w *Workspace) OpenDir(rel string) (int, error) {
	return w.open(rel, unix.O_RDONLY|unix.O_DIRECTORY)
}

// OpenFD opens what was seen to be a file, by its resolved name. It
// never blocks. The caller closes it.
func (w *Workspace) OpenFD(rel string) (int, error) {
	return w.open(rel, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
}

// OpenFile opens a regular file for reading, and returns its size.
func (w *Workspace) OpenFile(p Path) (*os.File, int64, error) {
	// Opening a device or a FIFO can itself have effects.
	if p.Kind == Special || p.Kind == Dir {
		return nil, 0, notRegular(p)
	}
	fd, err := w.OpenFD(p.Rel)
	if err != nil {
		return nil, 0, w.Explain(p, err)
	}
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil || KindOf(&st) != File {
		unix.Close(fd)
		p.Kind = KindOf(&st)
		return nil, 0, notRegular(p)
	}
	return os.NewFile(uintptr(fd), p.Abs), st.Size, nil
}

func notRegular(p Path) error {
	if p.Kind == Dir {
		return fault.New(fault.Invalid, "%s is a directory", p.Abs).WithHint("Use list_files to see what it holds.")
	}
	return fault.New(fault.Invalid, "%s is not a regular file", p.Abs).
		WithHint("FIFOs, devices and sockets are refused.")
}

// openStepwise is openBeneath for kernels without openat2.
func openStepwise(dirFD int, rel string, flags int) (int, error) {
	fd := dirFD
	for {
		name, rest, more := strings.Cut(rel, "/")
		mode := flags
		if more {
			mode = unix.O_RDONLY | unix.O_DIRECTORY
		}
		next, err := -1, error(unix.EXDEV)
		if name != ".." {
			next, err = unix.Openat(fd, name, mode|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		}
		if fd != dirFD {
			unix.Close(fd)
		}
		if err != nil || !more {
			return next, err
		}
		fd, rel = next, rest
	}
}

// inParent runs do with the directory that holds rel, and rel's name there.
func (w *Workspace) inParent(rel string, do func(dirFD int, name string) error) error {
	dir, name := path.Split(rel)
	if dir == "" && w.branch == nil {
		return do(w.rootFD, name)
	}
	fd, err := w.OpenDir(path.Clean(dir))
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return do(fd, name)
}

// IsMissing reports whether err means that nothing is at a path.
func IsMissing(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

// Join joins the name of a directory, which may be "." or "/", and that of an entry.
func Join(dir, name string) string {
	if dir == "." {
		return name
	}
	return strings.TrimSuffix(dir, "/") + "/" + name
}
