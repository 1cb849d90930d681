// Package linematch finds the lines of a text that match an RE2 expression. It
// looks for the literals that every match must contain, and tries the expression
// only on lines that have one.
package linematch

import (
	"bytes"
	"context"
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode/utf8"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/literal"
	"example.com/loomtools/internal/base/words"
)

// Pattern is a compiled expression that is matched against single lines.
type Pattern struct {
	re       *regexp.Regexp
	prog     *syntax.Prog
	required literals
}

// Compile parses an RE2 expression, or plain text if isLiteral.
func Compile(expr string, isLiteral, ignoreCase bool) (*Pattern, error) {
	const maxSize = 64 << 10
	if len(expr) > maxSize {
		return nil, fault.New(fault.TooLarge, "The pattern is longer than %s", words.Size(maxSize)).
			WithHint("Search for a part of it.")
	}
	if isLiteral {
		expr = regexp.QuoteMeta(expr)
	}
	if ignoreCase {
		expr = "(?i)" + expr
	}
	p := &Pattern{}
	parsed, err := syntax.Parse(expr, syntax.Perl)
	if err == nil {
		p.re, err = regexp.Compile(expr)
	}
	if err == nil {
		p.prog, err = syntax.Compile(parsed.Simplify())
	}
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fault.New(fault.Invalid, "Bad pattern: %s: %s", bad.Code, words.Shorten(bad.Expr, 200))
	} else if err != nil {
		return nil, err
	}
	p.required = requiredLiterals(parsed)
	return p, nil
}

// anchored reports whether the pattern looks at what stands around a match.
func (p *Pattern) anchored() bool {
	return slices.ContainsFunc(p.prog.Inst, func(inst syntax.Inst) bool { return inst.Op == syntax.InstEmptyWidth })
}

// Matcher finds the matching lines of texts. Each goroutine needs its own.
type Matcher struct {
	*Pattern
	ctx        context.Context
	candidates *literal.Set // nil if every line is one
	dfa        *dfa
	text       []byte
}

// NewMatcher returns a matcher for the pattern. Once ctx has ended, its answers
// may be wrong.
func (p *Pattern) NewMatcher(ctx context.Context) *Matcher {
	m := &Matcher{Pattern: p, ctx: ctx, dfa: newDFA(p.prog)}
	if p.required != nil {
		m.candidates = literal.NewSet(p.required)
	}
	return m
}

// Matches reports whether a line, given without its ending, matches.
func (m *Matcher) Matches(line []byte) bool {
	verdict := m.dfa.match(line)
	return verdict == matched || verdict == undecided && m.find(line) != nil
}

// longLine is where regexp may take long enough to need cancelling.
const longLine = 64 << 10

func (m *Matcher) find(line []byte) []int {
	if len(line) < longLine {
		return m.re.FindIndex(line)
	}
	return m.re.FindReaderIndex(&cancellable{m.ctx, bytes.NewReader(line)})
}

type cancellable struct {
	ctx context.Context
	*bytes.Reader
}

func (c *cancellable) ReadRune() (rune, int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, 0, err
	}
	return c.Reader.ReadRune()
}

// Reset starts on a text of whole lines.
func (m *Matcher) Reset(text []byte) {
	m.text = text
	if m.candidates != nil {
		m.candidates.Reset(text)
	}
}

// Next returns the first matching line from the line start from on, and where
// the line after it starts. start is -1 if there is none.
func (m *Matcher) Next(from int) (start, after int) {
	for ; from < len(m.text); from = after {
		at := from
		start = from
		if m.candidates != nil {
			at = m.candidates.Next(from)
			if at < 0 {
				break
			}
			start += bytes.LastIndexByte(m.text[from:at], '\n') + 1
		}
		after = LineEnd(m.text, at)
		if m.Matches(Body(m.text[start:after])) {
			return start, after
		}
	}
	return -1, len(m.text)
}

// LineEnd returns where the line after the one that holds at starts.
func LineEnd(text []byte, at int) int {
	if i := bytes.IndexByte(text[at:], '\n'); i >= 0 {
		return at + i + 1
	}
	return len(text)
}

// Body returns a line without its LF or CRLF.
func Body(line []byte) []byte {
	n := len(line)
	if n > 0 && line[n-1] == '\n' {
		n--
		if n > 0 && line[n-1] == '\r' {
			n--
		}
	}
	return line[:n]
}

// Locate returns about where the match is in a line that has one.
func (m *Matcher) Locate(line []byte) int {
	const near = 400
	// regexp is slow on megabytes, so it is first asked about the literals' places.
	for _, l := range m.required {
		if at := literal.NewFinder(l).Index(line); at >= 0 && len(line) > longLine {
			from := max(0, at-near)
			if found := m.re.FindIndex(line[from:min(len(line), at+near)]); found != nil {
				return from + found[0]
			}
		}
	}
	if found := m.find(line); found != nil {
		return found[0]
	}
	return 0
}

// MatchesPiece is Matches for a part of a line. It keeps ^ and $ from matching
// where the line was merely cut.
func (m *Matcher) MatchesPiece(piece []byte, first, last bool) bool {
	m.Reset(piece)
	lacksLiterals := m.candidates != nil && m.candidates.Next(0) < 0
	if lacksLiterals || !m.Matches(piece) {
		return false
	}
	if !m.anchored() {
		return true
	}
	at := m.find(piece)
	return at != nil && (at[0] > 0 || first) && (at[1] <= len(piece)-utf8.UTFMax || last)
}
