package builtin

import (
	"context"

	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/history"
	"example.com/loomtools/tool"
)

const undoDescription = `Restore the files that your last changing calls altered, bash included. Calling it again goes further back. It does not restore .git, or ignored files that a command changed, and skips calls that changed nothing else.`

type undoInput struct {
	Steps int  `json:"steps,omitempty" min:"0" default:"1" jsonschema:"Calls to undo. Default 1"`
	Force bool `json:"force,omitempty" jsonschema:"Also overwrite what others changed since"`
}

// UndoOutput is the result of an undo.
type UndoOutput struct {
	Files []history.File `json:"files"`
	shown
}

func undo(w writer) tool.Tool { return tool.New("undo", undoDescription, w.undo) }

func (w writer) undo(ctx context.Context, req *tool.Request, in undoInput) (*UndoOutput, error) {
	return Undo(ctx, w.Engines, history.UndoRequest{Steps: in.Steps, Force: in.Force, Approve: w.approval(ctx, req)})
}

// Undo is the tool's work, for callers that name an entry instead of steps.
func Undo(ctx context.Context, e *Engines, request history.UndoRequest) (*UndoOutput, error) {
	done, err := e.History.Undo(ctx, request)
	if err != nil {
		return nil, err
	}
	out := &UndoOutput{Files: done.Entry.Files()}
	p := page{notes: done.Notes}
	verbs := map[string]string{"add": "brought back", "update": "restored", "delete": "removed"}
	changes := describeFiles(out.Files, 40, verbs)
	if changes == "" {
		changes = "no file was changed"
	}
	// When all was left as it is, "Undid" would promise too much.
	verb := "Undid"
	if len(out.Files) == 0 && len(done.Notes) > 0 {
		verb = "Stepped back over"
	}
	p.printf("%s %s: %s.", verb, words.List(done.Calls, 10), changes)
	if len(done.Calls) < request.Steps {
		p.note("The history went back only %s.", words.Count(len(done.Calls), "call"))
	}
	out.shown = p.shown()
	return out, nil
}
