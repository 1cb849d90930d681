package history

import (
	"maps"
	"slices"
	"strings"

	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/history/disk"
	"example.com/loomtools/internal/history/gitloss"
)

// target is what is to become of one path.
type target struct {
	// expected is what the calls left, now what is there, and want the goal.
	expected, want state
	now            disk.Seen
	class          class
	// by is the earliest of the entries that changed it.
	by *Entry
	// disturbed means that someone changed it between two of the calls.
	disturbed bool
	// displaced means that the later call then moved, removed or overwrote what they had saved.
	displaced bool
	// forced means that what is there is someone else's work.
	forced bool
	// keepsContents means that only metadata must change.
	keepsContents bool
	fresh         bool // see change.Fresh
}

// aim works out the targets. It leaves out, and remarks on, what cannot or should
// not be restored, and refuses if someone else's work is in the way.
func (u *undo) aim() error {
	made := make(map[name]sequence)
	for _, e := range u.chosen {
		u.leaveAll(lostOutside, e.Outside)
		u.leaveAll(lostUnsaved, e.Unsaved)
	}
	for _, e := range slices.Backward(u.chosen) {
		for _, c := range e.Changes {
			made[c.Path] = made[c.Path].with(e, c)
		}
	}
	for path, changes := range made {
		u.targets[path] = u.takeBack(changes)
	}
	u.markInterleaved()
	u.markTwins()
	u.dropAddedObjects()
	u.keepUsedRepositories()
	u.keepCheckedOut()
	if err := u.inspect(); err != nil {
		return err
	}
	if err := u.resolveConflicts(); err != nil {
		return err
	}
	u.dropPlanted()
	if err := u.dropLost(); err != nil {
		return err
	}
	for before := -1; before != len(u.targets); { // a path that is left can hold up others
		before = len(u.targets)
		u.dropBlocked()
	}
	u.addParents()
	return u.ctx.Err()
}

// paths returns the targets' paths, each directory before what it holds.
func (u *undo) paths() []name { return slices.SortedFunc(maps.Keys(u.targets), name.Compare) }

// takeBack returns the target that goes back to before the changes to one path.
func (u *undo) takeBack(changes sequence) *target {
	left := changes[len(changes)-1].After
	t := &target{expected: left, want: left, by: changes[len(changes)-1].by}
	for _, c := range slices.Backward(changes) {
		if u.isOnlyCopy(c.change) {
			u.onlyCopies = append(u.onlyCopies, c.Path)
		}
		if !u.alike(c.Path, t.want, c.After) && !u.alike(c.Path, t.want, c.Before) {
			t.disturbed = true
			// An undo that took their work away was forced to.
			t.displaced = t.displaced || !t.by.isUndo() && u.hasOtherContents(t.want, c.After)
		}
		t.want = c.Before
		t.class = max(t.class, c.Class)
		t.by = c.by
		t.fresh = c.Fresh
	}
	return t
}

// hasOtherContents reports whether found surely holds something that left did not.
func (u *undo) hasOtherContents(found, left state) bool {
	if found.Kind != left.Kind {
		return found.HasContents()
	}
	same, sure := u.sameContents(found, left)
	return sure && !same
}

// isOnlyCopy applies to format 1, which did not save ignored files.
func (u *undo) isOnlyCopy(c change) bool {
	if c.CopyOf == "" {
		return c.Sole
	}
	source, _ := u.path(c.CopyOf).Look()
	u.learn(c.CopyOf, source.State)
	contents, _ := u.digest(source.State)
	return c.Sole || contents != c.After.Hash
}

// alike is same, but takes a refreshed index of git's for the old one.
func (u *undo) alike(path name, a, b state) bool {
	return u.same(a, b) || u.sameIndex(path, a, b, u.repos)
}

// markInterleaved finds the files that another toolset changed while a command had
// them open. The command's change then includes the other's.
func (u *undo) markInterleaved() {
	for _, e := range u.chosen {
		if e.Began.IsZero() {
			continue
		}
		latest := make(map[name]change)
		for i := u.log.indexOf(e.ID) - 1; i >= 0; i-- {
			other := u.log.entry(i)
			if other == nil || other.Time.Before(e.Began) {
				break
			}
			if other.Toolset == e.Toolset || slices.Contains(u.IDs, other.ID) {
				continue
			}
			for _, c := range u.loaded(other).Changes {
				if _, known := latest[c.Path]; !known {
					latest[c.Path] = c
				}
			}
		}
		for _, c := range e.Changes {
			theirs, touched := latest[c.Path]
			if touched && !u.alike(c.Path, theirs.After, c.Before) && !u.alike(c.Path, theirs.Before, c.After) {
				u.targets[c.Path].disturbed = true
			}
		}
	}
}

// markTwins notes that a file had several names, also where it was seen only after
// the others had gone.
func (u *undo) markTwins() {
	linked := make(map[hash]bool)
	for _, t := range u.targets {
		if t.want.Linked {
			linked[t.want.StandIn()] = true
		}
	}
	for _, t := range u.targets {
		t.want.Linked = len(linked) > 0 && t.want.IsFile() && linked[t.want.StandIn()]
	}
}

// inspect looks at each path, and drops those that are right already or must be left.
func (u *undo) inspect() error {
	for _, path := range u.onlyCopies {
		if u.targets[path] != nil {
			u.drop(leftOnlyCopy, path)
		}
	}
	paths := u.paths()
	p := &packer{History: u.History}
	unseen := make([]bool, len(paths))
	p.each(u.ctx, len(paths), func(i int, b *buffers) {
		t := u.targets[paths[i]]
		var err error
		t.now, err = u.gently(paths[i]).Look()
		unseen[i] = err != nil
		switch {
		case !t.now.IsFile() || !t.expected.IsHashed():
		case isSmall(t.now.State):
			p.read(u.gently(paths[i]), &t.now.State, false, b)
		case t.now.SameFile(t.want) && t.want.IsHashed(): // it was given its old time again
			t.now.Hash = digestAt(u.gently(paths[i]))
		}
	})
	for i, path := range paths {
		if err := u.ctx.Err(); err != nil {
			return err
		}
		t := u.targets[path]
		var err error
		if unseen[i] { // modes cannot be widened from several goroutines at once
			t.now, err = u.path(path).Look()
		}
		u.learn(path, t.now.State)
		switch {
		case u.hides(path):
			u.drop(lostHidden, path)
		case err != nil:
			u.drop(leftUnreadable, path)
		case u.isRight(path, t) && !u.hidesTheirWork(t):
			delete(u.targets, path)
		case t.class != inGit && !isControl(path, u.repos) && u.ws.IsProtected(string(path)):
			u.drop(lostProtected, path)
		case t.want.Kind == workspace.Special && !t.want.FIFO: // a socket belongs to a process that has gone
			delete(u.targets, path)
		}
	}
	return nil
}

// hidesTheirWork reports whether a path is a conflict even if it looks right.
func (u *undo) hidesTheirWork(t *target) bool { return t.displaced && t.class < built && !u.Force }

// isRight reports whether a path is as it is wanted already.
func (u *undo) isRight(path name, t *target) bool {
	if t.now.Kind != t.want.Kind {
		return false
	}
	same, sure := u.sameContents(t.now.State, t.want)
	t.keepsContents = same && sure
	sameIndex := !t.keepsContents && t.class == inGit && u.sameIndex(path, t.now.State, t.want, u.repos)
	return t.now.SameMetadata(t.want) && !t.now.Joins(t.want) && (t.keepsContents || sameIndex)
}

// resolveConflicts deals with the paths that have changed since. Most are an error
// without force, but some are not worth one.
func (u *undo) resolveConflicts() error {
	var conflicts, movedOn []name
	for _, path := range u.paths() {
		t := u.targets[path]
		asExpected := u.same(t.now.State, t.expected)
		if asExpected && t.now.IsFile() && t.expected.WasSeen() {
			u.equate(t.now.StandIn(), t.expected.StandIn())
		}
		if !t.disturbed && (asExpected || u.sameIndex(path, t.now.State, t.expected, u.repos)) {
			continue
		}
		repo, rel, _ := splitModule(path, u.repos)
		trivial := gitloss.IsScratch(rel) || gitloss.IsObject(rel) || gitloss.IsLog(rel) && rel != gitloss.StashList
		switch {
		case t.class == inGit && trivial:
			delete(u.targets, path)
		case t.class == inGit && !u.Force && u.onlyAddedToGit():
			movedOn = appendNew(movedOn, repo)
		case t.class == built && !u.Force:
			u.drop(leftRebuilt, path)
		case u.Force && t.now.HasContents() && isControl(path, u.repos):
			u.drop(lostProtected, path) // an old setting must not return over the user's own
		case u.Force:
			t.forced = true
		default:
			conflicts = append(conflicts, path)
		}
	}
	if len(conflicts) > 0 {
		return u.conflict(conflicts)
	}
	u.leaveRepositories(movedOn)
	return nil
}

func (u *undo) onlyAddedToGit() bool {
	return !slices.ContainsFunc(u.chosen, func(e *Entry) bool { return len(e.GitLost) > 0 || e.isUndo() })
}

// dropLost leaves the paths whose old contents are gone. What the same call
// created then stays too: it may be all that is left of them.
func (u *undo) dropLost() error {
	lossy := make(map[*Entry]bool)
	for _, e := range u.chosen {
		lossy[e] = len(e.Unsaved) > 0 && !e.isFirstFormat()
	}
	// Half of an old node_modules is worse than all of a new one.
	incomplete := make(map[name]bool)
	for _, path := range u.paths() {
		if err := u.ctx.Err(); err != nil {
			return err
		}
		t := u.targets[path]
		if t.keepsContents || u.hasIntact(t.want) {
			continue
		}
		if dir := name(builtDir(string(path), false)); t.class == built && dir != "" {
			incomplete[dir] = true
		} else {
			lossy[t.by] = lossy[t.by] || t.class != built
			u.drop(lostContents, path)
		}
	}
	for path, t := range u.targets {
		if dir := name(builtDir(string(path), t.want.IsDir() || t.now.IsDir())); t.class == built && incomplete[dir] {
			delete(u.targets, path)
			u.leave(lostOutput, dir)
		} else if lossy[t.by] && t.now.IsFile() && !t.want.IsFile() && t.class != inGit {
			u.drop(leftOnlyCopy, path)
		}
	}
	return nil
}

// drop leaves a path as it is.
func (u *undo) drop(reason string, path name) {
	u.leave(reason, path)
	delete(u.targets, path)
}

// dropBlocked leaves directories that will not be empty, from the bottom up, and
// then paths that will have no directory, from the top down.
func (u *undo) dropBlocked() {
	paths := u.paths()
	var stranded []state
	for _, path := range slices.Backward(paths) {
		t := u.targets[path]
		if !t.now.IsDir() || t.want.IsDir() {
			continue
		}
		children, err := u.path(path).List()
		stays := func(child string) bool {
			inner := u.targets[path.Child(child)]
			return inner == nil || inner.want.Exists()
		}
		switch {
		case err == nil && !slices.ContainsFunc(children, stays):
		case t.class >= built && !t.want.Exists():
			delete(u.targets, path)
		default:
			stranded = append(stranded, t.want)
			u.drop(leftNotEmpty, path)
		}
	}
	hasRoom := make(map[name]bool)
	for _, path := range paths {
		if t := u.targets[path]; t != nil && t.want.Exists() && !u.canHold(path.Parent(), hasRoom) {
			stranded = append(stranded, t.want)
			u.drop(lostParent, path)
		}
	}
	u.dropHalfMoves(stranded)
}

// dropHalfMoves keeps a file at its new path if it cannot return to its old one.
func (u *undo) dropHalfMoves(stranded []state) {
	ids := make(map[hash]bool)
	for _, s := range stranded {
		if s.IsFile() && s.WasSeen() {
			ids[s.StandIn()] = true
		}
	}
	for path, t := range u.targets {
		if len(ids) > 0 && t.now.IsFile() && ids[t.expected.StandIn()] {
			u.drop(leftOnlyCopy, path)
		}
	}
}

// canHold reports whether a directory will be there, or can be made.
func (u *undo) canHold(dir name, known map[name]bool) bool {
	can, ok := known[dir]
	if ok || dir == "." || dir == "/" {
		return can || !ok
	}
	seen, err := u.path(dir).Look()
	will := seen.State
	if t := u.targets[dir]; t != nil {
		will = t.want
	}
	can = err == nil && (will.IsDir() || !will.Exists()) && u.canHold(dir.Parent(), known)
	known[dir] = can
	return can
}

// addParents makes targets of the missing directories that restored files need.
func (u *undo) addParents() {
	checked := make(map[name]bool)
	for _, path := range u.paths() {
		child := u.targets[path]
		if !child.want.Exists() {
			continue
		}
		for dir := range path.Parents {
			t := u.targets[dir]
			if checked[dir] || t != nil && t.want.Exists() {
				break
			}
			checked[dir] = true
			seen, _ := u.path(dir).Look() // canHold has looked already
			switch {
			case seen.IsDir():
				delete(u.targets, dir)
			default:
				u.targets[dir] = &target{now: seen, want: state{Kind: workspace.Dir, Mode: 0o777, AnyMode: true}, class: child.class}
			}
		}
	}
}

// describe names what comes back beyond the files that are listed.
func (u *undo) describe() {
	var rebuilt []name
	restoresGit := false
	for _, c := range u.Entry.Changes {
		restoresGit = restoresGit || c.Class == inGit
		if c.Class == built && !slices.Contains(u.left[lostUnsaved], c.Path) {
			rebuilt = append(rebuilt, c.Path)
		}
	}
	if len(rebuilt) > 0 {
		u.Besides = append(u.Besides, "the earlier state of build output ("+list(topmost(rebuilt), 3)+")")
	}
	if !restoresGit {
		return
	}
	var lost []string
	for _, e := range u.chosen {
		lost = appendNew(lost, e.GitLost...)
	}
	whole := u.Path == ""
	for _, paths := range u.left {
		whole = whole && !slices.ContainsFunc(paths, func(path name) bool {
			_, _, found := splitGit(path, u.repos)
			return found
		})
	}
	what := "git's state"
	if !whole {
		what = "a part of git's state"
	} else if len(lost) > 0 {
		what += " (" + strings.Join(abridged(lost), ", ") + ")"
	}
	u.Besides = append(u.Besides, what)
}
