package history

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
)

// Why an undo leaves a path.
const (
	leftSole     = "Left, even with force, since it seems to come from an ignored or unsaved path and may be the only copy"
	leftStranded = "Left, since its contents could not go back to their old path"
	leftUnsaved  = "Left, since what is there now cannot be saved (over 64 MiB, unreadable, or not a regular file)"
	leftNotEmpty = "Left, since the directory is not empty"
	leftUnsure   = "Left, since it changed between calls while a job ran and may be a person's work (force undoes it, as a step of its own)"
	lostIgnored  = "Changed by a command and not undone, since ignored paths and .git are not saved"
	lostContents = "Could not restore, since " + whyUnsaved
	lostRule     = "Could not restore, since it is protected or inside .git"
	lostParent   = "Could not restore, since a file stands where its directory was"
	lostHidden   = "Could not restore some paths, since they are hidden."
)

const mostNamed = 20

func (u *undo) leave(reason string, path name) {
	hidden := u.ws.Hides(string(path))
	for dir := range path.parents {
		hidden = hidden || u.ws.Hides(string(dir))
	}
	if u.hidden = u.hidden || hidden; !hidden {
		u.left[reason] = append(u.left[reason], path)
	}
}

func (u *undo) notes() (notes []string) {
	for _, reason := range slices.Sorted(maps.Keys(u.left)) {
		more := 0
		if reason == lostIgnored {
			more = u.unnamed
		}
		notes = append(notes, reason+": "+list(u.left[reason], more)+".")
	}
	if u.hidden {
		notes = append(notes, lostHidden)
	}
	return notes
}

// list names the first paths, and counts the rest together with more.
func list(paths []name, more int) string {
	paths = slices.Compact(slices.Sorted(slices.Values(paths)))
	var shown []string
	for _, path := range paths[:min(len(paths), mostNamed)] {
		shown = append(shown, path.String())
	}
	if more += len(paths) - len(shown); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), more)
	}
	return strings.Join(shown, ", ")
}

func (u *undo) conflict(paths []name) error {
	who, force := "Someone else", "force"
	if u.skipped > 0 {
		if who = "A job or a person"; u.To == 0 {
			force = fmt.Sprintf("force and steps=%d, which undoes what changed while jobs ran too", len(u.Calls)+u.skipped)
		}
	}
	return fault.New(fault.Conflict, "%s has changed %s since, so nothing was undone", who, list(paths, 0)).
		WithHint("Ask the user first. With %s, those changes are overwritten, and kept in the history.", force)
}

// call says which call an entry is, so that a wrong step is noticed.
func (e *Entry) call() string {
	if e.Detail == "" {
		return e.Name
	}
	return e.Name + " " + strconv.Quote(words.Shorten(e.Detail, 60))
}
