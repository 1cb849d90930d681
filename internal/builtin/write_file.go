package builtin

import (
	"context"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/content/textfile"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/tool"
)

const writeFileDescription = `Create a file and its directories, or replace one that you have read in full. To change part of a file, use edit_file.`

type writeFileInput struct {
	Path      string `json:"path"`
	Content   string `json:"content"`
	Overwrite bool   `json:"overwrite,omitempty" jsonschema:"Replace a file even if you have not read it"`
	Encoding  string `json:"encoding,omitempty" jsonschema:"As for read_file"`
}

type writeFileOutput struct {
	Path    string `json:"path"`
	Bytes   int    `json:"bytes"`
	Created bool   `json:"created"`
	shown
}

func writeFile(e *Engines) tool.Tool {
	return tool.New("write_file", writeFileDescription, func(ctx context.Context, _ *tool.Request, in writeFileInput) (*writeFileOutput, error) {
		var path workspace.Path
		var old workspace.Node
		var data []byte
		notes, err := e.Workspace.Update(ctx, "write_file", func(tx *workspace.Tx) (err error) {
			if path, err = resolveFile(tx, in.Path, true); err != nil {
				return err
			}
			if old, err = tx.Read(path); err != nil {
				return err
			}
			if old.Kind != workspace.Absent && !in.Overwrite && !e.Seen.All(path.Rel, old.Data) {
				hint := "Read it first, change it with edit_file, or pass overwrite=true."
				if codec, _ := textfile.Detect(old.Data, ""); codec.IsBinary(old.Data) { // only a label can be refused
					hint = "It is binary. To replace it, pass overwrite=true."
				}
				return fault.New(fault.Conflict, "%s exists, and you have not seen all that it holds now", path.Abs).WithHint("%s", hint)
			}
			if data, err = textfile.Replace(old.Data, in.Content, in.Encoding); err != nil {
				return err
			}
			return tx.Put(path.Rel, old.With(data))
		})
		if err != nil {
			return nil, err
		}
		e.Seen.Wrote(path.Rel, data)
		out := &writeFileOutput{Path: path.Abs, Bytes: len(data), Created: old.Kind == workspace.Absent}
		verb := "Replaced"
		if out.Created {
			verb = "Created"
		}
		p := page{notes: notes}
		p.printf("%s %s (%s).", verb, displayPath(path.Rel), words.Size(int64(len(data))))
		out.shown = p.shown()
		return out, nil
	})
}
