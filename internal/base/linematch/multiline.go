package linematch

import (
	"bytes"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// CompileMultiline is Compile for matches that may span lines. ^ and $ still match
// at each line's ends. The texts must have LF for their line endings, and a CRLF in
// the expression stands for that.
func CompileMultiline(expr string, isLiteral, ignoreCase bool) (*Pattern, error) {
	p, err := compile(expr, isLiteral, ignoreCase, true)
	if err != nil {
		return nil, err
	}
	p.spans = contains(p.parsed, func(re *syntax.Regexp) bool {
		return matchesNewline(re) || re.Op == syntax.OpBeginText || re.Op == syntax.OpEndText
	})
	if !p.spans {
		return p, nil // going line by line gives the same, and is quicker
	}
	p.inText, err = regexp.Compile(`(?s:.)(?:` + p.parsed.String() + `)`)
	return p, err
}

// SpansLines reports whether Next must be given all the lines that a match may span.
func (p *Pattern) SpansLines() bool { return p.spans }

// SeemsMultiline reports whether the expression asks for a line break, or goes out
// of its way to allow one.
func (p *Pattern) SeemsMultiline() bool {
	return contains(p.parsed, func(re *syntax.Regexp) bool {
		// \s and [^a] are written with no thought of line breaks, but [\s\S] is not.
		isEverything := slices.Equal(re.Rune, []rune{0, utf8.MaxRune})
		isIncidental := re.Op == syntax.OpCharClass && (classHas(re, ' ') || classHas(re, utf8.MaxRune))
		return matchesNewline(re) && (isEverything || !isIncidental)
	})
}

// HasDotWithinLine reports whether the expression has a . that stops at a line break.
func (p *Pattern) HasDotWithinLine() bool {
	return contains(p.parsed, func(re *syntax.Regexp) bool { return re.Op == syntax.OpAnyCharNotNL })
}

func contains(re *syntax.Regexp, is func(*syntax.Regexp) bool) bool {
	return is(re) || slices.ContainsFunc(re.Sub, func(sub *syntax.Regexp) bool { return contains(sub, is) })
}

func matchesNewline(re *syntax.Regexp) bool {
	return re.Op == syntax.OpAnyChar ||
		re.Op == syntax.OpLiteral && slices.Contains(re.Rune, '\n') ||
		re.Op == syntax.OpCharClass && classHas(re, '\n')
}

func classHas(class *syntax.Regexp, r rune) bool {
	for bounds := range slices.Chunk(class.Rune, 2) {
		if bounds[0] <= r && r <= bounds[1] {
			return true
		}
	}
	return false
}

// dropCR turns each CRLF of an expression into LF.
func dropCR(re *syntax.Regexp) {
	if re.Op == syntax.OpLiteral && slices.Contains(re.Rune, '\r') {
		re.Rune = []rune(strings.ReplaceAll(string(re.Rune), "\r\n", "\n"))
	}
	for _, sub := range re.Sub {
		dropCR(sub)
	}
}

// nextSpan is Next for matches that span lines. Those that share a line are one.
func (m *Matcher) nextSpan(from int) (start, after int) {
	if from == 0 {
		m.ahead = m.findFrom(0)
		if m.ahead == nil {
			m.suspect(m.text)
		}
	}
	if m.ahead == nil {
		return -1, len(m.text)
	}
	start = bytes.LastIndexByte(m.text[:m.ahead[0]], '\n') + 1
	if start == len(m.text) {
		return -1, len(m.text) // an empty match after the last line
	}
	for {
		begin, end := m.ahead[0], m.ahead[1]
		if last := max(begin, end-1); last >= after {
			after = LineEnd(m.text, last)
		}
		if begin == end {
			_, size := utf8.DecodeRune(m.text[end:])
			end += max(size, 1)
		}
		m.ahead = m.findFrom(end)
		lineIsOpen := after == len(m.text) && m.text[after-1] != '\n'
		if m.ahead == nil || m.ahead[0] >= after && !lineIsOpen {
			return start, after
		}
	}
}

// findFrom returns the bounds of the first match that starts at from or later.
func (m *Matcher) findFrom(from int) []int {
	if from > len(m.text) || m.ctx.Err() != nil || m.candidates != nil && m.candidates.Next(from) < 0 {
		return nil
	}
	// regexp is slow, so it starts only where the DFA has seen that a match can.
	from = m.dfa.skip(m.text, from)
	if from < 0 {
		return nil
	}
	if from == 0 {
		return m.re.FindReaderIndex(&cancellable{m.ctx, bytes.NewReader(m.text)})
	}
	// ^ and \b must see what comes before.
	from--
	found := m.inText.FindReaderIndex(&cancellable{m.ctx, bytes.NewReader(m.text[from:])})
	if found == nil {
		return nil
	}
	_, size := utf8.DecodeRune(m.text[from+found[0]:])
	return []int{from + found[0] + size, from + found[1]}
}
