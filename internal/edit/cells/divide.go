package cells

import (
	"strings"

	"example.com/loomtools/internal/content/notebook"
)

// newCellType returns the type of cell that a line asks for, or "".
func newCellType(line string) string {
	switch strings.TrimSpace(line) {
	case "[new code cell]":
		return "code"
	case "[new markdown cell]":
		return "markdown"
	case "[new raw cell]":
		return "raw"
	}
	return ""
}

// split cuts a text at the lines that ask for a new cell. The line ending before
// each such line goes with it.
func split(text string) (before string, added []notebook.Draft) {
	before = text
	start := 0 // of the source of the last cell in added
	offset := 0
	for line := range strings.Lines(text) {
		lineStart := offset
		offset += len(line)
		cellType := newCellType(line)
		if cellType == "" {
			continue
		}
		ended := strings.TrimSuffix(strings.TrimSuffix(text[start:lineStart], "\n"), "\r")
		if len(added) == 0 {
			before = ended
		} else {
			added[len(added)-1].Source = ended
		}
		start = offset
		added = append(added, notebook.Draft{Type: cellType, Source: text[start:]})
	}
	return before, added
}

// divide returns the cells that stand for old once its source is changed by an
// edit. Only the edit's new text can ask for a cell: a source that merely quotes
// such a line stays whole.
func divide(old notebook.Draft, source, newText string) []notebook.Draft {
	_, asked := split(newText)
	_, quoted := split(old.Source)
	if len(asked) == 0 || len(quoted) > 0 {
		old.Source = source
		return []notebook.Draft{old}
	}
	before, added := split(source)
	last := len(added) - 1
	if before == "" && last > 0 && added[last].Type == old.Type {
		// Cells were put in front, so the last one is the old cell, with its outputs.
		old.Source = added[last].Source
		return append(added[:last], old)
	}
	old.Source = before
	return append([]notebook.Draft{old}, added...)
}
