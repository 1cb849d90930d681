package loomtools

import (
	"context"
	"io"
	"slices"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/builtin"
	"example.com/loomtools/internal/history"
)

// HistoryEntry is a call that changed files or a git repository.
type HistoryEntry struct {
	ID   int       `json:"id"`
	Time time.Time `json:"time"`
	// Name is the tool's, and Command the start of what it ran, if anything.
	Name    string `json:"name"`
	Command string `json:"command,omitempty"`
	// Files lists what a file tool or an undo changed, and of a command's changes
	// those that git would show. Ignored lists the rest of them, with a directory of
	// build output as one.
	Files   []ChangedFile `json:"files"`
	Ignored []ChangedFile `json:"ignored,omitempty"`
	// Git says in short phrases what a repository lost or gained.
	Git []string `json:"git,omitempty"`
	// Outside names the first paths that changed outside the workspace. No undo restores them.
	Outside []string `json:"outside,omitempty"`

	// Toolset is the [Toolset.ID] of its maker, and CallID the id that the call had.
	Toolset string `json:"toolset,omitempty"`
	CallID  string `json:"call_id,omitempty"`
	// Step means that a plain undo stops here, and does not pass over it.
	Step bool `json:"step"`
	// Undone means that an undo has taken all of it back.
	Undone bool `json:"undone"`
	// Undoes lists the entries that an undo took back, whole or in part. For one that
	// went back to before an entry, it holds just that one.
	Undoes []int `json:"undoes,omitempty"`
	// Path is the file or directory that an undo was limited to, if it left the rest of an entry.
	Path string `json:"path,omitempty"`
}

// ChangedFile is a path, relative to the root, and "add", "update" or "delete".
type ChangedFile struct {
	Path   string `json:"path"`
	Action string `json:"action"`
}

func changedFiles(files []history.File) []ChangedFile {
	public := make([]ChangedFile, len(files))
	for i, f := range files {
		public[i] = ChangedFile(f)
	}
	return public
}

func historyEntry(l history.Listed) HistoryEntry {
	e := HistoryEntry{
		ID:      l.ID,
		Time:    l.Time,
		Name:    l.Name,
		Command: l.Detail,
		Files:   changedFiles(l.Files),
		Toolset: l.Toolset,
		CallID:  l.CallID,
		Step:    l.IsStep(),
		Undone:  l.Undone,
		Path:    string(l.Only),
		Undoes:  slices.Concat(l.Undoes, l.Partly),
	}
	if len(l.Ignored) > 0 {
		e.Ignored = changedFiles(l.Ignored)
	}
	if l.To > 0 {
		e.Undoes = []int{l.To}
	}
	for _, lost := range l.GitLost {
		e.Git = append(e.Git, "lost "+lost)
	}
	for _, gained := range l.GitGained {
		e.Git = append(e.Git, "gained "+gained)
	}
	for _, path := range l.Outside {
		e.Outside = append(e.Outside, string(path))
	}
	return e
}

// ID names this toolset in the history, or is empty without one. Its undo tool takes
// back its own calls, and then those of toolsets that had closed before it opened.
// So give each agent a toolset of its own.
func (t *Toolset) ID() string {
	if t.engines.History == nil {
		return ""
	}
	return t.engines.History.ID()
}

func (t *Toolset) withHistory(ctx context.Context, do func(context.Context) error) error {
	return t.whileOpen(ctx, func(ctx context.Context) error {
		if t.engines.History == nil {
			return noHistory()
		}
		return do(ctx)
	})
}

func noHistory() error {
	return fault.New(fault.Unavailable, "The history is turned off by --no-history")
}

// History returns the workspace's recorded calls, oldest first, whichever
// process made them.
func (t *Toolset) History(ctx context.Context) ([]HistoryEntry, error) {
	page, err := t.HistoryPage(ctx, HistoryQuery{})
	if err != nil {
		return []HistoryEntry{}, err
	}
	return page.Entries, nil
}

// HistoryQuery selects a page of the history. The zero value selects all of it.
type HistoryQuery struct {
	// Limit keeps only so many of the newest entries, and Before only those older
	// than that id.
	Limit  int `json:"limit,omitempty"`
	Before int `json:"before,omitempty"`
	// ID selects one entry instead. That may be a command that only made ignored
	// files, which a page leaves out.
	ID int `json:"id,omitempty"`
}

// HistoryPage is a part of the history.
type HistoryPage struct {
	// Entries is oldest first.
	Entries []HistoryEntry `json:"entries"`
	// Next is the Before that fetches the older entries, or 0 if there are none.
	Next int `json:"next,omitempty"`
}

// HistoryPage returns a part of the history. It does not hold up calls that write.
func (t *Toolset) HistoryPage(ctx context.Context, query HistoryQuery) (*HistoryPage, error) {
	page := &HistoryPage{Entries: []HistoryEntry{}}
	err := t.withHistory(ctx, func(ctx context.Context) error {
		if min(query.Limit, query.Before, query.ID) < 0 {
			return fault.New(fault.Invalid, "A limit or an id cannot be negative")
		}
		if query.ID > 0 {
			found, err := t.engines.History.Find(query.ID)
			if err == nil {
				page.Entries = append(page.Entries, historyEntry(found))
			}
			return err
		}
		listed, more, err := t.engines.History.List(ctx, history.Page{Before: query.Before, Limit: query.Limit})
		for _, l := range listed {
			page.Entries = append(page.Entries, historyEntry(l))
		}
		if more {
			page.Next = listed[0].ID
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return page, nil
}

// WriteDiff writes the changes of the entry with e's ID as a unified diff, for a
// person to read. It leaves out ignored files, which may hold secrets.
func (t *Toolset) WriteDiff(ctx context.Context, w io.Writer, e HistoryEntry) error {
	return t.withHistory(ctx, func(ctx context.Context) error {
		if e.ID <= 0 {
			return fault.New(fault.Invalid, "The entry does not come from History")
		}
		return t.engines.History.Diff(ctx, e.ID, w)
	})
}

// DiffOptions select a net change. The zero value selects all since the history began.
type DiffOptions struct {
	// Since and Until are the ids of the first and the last entry to include.
	Since int `json:"since,omitempty"`
	Until int `json:"until,omitempty"`
	// Path limits it to a file or a directory.
	Path string `json:"path,omitempty"`
}

func (o DiffOptions) check() error {
	isReversed := o.Until > 0 && o.Until < o.Since
	if min(o.Since, o.Until) < 0 || isReversed {
		return fault.New(fault.Invalid, "Give the ids of two entries, the earlier first")
	}
	return nil
}

// NetDiff says what a patch holds.
type NetDiff struct {
	Files []ChangedFile `json:"files"`
	// Omitted names the changed files that it lacks: those whose contents are no
	// longer in the history or were an ignored file's, and those in further roots.
	Omitted []string `json:"omitted,omitempty"`
}

// WriteNetDiff writes what calls and undos have changed in all, as a patch that git
// apply takes, binary files included. It leaves out ignored files.
func (t *Toolset) WriteNetDiff(ctx context.Context, w io.Writer, options DiffOptions) (result *NetDiff, err error) {
	err = t.withHistory(ctx, func(ctx context.Context) error {
		if err := options.check(); err != nil {
			return err
		}
		files, omitted, err := t.engines.History.NetDiff(ctx, history.Range(options), w)
		if err == nil {
			result = &NetDiff{Files: changedFiles(files), Omitted: omitted}
		}
		return err
	})
	return result, err
}

// PruneHistory gives back the room that the history takes, and returns how many
// bytes that was. Only the latest small changes to files that git shows can still
// be undone afterwards.
func (t *Toolset) PruneHistory(ctx context.Context) (freed int64, err error) {
	err = t.withHistory(ctx, func(ctx context.Context) error {
		freed, err = t.engines.History.Prune(ctx)
		return err
	})
	return freed, err
}

// UndoOptions select what a person wants undone. Give at most one of Steps, To and ID.
type UndoOptions struct {
	// Steps is how many calls to undo, and 1 if zero.
	Steps int `json:"steps,omitempty"`
	// To, if set, restores the state before that entry, which may be an undo.
	To int `json:"to,omitempty"`
	// Force overwrites what others have changed since.
	Force bool `json:"force,omitempty"`
	// ID, if set, takes back that entry alone, which may be an undo.
	ID int `json:"id,omitempty"`
	// Path limits it to a file or a directory.
	Path string `json:"path,omitempty"`
	// DryRun says what would happen, and changes nothing.
	DryRun bool `json:"dry_run,omitempty"`
}

// UndoResult is what an undo did.
type UndoResult struct {
	Files []ChangedFile `json:"files"`
	// Text says the same, and names what was left or could not be restored.
	Text string `json:"text"`
	// ID is the undo's own entry, or 0 after a dry run. Undid lists the entries that
	// it took back, the latest first.
	ID    int   `json:"id,omitempty"`
	Undid []int `json:"undid,omitempty"`
}

// Undo is the undo tool for a person: it passes no middleware, and takes back any
// toolset's calls. The audit file gets its line.
func (t *Toolset) Undo(ctx context.Context, options UndoOptions) (result *UndoResult, err error) {
	err = t.audited(ctx, "undo", options, func(ctx context.Context) error {
		if t.engines.History == nil {
			return noHistory()
		}
		selectors := []int{options.Steps, options.To, options.ID}
		if slices.Min(selectors) < 0 || options.Steps+options.To+options.ID != slices.Max(selectors) {
			return fault.New(fault.Invalid, "Give either a positive number of steps or an entry's id")
		}
		out, err := builtin.Undo(ctx, &t.engines, history.UndoRequest{
			Steps:   options.Steps,
			ID:      options.ID,
			To:      options.To,
			Path:    options.Path,
			Anyones: true,
			Force:   options.Force,
			DryRun:  options.DryRun,
		})
		if err == nil {
			result = &UndoResult{Files: changedFiles(out.Files), Text: out.Text(), ID: out.ID, Undid: out.Undid}
		}
		return err
	})
	return result, err
}
