package builtin

import (
	"context"

	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/call/args"
	"example.com/loomtools/internal/call/habit"
	"example.com/loomtools/internal/code"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/history"
	"example.com/loomtools/tool"
)

const renameDescription = `Rename a symbol and the uses that its language server finds, all or none. It lists the files that still have the old name. Not for files.`

type renameInput struct {
	Symbol  string `json:"symbol" jsonschema:"As for code, with path and line"`
	NewName string `json:"new_name"`
	Path    string `json:"path,omitempty"`
	Line    int    `json:"line,omitempty" min:"0"`
	DryRun  bool   `json:"dry_run,omitempty" jsonschema:"Only show the diff"`
}

func (renameInput) Habits() []args.Habit {
	return []args.Habit{habit.Rename(habit.Path)}
}

type renameOutput struct {
	Files []history.File `json:"files"`
	Diff  string         `json:"diff"`
	diagnosed
	shown
}

func rename(w writer) tool.Tool { return tool.New("rename", renameDescription, w.rename) }

func (w writer) rename(ctx context.Context, req *tool.Request, in renameInput) (*renameOutput, error) {
	scope, err := w.scope(in.Path)
	if err != nil {
		return nil, err
	}
	renaming, err := w.Code.Rename(ctx, code.Query{Symbol: in.Symbol, Scope: scope, Line: in.Line}, in.NewName)
	if err != nil {
		return nil, err
	}
	out := &renameOutput{}
	plan := func(tx *workspace.Tx) error {
		if err := renaming.Plan(tx); err != nil {
			return err
		}
		out.Diff = tx.Diff()
		return nil
	}
	write := workspace.Write{Name: "rename", Plan: plan, DryRun: in.DryRun, Source: workspace.FromEdits}
	written, err := w.update(ctx, req, write)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, path := range renaming.Paths() {
		out.Files = append(out.Files, history.File{Path: path, Action: "update"})
		names = append(names, words.Name(path))
	}
	p := page{notes: written.Notes}
	verb := "Renamed"
	if in.DryRun {
		verb = "Dry run: nothing was written. It would rename"
	}
	p.printf("%s %s to %s in %s: %s.\n",
		verb, renaming.Symbol, in.NewName, words.Count(renaming.Places, "place"), words.List(names, 30))
	if len(renaming.Left) > 0 {
		var left []string
		for _, path := range renaming.Left {
			left = append(left, words.Name(path))
		}
		p.note("The old name also stands in %s, unchanged: as another symbol, in text, or in a use that the server missed.",
			words.List(left, 5))
	}
	if in.DryRun {
		p.addDiff(out.Diff, bodyRoom(req, 1000))
	}
	out.shown = p.shown()
	out.diagnosed = w.diagnose(ctx, req, written, &out.shown)
	return out, nil
}
