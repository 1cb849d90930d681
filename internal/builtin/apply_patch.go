package builtin

import (
	"cmp"
	"context"
	"strings"
	"syscall"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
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
}

type applyPatchOutput struct {
	Files []patchedFile `json:"files"`
	Diff  string        `json:"diff"`
	shown
}

type patchedFile struct {
	Path   string       `json:"path"`
	Action patch.Action `json:"action"`
	From   string       `json:"from,omitempty"`

	rung          match.Rung
	before, after []byte
}

func applyPatch(e *Engines) tool.Tool {
	return tool.New("apply_patch", applyPatchDescription, func(ctx context.Context, req *tool.Request, in applyPatchInput) (*applyPatchOutput, error) {
		files, err := patch.Parse(in.Patch)
		if err != nil {
			return nil, err
		}
		out := &applyPatchOutput{Files: make([]patchedFile, len(files))}
		notes, err := e.Workspace.Update(ctx, "apply_patch", func(tx *workspace.Tx) (err error) {
			tx.DryRun = in.DryRun
			for i := range files {
				if out.Files[i], err = patchFile(ctx, e, tx, &files[i]); err != nil {
					if failure := *fault.From(err); len(files) > 1 && failure.Kind != fault.IO {
						failure.Hint = strings.TrimSpace("No file was changed. " + failure.Hint)
						return &failure
					}
					return err
				}
			}
			out.Diff = tx.Diff()
			return nil
		})
		if err != nil {
			return nil, err
		}
		var p page
		var lines []string
		showDiff := in.DryRun
		for i, f := range out.Files {
			if lines = append(lines, string(f.Action)+" "+displayPath(f.Path)); f.From != "" {
				lines[i] += " (from " + displayPath(f.From) + ")"
			}
			if f.rung != match.Exact && len(p.notes) < 10 {
				p.note("%s matched only with %s forgiven.", displayPath(f.Path), f.rung)
			}
			if showDiff = showDiff || f.rung >= match.Indentation; !in.DryRun && f.Action == patch.Update {
				e.Seen.Changed(f.Path, f.before, f.after)
			}
			out.Files[i].before, out.Files[i].after = nil, nil
		}
		if out.Diff == "" {
			p.note("No file differs: the patch's new lines are the same as the old.")
		}
		if in.DryRun {
			p.printf("Dry run: nothing was written. It would ")
		} else {
			p.printf("Applied: ")
		}
		if p.printf("%s.\n", words.List(lines, 100)); showDiff {
			p.addDiff(out.Diff, bodyRoom(req, 1000))
		}
		p.noteAll(notes)
		out.shown = p.shown()
		return out, nil
	})
}

func patchFile(ctx context.Context, e *Engines, tx *workspace.Tx, f *patch.File) (done patchedFile, err error) {
	// Deleting or moving a symlink concerns the link, and changing it its target.
	follow := f.Action == patch.Update && !f.Symlink
	source, err := resolveFile(tx, cmp.Or(f.From, f.Path), follow)
	if err != nil {
		return done, err
	}
	done = patchedFile{Path: source.Rel, Action: f.Action}
	var node workspace.Node
	if f.Action != patch.Add || f.From != "" {
		if node, err = tx.Read(source); err != nil {
			return done, err
		}
		if node.Kind == workspace.Absent {
			return done, e.Workspace.Explain(source, syscall.ENOENT)
		}
		if node.Kind == workspace.Symlink && !f.Symlink && len(f.Chunks) > 0 {
			return done, fault.New(fault.Invalid, "%s is a symlink", source.Rel).WithHint("Change its target, and move or delete the link, separately.")
		}
	}
	done.before = node.Data
	if done.after, done.rung, err = f.Apply(ctx, node.Data); err != nil {
		return done, fault.Prefix(source.Rel, err)
	}
	if f.Action == patch.Delete {
		return done, tx.Put(source.Rel, workspace.Node{})
	}
	if f.Action == patch.Move {
		if done.From, err = source.Rel, tx.Put(source.Rel, workspace.Node{}); err != nil {
			return done, err
		}
	}
	target := source
	if f.From != "" { // only now, since the source may have stood in the way
		if target, err = resolveFile(tx, f.Path, follow); err != nil {
			return done, err
		}
		done.Path = target.Rel
	}
	if f.Action != patch.Update {
		// A directory may yet be emptied by this patch; the transaction checks.
		if there, err := tx.Stat(target.Rel); err != nil {
			return done, err
		} else if there.Kind != workspace.Absent && there.Kind != workspace.Dir {
			return done, fault.New(fault.Conflict, "%s already exists", target.Abs).WithHint("Update it, or delete it earlier in the patch.")
		}
	}
	if node = node.With(done.after); f.Symlink {
		node.Kind = workspace.Symlink
	} else if f.Executable != nil {
		if node.Mode &^= 0o111; *f.Executable {
			node.Mode |= node.Mode & 0o444 >> 2
		}
	}
	return done, tx.Put(target.Rel, node)
}
