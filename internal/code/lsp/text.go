package lsp

import (
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Text converts between the byte offsets of a document and the protocol's positions.
type Text struct {
	Content string
	starts  []int // of each line
}

// NewText indexes a document. A byte that is not UTF-8 counts as one character,
// which is what a server is sent in its place.
func NewText(content string) *Text {
	t := &Text{Content: content, starts: []int{0}}
	offset := 0
	for line := range strings.Lines(content) {
		offset += len(line)
		if strings.HasSuffix(line, "\n") {
			t.starts = append(t.starts, offset)
		}
	}
	return t
}

// Line returns a line, counted from 0, without its ending. One that does not exist is empty.
func (t *Text) Line(n int) string {
	if n < 0 || n >= len(t.starts) {
		return ""
	}
	line, _, _ := strings.Cut(t.Content[t.starts[n]:], "\n")
	return strings.TrimSuffix(line, "\r")
}

// Offset returns the byte at a position. A position past the end of its line, or
// of the text, means that end.
func (t *Text) Offset(p Position) int {
	if p.Line < 0 {
		return 0
	}
	if p.Line >= len(t.starts) {
		return len(t.Content)
	}
	line := t.Line(p.Line)
	units := 0
	for i, r := range line {
		if units >= p.Character {
			return t.starts[p.Line] + i
		}
		units += utf16.RuneLen(r)
	}
	return t.starts[p.Line] + len(line)
}

// Position is the inverse of Offset.
func (t *Text) Position(offset int) Position {
	line, isStart := slices.BinarySearch(t.starts, offset)
	if !isStart {
		line--
	}
	p := Position{Line: line}
	for _, r := range t.Content[t.starts[line]:offset] {
		p.Character += utf16.RuneLen(r)
	}
	return p
}

// LineNumber returns the line of a position, counted from 1. One that does not exist gives the nearest.
func (t *Text) LineNumber(p Position) int { return min(max(p.Line, 0), len(t.starts)-1) + 1 }

// Column returns the place of a position in its line, in characters from 1.
func (t *Text) Column(p Position) int {
	return utf8.RuneCountInString(t.Content[t.Offset(Position{Line: p.Line}):t.Offset(p)]) + 1
}
