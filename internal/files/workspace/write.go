package workspace

import (
	"context"
	"errors"

	"example.com/loomtools/internal/base/fault"
)

// Write describes one change to the workspace, before it is worked out.
type Write struct {
	// Name is the tool's and CallID the call's, for the history.
	Name, CallID string
	// Plan says what is to change. It runs with the workspace locked, and again if
	// someone else changes one of its files before the commit.
	Plan func(*Tx) error
	// Approve, unless nil, is asked after Plan, with the workspace unlocked.
	Approve func(Proposal) error
	// Committing, unless nil, is told of the changes just before they are made, so that
	// other work can overlap the wait for the disk. They may still fail.
	Committing func([]Change)
	// Held is the memory that the caller holds for the write. It counts towards the limit on its size.
	Held int64
	// DryRun makes every check. It asks nobody, and writes nothing.
	DryRun bool
	// Unrecorded keeps the write out of the history.
	Unrecorded bool
	// Source says where the new contents come from.
	Source Source
}

// Source tells observers how much the model knows of a write's new contents.
type Source uint8

// The sources.
const (
	FromProgram Source = iota // the history or a custom tool
	FromEdits                 // the model changed parts of each file
	FromModel                 // the model gave each file whole
)

// Change is what a write does to one path.
type Change struct {
	Path          string
	Before, After Node
}

// InPlace reports whether the file's new contents derive from its own old ones,
// and not from a file that was moved or copied here.
func (c Change) InPlace() bool {
	return c.After.origin != nil && c.After.origin == c.Before.origin
}

// Proposal is a write that waits for approval.
type Proposal struct {
	// Changes is complete, and sorted by path.
	Changes []Change
	// Diff is of bounded size.
	Diff string
}

// Planned is a write that is about to be committed.
type Planned struct {
	Name, CallID string
	Changes      []Change
	// Memo, unless nil, comes from [Tx.Delegate]: the recorder is to make the changes.
	Memo any
}

// Recorder keeps the history. It is not an observer, since it must write its
// record before the files change: a crash must leave no change unrecorded.
type Recorder interface {
	// Record runs with the workspace locked. It calls commit once and returns its
	// error, or refuses the write. commit calls record before the first change, unless
	// it fails earlier. The note, if any, is for the model.
	Record(planned Planned, commit func(record func()) error) (note string, err error)
}

// Written is a write that has happened.
type Written struct {
	Source Source
	// Changes has every path that the plan set, even to what was there already.
	// It is empty after a dry run.
	Changes []Change
	// Notes are for the model.
	Notes []string
}

// Observer is told of each write before its Update returns. No lock is held, so
// two writes may be told at once, or out of order.
type Observer func(Written)

// SetRecorder makes r record every write. Call it before the first.
func (w *Workspace) SetRecorder(r Recorder) { w.recorder = r }

// Observe adds an observer. Call it before the first write.
func (w *Workspace) Observe(o Observer) { w.observers = append(w.observers, o) }

// ErrStale means that someone else changed a file during a transaction, which is
// then planned again.
var ErrStale = errors.New("stale")

// Update is the one way to change the workspace. It plans the write, has it
// approved, makes all its changes or none, and tells the observers.
func (w *Workspace) Update(ctx context.Context, write Write) (Written, error) {
	const attempts = 8
	for range attempts {
		tx := &Tx{w: w, entries: make(map[string]*entry), loaded: write.Held}
		err := tx.attempt(ctx, write)
		if errors.Is(err, ErrStale) {
			continue
		}
		if err != nil || write.DryRun {
			return Written{}, err
		}
		written := Written{Source: write.Source, Changes: tx.touched(), Notes: tx.notes}
		for _, observe := range w.observers {
			observe(written)
		}
		return written, nil
	}
	return Written{}, fault.New(fault.Conflict, "Another program keeps changing the file").
		WithHint("Try again when it has finished.")
}

func (tx *Tx) attempt(ctx context.Context, write Write) error {
	needsApproval := write.Approve != nil && !write.DryRun
	var changed []*entry
	var proposal Proposal
	err := tx.w.locked(ctx, func() (err error) {
		if err := write.Plan(tx); err != nil {
			return err
		}
		changed, err = tx.settle()
		switch {
		case err != nil:
			return err
		case write.DryRun:
			return ctx.Err()
		case needsApproval:
			proposal = Proposal{Changes: changesOf(changed), Diff: tx.Diff()}
			return nil
		}
		return tx.recordAndCommit(ctx, write, changed)
	})
	if err != nil || !needsApproval {
		return err
	}
	// A person may take long, so others may write meanwhile. The commit notices.
	if err := write.Approve(proposal); err != nil {
		return err
	}
	return tx.w.locked(ctx, func() error { return tx.recordAndCommit(ctx, write, changed) })
}

func (tx *Tx) recordAndCommit(ctx context.Context, write Write, changed []*entry) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	commit := func(record func()) error {
		if write.Committing != nil {
			write.Committing(changesOf(changed))
		}
		return tx.commit(ctx, changed, record)
	}
	worthRecording := len(changed) > 0 || tx.memo != nil
	if tx.w.recorder == nil || write.Unrecorded || !worthRecording {
		return commit(func() {})
	}
	planned := Planned{Name: write.Name, CallID: write.CallID, Changes: changesOf(changed), Memo: tx.memo}
	note, err := tx.w.recorder.Record(planned, commit)
	if note != "" {
		tx.notes = append(tx.notes, note)
	}
	return err
}

func changesOf(entries []*entry) []Change {
	changes := make([]Change, len(entries))
	for i, e := range entries {
		changes[i] = e.Change
	}
	return changes
}

func (tx *Tx) touched() (changes []Change) {
	for _, e := range tx.order {
		if e.touched {
			changes = append(changes, e.Change)
		}
	}
	return changes
}
