package history

import (
	"cmp"
	"context"
	"crypto/sha256"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/history/store"
)

// UndoRequest selects the last Steps calls, or every entry from To on.
type UndoRequest struct {
	Steps, To int
	Force     bool
	// Approve, unless nil, is asked before anything changes.
	Approve func(workspace.Proposal) error
}

// Undone is what an undo did.
type Undone struct {
	// Entry records the undo itself.
	Entry *Entry
	// Calls names those that were taken back, the latest first.
	Calls []string
	// Notes say what was left, and what could not be restored.
	Notes []string
}

// Undo restores what the selected calls changed, in one transaction.
func (h *History) Undo(ctx context.Context, request UndoRequest) (*Undone, error) {
	var u *undo
	plan := func(tx *workspace.Tx) error {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.beforeWrite(&changeSet{})
		for _, s := range h.spans {
			s.flush()
		}
		u = &undo{History: h, UndoRequest: request, tx: tx, targets: make(map[name]*target), left: make(map[string][]name)}
		tx.Memo = u
		var planErr error
		err := h.store.Locked(func() error {
			planErr = u.plan(ctx)
			return nil
		})
		if err != nil {
			return fault.New(fault.Unavailable, "The history cannot be opened: %s", fault.From(err).Message).
				WithHint("Nothing can be undone. Tell the user, or restore the files another way.")
		}
		return planErr
	}
	if _, err := h.ws.Update(ctx, workspace.Write{Name: "undo", Plan: plan, Approve: request.Approve}); err != nil {
		return nil, err
	}
	return &u.Undone, nil
}

// undo is one attempt at an undo.
type undo struct {
	*History
	UndoRequest
	Undone
	tx      *workspace.Tx
	targets map[name]*target
	// sole holds contents that may exist nowhere else, and copyOf those that do
	// only as long as an ignored file has them.
	sole   map[hash]bool
	copyOf map[hash]name
	// stranded holds contents that cannot go back to where they were.
	stranded map[hash]bool
	left     map[string][]name // paths by why they are not restored
	unnamed  int               // ignored paths beyond those that entries name
	hidden   bool              // a path was left that must not be named
	skipped  int               // unsure entries
	// writing means that the history is locked for the commit.
	writing bool
}

// target is what is to become of one path.
type target struct {
	// expected is what the calls left, current what is there, and want the goal.
	expected, current, want state
	// disturbed means that someone changed it between two of the calls.
	disturbed bool
	// frozen means that older calls are not taken back for this path.
	frozen bool
}

func (u *undo) plan(ctx context.Context) error {
	entries, err := u.readEntries()
	if err != nil {
		return err
	}
	chosen, err := u.choose(entries)
	if err != nil {
		return err
	}
	u.sole, u.copyOf = make(map[hash]bool), make(map[hash]name)
	u.stranded = make(map[hash]bool)
	for _, e := range entries {
		for _, h := range e.Stranded {
			u.stranded[h] = true
		}
		for _, c := range e.Changes {
			if c.Sole && c.After.Hash != sha256.Sum256(nil) {
				u.sole[c.After.Hash] = true
			} else if c.CopyOf != "" {
				u.copyOf[c.After.Hash] = c.CopyOf
			}
		}
	}
	for _, e := range chosen {
		u.takeBack(e)
	}
	for rel, t := range u.targets {
		if err := ctx.Err(); err != nil {
			return err
		}
		if t.want.hasContents() && !u.isSaved(t.want.Hash) {
			u.drop(lostContents, rel)
		}
	}
	paths := slices.Sorted(maps.Keys(u.targets))
	if err := u.inspect(ctx, paths); err != nil {
		return err
	}
	for dropped := true; dropped; { // a path that is left can hold up others
		before := len(u.targets)
		u.dropBlocked(paths)
		u.dropLastCopies(paths)
		dropped = len(u.targets) < before
	}
	if err := u.stage(paths); err != nil {
		return err
	}
	u.Notes = u.notes()
	if u.Entry.Head != chosen[len(chosen)-1].Head {
		u.Notes = append(u.Notes, "git's HEAD has moved since. Undo never restores .git: the branch, its commits and the index stay as they are, so check git status.")
	}
	return nil
}

// choose returns the entries to take back, the latest first.
func (u *undo) choose(entries []*Entry) (chosen []*Entry, err error) {
	u.Entry = &Entry{Name: "undo", To: u.To, Head: u.head()}
	if u.To > 0 && !slices.ContainsFunc(entries, func(e *Entry) bool { return e.ID == u.To }) {
		return nil, fault.New(fault.NotFound, "The history has no entry %d", u.To).WithHint("`loomtools history` lists the entries.")
	}
	standing := inEffect(entries)
	for _, e := range slices.Backward(entries) {
		if u.To > 0 && e.ID < u.To || u.To == 0 && len(chosen) == u.Steps {
			break
		}
		if u.To == 0 && !standing[e.ID] {
			continue
		}
		if e.Unsure && standing[e.ID] && !u.Force && e.ID != u.To {
			for _, f := range e.Files() {
				u.leave(leftUnsure, name(f.Path))
			}
			if u.skipped++; u.To > 0 {
				u.Entry.Kept = append(u.Entry.Kept, e.ID)
			}
			continue
		}
		for _, path := range e.Unsaved {
			u.leave(lostIgnored, path)
		}
		u.unnamed += max(0, e.UnsavedCount-len(e.Unsaved))
		if u.To == 0 {
			u.Entry.Undoes = append(u.Entry.Undoes, e.ID)
		}
		if len(e.Changes) > 0 || e.ID == u.To {
			chosen, u.Calls = append(chosen, e), append(u.Calls, e.call())
		}
	}
	if len(chosen) == 0 {
		return nil, fault.New(fault.NotFound, "Nothing to undo").WithHint("%s", strings.Join(u.notes(), "\n"))
	}
	return chosen, nil
}

// inEffect returns the ids of the calls that no undo has taken back for good.
func inEffect(entries []*Entry) map[int]bool {
	standing, undone := make(map[int]bool), make(map[int]bool)
	below, kept := math.MaxInt, []int(nil)
	for _, e := range slices.Backward(entries) {
		switch {
		case undone[e.ID] || e.ID >= below && !slices.Contains(kept, e.ID):
		case e.To > 0:
			below, kept = e.To, append(kept, e.Kept...)
		case len(e.Undoes) > 0:
			for _, id := range e.Undoes {
				undone[id] = true
			}
		default:
			standing[e.ID] = true
		}
	}
	return standing
}

// takeBack moves each path's goal to before one entry.
func (u *undo) takeBack(e *Entry) {
	for _, c := range e.Changes {
		t := u.targets[c.Path]
		if t == nil {
			t = &target{expected: c.After, want: c.After}
			u.targets[c.Path] = t
		}
		if t.frozen || c.Sole {
			u.strand(c.Before.Hash)
		}
		if t.frozen {
			continue
		}
		t.disturbed = t.disturbed || !t.want.equal(c.After) && !t.want.equal(c.Before)
		if t.frozen = c.Sole; t.frozen {
			u.leave(leftSole, c.Path)
		} else {
			t.want = c.Before
		}
	}
}

// isSaved reads the contents back, since what is not synced can be damaged.
func (u *undo) isSaved(h hash) bool {
	_, err := u.store.Get(h)
	return err == nil
}

// inspect saves what stands at each path, drops the paths that must be left, and
// refuses if someone else's work is in the way.
func (u *undo) inspect(ctx context.Context, paths []name) error {
	restored := make(map[hash]bool)
	for _, rel := range paths {
		t := u.targets[rel]
		if t.frozen && t.want.equal(t.expected) {
			delete(u.targets, rel)
			continue
		}
		reason, err := u.save(rel, t)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if reason != "" {
			u.drop(reason, rel)
		} else {
			restored[t.want.Hash] = true
		}
	}
	var conflicts []name
	for _, rel := range paths {
		switch t := u.targets[rel]; {
		case t == nil, t.current.equal(t.want):
		case !restored[t.current.Hash] && u.isOnlyCopy(rel, t):
			u.drop(leftSole, rel)
		case (t.disturbed || !t.current.equal(t.expected)) && !u.Force:
			conflicts = append(conflicts, rel)
		default:
			continue
		}
		delete(u.targets, rel)
	}
	if len(conflicts) > 0 {
		return u.conflict(conflicts)
	}
	return nil
}

// isOnlyCopy reports whether a path holds the last of contents that were not saved.
func (u *undo) isOnlyCopy(rel name, t *target) bool {
	source, copied := u.copyOf[t.current.Hash]
	return u.sole[t.current.Hash] || copied && source != rel && !stillHolds(u.ws, source, t.current.Hash)
}

// save puts what is at a path into the store, or returns why it must be left.
func (u *undo) save(rel name, t *target) (reason string, err error) {
	if u.ws.CheckWrite(string(rel)) != nil || strings.Contains("/"+string(rel)+"/", "/.git/") {
		return lostRule, nil //nolint:nilerr // the rest is still undone
	}
	n, err := u.tx.Stat(string(rel))
	if err != nil || n.Kind == workspace.Special {
		return leftUnsaved, nil //nolint:nilerr // the rest is still undone
	}
	if t.current = (state{Kind: n.Kind, Mode: n.Mode}); n.Kind == workspace.Symlink {
		t.current.Mode = 0
	}
	if !t.current.hasContents() {
		return "", nil
	}
	data, err := n.Bytes()
	if err != nil {
		return leftUnsaved, nil //nolint:nilerr // the rest is still undone
	}
	if t.current.Hash, err = u.store.Put(data); err == nil && !u.isSaved(t.current.Hash) {
		_, err = u.store.Put(data) // the copy that was there was damaged
	}
	if err != nil {
		return "", fault.Prefix("Nothing was undone, since what it would overwrite cannot be saved", err)
	}
	return "", nil
}

func (u *undo) strand(h hash) {
	if h != (hash{}) && !u.stranded[h] {
		u.stranded[h], u.Entry.Stranded = true, append(u.Entry.Stranded, h)
	}
}

// drop leaves a path as it is.
func (u *undo) drop(reason string, rel name) {
	if t := u.targets[rel]; t.want.Hash != t.current.Hash {
		u.strand(t.want.Hash)
	}
	u.leave(reason, rel)
	delete(u.targets, rel)
}

// dropBlocked leaves directories that will not be empty, from the bottom up, and
// then paths that will have no directory, from the top down.
func (u *undo) dropBlocked(paths []name) {
	for _, rel := range slices.Backward(paths) {
		if t := u.targets[rel]; t != nil && t.current.Kind == workspace.Dir && t.want.Kind != workspace.Dir {
			names, err := u.tx.List(string(rel))
			if err != nil || slices.ContainsFunc(names, func(child string) bool {
				inner := u.targets[rel+"/"+name(child)]
				return inner == nil || inner.want.Kind != workspace.Absent
			}) {
				u.drop(leftNotEmpty, rel)
			}
		}
	}
	for _, rel := range paths {
		if t := u.targets[rel]; t != nil && t.want.Kind != workspace.Absent && !u.hasRoom(rel) {
			u.drop(lostParent, rel)
		}
	}
}

// dropLastCopies keeps a move from being taken back by half: the file stays at
// its new path if it cannot return to its old one.
func (u *undo) dropLastCopies(paths []name) {
	safe := map[hash]bool{sha256.Sum256(nil): true}
	for _, t := range u.targets {
		safe[t.want.Hash] = true
	}
	for _, rel := range paths {
		if t := u.targets[rel]; t != nil && u.stranded[t.current.Hash] && !safe[t.current.Hash] {
			u.drop(leftStranded, rel)
		}
	}
}

// stage puts the goals into the transaction.
func (u *undo) stage(paths []name) error {
	for _, rel := range paths {
		t := u.targets[rel]
		if t == nil {
			continue
		}
		n := u.node(t.want)
		if load := n.Load; load != nil {
			n.Load = func() ([]byte, error) { return u.load(load) }
		}
		if err := u.tx.Put(string(rel), n); err != nil {
			return err
		}
	}
	return nil
}

func (u *undo) hasRoom(rel name) bool {
	for dir := range rel.parents {
		n, err := u.tx.Stat(string(dir))
		if t := u.targets[dir]; t != nil {
			n.Kind = t.want.Kind
		}
		if err != nil || n.Kind != workspace.Absent {
			return err == nil && n.Kind == workspace.Dir
		}
	}
	return true
}

// load reads from the store, during the commit or for an approver's diff.
func (u *undo) load(get func() ([]byte, error)) (data []byte, err error) {
	if u.writing {
		return get()
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	err = u.store.Locked(func() error {
		data, err = get()
		return err
	})
	return data, err
}

// record logs the undo and commits it. Unlike other writes, an undo does not go
// ahead unless its record is safely on disk.
func (u *undo) record(changes []workspace.Change, commit func() error) error {
	writing := &changeSet{}
	for _, made := range changes {
		c := change{Path: name(made.Path), Before: state{Kind: made.Before.Kind, Mode: made.Before.Mode}}
		if t := u.targets[c.Path]; t != nil {
			c.Before, c.After = t.current, t.want
		}
		if c.After.Kind != made.After.Kind { // a directory that a restored file needs
			c.After = state{Kind: made.After.Kind, Mode: made.After.Mode, AnyMode: !made.After.ExactMode}
		}
		writing.add(c)
	}
	u.Entry.Changes = writing.sorted()
	u.beforeWrite(writing)
	var commitErr error
	err := u.store.Locked(func() error {
		retract, err := u.appendSynced()
		if err != nil {
			return err
		}
		u.writing = true
		commitErr = commit()
		u.writing = false
		if commitErr != nil {
			retract()
		}
		u.trim()
		return nil
	})
	if err != nil {
		return fault.Prefix("Nothing was undone, since the undo cannot be recorded", err)
	}
	u.afterWrite(writing, commitErr == nil)
	return commitErr
}

func (u *undo) appendSynced() (retract func(), err error) {
	isLost := func(c change) bool { return c.Before.hasContents() && !u.has(c.Before.Hash) }
	if slices.ContainsFunc(u.Entry.Changes, isLost) {
		return nil, store.ErrNotSaved // another process has just trimmed the store
	}
	u.Entry.Time = time.Now().UTC()
	retract, err = u.appendEntry(u.Entry)
	if err != nil {
		return nil, err
	}
	if err := u.store.Sync(); err != nil {
		retract()
		return nil, err
	}
	return retract, nil
}
