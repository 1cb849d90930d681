package words

import (
	"strconv"
	"strings"
	"unicode"
)

// acts reports whether a character does something where it is shown: it starts a
// line, commands a terminal, or reorders the text around it.
func acts(r rune) bool {
	isBidiControl := r >= '\u202a' && r <= '\u202e' || r >= '\u2066' && r <= '\u2069'
	return unicode.IsControl(r) || r == '\u2028' || r == '\u2029' || isBidiControl
}

// Name returns a file's name for display. It is quoted if it could pass for more
// than a name, as one with a line ending could.
func Name(name string) string {
	if strings.ContainsFunc(name, acts) {
		return strconv.Quote(name)
	}
	return name
}

// OneLine escapes line endings and control codes in a sentence that may hold names,
// so that none of them can pass for a line of its own. Tabs stay.
func OneLine(text string) string {
	mustEscape := func(r rune) bool { return acts(r) && r != '\t' }
	if !strings.ContainsFunc(text, mustEscape) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if mustEscape(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
