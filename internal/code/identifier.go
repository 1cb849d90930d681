package code

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

func isNamePart(r rune) bool {
	return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
}

// identifiers returns the words of a text that could be names.
func identifiers(text string) []string {
	words := strings.FieldsFunc(text, func(r rune) bool { return !isNamePart(r) })
	return slices.DeleteFunc(words, func(word string) bool { return unicode.IsDigit(rune(word[0])) })
}

// occurrences returns the offsets at which name stands as a whole word.
func occurrences(text, name string) (offsets []int) {
	for from := 0; name != ""; {
		i := strings.Index(text[from:], name)
		if i < 0 {
			break
		}
		start := from + i
		from = start + len(name)
		previous, _ := utf8.DecodeLastRuneInString(text[:start])
		next, _ := utf8.DecodeRuneInString(text[from:])
		if !isNamePart(previous) && !isNamePart(next) {
			offsets = append(offsets, start)
		}
	}
	return offsets
}

func mentionsAny(text string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return len(occurrences(text, name)) > 0 })
}
