package builtin

import (
	"bytes"
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"syscall"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/call/args"
	"example.com/loomtools/internal/call/habit"
	"example.com/loomtools/internal/content/notebook"
	"example.com/loomtools/internal/content/textfile"
	"example.com/loomtools/internal/edit/cells"
	"example.com/loomtools/internal/edit/diff"
	"example.com/loomtools/internal/edit/match"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/tool"
)

const editFileDescription = `Replace text in a file. Edits apply in order, all or none. Copy old_str from the file, with enough lines to be unique. An empty old_str appends, creating the file if need be. Line endings and encoding are kept. No need to read the file again afterwards.`

type editFileInput struct {
	Path  string `json:"path"`
	Edits []struct {
		Old   string `json:"old_str"`
		New   string `json:"new_str"`
		All   bool   `json:"replace_all,omitempty" jsonschema:"Replace every occurrence"`
		After *int   `json:"insert_line,omitempty" min:"0" unlisted:"true"`
	} `json:"edits"`
	DryRun   bool   `json:"dry_run,omitempty" jsonschema:"Only show the diff"`
	Encoding string `json:"encoding,omitempty" jsonschema:"As for read_file"`
}

func (editFileInput) Habits() []args.Habit {
	return []args.Habit{
		habit.Ignore("instruction", "explanation", "description"),
		habit.On("expected_replacements", onlyOneExpected),
		habit.Rename(habit.Path, habit.OldStr, habit.NewStr, habit.ReplaceAll, allowMultiple, habit.Of("dry_run", "dryRun")),
		habit.Gather("edits", habit.OldStr, habit.NewStr, habit.ReplaceAll, allowMultiple),
	}
}

var allowMultiple = habit.Of("replace_all", "allow_multiple")

// onlyOneExpected refuses any other count, since replace_all would not hold the edit to it.
func onlyOneExpected(_ *args.Object, count json.RawMessage) error {
	if n, _ := habit.Number(count); n != 1 {
		return args.Refuse("expected_replacements can only be 1").WithHint("To replace every occurrence, use replace_all.")
	}
	return nil
}

type editFileOutput struct {
	Path          string   `json:"path"`
	EditsApplied  int      `json:"edits_applied"`
	OriginalBytes int      `json:"original_bytes"`
	NewBytes      int      `json:"new_bytes"`
	Diff          string   `json:"diff"`
	Matches       []string `json:"matches"`
	diagnosed
	shown
}

func editFile(w writer) tool.Tool { return tool.New("edit_file", editFileDescription, w.editFile) }

func (w writer) editFile(ctx context.Context, req *tool.Request, in editFileInput) (*editFileOutput, error) {
	if len(in.Edits) == 0 {
		return nil, fault.New(fault.Invalid, "edits is empty").WithHint("Give at least one {old_str, new_str}.")
	}
	var edit *fileEdit
	plan := func(tx *workspace.Tx) error {
		path, old, err := readToChange(tx, in.Path)
		if err != nil {
			return err
		}
		if old.Kind == workspace.Absent && (in.Edits[0].Old != "" || in.Edits[0].After != nil) {
			return w.Workspace.Explain(path, syscall.ENOENT)
		}
		edit = &fileEdit{editFileInput: in, path: path, old: old}
		if err := edit.apply(ctx); err != nil {
			return err
		}
		if err := w.repeats.check(callKey(req), path.Rel, old.Data, edit.data, edit.loosest()); err != nil {
			return err
		}
		return tx.Put(path.Rel, old.With(edit.data))
	}
	write := workspace.Write{Name: "edit_file", Plan: plan, DryRun: in.DryRun, Source: workspace.FromEdits}
	written, err := w.update(ctx, req, write)
	if err != nil {
		return nil, err
	}
	out := edit.describe(written.Notes, bodyRoom(req, 1000))
	out.diagnosed = w.diagnose(ctx, req, written, &out.shown)
	return out, nil
}

// fileEdit is one attempt at a call.
type fileEdit struct {
	editFileInput
	path    workspace.Path
	old     workspace.Node
	data    []byte
	diff    string
	reports []cells.Report
}

func (f *fileEdit) apply(ctx context.Context) error {
	codec, err := textfile.Detect(f.old.Data, f.Encoding)
	if err != nil {
		return err
	}
	edits := make([]match.Edit, len(f.Edits))
	var added strings.Builder
	for i, edit := range f.Edits {
		edits[i] = match.Edit(edit)
		added.WriteString(edit.New)
	}
	if err := codec.CheckAddition(f.old.Data, added.String()); err != nil {
		return err
	}
	before, err := codec.Decode(f.old.Data)
	if err != nil {
		return err
	}
	after, err := f.change(ctx, before, edits)
	if err != nil {
		return err
	}
	switch name := f.path.Rel; {
	case f.old.Kind == workspace.Absent:
		f.diff = diff.Texts("", name, nil, after)
		f.data, err = textfile.Replace(nil, string(after), f.Encoding)
	case codec.IsUTF8(): // the diff shows a BOM, as git's does
		f.data, err = codec.Encode(after)
		f.diff = diff.Texts(name, name, f.old.Data, f.data)
	default:
		f.diff = diff.Texts(name, name, before, after)
		f.data, err = codec.EncodeOver(before, after)
	}
	return err
}

func (f *fileEdit) loosest() (rung match.Rung) {
	for _, r := range f.reports {
		rung = max(rung, r.Rung)
	}
	return rung
}

// change makes the edits to the file's text: in its cells, if it is a notebook.
func (f *fileEdit) change(ctx context.Context, text []byte, edits []match.Edit) (changed []byte, err error) {
	// UTF-8 can be half as long again as the file's own encoding.
	limit := workspace.MaxFileSize + max(0, len(text)-len(f.old.Data))
	if notebook.Named(f.path.Rel) {
		// A notebook that is new, or that an editor has just created, is an empty file.
		if len(bytes.TrimSpace(text)) == 0 && cells.Appends(edits[0]) {
			text = []byte(notebook.Blank)
		}
		if book, err := notebook.Parse(ctx, text); err == nil {
			changed, f.reports, err = cells.Apply(ctx, book, text, edits, limit)
			return changed, err
		}
	}
	changed, reports, err := match.Apply(ctx, text, edits, limit)
	for _, report := range reports {
		f.reports = append(f.reports, cells.Report{Report: report})
	}
	return changed, err
}

// describePlace says where an edit was made.
func describePlace(r cells.Report) string {
	place := "line " + strconv.Itoa(r.Line)
	if r.Cell > 0 {
		place += " of cell " + strconv.Itoa(r.Cell)
	}
	if r.Count > 1 {
		place = strconv.Itoa(r.Count) + " occurrences from " + place
	}
	if r.Added > 0 {
		place += " (" + words.Count(r.Added, "new cell") + ")"
	}
	return place
}

func (f *fileEdit) describe(notes []string, room int) *editFileOutput {
	out := &editFileOutput{
		Path:          f.path.Abs,
		EditsApplied:  len(f.reports),
		OriginalBytes: len(f.old.Data),
		NewBytes:      len(f.data),
		Diff:          f.diff,
	}
	var p page
	var places []string
	for i, r := range f.reports {
		out.Matches = append(out.Matches, r.Rung.String())
		places = append(places, describePlace(r))
		if r.Rung != match.Exact && len(p.notes) < 10 {
			p.note("Edit %d matched only with %s forgiven.", i+1, r.Rung)
		}
		if r.Warning != "" && len(p.notes) < 10 {
			p.noteExcerpt("Warning, edit %d: %s", i+1, r.Warning)
		}
	}
	switch name := words.Name(f.path.Rel); {
	case f.DryRun:
		p.printf("Dry run: nothing was written.\n")
	case f.old.Kind == workspace.Absent:
		p.printf("Created %s (%s).\n", name, words.Size(int64(len(f.data))))
	case bytes.Equal(f.old.Data, f.data):
		p.printf("%s is unchanged: the new text is the same as the old.\n", name)
	default:
		p.printf("Edited %s: %s.\n", name, words.List(places, 20))
	}
	// The model knows what an exact edit did.
	if f.DryRun || f.loosest() >= match.Indentation {
		p.addDiff(f.diff, room)
	}
	p.noteRealName(f.path)
	p.noteAll(notes)
	out.shown = p.shown()
	return out
}
