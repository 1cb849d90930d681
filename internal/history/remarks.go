package history

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/loomtools/internal/base/fault"
)

// Why an undo leaves a path.
const (
	leftOnlyCopy   = "Left, even with force, since it may be the only copy of something that cannot be restored"
	leftUnreadable = "Left, since it cannot be looked at"
	leftNotEmpty   = "Left, since the directory is not empty"
	leftRebuilt    = "Left, since a later build has rewritten it"
	leftGit        = "Left as it is, since it has been used meanwhile. What the call staged or committed stays, so check git status"
	leftCheckedOut = "Left, since that branch has been checked out meanwhile"
	leftOpen       = "Left, since a job is still writing it"
	leftUnsure     = "Left, since it changed between calls while a job ran and may be a person's work (force undoes it, as a step of its own)"
	leftUnwatched  = "Whatever commands changed inside these directories stays, since they are not tracked"
	lostOutput     = "Could not restore this build output, which is not kept. Build or install it again"
	lostRevoked    = "Could not take back what lies in a directory that is no longer granted (the user can, with `loomtools undo`)"
	lostOutside    = "Could not take back what was written outside the workspace"
	lostUnsaved    = "Could not take back what changed without being saved"
	lostContents   = "Could not restore, since " + whyNotKept
	lostProtected  = "Could not restore, since it is protected, or could make git run code"
	lostParent     = "Could not restore, since a file stands where its directory was"
	lostMetadata   = "Restored without its owner or an attribute, which this user cannot set"
	lostHidden     = "Could not restore some paths, since they are hidden."
	notKeptForRedo = "Removed for good, since there was no room to keep it"
)

// remarks is what an undo has to say beyond what it changed.
type remarks struct {
	left   map[string][]name // paths by why they are not restored
	hidden bool              // a path was left that must not be named
	// passed holds the later entries that are no steps, the latest first.
	passed []*Entry
	// onlyCopies are files that came from paths that format 1 did not save.
	onlyCopies  []name
	skipped     int // unsure entries
	othersExist bool
	untracked   bool
}

func (u *undo) leave(reason string, path name) {
	if u.hides(path) {
		u.hidden = true
		return
	}
	if u.left == nil {
		u.left = make(map[string][]name)
	}
	u.left[reason] = append(u.left[reason], path)
}

func (u *undo) leaveAll(reason string, paths []name) {
	for _, path := range paths {
		u.leave(reason, path)
	}
}

func (u *undo) remarkOnOpenFiles() {
	for _, r := range u.recordings {
		for path, t := range r.touched {
			if t.told != nil && t.Class == shown && u.Path == "" && u.ID == 0 {
				u.leave(leftOpen, path)
			}
		}
	}
}

func (u *undo) notes() (notes []string) {
	for _, reason := range slices.Sorted(maps.Keys(u.left)) {
		notes = append(notes, reason+": "+list(u.left[reason], mostNamed)+".")
	}
	if u.hidden {
		notes = append(notes, lostHidden)
	}
	if u.Stopped {
		notes = append(notes, "Stopped at that step. The next undo goes on before it.")
	}
	if u.untracked {
		notes = append(notes, "Some commands ran while the workspace was too large to track. What they changed stays.")
	}
	if note := u.describePassed(); note != "" {
		notes = append(notes, note)
	}
	if u.othersExist && len(u.chosen) == 0 {
		notes = append(notes, "Other agents' steps are not yours to undo; the user can, with `loomtools undo`.")
	}
	return notes
}

// describePassed names the calls that were passed over, those that added to git first.
func (u *undo) describePassed() string {
	const most = 3
	var added, others []string
	for _, e := range u.passed {
		switch {
		case e.isFirstFormat():
			others = append(others, fmt.Sprintf("%s (changed %s, which was not saved)", e.call(), list(e.Unsaved, most)))
		case len(e.Outside) > 0:
			others = append(others, fmt.Sprintf("%s (wrote %s, outside the workspace)", e.call(), list(e.Outside, most)))
		case len(e.GitGained) > 0:
			added = append(added, fmt.Sprintf("%s (id %d: %s)", e.call(), e.ID, strings.Join(e.GitGained, ", ")))
		case e.Control:
			others = append(others, fmt.Sprintf("%s (id %d: git's own files)", e.call(), e.ID))
		default:
			others = append(others, fmt.Sprintf("%s (id %d: ignored files)", e.call(), e.ID))
		}
	}
	all := slices.Concat(added, others)
	if len(all) == 0 {
		return ""
	}
	if len(all) > most {
		all = append(all[:most], fmt.Sprintf("%d more", len(all)-most))
	}
	return "Passed over, and left in place: " + strings.Join(all, "; ") + "."
}

// listRecent gives the model the ids that it may use.
func (u *undo) listRecent() string {
	const most = 8
	var recent []string
	for e := range u.log.newestFirst {
		if u.mayTake(e) && !u.log.undone[e.ID] {
			recent = append(recent, fmt.Sprintf("%d %s", e.ID, e.call()))
		}
		if len(recent) == most {
			break
		}
	}
	if len(recent) == 0 {
		return "There is no entry to undo."
	}
	return "The latest entries are: " + strings.Join(recent, "; ") + ". `loomtools history` lists them all."
}

func (u *undo) conflict(paths []name) error {
	const kept = "those changes are overwritten, and kept in the history."
	changedBy := func(who string) *fault.Error {
		return fault.New(fault.Conflict, "%s has changed %s since, so nothing was undone", who, list(paths, mostNamed))
	}
	if u.skipped > 0 && u.To == 0 {
		return changedBy("A job or a person").WithHint(
			"Ask the user first. With force and steps=%d, which undoes what changed while jobs ran too, %s", len(u.Calls)+u.skipped, kept)
	}
	if e := u.laterCallAt(paths[0]); e != nil {
		return changedBy("The later call "+e.call()).WithHint("Undo that first, with id=%d. Or, with force, %s", e.ID, kept)
	}
	if len(u.IDs) > 1 && u.targets[paths[0]].disturbed {
		return changedBy("Someone else").WithHint(
			"Ask the user first. id=%d takes back only the latest of these entries. With force, %s", u.IDs[0], kept)
	}
	return changedBy("Someone else").WithHint("Ask the user first. With force, %s", kept)
}

// laterCallAt returns the latest call that the caller could undo, and that has changed
// a path after a chosen one did, or nil.
func (u *undo) laterCallAt(path name) *Entry {
	first := u.chosen[len(u.chosen)-1]
	for e := range u.log.newestFirst {
		if e.ID < first.ID && !first.overlaps(e) {
			break
		}
		inTheWay := !u.log.undone[e.ID] && !e.isUndo() && !e.Unsure && !slices.Contains(u.IDs, e.ID) && u.mayTake(e)
		isLater := func(c change) bool {
			return c.Path == path && (e.ID > first.ID || u.targets[path].expected.SameFile(c.Before))
		}
		if inTheWay && slices.ContainsFunc(e.Changes, isLater) {
			return e
		}
	}
	return nil
}
