package history

import (
	"fmt"
	"slices"
)

// judge decides whether an entry is a step, and reports whether it is worth recording.
func (r *Recording) judge(e *Entry, f *finder) bool {
	r.reviewBuildOutput(e, f)
	verdict := f.judgeGit(e.Changes, e.Repos)
	e.GitLost, e.GitGained = verdict.Lost, verdict.Gained

	// A long-lived program writes its own records outside all the time. Such a burst
	// is named when it is passed over.
	beyondUndo := len(e.Unsaved) > 0 || len(e.Outside) > 0 && r.call.Bursts == 0
	e.Minor = !beyondUndo && len(e.GitLost) == 0 && !r.matters(e.Changes)
	// A hook that is not on record as a call's would later pass for the user's own.
	notable := slices.ContainsFunc(e.Changes, func(c change) bool { return c.Class != inGit || isControl(c.Path, e.Repos) })
	return !e.Minor || notable || len(e.GitGained)+len(e.Outside)+len(e.Alike) > 0
}

// matters reports whether a file that git would show has changed, or other data
// was destroyed or overwritten.
func (r *Recording) matters(changes []change) bool {
	occupied := parentsOf(changes)
	rebuilt := rebuiltDirs(changes)
	return slices.ContainsFunc(changes, func(c change) bool {
		switch c.Class {
		case shown:
			return c.Before.Exists() || !c.After.IsDir() || !occupied[c.Path]
		case ignored:
			return c.Before.Exists() && !r.made[c.Path]
		case built:
			return isDestroyed(c, rebuilt)
		case inGit:
		}
		return false
	})
}

// abridged keeps the first few phrases, and counts the rest.
func abridged(phrases []string) []string {
	const most = 6
	if len(phrases) <= most {
		return phrases
	}
	return append(phrases[:most-1], fmt.Sprintf("%d more", len(phrases)-most+1))
}
