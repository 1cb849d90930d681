package match

import (
	"bytes"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// removedLine is a line as the edit has it and as the file does, without the whitespace at its ends.
type removedLine struct {
	edit string
	file []byte
}

// spellings gives what a changed line repeats of its old self the file's own quotes, dashes and
// spaces. Else changing a number would also straighten the apostrophe in a string beside it.
type spellings struct {
	lines []removedLine
	// differ is set if the edit spells any of them otherwise than the file.
	differ bool
}

// These keep the work for each new line small.
const (
	longestRespelt = 64 << 10
	mostCompared   = 64
)

func isAnySpace(r rune) bool { return r == ' ' || r == '\t' || r == '\r' || plain(r) == ' ' }

// note takes in a line that is removed.
func (s *spellings) note(edit string, file []byte) {
	if len(file) > longestRespelt {
		return
	}
	line := removedLine{strings.TrimFunc(edit, isAnySpace), bytes.TrimFunc(file, isAnySpace)}
	s.lines = append(s.lines, line)
	s.differ = s.differ || line.edit != string(line.file)
}

// restore respells a new line if it is a removed one with changes.
func (s *spellings) restore(body string) string {
	if !s.differ || len(s.lines) == 0 || len(body) > longestRespelt {
		return body
	}
	text := strings.TrimFunc(body, isAnySpace)
	nearest := s.nearest(text)
	respelt, isSameLine := s.lines[nearest].respell(text)
	if !isSameLine {
		return body
	}
	s.lines = s.lines[nearest+1:]
	return strings.Replace(body, text, respelt, 1)
}

// nearest returns the removed line that begins and ends most like a text.
func (s *spellings) nearest(text string) (index int) {
	most := 0
	for i, line := range s.lines[:min(len(s.lines), mostCompared)] {
		if shared := sharedEnds(line.edit, text); shared > most {
			most = shared
			index = i
		}
	}
	return index
}

// sharedEnds counts the bytes that two texts both begin or end with.
func sharedEnds(a, b string) int {
	shorter := min(len(a), len(b))
	head, tail := 0, 0
	for head < shorter && a[head] == b[head] {
		head++
	}
	for head+tail < shorter && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return head + tail
}

// token is a word, or any other character.
var token = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)[\pL\pN]+|.`) })

// respell also reports whether text is this line at all. In another, such as code that replaces
// a comment, a quote or a minus would be shared only by chance.
func (l removedLine) respell(text string) (_ string, isSameLine bool) {
	old := token().FindAllString(l.edit, -1)
	file := token().FindAllString(string(l.file), -1)
	added := token().FindAllString(text, -1)
	if len(old) != len(file) {
		return text, false
	}
	var out strings.Builder
	done, repeated := 0, 0
	keepUntil := func(end int) {
		out.WriteString(strings.Join(file[done:end], ""))
		repeated += countWords(old[done:end])
	}
	for _, d := range lcs.DiffLines(old, added) {
		keepUntil(d.Start)
		out.WriteString(strings.Join(added[d.ReplStart:d.ReplEnd], ""))
		done = d.End
	}
	keepUntil(len(old))
	isMostlyRepeated := 2*repeated >= max(countWords(old), countWords(added))
	onlyGrowsOrShrinks := sharedEnds(l.edit, text) == min(len(l.edit), len(text))
	return out.String(), repeated > 0 && (isMostlyRepeated || onlyGrowsOrShrinks)
}

func countWords(tokens []string) (count int) {
	for _, t := range tokens {
		if r, _ := utf8.DecodeRuneInString(t); unicode.In(r, unicode.L, unicode.N) {
			count++
		}
	}
	return count
}
