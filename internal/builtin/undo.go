package builtin

import (
	"context"
	"strconv"
	"strings"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/history"
	"example.com/loomtools/sandbox"
	"example.com/loomtools/tool"
)

func undoDescription(reach Reach) string {
	coverage := "with ignored files and git's state"
	if reach.Mode == sandbox.Off {
		coverage = "except build output and large ignored files"
	}
	return "Take back what your last changing call did in the workspace, bash included, " + coverage +
		". It says what it could not restore. Calling it again goes further back." +
		" It passes over calls that only built, or added to git."
}

type undoInput struct {
	Steps  int    `json:"steps,omitempty" min:"0" default:"1" jsonschema:"Calls to undo. Default 1"`
	Force  bool   `json:"force,omitempty" jsonschema:"Also overwrite what others changed since"`
	ID     int    `json:"id,omitempty" min:"0" jsonschema:"That history entry alone"`
	Path   string `json:"path,omitempty" jsonschema:"Only this file or directory"`
	DryRun bool   `json:"dry_run,omitempty"`
}

// UndoOutput is the result of an undo.
type UndoOutput struct {
	Files []history.File `json:"files"`
	// ID is the undo's own entry, and Undid lists those that it took back.
	ID    int   `json:"id,omitempty"`
	Undid []int `json:"undid,omitempty"`
	diagnosed
	shown

	written workspace.Written
}

func undo(w writer) tool.Tool { return tool.New("undo", undoDescription(w.Reach), w.undo) }

func (w writer) undo(ctx context.Context, req *tool.Request, in undoInput) (*UndoOutput, error) {
	if in.ID > 0 && in.Steps > 1 {
		return nil, fault.New(fault.Invalid, "Give either id or steps")
	}
	out, err := Undo(ctx, w.Engines, history.UndoRequest{
		Steps:   in.Steps,
		ID:      in.ID,
		Path:    in.Path,
		Force:   in.Force,
		DryRun:  in.DryRun,
		CallID:  req.Call.ID,
		Approve: w.approval(ctx, req),
	})
	if err != nil {
		return nil, err
	}
	out.diagnosed = w.diagnose(ctx, req, out.written, &out.shown)
	return out, nil
}

// Undo is the tool's work, which a person can ask for too.
func Undo(ctx context.Context, e *Engines, request history.UndoRequest) (*UndoOutput, error) {
	done, err := e.History.Undo(ctx, request)
	if err != nil {
		return nil, err
	}
	out := &UndoOutput{Files: done.Entry.Files(), ID: done.Entry.ID, Undid: done.IDs, written: done.Written}
	p := page{notes: done.Notes}
	p.printf("%s", describeUndo(done, out.Files, request.DryRun))
	if request.ID+request.To == 0 && len(done.Calls) < request.Steps && !done.Stopped {
		p.note("The history went back only %s.", words.Count(len(done.Calls), "call"))
	}
	out.shown = p.shown()
	return out, nil
}

func describeUndo(done *history.Undone, files []history.File, dryRun bool) string {
	verb, restored, nothing := "Undid", "restored ", "nothing was restored"
	verbs := map[string]string{"add": "brought back", "update": "restored", "delete": "removed"}
	if dryRun {
		verb, restored, nothing = "Would undo", "restore ", "no file would change"
		verbs = map[string]string{"add": "bring back", "update": "restore", "delete": "remove"}
	}
	var parts []string
	if len(files) > 0 {
		parts = append(parts, describeFiles(files, 40, verbs))
	}
	if len(done.Besides) > 0 {
		parts = append(parts, restored+strings.Join(done.Besides, " and "))
	}
	if len(parts) == 0 {
		parts = []string{nothing}
		// When all was left as it is, "Undid" would promise too much.
		if len(done.Notes) > 0 && !dryRun {
			verb = "Stepped back over"
		}
	}
	calls := words.List(done.Calls, 10)
	if dryRun && len(done.IDs) == 1 {
		calls += " (id " + strconv.Itoa(done.IDs[0]) + ")"
	}
	return verb + " " + calls + ": " + strings.Join(parts, "; ") + "."
}
