package builtin

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/call/args"
	"example.com/loomtools/internal/call/habit"
	"example.com/loomtools/internal/content/notebook"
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

func (writeFileInput) Habits() []args.Habit {
	return []args.Habit{habit.Rename(habit.Path, habit.Of("content", "file_text", "contents"))}
}

type writeFileOutput struct {
	Path    string `json:"path"`
	Bytes   int    `json:"bytes"`
	Created bool   `json:"created"`
	diagnosed
	shown
}

func writeFile(w writer) tool.Tool { return tool.New("write_file", writeFileDescription, w.writeFile) }

func (w writer) writeFile(ctx context.Context, req *tool.Request, in writeFileInput) (*writeFileOutput, error) {
	out := &writeFileOutput{}
	var target workspace.Path
	plan := func(tx *workspace.Tx) error {
		path, old, err := readToChange(tx, in.Path)
		if err != nil {
			return err
		}
		exists := old.Kind != workspace.Absent
		if exists && !in.Overwrite && !w.Seen.All(path.Rel, old.Data) {
			return notSeen(path, old.Data)
		}
		if !in.Overwrite {
			if err := refuseElision(path.Rel, old.Data, in.Content); err != nil {
				return err
			}
			if err := keepNotebook(ctx, path.Rel, old.Data, in.Content); err != nil {
				return err
			}
		}
		data, err := textfile.Replace(old.Data, in.Content, in.Encoding)
		if err != nil {
			return err
		}
		target = path
		*out = writeFileOutput{Path: path.Abs, Bytes: len(data), Created: !exists}
		return tx.Put(path.Rel, old.With(data))
	}
	written, err := w.update(ctx, req, workspace.Write{Name: "write_file", Plan: plan, Source: workspace.FromModel})
	if err != nil {
		return nil, err
	}
	verb := "Replaced"
	if out.Created {
		verb = "Created"
	}
	p := page{notes: written.Notes}
	p.printf("%s %s (%s).", verb, words.Name(target.Rel), words.Size(int64(out.Bytes)))
	p.noteRealName(target)
	out.shown = p.shown()
	out.diagnosed = w.diagnose(ctx, req, written, &out.shown)
	return out, nil
}

func notSeen(path workspace.Path, data []byte) error {
	hint := "Read it first, change it with edit_file, or pass overwrite=true."
	if codec, _ := textfile.Detect(data, ""); codec.IsBinary(data) { // only a label can be refused
		hint = "It is binary. To replace it, pass overwrite=true."
	}
	return fault.New(fault.Conflict, "%s exists, and you have not seen all that it holds now", path.Abs).
		WithHint("%s", hint)
}

// keepNotebook keeps a model from writing a notebook back as read_file showed it, as cells.
func keepNotebook(ctx context.Context, name string, old []byte, content string) error {
	const bom = "\ufeff"
	if !notebook.Named(name) || json.Valid([]byte(strings.TrimPrefix(content, bom))) {
		return nil
	}
	text, _ := textfile.Readable(old)
	if _, err := notebook.Parse(ctx, bytes.TrimPrefix(text, []byte(bom))); err != nil {
		return ctx.Err() // it was no notebook before either
	}
	return fault.New(fault.Invalid, "content is not JSON, so %s would no longer be a notebook", words.Name(name)).
		WithHint("Change its cells with edit_file, or send the whole JSON. If that text is meant, pass overwrite=true.")
}
