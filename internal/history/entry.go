package history

import (
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/history/disk"
	"example.com/loomtools/internal/history/store"
)

type (
	hash  = store.Hash
	name  = disk.Name
	state = disk.State
)

// The types in this file are stored as JSON. Fields may be added; none may
// change its name or meaning without a new format version. See also encode.go.

// Entry is what one call changed, or a part of that.
type Entry struct {
	ID   int       `json:"id"`
	Time time.Time `json:"time"`
	// Name is the tool's, and Detail the start of its command.
	Name   string `json:"name"`
	Detail string `json:"detail,omitempty"`
	// Toolset and CallID say who made it. Format 1 has neither.
	Toolset string `json:"toolset,omitempty"`
	CallID  string `json:"call_id,omitempty"`
	// Run is shared by the entries of one command, which Part numbers.
	Run  string `json:"run,omitempty"`
	Part int    `json:"part,omitempty"`
	// Began is when the first of its writes was heard.
	Began time.Time `json:"began,omitzero"`

	// Changes is sorted by path. A long list is stored in the objects of Lists.
	Changes []change `json:"changes,omitempty"`
	Lists   []hash   `json:"lists,omitempty"`
	// Alike pairs the old and the new stand-in of each file that got a new time or inode, and
	// kept its contents. Earlier entries may know such a file by nothing but its old one.
	Alike [][2]hash `json:"alike,omitempty"`
	// Dirs are the further roots, and Repos the git directories outside any root,
	// that the changes may lie in.
	Dirs  []name `json:"dirs,omitempty"`
	Repos []name `json:"repos,omitempty"`

	// Minor means that it is no step.
	Minor bool `json:"minor,omitempty"`
	// GitLost and GitGained say what happened to a repository.
	GitLost   []string `json:"git_lost,omitempty"`
	GitGained []string `json:"git_gained,omitempty"`
	// Control means that it changed hooks or settings of git's.
	Control bool `json:"control,omitempty"`
	// Outside names the first paths that changed beyond every root.
	Outside []name `json:"outside,omitempty"`
	// Unsaved names the first paths that changed without a record of how, and
	// UnsavedCount counts them all.
	Unsaved      []name `json:"unsaved,omitempty"`
	UnsavedCount int    `json:"unsaved_count,omitempty"`
	// Guessed changes were not heard, but found by comparing the tree.
	Guessed bool `json:"guessed,omitempty"`
	// Unsure ones were found between calls while a job ran, and may be a person's.
	Unsure bool `json:"unsure,omitempty"`

	// An undo took back the entries in Undoes, what those in Partly did within the
	// path Only, or all from To on but those in Kept.
	Undoes []int `json:"undoes,omitempty"`
	Partly []int `json:"partly,omitempty"`
	Only   name  `json:"only,omitempty"`
	To     int   `json:"to,omitempty"`
	Kept   []int `json:"kept,omitempty"`
}

type change struct {
	Path   name  `json:"path"`
	Before state `json:"before,omitzero"`
	After  state `json:"after,omitzero"`
	Class  class `json:"class,omitempty"`
	// Fresh marks a hook or a setting whose Before may be the work of a command that was running.
	Fresh bool `json:"fresh,omitempty"`
	// Heard is when a command's first write to the path was heard, in Unix microseconds.
	Heard int64 `json:"heard,omitempty"`

	// Format 1 did not save ignored files. Sole marks a file that came from one, and
	// CopyOf names one that had the same contents.
	Sole   bool `json:"sole,omitempty"`
	CopyOf name `json:"copy_of,omitempty"`
}

func (e *Entry) isUndo() bool { return e.To > 0 || len(e.Undoes)+len(e.Partly) > 0 }

func (e *Entry) onlyNotesAlike() bool {
	return e.Minor && len(e.Alike) > 0 && len(e.Changes)+len(e.Lists)+len(e.Outside) == 0
}

func (e *Entry) isFirstFormat() bool { return e.Toolset == "" }

// IsStep reports whether a plain undo stops at the entry.
func (e *Entry) IsStep() bool {
	changedNothing := e.isFirstFormat() && len(e.Changes) == 0
	return !e.Minor && !e.isUndo() && !changedNothing
}

// call says which call an entry is, so that a wrong step is noticed.
func (e *Entry) call() string {
	if e.Detail == "" {
		return e.Name
	}
	return e.Name + " " + strconv.Quote(words.Shorten(e.Detail, 60))
}

// allows reports whether a change that was read could have been written.
func (e *Entry) allows(c change) bool {
	path := string(c.Path)
	within := func(dir name) bool { return dir.IsAbs() && c.Path.Within(dir) }
	placed := filepath.IsLocal(path) || slices.ContainsFunc(e.Dirs, within) || slices.ContainsFunc(e.Repos, within)
	if c.Path == "." {
		placed = c.Before.IsDir() && c.After.IsDir()
	}
	return placed && path == filepath.Clean(path) && !strings.ContainsRune(path, 0) &&
		max(c.Before.Kind, c.After.Kind) <= workspace.Special && max(c.Before.Mode, c.After.Mode) <= 0o7777
}

// File is a change as it is reported.
type File struct {
	Path   string `json:"path"`
	Action string `json:"action"`
}

// Files lists the changes: of a command those that git would show, and of any
// other call those to ignored files too.
func (e *Entry) Files() []File {
	if e.Run != "" {
		return filesOf(e.Changes, shown)
	}
	return filesOf(e.Changes, shown, ignored)
}

// filesOf lists the changes of some classes. A directory that came or went is
// listed only if nothing in it did.
func filesOf(changes []change, classes ...class) []File {
	occupied := parentsOf(changes)
	files := []File{}
	for _, c := range changes {
		implied := !c.Before.HasContents() && !c.After.HasContents() && c.Before.Kind != c.After.Kind && occupied[c.Path]
		if implied || looksSame(c.Before, c.After) || !slices.Contains(classes, c.Class) {
			continue
		}
		file := File{Path: string(c.Path), Action: "update"}
		if !c.Before.Exists() {
			file.Action = "add"
		} else if !c.After.Exists() {
			file.Action = "delete"
		}
		files = append(files, file)
	}
	return files
}

func parentsOf(changes []change) map[name]bool {
	parents := make(map[name]bool)
	for _, c := range changes {
		parents[c.Path.Parent()] = true
	}
	return parents
}

// changeSet folds successive changes to each path into one.
type changeSet map[name]change

func (s changeSet) add(c change) {
	if earlier, ok := s[c.Path]; ok {
		c.Before = earlier.Before
	}
	if plainlySame(c.Before, c.After) {
		delete(s, c.Path)
	} else {
		s[c.Path] = c
	}
}

func (s changeSet) sorted() []change {
	changes := make([]change, 0, len(s))
	for _, path := range slices.SortedFunc(maps.Keys(s), name.Compare) {
		changes = append(changes, s[path])
	}
	return changes
}

// plainlySame compares a path's states without reading anything.
func plainlySame(before, after state) bool { return looksSame(before, after) && !after.Joins(before) }

func looksSame(a, b state) bool {
	switch {
	case !a.SameMetadata(b):
		return false
	case !a.HasContents():
		return true
	case a.IsHashed() && b.IsHashed():
		return a.Hash == b.Hash
	}
	return a.SameFile(b)
}

func appendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
