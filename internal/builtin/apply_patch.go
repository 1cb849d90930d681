package builtin

import (
	"context"
	"strings"
	"syscall"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/call/args"
	"example.com/loomtools/internal/call/habit"
	"example.com/loomtools/internal/edit/match"
	"example.com/loomtools/internal/edit/patch"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/tool"
)

const applyPatchDescription = `Change several files at once, all or none. Takes a unified diff, or:
*** Begin Patch
*** Add File: new.txt
+line
*** Update File: a.py
*** Move to: b.py
@@ def greet():
 context
-old
+new
*** Delete File: old.txt
*** End Patch
Move to is optional, as is the line after @@ (one above the change). Each chunk must fit one place.`

type applyPatchInput struct {
	Patch  string `json:"patch"`
	DryRun bool   `json:"dry_run,omitempty" jsonschema:"Only show the diff"`
	Cwd    string `json:"cwd,omitempty" unlisted:"true"`
}

func (applyPatchInput) Habits() []args.Habit {
	return []args.Habit{habit.Rename(habit.Patch, habit.Of("patch", "patchText", "diff"), habit.Cwd), habit.Ignore("explanation")}
}

type applyPatchOutput struct {
	Files []patchedFile `json:"files"`
	Diff  string        `json:"diff"`
	diagnosed
	shown
}

type patchedFile struct {
	Path   string       `json:"path"`
	Action patch.Action `json:"action"`
	From   string       `json:"from,omitempty"`

	rung   match.Rung
	source workspace.Path
}

func applyPatch(w writer) tool.Tool {
	return tool.New("apply_patch", applyPatchDescription, w.applyPatch)
}

func (w writer) applyPatch(ctx context.Context, req *tool.Request, in applyPatchInput) (*applyPatchOutput, error) {
	parsed, err := patch.Parse(in.Patch)
	if err != nil {
		return nil, err
	}
	out := &applyPatchOutput{Files: make([]patchedFile, len(parsed))}
	var dir string
	if in.Cwd != "" {
		dir, err = w.workingDir(in.Cwd)
		if err != nil {
			return nil, err
		}
	}
	var names *patchNames
	call := callKey(req)
	plan := func(tx *workspace.Tx) error {
		names = &patchNames{tx: tx, dir: dir}
		files := names.resolve(ctx, parsed)
		for i := range files {
			done, err := w.patchFile(ctx, tx, &files[i], call)
			if err != nil {
				return sayNothingChanged(err, len(files))
			}
			out.Files[i] = done
		}
		out.Diff = tx.Diff()
		return nil
	}
	write := workspace.Write{Name: "apply_patch", Plan: plan, DryRun: in.DryRun, Source: workspace.FromEdits}
	written, err := w.update(ctx, req, write)
	if err != nil {
		return nil, err
	}
	p := out.describe(in.DryRun, bodyRoom(req, 1000))
	p.noteAll(names.notes)
	p.noteAll(written.Notes)
	out.shown = p.shown()
	out.diagnosed = w.diagnose(ctx, req, written, &out.shown)
	return out, nil
}

// sayNothingChanged keeps a model from thinking that the files before the one that
// failed were patched.
func sayNothingChanged(err error, files int) error {
	failure := *fault.From(err)
	if files == 1 || failure.Kind == fault.IO {
		return err
	}
	failure.Hint = strings.TrimSpace("No file was changed. " + failure.Hint)
	return &failure
}

func (out *applyPatchOutput) describe(dryRun bool, room int) *page {
	p := &page{}
	var lines []string
	showDiff := dryRun
	for _, f := range out.Files {
		line := string(f.Action) + " " + words.Name(f.Path)
		if f.From != "" {
			line += " (from " + words.Name(f.From) + ")"
		}
		lines = append(lines, line)
		if f.rung != match.Exact && len(p.notes) < 10 {
			p.note("%s matched only with %s forgiven.", words.Name(f.Path), f.rung)
		}
		if len(p.notes) < 10 {
			p.noteRealName(f.source)
		}
		showDiff = showDiff || f.rung >= match.Indentation
	}
	if out.Diff == "" {
		p.note("No file differs: the patch's new lines are the same as the old.")
	}
	if dryRun {
		p.printf("Dry run: nothing was written. It would ")
	} else {
		p.printf("Applied: ")
	}
	p.printf("%s.\n", words.List(lines, 100))
	if showDiff {
		p.addDiff(out.Diff, room)
	}
	return p
}

func (w writer) patchFile(
	ctx context.Context, tx *workspace.Tx, f *patch.File, call uint64,
) (done patchedFile, err error) {
	// Deleting or moving a symlink concerns the link, and changing it its target.
	follow := f.Action == patch.Update && !f.Symlink
	source, err := resolveFile(tx, f.Source(), follow)
	if err != nil {
		return done, err
	}
	node, err := w.readPatchSource(tx, source, f)
	if err != nil {
		return done, err
	}
	data, rung, err := f.Apply(ctx, node.Data)
	if err == nil && f.Action == patch.Update {
		err = w.repeats.check(call, source.Rel, node.Data, data, rung)
	}
	if err != nil {
		return done, fault.Prefix(source.Rel, err)
	}
	done = patchedFile{Path: source.Rel, Action: f.Action, rung: rung, source: source}
	if f.Action == patch.Delete {
		return done, tx.Put(source.Rel, workspace.Node{})
	}
	if f.Action == patch.Move {
		done.From = source.Rel
		if err := tx.Put(source.Rel, workspace.Node{}); err != nil {
			return done, err
		}
	}
	target := source
	if f.From != "" { // only now, since the source may have stood in the way
		target, err = resolveFile(tx, f.Path, follow)
		if err != nil {
			return done, err
		}
		done.Path = target.Rel
	}
	if f.Action != patch.Update {
		if err := checkVacant(tx, target); err != nil {
			return done, err
		}
	}
	return done, tx.Put(target.Rel, withPatchedMode(node.With(data), f))
}

// readPatchSource returns what the patch starts from, which is nothing for a new file.
func (w writer) readPatchSource(tx *workspace.Tx, source workspace.Path, f *patch.File) (workspace.Node, error) {
	if f.Action == patch.Add && f.From == "" {
		return workspace.Node{}, nil
	}
	node, err := tx.Read(source)
	switch {
	case err != nil:
		return node, err
	case node.Kind == workspace.Absent:
		return node, w.Workspace.Explain(source, syscall.ENOENT)
	case node.Kind == workspace.Symlink && !f.Symlink && f.ChangesContents():
		return node, fault.New(fault.Invalid, "%s is a symlink", source.Rel).
			WithHint("Change its target, and move or delete the link, separately.")
	}
	return node, nil
}

// checkVacant lets a directory pass: the patch may yet empty it, and the
// transaction checks that.
func checkVacant(tx *workspace.Tx, target workspace.Path) error {
	there, err := tx.Stat(target.Rel)
	if err == nil && there.IsLeaf() {
		return fault.New(fault.Conflict, "%s already exists", target.Abs).
			WithHint("Update it, or delete it earlier in the patch.")
	}
	return err
}

func withPatchedMode(node workspace.Node, f *patch.File) workspace.Node {
	switch {
	case f.Symlink:
		node.Kind = workspace.Symlink
	case f.Executable != nil:
		node.Mode &^= 0o111
		if *f.Executable { // by whoever may read it
			node.Mode |= (node.Mode & 0o444) >> 2
		}
	}
	return node
}
