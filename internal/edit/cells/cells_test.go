package cells

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/content/notebook"
	"example.com/loomtools/internal/edit/match"
	"example.com/loomtools/internal/testkit"
	_ "example.com/loomtools/internal/testkit/seed"
)

// saver writes a notebook as some tool does, with none of the package's code.
type saver struct {
	indent, newline     string
	ascii, html, joined bool
}

var savers = map[string]saver{
	"Jupyter and VS Code": {indent: " ", newline: "\n"},
	"on Windows":          {indent: " ", newline: "\r\n"},
	"Colab's download":    {indent: "  ", newline: "\n"},
	"Colab on Drive":      {},
	"json.dump":           {indent: "    ", newline: "\n", ascii: true},
	"Go, with tabs":       {indent: "\t", newline: "\n", html: true},
	"sources as strings":  {indent: " ", newline: "\n", joined: true},
}

func (s saver) save(sources ...string) []byte {
	cells := []any{}
	for _, source := range sources {
		var stored any = append([]string{}, slices.Collect(strings.Lines(source))...)
		if s.joined {
			stored = source
		}
		outputs := []any{}
		if strings.HasPrefix(source, "first") {
			outputs = append(outputs, map[string]any{"output_type": "stream", "name": "stdout", "text": []string{"first <é>\n", "shown"}})
		}
		cells = append(cells, map[string]any{"cell_type": "code", "execution_count": nil, "metadata": struct{}{}, "outputs": outputs, "source": stored})
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetIndent("", s.indent)
	encoder.SetEscapeHTML(s.html)
	_ = encoder.Encode(map[string]any{"cells": cells, "metadata": struct{}{}, "nbformat": 4, "nbformat_minor": 4})
	var file []byte
	for _, r := range out.String() {
		switch {
		case r == '\n':
			file = append(file, s.newline...)
		case r > '~' && s.ascii:
			for _, unit := range utf16.AppendRune(nil, r) {
				file = fmt.Appendf(file, `\u%04x`, unit)
			}
		default:
			file = append(file, string(r)...)
		}
	}
	return file
}

func apply(file []byte, edits ...match.Edit) ([]byte, error) {
	book, err := notebook.Parse(context.Background(), file)
	if err != nil {
		return nil, err
	}
	edited, _, err := Apply(context.Background(), book, file, edits, 1<<20)
	return edited, err
}

func TestAnEditIsSavedAsTheFilesOwnToolWouldSaveIt(t *testing.T) {
	pieces := []string{"a", "b", "\n", "\n", " ", "\t", `"`, `\`, `\n`, "é", "è", "😀", "<", "&", "/", "\x01"}
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 8), func(p []string) string { return strings.Join(p, "") })
	for name, s := range savers {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			before, after := text.Draw(t, "before"), text.Draw(t, "after")
			old := text.Draw(t, "old start") + "MARK" + text.Draw(t, "old end")
			added := text.Draw(t, "new start") + rapid.SampledFrom([]string{"MARK", ""}).Draw(t, "kept") + text.Draw(t, "new end")
			got, err := apply(s.save("first\ncell", before+old+after, ""), match.Edit{Old: old, New: added})
			if want := s.save("first\ncell", before+added+after, ""); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("%v\ngot  %s\nwant %s", err, got, want)
			}
		}))
	}
}

func TestEdits(t *testing.T) {
	start := []string{"first", "if x:\n    y = 1\n", "y = 1"}
	for name, c := range map[string]struct {
		edits []match.Edit
		want  []string
	}{
		"an output does not count": {[]match.Edit{{Old: "first", New: `first "a"`}}, []string{`first "a"`, start[1], start[2]}},
		"all cells":                {[]match.Edit{{Old: "y =", New: "z =", All: true}}, []string{"first", "if x:\n    z = 1\n", "z = 1"}},
		"forgiven":                 {[]match.Edit{{Old: "if x: \n    y = 1", New: "pass"}}, []string{"first", "pass\n", "y = 1"}},
		"in turn":                  {[]match.Edit{{Old: "if x", New: "if w"}, {Old: "if w:", New: "if v:"}}, []string{"first", "if v:\n    y = 1\n", "y = 1"}},
		"as JSON, then as it reads": {[]match.Edit{{Old: `if x:\n`, New: `if \"x\":\n`}, {Old: `"x"`, New: "w"}},
			[]string{"first", "if w:\n    y = 1\n", "y = 1"}},
		"a cell after":  {[]match.Edit{{Old: "first", New: "first\n[new code cell]\na\nb"}}, []string{"first", "a\nb", start[1], start[2]}},
		"a cell before": {[]match.Edit{{Old: "first", New: "[new code cell]\na\n[new code cell]\nfirst"}}, append([]string{"a"}, start...)},
		"a last cell":   {[]match.Edit{{New: "\n[new code cell]\na\n"}}, append(slices.Clone(start), "a")},
	} {
		for tool, s := range savers {
			got, err := apply(s.save(start...), c.edits...)
			if want := s.save(c.want...); err != nil || !bytes.Equal(got, want) {
				t.Errorf("%s, %s: %v\ngot  %s\nwant %s", name, tool, err, got, want)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	file := savers["Jupyter and VS Code"].save("first", "total = sum(prices)\nprint(total)\n", "print(total)\n")
	for edit, want := range map[match.Edit]string{
		{Old: "print(total)"}:                           "It is in cells 2, 3",
		{Old: "print(total)  \n", New: "x"}:             "fits cells 2, 3",
		{Old: "total = sum(price)\nprint(total)"}:       "Cell 2: old_str not found",
		{Old: "first\ntotal = sum(prices)"}:             "within one cell",
		{Old: "shown", New: `a "quote"`}:                "would no longer be a notebook",
		{New: "x = 1"}:                                  "[new code cell]",
		{Old: "first", New: strings.Repeat("x", 2<<20)}: "larger than",
	} {
		if _, err := apply(file, edit); err == nil || !strings.Contains(fault.Text(err), want) {
			t.Errorf("%.60v: got %v, want %q", edit, err, want)
		}
	}
}

func TestOddSpellingsSurvive(t *testing.T) {
	const head, tail = `{"cells": [{"source": `, `, "cell_type": "raw"}], "nbformat": 4}`
	for _, source := range []string{
		`["\u003c \/ \u00E9 \ud800 ` + "\xff" + ` MARK > é"]`, `["a\n", "MARK\n", ""]`, `["a\nMARK\nb"]`, `["M", "ARK\r\n", "b"]`,
	} {
		file := []byte(head + source + tail)
		edited, err := apply(file, match.Edit{Old: "MARK", New: "MARK\n\"new\""})
		testkit.Must(t, err)
		restored, err := apply(edited, match.Edit{Old: "MARK\n\"new\"", New: "MARK"})
		if err != nil || !bytes.Equal(restored, file) {
			t.Errorf("%s became %s, then %s: %v", file, edited, restored, err)
		}
	}
}

func TestNewCellsHaveIDsFromFormat45(t *testing.T) {
	edited, err := apply([]byte(`{"cells":[],"nbformat":4,"nbformat_minor":5}`), match.Edit{New: "[new markdown cell]\na\n[new markdown cell]\na"})
	testkit.Must(t, err)
	var book struct{ Cells []map[string]any }
	testkit.Must(t, json.Unmarshal(edited, &book))
	if len(book.Cells) != 2 || book.Cells[0]["id"] == book.Cells[1]["id"] || book.Cells[0]["outputs"] != nil {
		t.Errorf("%s", edited)
	}
}

func FuzzApply(f *testing.F) {
	for _, s := range savers {
		f.Add(s.save("first", "a\n\"é\"\n"), "a\n", "b\n[new code cell]\nc")
	}
	f.Fuzz(func(t *testing.T, file []byte, old, added string) {
		edited, err := apply(file, match.Edit{Old: old, New: added})
		if err != nil {
			return
		}
		book, err := notebook.Parse(t.Context(), edited)
		if err != nil {
			t.Fatalf("%q is no notebook: %v", edited, err)
		}
		for _, cell := range book.Cells {
			outputs, _ := book.Outputs(cell, 5)
			for _, output := range outputs {
				output.Plot()
			}
		}
	})
}
