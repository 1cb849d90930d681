package history

import (
	"slices"
	"strings"

	"example.com/loomtools/internal/base/fault"
)

// choose decides which entries to take back.
func (u *undo) choose() (err error) {
	switch {
	case u.ID > 0:
		err = u.chooseOne()
	case u.To > 0:
		err = u.chooseFrom()
	default:
		u.chooseSteps()
	}
	if err != nil {
		return err
	}
	u.remarkOnOpenFiles()
	if len(u.chosen) == 0 {
		what := "Nothing to undo"
		if u.Path != "" {
			what += " at " + name(u.Path).String()
		}
		return fault.New(fault.NotFound, "%s", what).WithHint("%s", strings.Join(u.notes(), "\n"))
	}
	return u.checkRoots()
}

// mayTake reports whether an entry is this caller's to undo.
func (u *undo) mayTake(e *Entry) bool {
	hadClosed := e.Time.Before(u.opened) && !u.neighbours[e.Toolset]
	return u.Anyones || e.Toolset == u.id || hadClosed
}

func (u *undo) find(id int) (*Entry, error) {
	e := u.log.find(id)
	if e == nil {
		return nil, fault.New(fault.NotFound, "The history has no entry %d", id).WithHint("%s", u.listRecent())
	}
	return e, nil
}

func (u *undo) chooseOne() error {
	e, err := u.find(u.ID)
	switch {
	case err != nil:
		return err
	case !u.mayTake(e):
		return fault.New(fault.Denied, "Entry %d is another agent's", e.ID).
			WithHint("The user can undo it with `loomtools undo --id %d`.", e.ID)
	case u.log.undone[e.ID]:
		return fault.New(fault.NotFound, "Entry %d has been undone already", e.ID).WithHint("%s", u.listRecent())
	}
	u.take(e)
	return nil
}

// chooseFrom takes every entry from one on, undos and what they undid too: going
// back through them all ends at the state before the first.
func (u *undo) chooseFrom() error {
	if _, err := u.find(u.To); err != nil {
		return err
	}
	for _, e := range slices.Backward(u.log.from(u.To)) {
		if u.needsForce(e) && !u.log.undone[e.ID] && e.ID != u.To {
			u.Entry.Kept = append(u.Entry.Kept, e.ID)
			u.skipUnsure(e)
		} else {
			u.take(e)
		}
	}
	if u.Path == "" {
		u.Entry.To = u.To
	}
	return nil
}

// chooseSteps goes back over as many steps as were asked for. A step is the
// entries of one command, as far as no other step lies between them.
func (u *undo) chooseSteps() {
	// How far past the last step to look for its command's earlier entries.
	const lookBack = 200
	steps, beyond := 0, 0
	var passed []*Entry
	for e := range u.log.newestFirst {
		complete := steps == u.Steps || u.Stopped
		if complete {
			beyond++
		}
		if beyond > lookBack || complete && u.lastChosen().Part == 0 {
			break
		}
		if u.log.undone[e.ID] || e.isUndo() {
			continue
		}
		if !u.mayTake(e) {
			u.othersExist = u.othersExist || steps == 0 && e.IsStep()
			continue
		}
		continues := steps > 0 && e.Run != "" && e.Run == u.lastChosen().Run
		isStep := e.IsStep()
		if u.Path != "" {
			isStep = len(u.meant(e)) > 0
		}
		if complete && isStep && !continues {
			break
		}
		switch {
		case continues:
		case !isStep:
			if !complete && u.Path == "" {
				passed = append(passed, e)
			}
			continue
		case u.needsForce(e):
			u.skipUnsure(e)
			continue
		default:
			steps++
		}
		passed = u.takeLaterParts(passed, e)
		u.take(e)
	}
	u.passed = passed
}

func (u *undo) lastChosen() *Entry { return u.chosen[len(u.chosen)-1] }

// takeLaterParts takes those of the entries passed over that belong to e's command.
func (u *undo) takeLaterParts(passed []*Entry, e *Entry) (others []*Entry) {
	for _, later := range passed {
		if e.Run != "" && later.Run == e.Run {
			u.take(later)
		} else {
			others = append(others, later)
		}
	}
	return others
}

func (u *undo) needsForce(e *Entry) bool { return e.Unsure && !u.Force }

func (u *undo) skipUnsure(e *Entry) {
	for _, f := range filesOf(u.meant(e), shown, ignored) {
		u.leave(leftUnsure, name(f.Path))
	}
	u.skipped++
}

// remaining returns the changes of an entry that no undo of a path has taken back.
func (u *undo) remaining(e *Entry) []change {
	u.load(e)
	if u.To > 0 { // the undos themselves are gone through
		return e.Changes
	}
	return slices.DeleteFunc(slices.Clone(e.Changes), func(c change) bool {
		return slices.ContainsFunc(u.log.excepted[e.ID], c.Path.Within)
	})
}

// meant returns the changes of an entry that the request covers.
func (u *undo) meant(e *Entry) []change {
	changes := u.remaining(e)
	if u.Path == "" {
		return changes
	}
	return slices.DeleteFunc(slices.Clone(changes), func(c change) bool { return !c.Path.Within(name(u.Path)) })
}

func (u *undo) take(e *Entry) {
	taken := *e
	taken.Changes = u.meant(e)
	taken.Unsaved = e.Unsaved // loading may have set it
	whole := len(taken.Changes) == len(u.remaining(e))
	if u.Path != "" {
		if len(taken.Changes) == 0 {
			return
		}
		whole = whole && len(e.Outside)+len(e.Unsaved) == 0
		taken.Outside = nil
	}
	switch {
	case u.To > 0 && (u.Path == "" || e.isUndo() || u.log.undone[e.ID]) && (u.Path == "" || e.ID != u.To):
	case whole:
		u.Entry.Undoes = append(u.Entry.Undoes, e.ID)
	default:
		u.Entry.Partly = append(u.Entry.Partly, e.ID)
		u.Entry.Only = name(u.Path)
	}

	if len(u.chosen) == 0 || e.Run == "" || e.Run != u.lastChosen().Run {
		u.Calls = append(u.Calls, e.call())
	}
	u.chosen = append(u.chosen, &taken)
	u.IDs = append(u.IDs, e.ID)
	u.learnAll(taken.Changes)
	lost := func(c change) bool { return c.Class != built && !u.has(c.Before) }
	if u.Steps > 1 && !e.isFirstFormat() {
		u.Stopped = u.Stopped || len(taken.Outside)+len(taken.Unsaved) > 0 || slices.ContainsFunc(taken.Changes, lost)
	}
}

// checkRoots keeps the model from writing in a directory that is no longer granted.
func (u *undo) checkRoots() error {
	for _, e := range u.chosen {
		u.Entry.Dirs = appendNew(u.Entry.Dirs, e.Dirs...)
		u.Entry.Repos = appendNew(u.Entry.Repos, e.Repos...)
		for _, c := range e.Changes {
			_, granted := u.ws.Name(string(c.Path))
			if c.Path.IsAbs() && !granted && !u.Anyones && !slices.ContainsFunc(e.Repos, c.Path.Within) {
				return fault.New(fault.Outside, "Entry %d changed %s, which is no longer in a root", e.ID, c.Path).
					WithHint("The user can add its directory again, or run `loomtools undo --id %d`.", e.ID)
			}
		}
	}
	u.repos = u.Entry.Repos
	return nil
}
