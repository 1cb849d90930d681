package lsp

import (
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Text converts between the byte offsets of a document, the protocol's positions, and the
// lines that the tools show. Those end only at LF, while a server's may also end at a lone CR.
type Text struct {
	Content string
	starts  []int // of each of the server's lines
	shown   []int // of each line that the tools show
}

// NewText indexes a document for a server whose lines end only at LF. A byte that is not
// UTF-8 counts as one character, which is what a server is sent in its place.
func NewText(content string) *Text {
	starts := []int{0}
	offset := 0
	for line := range strings.Lines(content) {
		offset += len(line)
		if strings.HasSuffix(line, "\n") {
			starts = append(starts, offset)
		}
	}
	return &Text{Content: content, starts: starts, shown: starts}
}

// NewTextWithCR is NewText for a server that ends a line at a lone CR too.
func NewTextWithCR(content string) *Text {
	t := NewText(content)
	if strings.Count(content, "\r") == strings.Count(content, "\r\n") {
		return t
	}
	t.starts = []int{0}
	for i := range len(content) {
		isLoneCR := content[i] == '\r' && !strings.HasPrefix(content[i+1:], "\n")
		if isLoneCR || content[i] == '\n' {
			t.starts = append(t.starts, i+1)
		}
	}
	return t
}

// Line returns one of the server's lines, counted from 0, without its ending. One that does
// not exist is empty.
func (t *Text) Line(n int) string {
	if n < 0 || n >= len(t.starts) {
		return ""
	}
	end := len(t.Content)
	if n+1 < len(t.starts) {
		end = t.starts[n+1]
	}
	return strings.TrimSuffix(strings.TrimSuffix(t.Content[t.starts[n]:end], "\n"), "\r")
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
	line := lineAt(t.starts, offset)
	p := Position{Line: line}
	for _, r := range t.Content[t.starts[line]:offset] {
		p.Character += utf16.RuneLen(r)
	}
	return p
}

// LineNumber returns the line that the tools show for a position, counted from 1. One that
// does not exist gives the nearest.
func (t *Text) LineNumber(p Position) int {
	return lineAt(t.shown, t.Offset(Position{Line: p.Line})) + 1
}

// Column returns the place of a position in the line that the tools show, in characters from 1.
func (t *Text) Column(p Position) int {
	return utf8.RuneCountInString(t.Content[t.shown[t.LineNumber(p)-1]:t.Offset(p)]) + 1
}

// lineAt returns the index of the line that holds a byte.
func lineAt(starts []int, offset int) int {
	line, isStart := slices.BinarySearch(starts, offset)
	if !isStart {
		line--
	}
	return line
}
