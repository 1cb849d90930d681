package grep

import (
	"bytes"
	"slices"
	"strings"

	"example.com/loomtools/internal/base/linematch"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/content/textfile"
)

const (
	shownWidth = 400
	// ShownLines is the most lines of one match that are shown.
	ShownLines = 50
	// tooLongToRead is where reading a line from its start stops being of use.
	tooLongToRead = 10_000
)

// Match is a matching line, or the lines of a match that spans several.
type Match struct {
	Line, EndLine int
	// Text has the first ShownLines lines, parted by LF.
	Text          string
	Before, After []string
	// Clipped means that a line of Text is only a part of the file's.
	Clipped bool
	// Offset is the byte of the file at which the match starts, if it lies deep in a
	// very long line and that is known. Otherwise it is 0.
	Offset int64
}

// recorder describes the matches of one file, which it is taken through line by line.
type recorder struct {
	before, after int // lines of context

	keep    int // the most matches to describe
	matches []Match
	count   int
	line    int      // the number of the first line not yet passed
	recent  []string // the last lines passed, for context
}

func (r *recorder) begin(keep int) {
	r.keep = keep
	r.matches = nil
	r.count = 0
	r.line = 1
	r.recent = r.recent[:0]
}

// pass goes over lines that are not recorded as matches.
func (r *recorder) pass(text []byte) {
	end := r.line + bytes.Count(text, []byte("\n"))
	if r.before+r.after > 0 {
		// Only the first and the last few can be anyone's context.
		text = r.advanceOver(text, r.after)
		from := len(text)
		for i := 0; i < r.before && from > 0; i++ {
			from = bytes.LastIndexByte(text[:from-1], '\n') + 1
		}
		r.line += bytes.Count(text[:from], []byte("\n"))
		r.advanceOver(text[from:], r.before)
	}
	r.line = end
}

// advanceOver takes up to count lines as context, and returns the rest.
func (r *recorder) advanceOver(text []byte, count int) []byte {
	for ; count > 0 && len(text) > 0; count-- {
		end := linematch.LineEnd(text, 0)
		r.advance(clip(linematch.Body(text[:end]), 0))
		text = text[end:]
	}
	return text
}

// advance takes one line as context for the matches around it.
func (r *recorder) advance(text string) {
	for i := len(r.matches) - 1; i >= 0 && r.line-r.matches[i].EndLine <= r.after; i-- {
		r.matches[i].After = append(r.matches[i].After, text)
	}
	r.line++
	if r.before > 0 {
		r.recent = append(r.recent[max(0, len(r.recent)-r.before+1):], text)
	}
}

// record takes the next line as a match.
func (r *recorder) record(match Match) {
	match.Line = r.line
	match.EndLine = r.line
	match.Before = slices.Concat(r.recent)
	r.advance(match.Text)
	r.matches = append(r.matches, match)
}

// recordSpan takes the next lines as one match.
func (r *recorder) recordSpan(lines []byte) {
	match := Match{Line: r.line, EndLine: r.line - 1, Before: slices.Concat(r.recent)}
	var shown []string
	for line := range bytes.Lines(lines) {
		match.EndLine++
		if len(shown) < ShownLines {
			line = linematch.Body(line)
			shown = append(shown, clip(line, 0))
			match.Clipped = match.Clipped || len(line) > shownWidth
		}
	}
	match.Text = strings.Join(shown, "\n")
	r.pass(lines)
	r.matches = append(r.matches, match)
}

func clip(line []byte, focus int) string {
	prefix, suffix := "", ""
	if from := min(focus-shownWidth/4, len(line)-shownWidth); from > 0 {
		line = words.Tail(line, len(line)-from)
		prefix = "…"
	}
	if len(line) > shownWidth {
		line = words.Head(line, shownWidth)
		suffix = "…"
	}
	return prefix + textfile.Lossy(line) + suffix
}

// IsClipped reports whether a line of context is only the start of the file's.
func IsClipped(context string) bool {
	const longestRune = 4
	return len(context) > shownWidth-longestRune && strings.HasSuffix(context, "…")
}
