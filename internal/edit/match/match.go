// Package match finds the place that an edit or a patch means, and splices new
// text into the original bytes. It does no I/O, and never normalises a file:
// only comparisons are forgiving.
package match

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"
)

// Rung is how forgiving a comparison is. Each includes those before it.
type Rung int

// The rungs, in the order in which they are tried.
const (
	Exact Rung = iota
	LineEndings
	TrailingWhitespace
	Indentation
	Typography
)

func (r Rung) String() string {
	return [...]string{"exact", "line_endings", "trailing_whitespace", "indentation", "typography"}[r]
}

// span is a range of bytes.
type span struct{ start, end int }

// line is the line of a text whose body is text[start:end].
type line struct {
	span
	next int // where the following line starts
}

func lineAt(text []byte, start int) line {
	i := bytes.IndexByte(text[start:], '\n')
	if i < 0 {
		return line{span{start, len(text)}, len(text)}
	}
	l := line{span{start, start + i}, start + i + 1}
	if i > 0 && text[l.end-1] == '\r' {
		l.end--
	}
	return l
}

func lineStart(text []byte, at int) int { return bytes.LastIndexByte(text[:at], '\n') + 1 }

// linesBack returns the start of the nth line before the one starting at start.
func linesBack(text []byte, start, n int) int {
	for ; n > 0 && start > 0; n-- {
		start = lineStart(text, start-1)
	}
	return start
}

// linesOn returns the start of the nth line after the one starting at start, or the text's end.
func linesOn(text []byte, start, n int) int {
	for ; n > 0 && start < len(text); n-- {
		start = lineAt(text, start).next
	}
	return start
}

func lineNumber(text []byte, at int) int { return 1 + bytes.Count(text[:at], []byte("\n")) }

// endingAt returns the ending of the line that holds at, or of the line before
// if it has none, or "" if the text has no line ending at all.
func endingAt(text []byte, at int) string {
	i := at + bytes.IndexByte(text[at:], '\n')
	if i < at {
		i = bytes.LastIndexByte(text[:at], '\n')
	}
	if i < 0 {
		return ""
	}
	if i > 0 && text[i-1] == '\r' {
		return "\r\n"
	}
	return "\n"
}

func withEnding(s, ending string) string {
	if ending == "" {
		return s
	}
	return strings.ReplaceAll(strings.ReplaceAll(s, "\r\n", "\n"), "\n", ending)
}

// bodies splits s at each line ending. A final one yields a last, empty body.
func bodies(s string) []string { return strings.Split(withEnding(s, "\n"), "\n") }

func splitsCRLF(text []byte, at int) bool {
	return at > 0 && at < len(text) && text[at-1] == '\r' && text[at] == '\n'
}

func isSpace(b byte) bool { return b == ' ' || b == '\t' }

func indentOf[T string | []byte](s T) T {
	n := 0
	for n < len(s) && isSpace(s[n]) {
		n++
	}
	return s[:n]
}

func isBlank(s string) bool { return strings.Trim(s, " \t\r\n") == "" }

// plain returns the ASCII character that r is a typographic form of, or 0.
func plain(r rune) byte {
	switch {
	case r >= '\u2018' && r <= '\u201b':
		return '\''
	case r >= '\u201c' && r <= '\u201f':
		return '"'
	case r >= '\u2010' && r <= '\u2015', r == '\u2212':
		return '-'
	case r >= '\u2000' && r <= '\u200a', r == '\u00a0', r == '\u202f', r == '\u205f', r == '\u3000':
		return ' '
	}
	return 0
}

// next returns the byte at text[at] as the rung compares it, and its width.
func (r Rung) next(text []byte, at int) (byte, int) {
	b := text[at]
	switch {
	case b == '\r' && r > Exact && splitsCRLF(text, at+1):
		return '\n', 2
	case b >= 0xc2 && r == Typography:
		if char, size := utf8.DecodeRune(text[at:]); plain(char) != 0 {
			return plain(char), size
		}
	}
	return b, 1
}

// fold appends text as the rung compares it.
func (r Rung) fold(dst, text []byte) []byte {
	for at := 0; at < len(text); {
		b, size := r.next(text, at)
		dst = append(dst, b)
		at += size
	}
	return dst
}

// key returns what the rung compares of a line's body. It may use scratch.
func (r Rung) key(body []byte, scratch *[]byte) []byte {
	if r == Typography && mayHoldTypography(body) {
		*scratch = r.fold(slices.Grow((*scratch)[:0], len(body)), body)
		body = *scratch
	}
	for r >= TrailingWhitespace && len(body) > 0 && isSpace(body[len(body)-1]) {
		body = body[:len(body)-1]
	}
	if r >= Indentation {
		body = body[len(indentOf(body)):]
	}
	return body
}

// mayHoldTypography looks for the first bytes of the characters that plain knows.
func mayHoldTypography(body []byte) bool {
	return bytes.IndexByte(body, 0xc2) >= 0 || bytes.IndexByte(body, 0xe2) >= 0 || bytes.IndexByte(body, 0xe3) >= 0
}

// borders is the failure table of Knuth, Morris and Pratt, which keeps a search
// linear even in a file of identical lines.
func borders(n int, same func(i, j int) bool) []int32 {
	table := make([]int32, n)
	for i, k := 1, 0; i < n; i++ {
		for k > 0 && !same(i, k) {
			k = int(table[k-1])
		}
		if same(i, k) {
			k++
		}
		table[i] = int32(k)
	}
	return table
}
