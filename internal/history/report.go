package history

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/history/store"
)

// Report is what a call has changed.
type Report struct {
	// Files lists what git would show. It is nil if changes are not tracked.
	Files []File
	// Notes name what else was destroyed, and say what cannot be undone.
	Notes []string
}

// tally gathers changes until they are reported.
type tally struct {
	changes changeSet
	gitLost []string
	// notKept are the paths whose old contents are gone for good.
	notKept          []name
	outside, unsaved []name
	// held is how much room the removed files still take.
	held       int64
	diskIsFull bool
	failure    error
}

const mostTallied = 1_000_000

func (t *tally) add(c change) {
	if t.changes == nil {
		t.changes = changeSet{}
	}
	if c.Class != inGit && len(t.changes) < mostTallied {
		t.changes.add(c)
	}
}

func (t *tally) noteKept(c change, kept bool) {
	contentsLost := !kept && !c.Before.SameFile(c.After)
	switch {
	case contentsLost && c.Class != built && len(t.notKept) < mostTallied:
		t.notKept = append(t.notKept, c.Path)
	case kept && c.Before.IsFile() && !c.After.Exists():
		t.held += store.RoomFor(c.Before.Size)
	}
}

func (t *tally) noteEntry(e *Entry) {
	t.gitLost = abridged(append(t.gitLost, e.GitLost...))
	if len(t.outside)+len(t.unsaved) < mostTallied {
		t.outside = append(t.outside, e.Outside...)
		t.unsaved = append(t.unsaved, e.Unsaved...)
	}
}

// report empties the tally.
func (t *tally) report() Report {
	changes := t.changes.sorted()
	r := Report{Files: filesOf(changes, shown)}
	note := func(format string, args ...any) { r.Notes = append(r.Notes, fmt.Sprintf(format, args...)) }

	if losses := describeIgnored(changes); losses != "" {
		note("Ignored files: %s.", losses)
	}
	if len(t.gitLost) > 0 {
		note("git lost %s.", strings.Join(t.gitLost, ", "))
	}
	switch {
	case t.failure != nil:
		note("%s", cannotUndo(t.failure))
	case len(t.notKept) > 0:
		note("The change to %s cannot be undone: %s.", list(t.notKept, 5), whyNotKept)
	}
	if len(t.outside) > 0 {
		note("Changed outside the workspace, which cannot be undone: %s.", list(t.outside, 3))
	}
	if len(t.unsaved) > 0 {
		note("Changed without being saved, which cannot be undone: %s.", list(t.unsaved, 5))
	}
	if t.diskIsFull && t.held >= 1<<20 {
		note("The disk is nearly full, and the history keeps the %s that were removed. "+
			"The user can free them with `loomtools history --prune`.", words.Size(t.held))
	}
	*t = tally{}
	return r
}

// describeIgnored names the ignored files that were destroyed or overwritten.
func describeIgnored(changes []change) string {
	rebuilt := rebuiltDirs(changes)
	var deleted, overwritten []name
	for _, c := range changes {
		switch {
		case c.Class == built && isDestroyed(c, rebuilt), c.Class == ignored && !c.After.Exists():
			deleted = append(deleted, c.Path)
		case c.Class == ignored && c.Before.HasContents():
			overwritten = append(overwritten, c.Path)
		}
	}
	var parts []string
	if len(deleted) > 0 {
		parts = append(parts, "deleted "+list(topmost(deleted), 8))
	}
	if len(overwritten) > 0 {
		parts = append(parts, "changed "+list(overwritten, 8))
	}
	return strings.Join(parts, "; ")
}

// topmost leaves out the paths that lie in a directory that is listed too.
func topmost(paths []name) []name {
	listed := make(map[name]bool, len(paths))
	for _, path := range paths {
		listed[path] = true
	}
	return slices.DeleteFunc(slices.Collect(maps.Keys(listed)), func(path name) bool {
		return path != "." && listed[path.Parent()]
	})
}

// list names the first paths, and counts the rest.
func list(paths []name, most int) string {
	paths = slices.Compact(slices.Sorted(slices.Values(paths)))
	var named []string
	for _, path := range paths[:min(len(paths), most)] {
		named = append(named, path.String())
	}
	if more := len(paths) - len(named); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(named, ", "), more)
	}
	return strings.Join(named, ", ")
}

const whyNotKept = "the old contents were not kept (too large to copy, unreadable, or dropped for the history's size cap)"

func cannotUndo(err error) string {
	cause, _, _ := strings.Cut(fault.From(err).Message, "\n")
	return "This cannot be undone: the history cannot be written (" + cause + ")."
}
