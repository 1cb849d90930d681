package loomtools

import (
	"context"
	"io"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/builtin"
	"example.com/loomtools/internal/history"
)

// HistoryEntry is a call that changed files.
type HistoryEntry struct {
	ID   int       `json:"id"`
	Time time.Time `json:"time"`
	// Name is the tool's, and Command the start of what it ran, if anything.
	Name    string        `json:"name"`
	Command string        `json:"command,omitempty"`
	Files   []ChangedFile `json:"files"`

	entry *history.Entry
}

// ChangedFile is a path, relative to the root, and "add", "update" or "delete".
type ChangedFile struct {
	Path   string `json:"path"`
	Action string `json:"action"`
}

func (t *Toolset) withHistory(ctx context.Context, do func(context.Context) error) error {
	return t.whileOpen(ctx, func(ctx context.Context) error {
		if t.engines.History == nil {
			return fault.New(fault.Unavailable, "The history is turned off by --no-history")
		}
		return do(ctx)
	})
}

// History returns the workspace's recorded calls, oldest first, whichever
// process made them.
func (t *Toolset) History(ctx context.Context) ([]HistoryEntry, error) {
	all := []HistoryEntry{}
	err := t.withHistory(ctx, func(context.Context) error {
		entries, err := t.engines.History.Entries()
		for _, e := range entries {
			all = append(all, HistoryEntry{e.ID, e.Time, e.Name, e.Detail, changedFiles(e.Files()), e})
		}
		return err
	})
	return all, err
}

// WriteDiff writes the changes of an entry from [Toolset.History] as a unified diff.
func (t *Toolset) WriteDiff(ctx context.Context, w io.Writer, e HistoryEntry) error {
	return t.withHistory(ctx, func(context.Context) error {
		if e.entry == nil {
			return fault.New(fault.Invalid, "The entry does not come from History")
		}
		return t.engines.History.Diff(e.entry, w)
	})
}

// UndoOptions select what a person wants undone.
type UndoOptions struct {
	// Steps is how many calls to undo, and 1 if zero.
	Steps int
	// To, if set, restores the state before that entry, which may be an undo.
	To int
	// Force overwrites what others have changed since.
	Force bool
}

// UndoResult is what an undo did.
type UndoResult struct {
	Files []ChangedFile `json:"files"`
	// Text says the same, and names what was left or could not be restored.
	Text string `json:"text"`
}

func changedFiles(files []history.File) []ChangedFile {
	public := make([]ChangedFile, len(files))
	for i, f := range files {
		public[i] = ChangedFile(f)
	}
	return public
}

// Undo is the undo tool for a person, so it passes no middleware.
func (t *Toolset) Undo(ctx context.Context, options UndoOptions) (result *UndoResult, err error) {
	err = t.withHistory(ctx, func(ctx context.Context) error {
		request := history.UndoRequest{Steps: options.Steps, To: options.To, Force: options.Force}
		switch {
		case options.Steps < 0 || options.To < 0 || options.Steps > 0 && options.To > 0:
			return fault.New(fault.Invalid, "Give either a positive number of steps or an entry's id")
		case t.options.ReadOnly:
			return t.engines.Workspace.CheckWrite(".")
		case options.To == 0:
			request.Steps = max(options.Steps, 1)
		}
		out, err := builtin.Undo(ctx, &t.engines, request)
		if err == nil {
			result = &UndoResult{changedFiles(out.Files), out.Text()}
		}
		return err
	})
	return result, err
}
