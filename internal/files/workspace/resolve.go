package workspace

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"
	"golang.org/x/text/unicode/norm"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/content/textfile"
	"example.com/loomtools/internal/files/gitdir"
)

// Kind is what stands at a path. Stored history depends on the values.
type Kind uint8

// The kinds.
const (
	Absent Kind = iota
	File
	Dir
	Symlink
	Special
)

// KindOf classifies the result of a stat.
func KindOf(st *unix.Stat_t) Kind {
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return File
	case unix.S_IFDIR:
		return Dir
	case unix.S_IFLNK:
		return Symlink
	}
	return Special
}

// ModeOf returns the permission bits of a stat.
func ModeOf(st *unix.Stat_t) uint32 { return uint32(st.Mode) & 0o7777 } //nolint:unconvert // 16 bits on macOS

// Path is a place that the rules admit, with no symlink on the way to it.
type Path struct {
	Abs string
	// Rel is its name: relative inside the root, which is ".", and absolute outside.
	// For a private directory's file it is the host's path, and Abs that of commands.
	Rel string
	// Kind is what was there when the path was resolved.
	Kind Kind
	// LookAlike means that the name which was given only looks like this one.
	LookAlike bool
}

// At returns the Path of a name that is already resolved.
func (w *Workspace) At(rel string) Path {
	if filepath.IsAbs(rel) {
		return Path{Abs: rel, Rel: rel}
	}
	return Path{Abs: filepath.Join(w.root, rel), Rel: rel}
}

// Resolve applies the path rules to a name that a model gave.
func (w *Workspace) Resolve(name string) (Path, error) { return w.resolve(name, true, nil) }

// ResolveInRoots is Resolve for a name that must lie in the root or a further one.
func (w *Workspace) ResolveInRoots(name string) (Path, error) {
	p, err := w.Resolve(name)
	if _, inRoots := w.Name(p.Abs); err == nil && !inRoots {
		return Path{}, w.outside(name, p.Abs)
	}
	return p, err
}

// Resolve is the workspace's Resolve, but does not go by a link or a look-alike
// name that the transaction has removed. Without follow, a final symlink is the
// thing named.
func (tx *Tx) Resolve(name string, follow bool) (Path, error) {
	p, err := tx.w.resolve(name, follow, tx.entries)
	if err == nil && filepath.IsAbs(p.Rel) && p.Rel != p.Abs {
		return Path{}, fault.New(fault.Outside, "Path outside workspace: %s", name).
			WithHint("The file tools only read the sandbox's own files. Change it with a command.")
	}
	return p, err
}

func (w *Workspace) resolve(name string, follow bool, pending map[string]*entry) (Path, error) {
	const maxLinks = 40
	if strings.ContainsRune(name, 0) || len(name) > unix.PathMax {
		return Path{}, fault.New(fault.Invalid, "The path holds a NUL or is too long: %q", words.Shorten(name, 100))
	}
	if err := w.checkInPlace(); err != nil {
		return Path{}, err
	}
	w.refreshClosed()
	at, kind := w.root, Dir
	links := 0
	lookAlike := false
	gone := "" // a link that is to be removed: what the disk shows below it is not there
	for todo := w.options.Env.Expand(name); todo != ""; {
		if rest, ok := strings.CutPrefix(todo, w.root+"/"); ok {
			at, todo = w.root, strings.TrimLeft(rest, "/")
		} else if todo[0] == '/' {
			at, todo = "/", strings.TrimLeft(todo, "/")
		}
		var part string
		part, todo, _ = strings.Cut(todo, "/")
		todo = strings.TrimLeft(todo, "/")
		if part == "" || part == "." {
			continue
		}
		literal := filepath.Join(at, part)
		if gone != "" && hostpath.Within(literal, gone) {
			at, kind = literal, Absent
		} else {
			at, kind = w.step(at, part)
		}
		lookAlike = lookAlike || at != literal
		if known, ok := w.Name(at); ok || hostpath.WithinAny(at, w.access.Writable()) {
			e := pending[known]
			replaced := e != nil && e.After.Kind != e.Before.Kind
			indirect := kind == Symlink || at != literal
			if replaced && indirect {
				at, kind = literal, Absent
				gone = literal
			}
			// Outside the root, the way to a private directory may lead through the state.
			if (kind == Symlink || !filepath.IsAbs(known)) && w.Covers(known) {
				return Path{}, hiddenError(name)
			}
		}
		if kind != Symlink || todo == "" && !follow {
			continue
		}
		host, _ := w.onHost(at)
		target, err := os.Readlink(host)
		links++
		if links > maxLinks && hostpath.Within(at, w.root) {
			return Path{}, fault.New(fault.IO, "Too many levels of symbolic links: %s", name).
				WithHint("A link on the way leads back to itself.")
		} else if links > maxLinks {
			return Path{}, w.outside(name, "")
		}
		if err != nil { // it has just been replaced: look again
			target = filepath.Base(at)
		}
		at, kind = filepath.Dir(at), Dir
		todo = strings.TrimSuffix(target+"/"+todo, "/")
		if target == "/" && todo == "" {
			at = "/"
		}
	}
	if !hostpath.Within(at, w.root) {
		return w.admit(name, at, kind)
	}
	return Path{Abs: at, Rel: w.relative(at), Kind: kind, LookAlike: lookAlike && kind != Absent}, nil
}

func (w *Workspace) relative(abs string) string {
	if abs == w.root {
		return "."
	}
	return strings.TrimPrefix(abs[len(w.root):], "/")
}

// step goes from a directory to one of its entries, or to its look-alike.
func (w *Workspace) step(dir, name string) (string, Kind) {
	var st unix.Stat_t
	at := filepath.Join(dir, name)
	host, _ := w.onHost(at)
	err := unix.Lstat(host, &st)
	mayLookAlike := !textfile.IsASCII(name) || strings.Contains(name, " ")
	if known, inRoot := w.Name(dir); inRoot && errors.Is(err, unix.ENOENT) && mayLookAlike {
		want := foldName(name)
		tree, rel := w.Split(known)
		alike := slices.DeleteFunc(tree.names(rel), func(other string) bool { return foldName(other) != want })
		if len(alike) == 1 {
			at = filepath.Join(dir, alike[0])
			err = unix.Lstat(at, &st)
		}
	}
	if err != nil {
		return at, Absent
	}
	return at, KindOf(&st)
}

func foldName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Zs, r) {
			return ' '
		}
		return r
	}, norm.NFC.String(name))
}

// names lists a directory for suggestions, so it gives up on a huge one.
func (w *Workspace) names(rel string) (names []string) {
	const most = 100_000
	fd, err := w.OpenDir(rel)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	_ = ReadDir(fd, make([]byte, 16<<10), func(name []byte, _ Kind) bool { // a part of the list will do
		if !w.Hides(Join(rel, string(name))) {
			names = append(names, string(name))
		}
		return len(names) < most
	})
	return names
}

// Covers reports whether a name, or a directory above it, is hidden or closed.
func (w *Workspace) Covers(rel string) bool {
	if w.branch != nil {
		return w.branch.hides(w.root, rel)
	}
	if filepath.IsAbs(rel) {
		return hostpath.WithinAny(rel, w.closed()) || len(w.hidden) > 0 && w.hiddenFrom(w.readable(), rel)
	}
	isState := w.stateRel != "" && (w.stateRel == "." || hostpath.Within(rel, w.stateRel))
	return isState || w.hidden.Covers(rel) || hostpath.WithinAny(rel, w.closedNames())
}

func hiddenError(name string) error {
	return fault.New(fault.Denied, "%s is hidden", name).
		WithHint("It is a credential, loomtools' own state, or under the user's --hide rule. Work without it.")
}

// CheckWrite applies the rules for changing what is at a resolved path.
func (w *Workspace) CheckWrite(rel string) error {
	abs := w.At(rel).Abs
	isOutside := filepath.IsAbs(rel)
	// A path inside the root has only its relative name.
	wellFormed := rel == path.Clean(rel) && (filepath.IsLocal(rel) || isOutside && !hostpath.Within(rel, w.root))
	switch {
	case w.options.ReadOnly:
		return fault.New(fault.Denied, "The workspace is read-only").
			WithHint("The user started loomtools with --read-only.")
	case !wellFormed:
		return fault.New(fault.Outside, "Path outside workspace: %s", rel)
	case isOutside && !hostpath.WithinAny(abs, w.writable()):
		return fault.New(fault.Outside, "Path outside workspace: %w", &Beyond{Path: abs, Name: abs}).
			WithHint("It is not open for writing.")
	case w.Covers(rel):
		return hiddenError(rel)
	case hostpath.WithinAny(abs, w.options.Guarded):
		return fault.New(fault.Denied, "%s holds loomtools' own settings or records", abs).
			WithHint("Ask the user to change it.")
	case gitdir.IsControlPath(rel) && !gitdir.Allowed(abs, w.access.Writable()), w.linkedFromGit(abs):
		return fault.New(fault.Denied, "%s can make git run code outside the sandbox", abs).
			WithHint("Ask the user to change it, or to pass --allow-write %s.", words.Name(abs))
	}
	return nil
}

// linkedFromGit catches hooks and configuration that live under another name.
func (w *Workspace) linkedFromGit(abs string) bool {
	return slices.ContainsFunc(append(w.writable(), w.root), func(root string) bool { return w.guardedBy(root, abs) })
}

func (w *Workspace) guardedBy(root, abs string) bool {
	repo := gitdir.Find(root)
	allowed := w.access.Writable()
	for _, guarded := range append(repo.Guarded(allowed), repo.GuardedElsewhere(allowed)...) {
		var st unix.Stat_t
		if unix.Lstat(guarded, &st) == nil && KindOf(&st) == Symlink {
			guarded = hostpath.Real(guarded)
		}
		if hostpath.Within(abs, guarded) && guarded != root && !gitdir.Allowed(abs, allowed) {
			return true
		}
	}
	return false
}
