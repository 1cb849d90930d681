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

// Pattern is a compiled expression.
type Pattern struct {
	parsed   *syntax.Regexp
	re       *regexp.Regexp
	prog     *syntax.Prog
	required literals
	widened  func() *regexp.Regexp

	spans  bool           // a match may span lines
	inText *regexp.Regexp // if so: re, after any one character
}

// Compile parses an RE2 expression, or plain text if isLiteral, to be matched
// against single lines.
func Compile(expr string, isLiteral, ignoreCase bool) (*Pattern, error) {
	return compile(expr, isLiteral, ignoreCase, false)
}

func compile(expr string, isLiteral, ignoreCase, multiline bool) (*Pattern, error) {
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
	err := p.build(expr, multiline)
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fault.New(fault.Invalid, "Bad pattern: %s: %s", bad.Code, words.Shorten(bad.Expr, 200))
	} else if err != nil {
		return nil, err
	}
	p.required = requiredLiterals(p.parsed)
	p.widened = widener(expr, p.parsed)
	return p, nil
}

func (p *Pattern) build(expr string, multiline bool) (err error) {
	flags := syntax.Perl
	if multiline {
		flags &^= syntax.OneLine
	}
	p.parsed, err = syntax.Parse(expr, flags)
	if err != nil {
		return err
	}
	if programSize(p.parsed) > maxProgram {
		return fault.New(fault.TooLarge, "The pattern is too large once its repetitions are written out").
			WithHint("Use + or * in place of large counts.")
	}
	if multiline {
		dropCR(p.parsed)
		expr = p.parsed.String()
	}
	p.re, err = regexp.Compile(expr)
	if err != nil {
		return err
	}
	p.prog, err = syntax.Compile(p.parsed.Simplify())
	return err
}

// Syntax returns the parsed expression, which must not be changed.
func (p *Pattern) Syntax() *syntax.Regexp { return p.parsed }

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
	ahead      []int // the next match that spans lines

	watching, missed bool // for MissedNonASCII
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
	if verdict != undecided {
		return verdict == matched
	}
	if m.find(line) != nil {
		return true
	}
	m.suspect(line)
	return false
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
// the line after it starts. start is -1 if there is none. If the pattern SpansLines,
// those are the bounds of all of a match's lines, and from is 0 or the last after.
func (m *Matcher) Next(from int) (start, after int) {
	if m.spans {
		return m.nextSpan(from)
	}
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

// maxProgram bounds the memory of matching, which is some hundred bytes for each step.
const maxProgram = 200_000

// programSize estimates how many steps an expression compiles to.
func programSize(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, part := range re.Sub {
		size += programSize(part)
	}
	if re.Op == syntax.OpRepeat {
		size *= max(re.Min, re.Max, 1)
	}
	return size
}
