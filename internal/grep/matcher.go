package grep

import (
	"bytes"
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"

	"example.com/loomtools/internal/fault"
	"example.com/loomtools/internal/literal"
	"example.com/loomtools/internal/words"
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
		return nil, fault.New(fault.TooLarge, "The pattern is longer than %s", words.Size(maxSize)).WithHint("Search for a part of it.")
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
	candidates *literal.Set // nil if every line is one
	dfa        *dfa
	text       []byte
}

// NewMatcher returns a matcher for the pattern.
func (p *Pattern) NewMatcher() *Matcher {
	m := &Matcher{Pattern: p, dfa: newDFA(p.prog)}
	if p.required != nil {
		m.candidates = literal.NewSet(p.required)
	}
	return m
}

// Matches reports whether a line, given without its ending, matches.
func (m *Matcher) Matches(line []byte) bool {
	verdict := m.dfa.match(line)
	return verdict == matched || verdict == undecided && m.re.Match(line)
}

func (m *Matcher) reset(text []byte) {
	if m.text = text; m.candidates != nil {
		m.candidates.Reset(text)
	}
}

// next returns the first matching line from the line start from on, and where
// the line after it starts. start is -1 if there is none.
func (m *Matcher) next(from int) (start, after int) {
	for ; from < len(m.text); from = after {
		at := from
		if start = from; m.candidates != nil {
			if at = m.candidates.Next(from); at < 0 {
				break
			}
			start += bytes.LastIndexByte(m.text[from:at], '\n') + 1
		}
		if after = lineEnd(m.text, at); m.Matches(body(m.text[start:after])) {
			return start, after
		}
	}
	return -1, len(m.text)
}

func lineEnd(text []byte, at int) int {
	if i := bytes.IndexByte(text[at:], '\n'); i >= 0 {
		return at + i + 1
	}
	return len(text)
}

// body returns a line without its LF or CRLF.
func body(line []byte) []byte {
	n := len(line)
	if n > 0 && line[n-1] == '\n' {
		if n--; n > 0 && line[n-1] == '\r' {
			n--
		}
	}
	return line[:n]
}
