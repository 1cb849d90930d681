package notebook

import (
	"bytes"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// stored is a source as the file holds it.
type stored struct {
	isList bool
	// elements are the insides of its strings, without their quotes.
	elements []Span
}

// storedAt finds the strings of a source, which Parse has checked.
func storedAt(data []byte, at Span) stored {
	return stored{isList: data[at.Start] == '[', elements: slices.Collect(stringsIn(data, at))}
}

// stringsIn yields the inside of each string in a valid JSON value.
func stringsIn(data []byte, at Span) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		for i := at.Start; i < at.End; i++ {
			if data[i] != '"' {
				continue
			}
			start := i + 1
			for i = start; data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
			if !yield(Span{start, i}) {
				return
			}
		}
	}
}

func hasMoreStrings(data []byte, at Span, limit int) bool {
	for range stringsIn(data, at) {
		limit--
		if limit < 0 {
			return true
		}
	}
	return false
}

// nextCharacter decodes the first character of the inside of a JSON string, as
// encoding/json does, and returns how many bytes spell it.
func nextCharacter(spelled []byte) (r rune, size int) {
	const escapeSize = len(`\u0000`)
	if spelled[0] != '\\' {
		return utf8.DecodeRune(spelled)
	}
	if i := strings.IndexByte("bfnrt", spelled[1]); i >= 0 {
		return rune("\b\f\n\r\t"[i]), 2
	}
	if spelled[1] != 'u' {
		return rune(spelled[1]), 2
	}
	unit := func(escape []byte) rune {
		n, _ := strconv.ParseUint(string(escape[2:escapeSize]), 16, 16)
		return rune(n)
	}
	r = unit(spelled)
	if !utf16.IsSurrogate(r) {
		return r, escapeSize
	}
	if rest := spelled[escapeSize:]; bytes.HasPrefix(rest, []byte(`\u`)) {
		if pair := utf16.DecodeRune(r, unit(rest)); pair != utf8.RuneError {
			return pair, 2 * escapeSize
		}
	}
	return utf8.RuneError, escapeSize
}

// place is a position in a stored source.
type place struct{ element, offset int }

// locate returns where the byte at textOffset of the source is spelled. Between
// two elements, it returns the start of the later one.
func (s stored) locate(data []byte, textOffset int) place {
	passed := 0
	for i, element := range s.elements {
		at := element.Start
		for at < element.End && passed < textOffset {
			r, size := nextCharacter(data[at:element.End])
			passed += utf8.RuneLen(r)
			at += size
		}
		if at < element.End || i == len(s.elements)-1 {
			return place{i, at}
		}
	}
	return place{}
}

// OffsetOf returns where in the file a byte of a cell's source is spelled.
func (n *Notebook) OffsetOf(cell Cell, sourceOffset int) int {
	return max(cell.source.Start, storedAt(n.data, cell.source).locate(n.data, sourceOffset).offset)
}

// respell returns the JSON for a cell's new source. The start and the end that
// it shares with the old source keep their bytes.
func (n *Notebook) respell(cell Cell, source string, style *style) []byte {
	old := storedAt(n.data, cell.source)
	if len(old.elements) == 0 || source == "" {
		return style.spellSource(source, old.isList, indentAt(n.data, cell.source.Start))
	}
	head, tail := sharedEnds(cell.Source, source)
	from := old.locate(n.data, head)
	to := old.locate(n.data, len(cell.Source)-tail)
	nextElement := `"` + style.separatorIn(n.data, cell.source, old) + `"`
	splits := old.isList && style.splitsLines(n.data, old.elements[from.element])

	out := bytes.Clone(n.data[cell.source.Start:from.offset])
	middle := source[head : len(source)-tail]
	endsWithEmpty := style.endsWithEmpty || old.endsWithEmpty()
	openedElement := from.element > 0 && from.offset == old.elements[from.element].Start
	switch {
	case middle == "" && tail == 0 && openedElement && !endsWithEmpty:
		// The last lines are gone, and so is the element that began them.
		out = out[:old.elements[from.element-1].End-cell.source.Start]
	case splits && middle != "" && !openedElement && strings.HasSuffix(source[:head], "\n"):
		out = append(out, nextElement...) // a line follows what was the last
	}
	for i, r := range middle {
		out = style.appendCharacter(out, r)
		isLast := head+i+1 == len(source)
		if splits && r == '\n' && (!isLast || endsWithEmpty) {
			out = append(out, nextElement...)
		}
	}
	return append(out, n.data[to.offset:cell.source.End]...)
}

// endsWithEmpty reports whether a final line ending is followed by an element of its own.
func (s stored) endsWithEmpty() bool {
	last := len(s.elements) - 1
	return last > 0 && s.elements[last].Start == s.elements[last].End
}

// sharedEnds measures the whole characters that two texts both start with, and
// those of the rest that both end with.
func sharedEnds(a, b string) (head, tail int) {
	limit := min(len(a), len(b))
	for head < limit && a[head] == b[head] {
		head++
	}
	for head > 0 && head < len(a) && !utf8.RuneStart(a[head]) {
		head--
	}
	for tail < limit-head && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	for tail > 0 && !utf8.RuneStart(a[len(a)-tail]) {
		tail--
	}
	return head, tail
}
