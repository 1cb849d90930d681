package match

import (
	"strings"
)

// shift turns an edit's indentation into the file's. The zero value changes
// nothing.
type shift struct {
	// The file has add, or lacks remove, before each of the edit's lines.
	add, remove string
	// Or, if width is set, one side has tabs of that width where the other has
	// spaces, and the file is indented by columns more.
	width, columns int
	tabs           bool              // it is the file that has the tabs
	known          map[string]string // indentation as matched, which keeps alignment
}

// maxIndent is the deepest indentation that is forgiven.
const maxIndent = 4096

type indentPair struct{ edit, file string }

// findShift looks for the one shift that explains the indentation of all the
// lines at start.
func findShift(text []byte, start int, old []string, newStyle style) (shift, bool) {
	var pairs []indentPair
	for _, body := range old {
		l := lineAt(text, start)
		start = l.next
		if isBlank(body) {
			continue
		}
		pair := indentPair{plainIndent([]byte(body)), plainIndent(text[l.start:l.end])}
		if max(len(pair.edit), len(pair.file)) > maxIndent {
			return shift{}, false
		}
		if len(pairs) == 0 || pairs[len(pairs)-1] != pair {
			pairs = append(pairs, pair)
		}
	}
	if len(pairs) == 0 {
		return shift{}, true
	}
	var fileStyle, oldStyle style
	for _, p := range pairs {
		fileStyle.note(p.file)
		oldStyle.note(p.edit)
	}
	// Flush-left old lines fit any prefix, so there the new lines show the style.
	editStyle := oldStyle
	if oldStyle == (style{}) {
		editStyle = newStyle
	}
	differ := fileStyle.tabs && editStyle.onlySpaces() || editStyle.tabs && fileStyle.onlySpaces()
	if s, ok := prefixShift(pairs); ok && (!differ || oldStyle != (style{})) {
		return s, true
	}
	if fileStyle.tabs == editStyle.tabs {
		return shift{}, false
	}
	step := fileStyle.step
	if fileStyle.tabs {
		step = gcd(oldStyle.step, newStyle.step)
	}
	if step != 2 && step != 3 {
		step = 4
	}
	var best shift
	for _, width := range []int{step, 4, 8, 2, 3} {
		s, ok := tabShift(pairs, width, fileStyle.tabs)
		better := best.width == 0 || s.columns == 0 && best.columns != 0
		if ok && better {
			best = s
		}
	}
	return best, best.width != 0
}

// plainIndent returns a line's indentation with no-break spaces as spaces, which
// would otherwise pass for a shift.
func plainIndent(body []byte) string {
	end := 0
	for n := 0; end < len(body) && n <= maxIndent; n++ {
		b, size := Typography.next(body, end)
		if !isSpace(b) {
			break
		}
		end += size
	}
	return string(Typography.fold(make([]byte, 0, 32), body[:end]))
}

// style sums up how some lines are indented.
type style struct {
	tabs, spaces bool
	step         int // divides every indentation that has only spaces
}

func (s style) onlySpaces() bool { return s.spaces && !s.tabs }

func styleOf(lines []string) (s style) {
	for _, body := range lines {
		if !isBlank(body) {
			s.note(indentOf(body))
		}
	}
	return s
}

func (s *style) note(indent string) {
	switch {
	case strings.Contains(indent, "\t"):
		s.tabs = true
	case indent != "":
		s.spaces = true
		s.step = gcd(s.step, len(indent))
	}
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func prefixShift(pairs []indentPair) (s shift, ok bool) {
	first := pairs[0]
	if len(first.file) >= len(first.edit) {
		s.add = first.file[:len(first.file)-len(first.edit)]
	} else {
		s.remove = first.edit[:len(first.edit)-len(first.file)]
	}
	for _, p := range pairs {
		if s.add+p.edit != s.remove+p.file {
			return s, false
		}
	}
	return s, true
}

func tabShift(pairs []indentPair, width int, tabs bool) (shift, bool) {
	s := shift{width: width, tabs: tabs, columns: columns(pairs[0].file, width) - columns(pairs[0].edit, width)}
	for _, p := range pairs {
		if columns(p.file, width)-columns(p.edit, width) != s.columns {
			return s, false
		}
	}
	s.known = make(map[string]string)
	for _, p := range pairs {
		s.known[p.edit] = p.file
	}
	return s, true
}

func columns(indent string, width int) (n int) {
	for _, b := range []byte(indent) {
		n++
		if b == '\t' {
			n += (width - n%width) % width
		}
	}
	return n
}

// apply re-indents a new line, and reports whether it can take the shift.
func (s shift) apply(body string) (string, bool) {
	if isBlank(body) {
		return body, true
	}
	if s.width == 0 {
		rest, ok := strings.CutPrefix(body, s.remove)
		return s.add + rest, ok
	}
	indent := indentOf(body)
	rest := body[len(indent):]
	if known, ok := s.known[indent]; ok {
		return known + rest, true
	}
	switch n := columns(indent, s.width) + s.columns; {
	case n < 0:
		return "", false
	case s.tabs:
		return strings.Repeat("\t", n/s.width) + strings.Repeat(" ", n%s.width) + rest, true
	default:
		return strings.Repeat(" ", n) + rest, true
	}
}

func (s shift) moves() bool { return s.add != "" || s.remove != "" || s.width != 0 }

// onlyIndentation reports whether two lists of lines differ, but in nothing else.
func onlyIndentation(old, added []string) bool {
	differ := false
	if len(old) != len(added) {
		return false
	}
	for i := range old {
		if strings.Trim(old[i], " \t") != strings.Trim(added[i], " \t") {
			return false
		}
		differ = differ || !isBlank(old[i]) && indentOf(old[i]) != indentOf(added[i])
	}
	return differ
}
