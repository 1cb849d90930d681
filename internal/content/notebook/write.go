package notebook

import (
	"bytes"
	"fmt"
	"hash/fnv"
	"strings"
)

// Draft is a cell as it is to be written.
type Draft struct {
	// Was is the cell that it stands for, or nil for a new one.
	Was          *Cell
	Type, Source string
}

// Drafts returns the cells as they are.
func (n *Notebook) Drafts() []Draft {
	drafts := make([]Draft, len(n.Cells))
	for i := range n.Cells {
		cell := &n.Cells[i]
		drafts[i] = Draft{Was: cell, Type: cell.Type, Source: cell.Source}
	}
	return drafts
}

// Write returns the file with changed sources and added cells. drafts must hold
// every old cell, in order. No other byte changes.
func (n *Notebook) Write(drafts []Draft) []byte {
	w := &writer{Notebook: n, style: n.learnStyle(), out: make([]byte, 0, len(n.data)+len(n.data)/16)}
	if len(n.Cells) == 0 {
		w.fillEmptyList(drafts)
	} else {
		w.changeList(drafts)
	}
	w.copyTo(len(n.data))
	return w.out
}

type writer struct {
	*Notebook
	style  *style
	out    []byte
	copied int // how much of the old file has been dealt with
	added  int // cells
}

func (w *writer) copyTo(offset int) {
	w.out = append(w.out, w.data[w.copied:offset]...)
	w.copied = offset
}

func (w *writer) fillEmptyList(drafts []Draft) {
	if len(drafts) == 0 {
		return
	}
	margin := indentAt(w.data, w.list.Start)
	var cells []string
	for _, draft := range drafts {
		cells = append(cells, w.newCell(draft, margin+w.style.indent))
	}
	w.copyTo(w.list.Start)
	w.out = append(w.out, "["+w.style.block(cells, margin)+"]"...)
	w.copied = w.list.End
}

func (w *writer) changeList(drafts []Draft) {
	first := w.Cells[0]
	margin := indentAt(w.data, first.Start)
	separator := w.style.comma
	if w.style.newline != "" {
		separator = "," + w.style.newline + margin
	}
	w.copyTo(first.Start)
	for _, draft := range drafts {
		switch {
		case draft.Was == nil && w.copied == first.Start:
			w.out = append(w.out, w.newCell(draft, margin)+separator...)
		case draft.Was == nil:
			w.out = append(w.out, separator+w.newCell(draft, margin)...)
		case draft.Source != draft.Was.Source:
			w.copyTo(draft.Was.source.Start)
			w.out = append(w.out, w.respell(*draft.Was, draft.Source, w.style)...)
			w.copied = draft.Was.source.End
			w.copyTo(draft.Was.End)
		default:
			w.copyTo(draft.Was.End)
		}
	}
}

// newCell writes a cell that has not been run, on a line indented by margin.
func (w *writer) newCell(draft Draft, margin string) string {
	const firstMinorWithIDs = 5
	var members []string
	add := func(key, value string) { members = append(members, `"`+key+`"`+w.style.colon+value) }
	add("cell_type", w.style.quote(draft.Type))
	if draft.Type == "code" {
		add("execution_count", "null")
	}
	if w.minor >= firstMinorWithIDs {
		add("id", `"`+w.newID(draft)+`"`)
	}
	add("metadata", "{}")
	if draft.Type == "code" {
		add("outputs", "[]")
	}
	add("source", string(w.style.spellSource(draft.Source, w.style.lists, margin+w.style.indent)))
	return "{" + w.style.block(members, margin) + "}"
}

// newID returns an id that the file does not hold. It is not random, so that a
// dry run shows what the real one will write.
func (w *writer) newID(draft Draft) string {
	for {
		w.added++
		sum := fnv.New32a()
		fmt.Fprint(sum, w.added, len(w.data), strings.TrimSpace(draft.Source))
		id := fmt.Sprintf("%08x", sum.Sum32())
		if !bytes.Contains(w.data, []byte(id)) {
			return id
		}
	}
}
