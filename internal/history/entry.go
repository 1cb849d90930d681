package history

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/history/store"
)

// The types in this file are stored as JSON. Fields may be added; none may
// change its name or meaning without a new format version.

// Entry is what one call changed.
type Entry struct {
	ID      int       `json:"id"`
	Time    time.Time `json:"time"`
	Name    string    `json:"name"`
	Detail  string    `json:"detail,omitempty"`
	Changes []change  `json:"changes,omitempty"`
	// Unsaved names ignored paths that a command changed, and UnsavedCount counts them.
	Unsaved      []name `json:"unsaved,omitempty"`
	UnsavedCount int    `json:"unsaved_count,omitempty"`
	// Head is where git's HEAD pointed before the call.
	Head string `json:"head,omitempty"`
	// Unsure changes were made between calls while a job ran, by it or by a person.
	Unsure bool `json:"unsure,omitempty"`
	// An undo took back the entries in Undoes, or all from To on but those in Kept.
	Undoes []int `json:"undoes,omitempty"`
	To     int   `json:"to,omitempty"`
	Kept   []int `json:"kept,omitempty"`
	// Stranded lists contents that an undo could not put back, so that later ones
	// leave their copies.
	Stranded []hash `json:"stranded,omitempty"`
}

// sound reports whether an entry that was read could have been written.
func (e *Entry) sound() bool {
	return !slices.ContainsFunc(e.Changes, func(c change) bool {
		rel := string(c.Path)
		return rel == "." || !filepath.IsLocal(rel) || rel != filepath.Clean(rel) || strings.ContainsRune(rel, 0) ||
			max(c.Before.Kind, c.After.Kind) > workspace.Symlink || max(c.Before.Mode, c.After.Mode) > 0o7777
	})
}

// hashes lists the contents that an entry refers to.
func (e *Entry) hashes() (hashes []hash) {
	for _, c := range e.Changes {
		hashes = append(hashes, c.Before.Hash, c.After.Hash)
	}
	return hashes
}

type change struct {
	Path   name  `json:"path"`
	Before state `json:"before,omitzero"`
	After  state `json:"after,omitzero"`
	// Sole means that the file came from a path that was not saved, and so may be
	// the only copy there is.
	Sole bool `json:"sole,omitempty"`
	// CopyOf names an ignored file that had the same contents. Once it has not,
	// this may be the only copy.
	CopyOf name `json:"copy_of,omitempty"`
}

// state is what stands at a path. The zero state is nothing.
type state struct {
	Kind workspace.Kind `json:"kind"`
	// AnyMode means that the umask decided the mode.
	AnyMode bool   `json:"any_mode,omitempty"`
	Mode    uint32 `json:"mode,omitempty"`
	// Hash is of a file's contents or a link's target. For a file that was not
	// read it is a stand-in, which no store holds.
	Hash hash `json:"hash,omitzero"`
}

func (s state) equal(other state) bool {
	return s.Kind == other.Kind && s.Hash == other.Hash && (s.Mode == other.Mode || s.AnyMode || other.AnyMode)
}

func (s state) hasContents() bool { return s.Kind == workspace.File || s.Kind == workspace.Symlink }

type hash = store.Hash

func standIn(inode uint64, size, mtime int64) hash {
	sum := sha256.Sum256(fmt.Append(nil, inode, size, mtime))
	clear(sum[:8]) // so that no contents have it
	return sum
}

// name is a path. One that JSON would spoil is stored in Go's quoted form.
type name string

func (n name) MarshalText() ([]byte, error) {
	if !utf8.ValidString(string(n)) || strings.HasPrefix(string(n), `"`) {
		return []byte(strconv.Quote(string(n))), nil
	}
	return []byte(n), nil
}

func (n *name) UnmarshalText(text []byte) (err error) {
	path := string(text)
	if strings.HasPrefix(path, `"`) {
		path, err = strconv.Unquote(path)
	}
	*n = name(path)
	return err
}

// parents yields the directories above a path, the nearest first.
func (n name) parents(yield func(name) bool) {
	for dir := filepath.Dir(string(n)); dir != "." && dir != "/" && yield(name(dir)); {
		dir = filepath.Dir(dir)
	}
}

// String quotes a name that could pass for more than one line.
func (n name) String() string {
	if !utf8.ValidString(string(n)) || strings.ContainsFunc(string(n), unicode.IsControl) {
		return strconv.Quote(words.Shorten(string(n), 120))
	}
	return words.Shorten(string(n), 120)
}

// File is a change as it is reported.
type File struct {
	Path   string `json:"path"`
	Action string `json:"action"`
}

// Files lists the changes. A directory is listed only if nothing in it is.
func (e *Entry) Files() []File { return report(e.Changes) }

func report(changes []change) []File {
	occupied := make(map[string]bool)
	for _, c := range changes {
		if slash := strings.LastIndexByte(string(c.Path), '/'); slash > 0 {
			occupied[string(c.Path[:slash])] = true
		}
	}
	files := []File{}
	for _, c := range changes {
		file := File{string(c.Path), "update"}
		switch {
		case !c.Before.hasContents() && !c.After.hasContents() && c.Before.Kind != c.After.Kind && occupied[file.Path]:
			continue
		case c.Before.Kind == workspace.Absent:
			file.Action = "add"
		case c.After.Kind == workspace.Absent:
			file.Action = "delete"
		}
		files = append(files, file)
	}
	return files
}

// changeSet folds successive changes to each path into one.
type changeSet struct {
	changes map[name]change
	unsaved map[name]bool
}

func (s *changeSet) add(c change) {
	if earlier, ok := s.changes[c.Path]; ok {
		c.Before, c.Sole = earlier.Before, (c.Sole || earlier.Sole) && c.After.hasContents()
	}
	if s.changes == nil {
		s.changes = make(map[name]change)
	}
	if s.changes[c.Path] = c; c.Before.equal(c.After) {
		delete(s.changes, c.Path)
	}
}

func (s *changeSet) addUnsaved(path string) {
	const most = 10_000
	if s.unsaved == nil {
		s.unsaved = make(map[name]bool)
	}
	if len(s.unsaved) < most {
		s.unsaved[name(path)] = true
	}
}

func (s *changeSet) merge(other *changeSet) {
	for _, c := range other.changes {
		s.add(c)
	}
	for path := range other.unsaved {
		s.addUnsaved(string(path))
	}
}

// overlaps reports whether a path of one set is, or lies below, one of the other.
func (s *changeSet) overlaps(other *changeSet) bool { return s.covers(other) || other.covers(s) }

func (s *changeSet) covers(other *changeSet) bool {
	for path := range other.changes {
		if _, ok := s.changes[path]; ok {
			return true
		}
		for dir := range path.parents {
			if _, ok := s.changes[dir]; ok {
				return true
			}
		}
	}
	return false
}

func (s *changeSet) sorted() []change {
	return slices.SortedFunc(maps.Values(s.changes), func(a, b change) int { return strings.Compare(string(a.Path), string(b.Path)) })
}

// fill moves the set's contents into an entry, and reports whether there are any.
func (s *changeSet) fill(e *Entry) bool {
	const named = 20
	if len(s.changes)+len(s.unsaved) == 0 {
		return false
	}
	e.Changes, e.UnsavedCount = s.sorted(), len(s.unsaved)
	e.Unsaved = slices.Sorted(maps.Keys(s.unsaved))[:min(len(s.unsaved), named)]
	*s = changeSet{}
	return true
}
