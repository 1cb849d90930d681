package builtin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/content/notebook"
	"example.com/loomtools/internal/content/picture"
	"example.com/loomtools/internal/edit/cells"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/run/clip"
)

const (
	// The plots of the cells in a text come as images if there are at most fewPlots.
	// A read from a given cell gets the first mostPlots in any case.
	fewPlots  = 4
	mostPlots = 8
	// These bound what is shown of one cell's outputs.
	mostOutputs = 40
	outputRoom  = 1200
	outputsRoom = 3000
	// plotLineSize is the room that is kept for the line which stands for a plot.
	plotLineSize = 90
)

// notebookView is the text of a run of cells.
type notebookView struct {
	*notebook.Notebook
	bom    int // bytes of the file that come before what was parsed
	pieces []notebookPiece
	size   int
	lines  int
}

// notebookPiece is some text, or a plot whose line depends on how many others there are.
type notebookPiece struct {
	text string
	plot notebook.Output
	cell int
}

// readNotebook shows the file as cells. It returns false, with a note, if it cannot.
func (r *fileRead) readNotebook(ctx context.Context) (bool, error) {
	if r.out.Size > workspace.MaxFileSize || !r.codec.IsUTF8() {
		r.note("Shown as text, since cells are read only from UTF-8 of up to %s.", words.Size(workspace.MaxFileSize))
		return false, nil
	}
	file := make([]byte, r.out.Size)
	n, err := r.file.ReadAt(file, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	file = file[:n]
	data := bytes.TrimPrefix(file, r.codec.BOM)
	book, err := notebook.Parse(ctx, data)
	if err != nil {
		if len(data) > 0 {
			r.note("Shown as text, since it is not a notebook: %s.", words.Shorten(err.Error(), 120))
		}
		return false, ctx.Err()
	}
	first := max(r.Page, 1)
	if first > max(len(book.Cells), 1) {
		has := words.Count(len(book.Cells), "cell")
		return false, fault.New(fault.Invalid, "page %d is past the end: the notebook has %s", first, has)
	}
	view := &notebookView{Notebook: book, bom: len(file) - len(data)}
	last, end := r.addCells(view, first)
	if err := r.writeCells(ctx, view); err != nil {
		return false, err
	}
	r.out.Pages = len(book.Cells)
	what := strings.TrimSpace(words.Shorten(words.Name(book.Language), 20) + " notebook")
	if last < len(book.Cells) {
		r.out.NextPage = last + 1
		r.note("Cells %d-%d of %d in this %s. Continue with page=%d.", first, last, len(book.Cells), what, last+1)
	} else {
		r.note("The end of this %s, which has %s.", what, words.Count(len(book.Cells), "cell"))
	}
	start := 0
	if first == 1 {
		r.note("edit_file matches a cell's source as it reads here. %s offset=1 gives the JSON.", cells.HowToAdd)
	} else {
		start = view.bom + book.Cells[first-2].End
	}
	r.Seen.Show(r.path.Rel, int64(start), file[start:min(end, len(file))])
	return true, nil
}

// addCells adds cells while they fit. It returns the number of the last one, and
// the offset in the file up to which they were shown.
func (r *fileRead) addCells(view *notebookView, first int) (last, end int) {
	room := min(bodyRoom(r.req, 900), max(r.MaxBytes, outputRoom))
	for number := first; number <= len(view.Cells); number++ {
		cell := view.Cells[number-1]
		before := *view
		view.addText("[cell %d: %s]\n", number, words.Shorten(words.Name(cell.Type), 20))
		source := words.Head(cell.Source, max(room-view.size, 0))
		view.addLines(source)
		if len(source) == len(cell.Source) {
			view.addOutputs(cell, number, min(outputsRoom, room/4))
		}
		tooLong := view.size > room || len(source) < len(cell.Source) || r.Limit > 0 && view.lines > r.Limit
		switch {
		case tooLong && number > first:
			*view = before
			return number - 1, view.bom + view.Cells[number-2].End
		case view.size > room || len(source) < len(cell.Source):
			return number, r.cutCell(view, before, number, room)
		}
	}
	return len(view.Cells), int(r.out.Size)
}

// cutCell shows as much of one cell's source as fits, and returns the offset of the rest.
func (r *fileRead) cutCell(view *notebookView, empty notebookView, number, room int) int {
	cell := view.Cells[number-1]
	heading := view.pieces[0].text
	*view = empty
	source := words.Head(cell.Source, max(room-len(heading), 0))
	if lineEnd := strings.LastIndexByte(source, '\n'); lineEnd > 0 && len(source) < len(cell.Source) {
		source = source[:lineEnd+1]
	}
	view.addLines(heading + source)
	if len(source) == len(cell.Source) {
		r.note("The outputs of cell %d do not fit. Its JSON is at byte_offset=%d.", number, view.bom+cell.Start)
		return view.bom + cell.End
	}
	rest := view.bom + view.OffsetOf(cell, len(source))
	r.note("Cell %d is cut. The rest of it, as JSON, is at byte_offset=%d.", number, rest)
	return rest
}

func (v *notebookView) addText(format string, operands ...any) {
	text := fmt.Sprintf(format, operands...)
	v.pieces = append(v.pieces, notebookPiece{text: text})
	v.size += len(text)
	v.lines += strings.Count(text, "\n")
}

func (v *notebookView) addLines(text string) {
	if text != "" {
		v.addText("%s\n", strings.TrimSuffix(text, "\n"))
	}
}

func (v *notebookView) addOutputs(cell notebook.Cell, number, room int) {
	outputs, total := v.Outputs(cell, mostOutputs)
	full := v.size + room
	lastKind := ""
	for i, output := range outputs {
		at := v.bom + output.Start
		isLast := i == total-1
		if !isLast && i == mostOutputs-1 || v.size > full {
			v.addText("[%s not shown, from byte_offset=%d]\n", words.Count(total-i, "more output"), at)
			return
		}
		kind := output.Kind
		switch {
		case output.IsPlot():
			v.pieces = append(v.pieces, notebookPiece{plot: output, cell: number})
			v.size += plotLineSize
			kind = ""
		case output.Unshown != "":
			v.addText("[%s: %s, at byte_offset=%d]\n", kind, words.Shorten(words.Name(output.Unshown), 100), at)
			kind = ""
		default:
			shaper := clip.NewShaper(min(outputRoom, room))
			_, _ = shaper.Write([]byte(output.Text)) // it cannot fail
			text, cut := shaper.Text()
			if cut {
				v.addText("[%s, clipped; the whole is at byte_offset=%d]\n", kind, at)
			} else if kind != lastKind {
				v.addText("[%s]\n", kind)
			}
			v.addLines(text)
		}
		lastKind = kind
	}
}

// writeCells writes the view out, and loads the plots that come as images.
func (r *fileRead) writeCells(ctx context.Context, view *notebookView) error {
	plots := 0
	for _, piece := range view.pieces {
		if piece.plot.IsPlot() {
			plots++
		}
	}
	allowed := 0
	if plots <= fewPlots || r.Page > 0 {
		allowed = mostPlots
	}
	for _, piece := range view.pieces {
		switch {
		case !piece.plot.IsPlot():
			r.body.WriteString(piece.text)
		case allowed > 0:
			allowed--
			line, err := r.attachPlot(ctx, piece.plot)
			if err != nil {
				return err
			}
			r.printf("[%s: %s]\n", piece.plot.Kind, line)
		case piece.cell == r.Page:
			r.printf("[%s: a plot, not shown; its base64 is at byte_offset=%d]\n", piece.plot.Kind, view.bom+piece.plot.Start)
		default:
			r.printf("[%s: a plot, which page=%d shows]\n", piece.plot.Kind, piece.cell)
		}
	}
	return nil
}

// attachPlot adds a plot to the result, and returns what to say in its place.
func (r *fileRead) attachPlot(ctx context.Context, plot notebook.Output) (string, error) {
	file := plot.Plot()
	img, err := picture.Load(ctx, bytes.NewReader(file), int64(len(file)))
	if unusable, ok := errors.AsType[picture.Unusable](err); ok {
		return string(unusable) + ", not shown", nil
	}
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("a plot, shown as image %d", r.attach(img)), nil
}
