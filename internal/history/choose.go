package history

import (
	"cmp"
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
	u.untracked = u.missedCommands
	u.leaveAll(leftUnwatched, u.baseline.unwatched())
	if len(u.chosen) == 0 {
		what := "Nothing to undo"
		if u.Path != "" {
			what += " at " + name(u.Path).String()
		}
		return fault.New(fault.NotFound, "%s", what).WithHint("%s", strings.Join(u.notes(), "\n"))
	}
	for _, e := range u.chosen {
		u.Entry.Dirs = appendNew(u.Entry.Dirs, e.Dirs...)
		u.Entry.Repos = appendNew(u.Entry.Repos, e.Repos...)
	}
	u.repos = u.Entry.Repos
	return nil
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
	u.learnSince(e.ID)
	u.take(e)
	return nil
}

// chooseFrom takes every entry from one on, undos and what they undid too: going
// back through them all ends at the state before the first.
func (u *undo) chooseFrom() error {
	if _, err := u.find(u.To); err != nil {
		return err
	}
	u.learnSince(u.To)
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

// step is the entries of one command, the latest first, as far as no other step
// lies between them.
type step []*Entry

func (s step) oldest() *Entry { return s[len(s)-1] }

func (u *undo) chooseSteps() {
	steps := u.findSteps()
	if len(steps) == 0 {
		return
	}
	u.learnSince(steps[len(steps)-1].oldest().ID)
	if last := u.firstIrreversible(steps); last < len(steps)-1 {
		steps = steps[:last+1]
		u.Stopped = true
		u.passed = slices.DeleteFunc(u.passed, func(e *Entry) bool { return e.ID < steps[last].oldest().ID })
	}
	for _, e := range slices.Concat(steps...) {
		u.take(e)
	}
}

// findSteps returns as many steps as were asked for, the latest first, and notes the
// entries that it passes over.
func (u *undo) findSteps() (steps []step) {
	// How far past the last step to look for its command's earlier entries.
	lookBack := 200
	for e := range u.log.newestFirst {
		complete := len(steps) == u.Steps
		if complete {
			lookBack--
		}
		if lookBack < 0 || complete && steps[len(steps)-1].oldest().Part == 0 {
			break
		}
		if u.log.undone[e.ID] || e.isUndo() || u.wasStoppedAt(e) {
			continue
		}
		if !u.mayTake(e) {
			u.othersExist = u.othersExist || e.IsStep()
			continue
		}
		isStep := e.IsStep()
		if u.Path != "" {
			isStep = len(u.meant(e)) > 0
		}
		switch {
		case len(steps) > 0 && e.Run != "" && e.Run == steps[len(steps)-1].oldest().Run:
			steps[len(steps)-1] = append(steps[len(steps)-1], e)
			lookBack = 200
		case complete && isStep:
			return steps
		case complete, !isStep && u.Path != "", e.onlyNotesAlike():
		case !isStep:
			u.passed = append(u.passed, e)
		case u.needsForce(e):
			u.skipUnsure(e)
		default:
			steps = append(steps, append(u.laterParts(e), e))
		}
	}
	return steps
}

// laterParts takes back from the entries passed over those that belong to e's command.
func (u *undo) laterParts(e *Entry) (parts step) {
	u.passed = slices.DeleteFunc(u.passed, func(later *Entry) bool {
		belongs := e.Run != "" && later.Run == e.Run
		if belongs {
			parts = append(parts, later)
		}
		return belongs
	})
	return parts
}

// firstIrreversible returns the index of the latest step that cannot be taken back
// whole, or of the last step. Contents that an earlier step replaces are not missed.
func (u *undo) firstIrreversible(steps []step) int {
	found := len(steps) - 1
	replaced := make(map[name]bool)
	for i, s := range slices.Backward(steps) {
		for _, e := range slices.Backward(s) {
			irreversible := len(e.Outside)+len(e.Unsaved) > 0
			for _, c := range u.meant(e) {
				irreversible = irreversible || !u.reaches(e, c.Path) || i < found && !replaced[c.Path] && c.Class != built && !u.has(c.Before)
				replaced[c.Path] = true
			}
			if irreversible && !e.isFirstFormat() {
				found = i
			}
		}
	}
	return found
}

// learnSince tells the finder of the entries from an id on: contents that a move
// left in the tree may have moved on, or been copied, since.
func (u *undo) learnSince(id int) {
	for _, e := range u.log.from(id) {
		u.learnEntry(u.loaded(e))
	}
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
	taken := *u.loaded(e)
	taken.Changes = u.meant(e)
	whole := len(taken.Changes) == len(u.remaining(e))
	if u.Path != "" {
		if len(taken.Changes) == 0 {
			return
		}
		whole = whole && len(e.Outside)+len(e.Unsaved) == 0
		taken.Outside = nil
	}
	only := name(u.Path)
	taken.Changes = slices.DeleteFunc(slices.Clone(taken.Changes), func(c change) bool {
		if u.reaches(e, c.Path) {
			return false
		}
		u.leave(lostRevoked, c.Path)
		whole = false
		only = cmp.Or(only, ".") // the rest is still there for the user to undo
		return true
	})
	inEffect := !e.isUndo() && !u.log.undone[e.ID]
	switch {
	case u.To > 0 && u.Path == "": // the entry's To covers it
	case u.To > 0 && !inEffect && e.ID != u.To:
	case whole:
		u.Entry.Undoes = append(u.Entry.Undoes, e.ID)
	default:
		u.Entry.Partly = append(u.Entry.Partly, e.ID)
		u.Entry.Only = only
	}

	if n := len(u.chosen); n > 0 && e.Run != "" && e.Run == u.chosen[n-1].Run {
		u.Calls = u.Calls[:len(u.Calls)-1]
	}
	if e.Part > 0 {
		u.Calls = append(u.Calls, "a later part of "+e.call())
	} else {
		u.Calls = append(u.Calls, e.call())
	}
	u.chosen = append(u.chosen, &taken)
	u.IDs = append(u.IDs, e.ID)
}

// reaches keeps the model from writing in a directory that is no longer granted.
func (u *undo) reaches(e *Entry, path name) bool {
	if !path.IsAbs() || u.Anyones || slices.ContainsFunc(e.Repos, path.Within) {
		return true
	}
	_, granted := u.ws.Name(string(path))
	return granted || u.ws.CheckWrite(string(path)) == nil
}

// wasStoppedAt reports whether an undo has said already that the rest of an entry is
// out of reach, and it still is.
func (u *undo) wasStoppedAt(e *Entry) bool {
	outOfReach := func(c change) bool { return !u.reaches(e, c.Path) }
	return slices.Contains(u.log.excepted[e.ID], ".") && slices.ContainsFunc(u.remaining(e), outOfReach)
}
