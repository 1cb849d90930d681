package builtin

import (
	"context"
	"strings"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/tool"
)

// Approver decides whether a request may make the change that it has worked out.
type Approver func(context.Context, *tool.Request, workspace.Proposal) error

// writer is what the tools that change files work with. The approver is part of
// the tool and gets the request, so no middleware can come between them.
type writer struct {
	*Engines
	approver Approver // nil approves everything
}

// approval returns the question that the write path asks for a request.
func (w writer) approval(ctx context.Context, req *tool.Request) func(workspace.Proposal) error {
	if w.approver == nil {
		return nil
	}
	return func(proposal workspace.Proposal) error { return w.approver(ctx, req, proposal) }
}

// update sends a tool's write down the write path.
func (w writer) update(ctx context.Context, req *tool.Request, write workspace.Write) (workspace.Written, error) {
	write.CallID = req.Call.ID
	write.Approve = w.approval(ctx, req)
	// A call is held as it came, as its arguments, and decoded. Only a large one matters.
	const copies, large = 3, 1 << 20
	if size := int64(len(req.Call.Arguments)); size > large {
		write.Held = copies * size
	}
	write.Committing = w.Code.Expect
	return updateOnCredit(ctx, w.Workspace, write)
}

// resolveFile resolves a path that a file is to be written at.
func resolveFile(tx *workspace.Tx, name string, follow bool) (workspace.Path, error) {
	path, err := tx.Resolve(name, follow)
	spelledAsDir := strings.HasSuffix(name, "/") || strings.HasSuffix(name, "/.")
	if err == nil && spelledAsDir && path.Kind != workspace.Dir {
		return path, fault.New(fault.Invalid, "%s names a directory", name).
			WithHint("Give a file's path; its directories are created.")
	}
	return path, err
}

// readToChange resolves a file's name and reads what is there, if anything.
func readToChange(tx *workspace.Tx, name string) (workspace.Path, workspace.Node, error) {
	path, err := resolveFile(tx, name, true)
	if err != nil {
		return path, workspace.Node{}, err
	}
	old, err := tx.Read(path)
	return path, old, err
}
