package loomtools

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/builtin"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/tool"
)

// Approval is a call that waits for [Options.Approve].
//
// A call to a built-in tool that writes files, such as edit_file or undo, is put
// forward once its change is worked out. So one that fails before then is not, and
// nor is a dry run. If the files change while it waits, it is put forward again.
type Approval struct {
	ID, Name string
	// Arguments are checked and repaired, as the tool will get them.
	Arguments json.RawMessage
	ReadOnly  bool
	// Diff shows what such a tool will write, as a unified diff. It is for a person
	// to read: it is cut at 1 MiB, and shows nothing of a binary file.
	Diff string
	// Files lists every file and link that it will add, update or delete, sorted by
	// path. A move is a deletion and an addition. Write rules against this list.
	Files []ChangedFile
}

// approving asks about the calls that do not go down the write path.
func (t *Toolset) approving(next tool.Handler) tool.Handler {
	return func(ctx context.Context, req *tool.Request) (*tool.Result, error) {
		refused := req.Call.Err != nil
		asksItself := t.isWriter(req.Definition.Name)
		if !refused && !asksItself {
			if err := t.approve(ctx, req, workspace.Proposal{}); err != nil {
				return nil, err
			}
		}
		return next(ctx, req)
	}
}

// approver is what the tools that write files ask, or nil.
func (t *Toolset) approver() builtin.Approver {
	if t.options.Approve == nil {
		return nil
	}
	return t.approve
}

func (t *Toolset) approve(ctx context.Context, req *tool.Request, proposal workspace.Proposal) error {
	err := t.options.Approve(ctx, Approval{
		ID:        req.Call.ID,
		Name:      req.Definition.Name,
		Arguments: slices.Clone(req.Arguments),
		ReadOnly:  isPlainRead(req.Definition),
		Diff:      proposal.Diff,
		Files:     proposedFiles(proposal.Changes),
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if _, classified := errors.AsType[*tool.Error](err); err == nil || classified {
		return err
	}
	return fault.New(fault.Denied, "The call was not approved: %w", err).
		WithHint("Do not repeat it. Try another way, or ask the user.")
}

func proposedFiles(changes []workspace.Change) (files []ChangedFile) {
	for _, c := range changes {
		switch was, is := c.Before.IsLeaf(), c.After.IsLeaf(); {
		case was && is:
			files = append(files, ChangedFile{Path: c.Path, Action: "update"})
		case was:
			files = append(files, ChangedFile{Path: c.Path, Action: "delete"})
		case is:
			files = append(files, ChangedFile{Path: c.Path, Action: "add"})
		}
	}
	return files
}
