package words

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// acts reports whether a character does something where it is shown: it starts a
// line, commands a terminal, or reorders the text around it.
func acts(r rune) bool {
	isBidiControl := r >= '\u202a' && r <= '\u202e' || r >= '\u2066' && r <= '\u2069'
	return unicode.IsControl(r) || r == '\u2028' || r == '\u2029' || isBidiControl
}

// Name returns a file's name for display. It is quoted if it could pass for more
// than a name, as one with a line ending could, or if it is not UTF-8.
func Name(name string) string {
	if strings.ContainsFunc(name, acts) || !utf8.ValidString(name) {
		return strconv.Quote(name)
	}
	return name
}

// OneLine escapes line endings and control codes in a sentence that may hold names,
// so that none of them can pass for a line of its own, and bytes that are not UTF-8. Tabs stay.
func OneLine(text string) string {
	mustEscape := func(r rune) bool { return acts(r) && r != '\t' }
	if !strings.ContainsFunc(text, mustEscape) && utf8.ValidString(text) {
		return text
	}
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		character := text[:size]
		if mustEscape(r) || !utf8.ValidString(character) {
			character = strings.Trim(strconv.QuoteToASCII(character), `"`)
		}
		out.WriteString(character)
		text = text[size:]
	}
	return out.String()
}
