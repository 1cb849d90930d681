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

// Path is a place inside the workspace, with no symlink on the way to it.
type Path struct {
	Abs string
	Rel string // "." for the root
	// Kind is what was there when the path was resolved.
	Kind Kind
}

// At returns the Path of a name that is already resolved.
func (w *Workspace) At(rel string) Path { return Path{Abs: filepath.Join(w.root, rel), Rel: rel} }

// Resolve applies the path rules to a name that a model gave.
func (w *Workspace) Resolve(name string) (Path, error) { return w.resolve(name, true, nil) }

// Resolve is the workspace's Resolve, but does not go by a link or a look-alike
// name that the transaction has removed. Without follow, a final symlink is the
// thing named.
func (tx *Tx) Resolve(name string, follow bool) (Path, error) {
	return tx.w.resolve(name, follow, tx.entries)
}

func (w *Workspace) resolve(name string, follow bool, pending map[string]*entry) (Path, error) {
	const maxLinks = 40
	if strings.ContainsRune(name, 0) || len(name) > unix.PathMax {
		return Path{}, fault.New(fault.Invalid, "The path holds a NUL or is too long: %q", words.Shorten(name, 100))
	}
	at, kind := w.root, Dir
	links := 0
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
		if hostpath.Within(at, w.root) {
			e := pending[w.relative(at)]
			replaced := e != nil && e.After.Kind != e.Before.Kind
			indirect := kind == Symlink || at != literal
			if replaced && indirect {
				at, kind = literal, Absent
				gone = literal
			}
			if w.covers(w.relative(at)) {
				return Path{}, hiddenError(name)
			}
		}
		if kind != Symlink || todo == "" && !follow {
			continue
		}
		target, err := os.Readlink(at)
		links++
		if links > maxLinks && hostpath.Within(at, w.root) {
			return Path{}, fault.New(fault.IO, "Too many levels of symbolic links: %s", name).
				WithHint("A link on the way leads back to itself.")
		} else if links > maxLinks {
			break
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
		return Path{}, w.outside(name)
	}
	return Path{Abs: at, Rel: w.relative(at), Kind: kind}, nil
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
	err := unix.Lstat(at, &st)
	mayLookAlike := !textfile.IsASCII(name) || strings.Contains(name, " ")
	if errors.Is(err, unix.ENOENT) && mayLookAlike && hostpath.Within(dir, w.root) {
		want := foldName(name)
		alike := slices.DeleteFunc(w.names(w.relative(dir)), func(other string) bool { return foldName(other) != want })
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

func (w *Workspace) covers(rel string) bool {
	return w.hidden.Covers(rel) || w.stateRel != "" && (w.stateRel == "." || hostpath.Within(rel, w.stateRel))
}

func hiddenError(name string) error {
	return fault.New(fault.Denied, "%s is hidden", name).
		WithHint("The user's --hide rule, or loomtools' own state, covers it. Work without it.")
}

// CheckWrite applies the rules for changing what is at a resolved path.
func (w *Workspace) CheckWrite(rel string) error {
	abs := filepath.Join(w.root, rel)
	switch {
	case w.options.ReadOnly:
		return fault.New(fault.Denied, "The workspace is read-only").
			WithHint("The user started loomtools with --read-only.")
	case !filepath.IsLocal(rel) || rel != path.Clean(rel):
		return fault.New(fault.Outside, "Path outside workspace: %s", rel)
	case w.covers(rel):
		return hiddenError(rel)
	case hostpath.WithinAny(abs, w.options.Guarded):
		return fault.New(fault.Denied, "%s holds loomtools' own settings or records", abs).
			WithHint("Ask the user to change it.")
	case gitdir.IsControlPath(rel) && !gitdir.Allowed(abs, w.options.AllowWrite), w.linkedFromGit(abs):
		return fault.New(fault.Denied, "%s can make git run code outside the sandbox", abs).
			WithHint("Ask the user to change it, or to pass --allow-write %s.", abs)
	}
	return nil
}

// linkedFromGit catches hooks and configuration that live under another name.
func (w *Workspace) linkedFromGit(abs string) bool {
	repo := gitdir.Find(w.root)
	allowed := w.options.AllowWrite
	for _, guarded := range append(repo.Guarded(allowed), repo.GuardedElsewhere(allowed)...) {
		var st unix.Stat_t
		if unix.Lstat(guarded, &st) == nil && KindOf(&st) == Symlink {
			guarded = hostpath.Real(guarded)
		}
		if hostpath.Within(abs, guarded) && guarded != w.root && !gitdir.Allowed(abs, allowed) {
			return true
		}
	}
	return false
}
