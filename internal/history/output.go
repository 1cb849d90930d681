package history

import (
	"slices"
)

// A path's class comes from its name. Whether a call has only rewritten build output
// takes a second look, at all that it changed.

// reviewBuildOutput corrects the classes of an entry's changes.
func (r *Recording) reviewBuildOutput(e *Entry, f *finder) {
	classes := r.newClassifier(e.Repos)
	surelyRebuilt := make(map[string]bool)
	for _, c := range e.Changes {
		if c.Class == built && c.After.IsFile() && classes.surelyBuilt(c.Path) {
			surelyRebuilt[builtDir(string(c.Path), false)] = true
		}
	}
	doubtful := make(map[name]*change)
	for i := range e.Changes {
		c := &e.Changes[i]
		if c.Class != ignored && c.Class != built || !c.Before.IsFile() {
			continue
		}
		dir := builtDir(string(c.Path), false)
		rewrittenByBuild := c.After.IsFile() && surelyRebuilt[dir]
		switch {
		case c.Class == built && (rewrittenByBuild || classes.surelyBuilt(c.Path)):
		case c.Before.Mode&0o100 != 0 && f.holdsProgram(c):
			c.Class = built
		case c.Class == built:
			doubtful[c.Path] = c
		}
	}
	r.dropMadeByCommands(doubtful)
	for _, c := range doubtful {
		c.Class = ignored
	}
	if e.Guessed {
		nameDestroyedOutput(e, f)
	}
}

// holdsProgram judges by the new contents if the old ones were not kept.
func (f *finder) holdsProgram(c *change) bool {
	contents, err := f.open(c.Before)
	if err != nil && c.After.IsFile() {
		contents, err = f.open(c.After)
	}
	if err != nil {
		return false
	}
	defer contents.Close()
	return isProgram(contents)
}

// dropMadeByCommands takes out the files that are just as a recent command left them,
// when it wrote them as build output.
func (h *History) dropMadeByCommands(doubtful map[name]*change) {
	mostRead := 500_000 // changes, and entries at a thousand each
	if len(doubtful) == 0 || h.store.Refresh() != nil {
		return
	}
	log, _ := h.readLog() // what is not found stays in doubt
	decided := make(map[name]bool)
	for e := range log.newestFirst {
		for _, earlier := range h.loaded(e).Changes {
			c := doubtful[earlier.Path]
			if c == nil || decided[c.Path] {
				continue
			}
			decided[c.Path] = true
			if earlier.Class == built && earlier.After.SameFile(c.Before) {
				delete(doubtful, c.Path)
				delete(decided, c.Path)
			}
		}
		mostRead -= len(e.Changes) + 1000
		if len(decided) == len(doubtful) || mostRead < 0 {
			return
		}
	}
}

// nameDestroyedOutput notes the build output that is gone for good, since a baseline
// copies none.
func nameDestroyedOutput(e *Entry, f *finder) {
	rebuilt := rebuiltDirs(e.Changes)
	var gone []name
	lost := false
	for _, c := range e.Changes {
		if c.Class == built && isDestroyed(c, rebuilt) {
			gone = append(gone, c.Path)
			lost = lost || !f.has(c.Before)
		}
	}
	if lost {
		all := appendNew(topmost(gone), e.Unsaved...)
		e.UnsavedCount += len(all) - len(e.Unsaved)
		slices.Sort(all)
		e.Unsaved = all[:min(len(all), mostNamed)]
	}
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
