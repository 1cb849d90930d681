package linematch

import (
	"bytes"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// widener returns a function that gives the expression as someone may have meant it
// who does not know that \w and \b are for ASCII alone. It is nil if there are none.
func widener(expr string, parsed *syntax.Regexp) func() *regexp.Regexp {
	unescaped := strings.ReplaceAll(expr, `\\`, "")
	if !strings.Contains(unescaped, `\w`) && !strings.Contains(unescaped, `\b`) {
		return nil
	}
	return sync.OnceValue(func() *regexp.Regexp {
		wide, _ := regexp.Compile(widen(parsed).String()) // nil if that made it too large
		return wide
	})
}

var anyLetter = sync.OnceValue(func() *syntax.Regexp {
	class, _ := syntax.Parse(`[\pL\pN\pM]`, syntax.Perl) // it is valid
	return class
})

func widen(re *syntax.Regexp) *syntax.Regexp {
	isWordClass := re.Op == syntax.OpCharClass && !classHas(re, 'é') &&
		!strings.ContainsFunc("09AZ_az", func(r rune) bool { return !classHas(re, r) })
	switch {
	case isWordClass:
		return &syntax.Regexp{Op: syntax.OpAlternate, Sub: []*syntax.Regexp{re, anyLetter()}}
	case re.Op == syntax.OpWordBoundary:
		return &syntax.Regexp{Op: syntax.OpEmptyMatch}
	}
	wide := *re
	wide.Sub = nil
	for _, sub := range re.Sub {
		wide.Sub = append(wide.Sub, widen(sub))
	}
	return &wide
}

// WatchForNonASCII makes the matcher find out what MissedNonASCII reports.
func (m *Matcher) WatchForNonASCII() { m.watching = m.widened != nil }

// MissedNonASCII reports whether a line did not match that might have, if \w and \b
// knew the letters beyond ASCII.
func (m *Matcher) MissedNonASCII() bool { return m.missed }

// suspect looks again at a text that did not match.
func (m *Matcher) suspect(text []byte) {
	const mostTries = 64
	if !m.watching || m.missed || isASCII(text) {
		return
	}
	if m.spans && m.candidates != nil && m.candidates.Next(0) < 0 {
		return
	}
	wide := m.widened()
	if wide == nil {
		return
	}
	if len(text) >= longLine {
		// Only the first match can be sought in a way that can be cancelled.
		at := wide.FindReaderIndex(&cancellable{m.ctx, bytes.NewReader(text)})
		m.missed = at != nil && !isASCII(text[at[0]:at[1]])
		return
	}
	m.missed = slices.ContainsFunc(wide.FindAll(text, mostTries), func(match []byte) bool { return !isASCII(match) })
}

func isASCII(text []byte) bool {
	return !slices.ContainsFunc(text, func(b byte) bool { return b >= utf8.RuneSelf })
}
