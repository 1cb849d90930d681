package workspace

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/hostpath"
)

// Access says what the user has opened beyond the root. It is asked anew for each
// path, and gives resolved, absolute paths. Only Dirs and Writable need be quick.
type Access interface {
	// Dirs are the further roots.
	Dirs() []string
	// Writable paths can be read and written. Naming a git file lifts its protection.
	Writable() []string
	Readable() []string
	// Closed paths stay so although a directory above them is open.
	Closed() []string
	Private() []Private
}

// Private is a directory that commands have of their own, which the file tools may read.
type Private struct {
	// Seen is where commands find it, and Host where it really is.
	Seen, Host string
	// Open means that all of it may be read, and not just what is Readable.
	Open bool
}

// rootAlone is the Access of a workspace that was given none.
type rootAlone struct{}

func (rootAlone) Dirs() []string     { return nil }
func (rootAlone) Writable() []string { return nil }
func (rootAlone) Readable() []string { return nil }
func (rootAlone) Closed() []string   { return nil }
func (rootAlone) Private() []Private { return nil }

// Beyond is the cause of an error that a grant for Path would lift.
type Beyond struct {
	// Path is resolved and absolute, and Name is how the caller spelled it.
	Path, Name string
}

func (b *Beyond) Error() string { return b.Name }

// kernelDirs hold no files, but the memory and the secrets of processes.
var kernelDirs = []string{"/proc", "/sys", "/dev"}

// branch is what a Workspace has when it stands for a part of another's reach.
type branch struct {
	main *Workspace
	// shown is the root as commands see it.
	shown string
	// only, if set, is the one entry that is open.
	only string
	// hiding lists the roots from which the globs of --hide apply, and closed the
	// closed paths below this root.
	hiding, closed []string
}

// Name returns the name of a resolved, absolute path: relative to the root, or
// the path itself in a further root. ok is false for any other path.
func (w *Workspace) Name(abs string) (name string, ok bool) {
	if hostpath.Within(abs, w.root) {
		return w.relative(abs), true
	}
	return abs, hostpath.WithinAny(abs, w.access.Dirs())
}

// Shown returns how a path of this tree is named to the model: as it is in the
// main tree, and absolute in one from Split or Dirs.
func (w *Workspace) Shown(rel string) string {
	if w.branch == nil {
		return rel
	}
	return filepath.Join(w.branch.shown, rel)
}

// Dirs returns the further roots, as trees to read.
func (w *Workspace) Dirs() (trees []*Workspace) {
	dirs := w.access.Dirs()
	for _, dir := range dirs {
		inAnother := slices.ContainsFunc(dirs, func(other string) bool { return other != dir && hostpath.Within(dir, other) })
		if !inAnother && !hostpath.Within(dir, w.root) {
			trees = append(trees, w.treeAt(dir, w.writable()))
		}
	}
	return trees
}

// Split returns the tree that holds a name, and the name in that tree. For a
// relative name they are w and the name. Any other tree is only for reading, and
// needs no closing.
func (w *Workspace) Split(name string) (tree *Workspace, rel string) {
	if !filepath.IsAbs(name) {
		return w, name
	}
	for _, private := range w.access.Private() {
		if hostpath.Within(name, private.Host) {
			tree = w.newBranch(private.Host, &branch{shown: private.Seen})
			return tree, tree.relative(name)
		}
	}
	open := w.writable()
	if !hostpath.WithinAny(name, open) {
		open = w.readable()
	}
	// The history may name a path in a directory that is no longer open.
	root := cmp.Or(innermost(name, w.access.Dirs()), innermost(name, open), name)
	tree = w.treeAt(root, open)
	return tree, tree.relative(name)
}

// Enter is Split for a resolved path.
func (w *Workspace) Enter(p Path) (tree *Workspace, start Path) {
	tree, p.Rel = w.Split(p.Rel)
	return tree, p
}

func (w *Workspace) treeAt(root string, open []string) *Workspace {
	b := &branch{hiding: append([]string{w.root}, open...)}
	var st unix.Stat_t
	if unix.Lstat(root, &st) != nil || KindOf(&st) != Dir {
		b.only = filepath.Base(root)
		root = filepath.Dir(root)
	}
	b.shown = root
	b.closed = slices.DeleteFunc(w.closed(), func(path string) bool { return !hostpath.Within(path, root) })
	return w.newBranch(root, b)
}

func (w *Workspace) newBranch(root string, b *branch) *Workspace {
	b.main = w
	return &Workspace{root: root, rootFD: -1, options: Options{Env: w.options.Env}, access: rootAlone{}, branch: b}
}

func (b *branch) hides(root, rel string) bool {
	if b.only != "" && rel != b.only && rel != "." {
		return true
	}
	if len(b.closed) == 0 && len(b.main.hidden) == 0 {
		return false
	}
	abs := filepath.Join(root, rel)
	return hostpath.WithinAny(abs, b.closed) || b.main.hiddenFrom(b.hiding, abs)
}

// innermost returns the longest of dirs that holds path, or "".
func innermost(path string, dirs []string) (found string) {
	for _, dir := range dirs {
		if len(dir) > len(found) && hostpath.Within(path, dir) {
			found = dir
		}
	}
	return found
}

func (w *Workspace) writable() []string { return slices.Concat(w.access.Dirs(), w.access.Writable()) }
func (w *Workspace) readable() []string { return append(w.writable(), w.access.Readable()...) }

func (w *Workspace) closed() []string {
	return slices.Concat(w.access.Closed(), w.states, kernelDirs)
}

// hiddenFrom reports whether --hide, taken from any of the roots, covers a path.
func (w *Workspace) hiddenFrom(roots []string, abs string) bool {
	if len(w.hidden) == 0 {
		return false
	}
	return slices.ContainsFunc(roots, func(root string) bool {
		return abs != root && hostpath.Within(abs, root) && w.hidden.Covers(strings.TrimPrefix(abs[len(root):], "/"))
	})
}

// onHost returns where the file is that commands see at a path outside the root.
// One that the user has opened is the host's own.
func (w *Workspace) onHost(abs string) (host string, private *Private) {
	if hostpath.Within(abs, w.root) {
		return abs, nil
	}
	for _, p := range w.access.Private() {
		if !hostpath.Within(abs, p.Seen) {
			continue
		}
		if p.Seen != p.Host && hostpath.Exists(abs) && hostpath.WithinAny(abs, w.readable()) {
			continue
		}
		if host := p.Host + abs[len(p.Seen):]; hostpath.Exists(host) {
			return host, &p
		}
	}
	return abs, nil
}

// admit applies the rules for reading to a resolved path outside the root.
func (w *Workspace) admit(name, abs string, kind Kind) (Path, error) {
	host, private := w.onHost(abs)
	// The way to a root in /tmp is made in the private /tmp too, and is not a command's work.
	if private != nil && private.Open && !hostpath.Within(w.root, abs) {
		return Path{Abs: abs, Rel: host, Kind: kind}, nil
	}
	switch {
	case !hostpath.WithinAny(abs, w.readable()):
		return Path{}, w.outside(name, abs)
	case private != nil && private.Seen == private.Host: // it lies in the state directory
	case private != nil && hostpath.WithinAny(private.Seen, kernelDirs): // the sandbox shows it in its own /dev
	case w.Covers(abs):
		return Path{}, hiddenError(name)
	}
	return Path{Abs: abs, Rel: host, Kind: kind}, nil
}

// open opens a name with no symlink on the way. The rules have been applied to it.
func (w *Workspace) open(name string, flags int) (int, error) {
	if w.branch != nil {
		name = filepath.Join(w.root, name)
	}
	if !filepath.IsAbs(name) {
		return openBeneath(w.rootFD, name, flags)
	}
	top, err := unix.Open("/", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(top)
	return openBeneath(top, cmp.Or(name[1:], "."), flags)
}
