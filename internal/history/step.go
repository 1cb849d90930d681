package history

import (
	"fmt"
	"slices"
)

// judge decides whether an entry is a step, and reports whether it is worth recording.
func (r *Recording) judge(e *Entry, f *finder) bool {
	for i, c := range e.Changes {
		if c.Class == ignored && c.Before.IsFile() && c.Before.Mode&0o100 != 0 && f.holdsProgram(c.Before) {
			e.Changes[i].Class = built
		}
	}
	verdict := f.judgeGit(e.Changes, e.Repos)
	e.GitLost, e.GitGained = verdict.Lost, verdict.Gained

	// A long-lived program writes its own records outside all the time. Such a burst
	// is named when it is passed over.
	beyondUndo := len(e.Unsaved) > 0 || len(e.Outside) > 0 && r.call.Bursts == 0
	e.Minor = !beyondUndo && len(e.GitLost) == 0 && !r.matters(e.Changes)
	outsideGit := slices.ContainsFunc(e.Changes, func(c change) bool { return c.Class != inGit })
	return !e.Minor || outsideGit || len(e.GitGained)+len(e.Outside) > 0
}

func (f *finder) holdsProgram(s state) bool {
	contents, err := f.open(s)
	if err != nil {
		return false
	}
	defer contents.Close()
	return isProgram(contents)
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

// rebuiltDirs returns the directories of build output that gained or changed a
// file. "" stands for the output that lies among the sources.
func rebuiltDirs(changes []change) map[string]bool {
	rebuilt := make(map[string]bool)
	for _, c := range changes {
		if c.Class == built && c.After.HasContents() {
			rebuilt[builtDir(string(c.Path), false)] = true
		}
	}
	return rebuilt
}

// isDestroyed tells the removal of build output from its replacement.
func isDestroyed(c change, rebuilt map[string]bool) bool {
	return c.Before.Exists() && !c.After.Exists() && !rebuilt[builtDir(string(c.Path), c.Before.IsDir())]
}

// abridged keeps the first few phrases, and counts the rest.
func abridged(phrases []string) []string {
	const most = 6
	if len(phrases) <= most {
		return phrases
	}
	return append(phrases[:most-1], fmt.Sprintf("%d more", len(phrases)-most+1))
}
