package history

import (
	"context"
	"errors"
	"slices"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/files/workspace"
)

// UndoRequest selects the last Steps steps, the entry ID, or every entry from To on.
type UndoRequest struct {
	Steps, ID, To int
	// Path, if set, limits it to a file or a directory.
	Path string
	// Anyones takes every toolset's entries, as a person may. Otherwise it takes this
	// toolset's, and those of toolsets that had closed before this one opened.
	Anyones bool
	Force   bool
	DryRun  bool
	CallID  string
	// Approve, unless nil, is asked before anything changes.
	Approve func(workspace.Proposal) error
}

// Undone is what an undo did, or would do.
type Undone struct {
	// Entry records the undo itself. After a dry run it has no id.
	Entry *Entry
	// Calls names those that were taken back, the latest first, and IDs their entries.
	Calls []string
	IDs   []int
	// Besides names what came back beyond the entry's Files.
	Besides []string
	// Notes say what was left, and what could not be restored.
	Notes []string
	// Stopped means that it went no further than a step that cannot be taken back.
	Stopped bool
	Written workspace.Written
}

// undo is one attempt at an undo.
type undo struct {
	*finder
	UndoRequest
	Undone
	ctx context.Context //nolint:containedctx // the recorder's commit is given none
	log *logbook
	// chosen holds the entries to take back, the latest first, with only the changes
	// that are meant.
	chosen  []*Entry
	targets map[name]*target
	repos   []name
	remarks
}

// Undo restores what the selected calls changed: all of it, or after an error nothing.
func (h *History) Undo(ctx context.Context, request UndoRequest) (*Undone, error) {
	if request.ID+request.To == 0 {
		request.Steps = max(request.Steps, 1)
	}
	path, err := h.resolve(request.Path)
	if err != nil {
		return nil, err
	}
	request.Path = path
	h.recoverAbandoned()
	var u *undo
	plan := func(tx *workspace.Tx) error {
		h.mu.Lock()
		defer h.mu.Unlock()
		u = &undo{finder: h.newFinder(true), UndoRequest: request, ctx: ctx, targets: make(map[name]*target)}
		if err := u.plan(); err != nil {
			return err
		}
		tx.Delegate(u.proposal(), u)
		return nil
	}
	write := workspace.Write{Name: "undo", Plan: plan, Approve: request.Approve, DryRun: request.DryRun}
	written, err := h.ws.Update(ctx, write)
	if err != nil {
		return nil, err
	}
	u.Written = written
	u.Notes = u.notes()
	return &u.Undone, nil
}

func (u *undo) plan() (err error) {
	if err := u.ws.CheckWrite("."); err != nil {
		return err
	}
	u.compareIfRunning()
	for _, r := range u.recordings {
		r.cut(nil)
	}
	if err = u.store.Refresh(); err == nil {
		u.log, err = u.readLog()
	}
	if err != nil {
		return fault.New(fault.Unavailable, "The history cannot be opened: %s", fault.From(err).Message).
			WithHint("Nothing can be undone. Tell the user, or restore the files another way.")
	}
	u.Entry = &Entry{Name: "undo", Toolset: u.id, CallID: words.Shorten(u.CallID, 200)}
	if err := u.choose(); err != nil {
		return err
	}
	if err := u.aim(); err != nil {
		return err
	}
	for _, path := range u.paths() {
		t := u.targets[path]
		u.Entry.Changes = append(u.Entry.Changes, change{Path: path, Before: t.now.State, After: t.want, Class: t.class})
	}
	u.describe()
	return nil
}

// proposal gives the changes in the form that approvers and observers take.
func (u *undo) proposal() (changes []workspace.Change) {
	for _, c := range u.Entry.Changes {
		changes = append(changes, workspace.Change{
			Path:   string(c.Path),
			Before: u.node(c.Before, c.Class),
			After:  u.node(c.After, c.Class),
		})
	}
	return changes
}

var errNotShown = errors.New("git ignores it, and it may hold secrets")

// node returns a state whose contents can be loaded by one who does not hold h.mu.
func (f *finder) node(s state, class class) workspace.Node {
	n := workspace.Node{Kind: s.Kind, Mode: s.Mode, ExactMode: !s.AnyMode}
	if !s.HasContents() {
		return n
	}
	n.Load = func() ([]byte, error) {
		if class != shown {
			return nil, errNotShown
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.bytes(s)
	}
	return n
}

// commit makes the changes, and records them. The caller holds h.mu and the
// workspace's lock.
func (u *undo) commit() error {
	u.beforeWrite(u.Entry.Changes)
	r := u.newRestorer(u.repos)
	for _, c := range u.Entry.Changes {
		t := u.targets[c.Path]
		now, err := u.path(c.Path).Look()
		if err != nil || now.Kind != t.now.Kind || !now.IsDir() && now.Stamp() != t.now.Stamp() {
			return workspace.ErrStale
		}
		r.moves = append(r.moves, &move{target: *t, path: c.Path})
	}
	err := u.locked(func() error { return u.restore(r) })
	if err != nil {
		u.afterWrite(nil)
		return fault.Prefix("Nothing was undone", err)
	}
	u.afterWrite(u.Entry.Changes)
	u.leaveAll(lostMetadata, r.partial)
	u.leaveAll(notKeptForRedo, r.unkept)
	return nil
}

// restore is guarded by a journal, from which a later start can take it back. The
// entry comes last, so an undo that is in the log has happened whole.
func (u *undo) restore(r *restorer) error {
	journal, err := u.store.Journals().Start(u.id + undoSuffix)
	if err != nil {
		return err
	}
	defer func() { journal.Finish() }()
	u.Entry.ID = u.store.NextID()
	intend := func() error {
		u.Entry.Changes = r.changes()
		return addLine(journal, journalLine{Entry: u.Entry})
	}
	if err := intend(); err != nil {
		return err
	}

	err = r.setAside(u.ctx)
	if err == nil && r.renamed {
		err = intend()
	}
	if err == nil && slices.ContainsFunc(r.moves, func(m *move) bool { return m.forced }) {
		err = errors.Join(u.store.Sync(), journal.Sync()) // someone's work is about to exist only there
	}
	if err == nil {
		err = r.apply(u.ctx)
	}
	if err == nil {
		u.Entry.Changes = r.outcome()
		_, err = u.appendEntry(u.Entry)
	}
	if err != nil {
		u.rollBack(r.changes(), u.repos)
		return err
	}
	journal.Finish()
	journal = nil
	r.account()
	u.trim()
	return nil
}
