package builtin

import (
	"context"
	"errors"

	"example.com/loomtools/internal/call/budget"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/tool"
)

// Accounting is middleware that keeps writes within the memory budget: what a call has
// planned counts until it ends, and a large diff until its reply is written.
func Accounting(next tool.Handler) tool.Handler {
	return func(ctx context.Context, req *tool.Request) (*tool.Result, error) {
		ctx, account := budget.Writes.Open(ctx)
		defer account.Owe(0)
		result, err := next(ctx, req)
		if err != nil || budget.TextOnly(ctx) {
			return result, err
		}
		const copies = 3 // as text, and twice as JSON
		// The files have changed by now, so a cancelled call gets its result all the same.
		if giveBack, err := budget.Results.Take(ctx, copies*int64(len(diffIn(result.Value)))); err == nil {
			giveBack()
		}
		return result, nil
	}
}

func diffIn(value any) string {
	switch out := value.(type) {
	case *editFileOutput:
		return out.Diff
	case *applyPatchOutput:
		return out.Diff
	case *renameOutput:
		return out.Diff
	}
	return ""
}

var errOverdrawn = errors.New("other writes hold all the memory")

// updateOnCredit plans a write only while the others leave memory for it. It waits with
// the workspace unlocked, since they may need the lock to finish.
func updateOnCredit(ctx context.Context, ws *workspace.Workspace, write workspace.Write) (workspace.Written, error) {
	account := budget.AccountOf(ctx)
	plan := write.Plan
	var repaid <-chan struct{}
	admitted := false
	write.Plan = func(tx *workspace.Tx) error {
		// A write that is planned again holds its memory already.
		repaid = budget.Writes.Overdrawn()
		if repaid != nil && !admitted {
			return errOverdrawn
		}
		admitted = true
		err := plan(tx)
		account.Owe(tx.Size())
		return err
	}
	for {
		written, err := ws.Update(ctx, write)
		if !errors.Is(err, errOverdrawn) {
			return written, err
		}
		select {
		case <-repaid:
		case <-ctx.Done():
			return written, ctx.Err()
		}
	}
}
