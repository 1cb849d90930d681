package history

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"example.com/loomtools/internal/fault"
	"example.com/loomtools/internal/words"
	"example.com/loomtools/internal/workspace"
)

// UndoRequest selects the last Steps calls, or every entry from To on.
type UndoRequest struct {
	Steps, To int
	Force     bool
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
	_, err := h.ws.Update(ctx, "undo", func(tx *workspace.Tx) error {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.beforeWrite(nil)
		for _, s := range h.spans {
			s.flush()
		}
		u = &undo{History: h, UndoRequest: request, tx: tx, targets: make(map[name]*target), left: make(map[string][]string)}
		tx.Recorder = u
		if err := h.store.acquire(); err != nil {
			return fault.New(fault.Unavailable, "The history cannot be opened: %s", fault.From(err).Message).
				WithHint("Nothing can be undone. Restore the files another way, such as with git.")
		}
		defer h.store.release()
		return u.plan()
	})
	if err != nil {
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
	sole    map[hash]bool
	left    map[string][]string // paths by why they are not restored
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

// The reasons for leaving a path.
const (
	leftSole     = "Left, since it came from a path that is not saved and may be the only copy"
	leftUnsaved  = "Left, since it is too large or unreadable and cannot be saved"
	leftNotEmpty = "Left, since the directory is not empty"
	leftUnsure   = "Left, since it changed between calls while a job ran and may be a person's work (force undoes it)"
	lostIgnored  = "Could not restore, since ignored paths are not saved"
	lostContents = "Could not restore, since it was not saved (over 64 MiB, unreadable, or beyond the size cap)"
	lostRule     = "Could not restore, since it is hidden, protected or inside .git"
	lostParent   = "Could not restore, since a file stands where its directory was"
)

func (u *undo) leave(reason string, path name) { u.left[reason] = append(u.left[reason], string(path)) }

func (u *undo) notes() (notes []string) {
	for _, reason := range slices.Sorted(maps.Keys(u.left)) {
		slices.Sort(u.left[reason])
		notes = append(notes, reason+": "+words.List(slices.Compact(u.left[reason]), 20)+".")
	}
	return notes
}

func (u *undo) plan() error {
	entries, err := u.store.readEntries()
	if err != nil {
		return err
	}
	chosen, err := u.choose(entries)
	if err != nil {
		return err
	}
	u.sole = make(map[hash]bool)
	for _, e := range entries {
		for _, c := range e.Changes {
			if c.Sole {
				u.sole[c.After.Hash] = true
			}
		}
	}
	for _, e := range chosen {
		u.takeBack(e)
	}
	paths := slices.Sorted(maps.Keys(u.targets))
	if err := u.inspect(paths); err != nil {
		return err
	}
	if err := u.stage(paths); err != nil {
		return err
	}
	u.Notes = u.notes()
	if u.Entry.Head != chosen[len(chosen)-1].Head {
		u.Notes = append(u.Notes, "git's HEAD has moved since. Undo never restores .git, so commits and the index stay as they are.")
	}
	return nil
}

// choose returns the entries to take back, the latest first.
func (u *undo) choose(entries []*Entry) (chosen []*Entry, err error) {
	u.Entry = &Entry{Name: "undo", To: u.To, Head: u.head()}
	if u.To > 0 && !slices.ContainsFunc(entries, func(e *Entry) bool { return e.ID == u.To }) {
		return nil, fault.New(fault.NotFound, "The history has no entry %d", u.To).WithHint("`loomtools history` lists the entries.")
	}
	undone, below := make(map[int]bool), int(^uint(0)>>1)
	for _, e := range slices.Backward(entries) {
		if u.To > 0 && e.ID < u.To || u.To == 0 && len(chosen) == u.Steps {
			break
		}
		if u.To == 0 && (e.ID >= below || undone[e.ID]) {
			continue
		}
		if u.To == 0 && (e.To > 0 || len(e.Undoes) > 0) {
			for _, id := range e.Undoes {
				undone[id] = true
			}
			if e.To > 0 {
				below = e.To
			}
			continue
		}
		if e.Unsure && !u.Force && e.ID != u.To {
			for _, f := range e.Files() {
				u.leave(leftUnsure, name(f.Path))
			}
			continue
		}
		for _, path := range e.Unsaved {
			u.leave(lostIgnored, path)
		}
		if more := e.UnsavedCount - len(e.Unsaved); more > 0 {
			u.leave(lostIgnored, name(fmt.Sprintf("%d others", more)))
		}
		if u.To == 0 {
			u.Entry.Undoes = append(u.Entry.Undoes, e.ID)
		}
		if len(e.Changes) > 0 {
			chosen, u.Calls = append(chosen, e), append(u.Calls, e.Name)
		}
	}
	if len(chosen) == 0 {
		return nil, fault.New(fault.NotFound, "Nothing to undo").WithHint("%s", strings.Join(u.notes(), "\n"))
	}
	return chosen, nil
}

// takeBack moves each path's goal to before one entry.
func (u *undo) takeBack(e *Entry) {
	for _, c := range e.Changes {
		t := u.targets[c.Path]
		if t == nil {
			t = &target{expected: c.After, want: c.After}
			u.targets[c.Path] = t
		}
		if t.frozen {
			continue
		}
		t.disturbed = t.disturbed || !t.want.equal(c.After) && !t.want.equal(c.Before)
		switch {
		case c.Sole:
			t.frozen = true
			u.leave(leftSole, c.Path)
		case c.Before.hasContents() && !u.isSaved(c.Before.Hash):
			t.frozen = true
			u.leave(lostContents, c.Path)
		default:
			t.want = c.Before
		}
	}
}

// isSaved reads the contents back, since what is not synced can be damaged.
func (u *undo) isSaved(h hash) bool {
	_, err := u.store.get(h)
	return err == nil
}

// inspect saves what stands at each path, drops the paths that must be left, and
// refuses if someone else's work is in the way.
func (u *undo) inspect(paths []name) error {
	restored := make(map[hash]bool)
	for _, t := range u.targets {
		restored[t.want.Hash] = restored[t.want.Hash] || !t.want.equal(t.expected)
	}
	var conflicts []string
	for _, rel := range paths {
		t := u.targets[rel]
		reason, err := u.save(rel, t)
		if err != nil {
			return err
		}
		switch {
		case t.frozen && t.want.equal(t.expected), reason == "" && t.current.equal(t.want):
		case reason != "":
			u.leave(reason, rel)
		case (t.disturbed || !t.current.equal(t.expected)) && !u.Force:
			conflicts = append(conflicts, string(rel))
		case u.sole[t.current.Hash] && t.current.Hash != t.want.Hash && !restored[t.current.Hash] && !t.frozen:
			u.leave(leftSole, rel)
		default:
			continue
		}
		delete(u.targets, rel)
	}
	if len(conflicts) > 0 {
		return fault.New(fault.Conflict, "Someone else has changed %s since, so nothing was undone", words.List(conflicts, 20)).
			WithHint("Ask the user first. With force, their changes are overwritten, and kept in the history.")
	}
	return nil
}

// save puts what is at a path into the store, or returns why it must be left.
func (u *undo) save(rel name, t *target) (reason string, err error) {
	if u.ws.CheckWrite(string(rel)) != nil || strings.Contains("/"+string(rel)+"/", "/.git/") {
		return lostRule, nil //nolint:nilerr // the rest is still undone
	}
	n, err := u.tx.Stat(string(rel))
	if fault.Is(err, fault.Denied) || n.Kind == workspace.Special {
		return leftUnsaved, nil
	} else if err != nil {
		return "", err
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
	if t.current.Hash, err = u.store.put(data); err == nil && !u.isSaved(t.current.Hash) {
		_, err = u.store.put(data) // the copy that was there was damaged
	}
	if err != nil {
		return "", fault.Prefix("Nothing was undone, since what it would overwrite cannot be saved", err)
	}
	return "", nil
}

// stage puts the goals into the transaction: removals from the bottom up, so
// that a directory is known to be empty, and the rest from the top down.
func (u *undo) stage(paths []name) error {
	for _, rel := range slices.Backward(paths) {
		if t := u.targets[rel]; t != nil && t.current.Kind == workspace.Dir && t.want.Kind != workspace.Dir {
			names, err := u.tx.List(string(rel))
			if err != nil || slices.ContainsFunc(names, func(child string) bool {
				inner := u.targets[rel+"/"+name(child)]
				return inner == nil || inner.want.Kind != workspace.Absent
			}) {
				u.leave(leftNotEmpty, rel)
				delete(u.targets, rel)
			}
		}
	}
	for _, rel := range paths {
		t := u.targets[rel]
		if t == nil {
			continue
		}
		if t.want.Kind != workspace.Absent && !u.hasRoom(string(rel)) {
			u.leave(lostParent, rel)
			continue
		}
		n := u.node(t.want)
		if load := n.Load; load != nil {
			n.Load = func() ([]byte, error) { return u.load(load) }
		}
		if err := u.tx.Put(string(rel), n); err != nil {
			return err
		}
		u.Entry.Changes = append(u.Entry.Changes, change{Path: rel, Before: t.current, After: t.want})
	}
	return nil
}

func (u *undo) hasRoom(rel string) bool {
	for dir := path.Dir(rel); dir != "."; dir = path.Dir(dir) {
		if n, err := u.tx.Stat(dir); err != nil || n.Kind != workspace.Absent {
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
	err = u.store.locked(func() error {
		data, err = get()
		return err
	})
	return data, err
}

// Record implements workspace.Recorder. Unlike other writes, an undo does not
// go ahead unless its record is safely on disk.
func (u *undo) Record(context.Context, string, []workspace.Change) (func(bool) string, error) {
	u.mu.Lock()
	paths := make(map[name]bool)
	for _, c := range u.Entry.Changes {
		paths[c.Path] = true
	}
	u.beforeWrite(paths)
	var retract func()
	err := u.store.acquire()
	if err == nil {
		u.Entry.Time = time.Now().UTC()
		if slices.ContainsFunc(u.Entry.Changes, func(c change) bool { return c.Before.hasContents() && !u.store.has(c.Before.Hash) }) {
			err = errNotSaved // another process has just trimmed the store
		} else if retract, err = u.store.appendEntry(u.Entry); err == nil {
			if err = u.store.sync(); err != nil {
				retract()
			}
		}
		if err != nil {
			u.store.release()
		}
	}
	if err != nil {
		u.mu.Unlock()
		return nil, fault.Prefix("Nothing was undone, since the undo cannot be recorded", err)
	}
	u.writing = true
	return func(committed bool) string {
		defer u.mu.Unlock()
		if u.writing = false; !committed {
			retract()
		}
		u.trim()
		u.store.release()
		u.afterWrite(paths)
		return ""
	}, nil
}
