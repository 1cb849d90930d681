package match

import (
	"slices"
	"strings"
	"unicode"

	"example.com/loomtools/internal/base/fault"
)

// A change that is sent twice no longer finds its old text exactly, and a forgiving
// rung could then find it on another line. So nothing is forgiven once the new text is
// there: elsewhere, where the first call would have put it, or around the place itself.

// editApplied returns where the edit's new text stands already. at is where its old
// text was found, on a rung that forgives more than line endings.
func (d *document) editApplied(e Edit, at span, rung Rung) (start int, ok bool) {
	if !isTelling(e.New) {
		return 0, false
	}
	if start, ok := newTextElsewhere(d.text, e, at); ok {
		return start, true
	}
	if d.holdsElsewhere != nil && d.holdsElsewhere(e, at) {
		return 0, true
	}
	old := bodies(strings.TrimSuffix(e.Old, "\n"))
	added := bodies(strings.TrimSuffix(e.New, "\n"))
	return grownAround(d.text, at, len(old), added, rung)
}

func newTextElsewhere(text []byte, e Edit, at span) (start int, ok bool) {
	// Several lines that stood there exactly, and here only nearly, began at a line's start.
	anywhere := !strings.Contains(strings.TrimRight(e.Old, "\r\n"), "\n")
	for s := range occurrences(text, e.New, LineEndings) {
		if !s.overlaps(at) && (anywhere || s.start == 0 || text[s.start-1] == '\n') {
			return s.start, true
		}
	}
	return 0, false
}

// applied is editApplied for a chunk that was searched for from there on.
func (p *placer) applied(c *placed, from int) (start int, ok bool) {
	text := p.text
	if c.rung <= LineEndings || c.onlyContext() || !slices.ContainsFunc(c.added, isTelling) {
		return 0, false
	}
	// Line numbers that hold say which of two similar places is meant.
	if !c.settled {
		result := block{lines: c.added, windows: p.windows(c.added)}
		for f := range result.fits(text, from, len(text), LineEndings) {
			if !f.overlaps(c.span) {
				return f.start, true
			}
		}
	}
	return grownAround(text, c.span, len(c.lines), c.added, c.rung)
}

// grownAround finds a change that only adds lines, made at the place itself: its old
// lines still match there, and stand among the new ones.
func grownAround(text []byte, at span, oldCount int, added []string, rung Rung) (start int, ok bool) {
	extra := len(added) - oldCount
	if extra <= 0 {
		return 0, false
	}
	first := lineStart(text, at.start)
	to := linesOn(text, first, len(added))
	result := block{lines: added, added: added}
	f, ok := firstOf(result.fits(text, linesBack(text, first, extra), to, rung))
	return f.start, ok
}

// isTelling reports whether finding a text says anything. A lone brace is everywhere.
func isTelling(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
}

func (s span) overlaps(other span) bool { return s.start < other.end && other.start < s.end }

func appliedAlready(text []byte, newAt, oldAt int, rung Rung) error {
	const format = "the new text is at line %d already, and the old text matches only with %s forgiven, at line %d"
	first := lineStart(text, oldAt)
	return fault.New(fault.Invalid, format, lineNumber(text, newAt), rung, lineNumber(text, oldAt)).
		WithHint("It may be applied already. If not, copy the old text exactly. The file has:\n%s", excerpt(text, first, 3))
}
