package notebook

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// style is how a file writes its JSON. Jupyter, VS Code, Colab and scripts differ
// in indentation, in how they divide a source, and in what they escape.
type style struct {
	newline string // empty if the file is one line
	indent  string // of one level
	colon   string // after a key
	comma   string // between values on one line

	lists         bool // sources are lists, not strings
	inline        bool // those lists are on one line
	wholeElements bool // an element holds many lines
	endsWithEmpty bool // an empty element follows a final line ending

	spellings    map[rune]string // of the characters that have more than one, as the sources have them
	escapesAll   bool            // nothing but ASCII is written as it is
	escapesHTML  bool
	upperCaseHex bool
}

func (n *Notebook) learnStyle() *style {
	s := &style{colon: ":", comma: ",", lists: len(n.Cells) == 0, spellings: make(map[rune]string)}
	// What precedes the list of cells is the line ending, the indentation, the key and the colon.
	key := bytes.TrimRight(n.data[:n.list.Start], jsonSpace+":")
	s.colon = string(n.data[len(key):n.list.Start])
	if strings.HasSuffix(s.colon, " ") {
		s.comma = ", "
	}
	if lineEnd := bytes.LastIndexByte(key, '\n'); lineEnd >= 0 {
		s.newline = "\n"
		if bytes.HasSuffix(key[:lineEnd], []byte("\r")) {
			s.newline = "\r\n"
		}
		s.indent = indentAt(n.data, len(key))
	}
	s.learnEscapes(n.data)
	var divided, whole, endsPlainly bool
	for _, cell := range n.Cells {
		source := storedAt(n.data, cell.source)
		s.lists = s.lists || source.isList
		s.inline = s.inline || len(source.elements) > 0 && source.isList && !bytes.Contains(cell.source.of(n.data), []byte("\n"))
		s.endsWithEmpty = s.endsWithEmpty || source.endsWithEmpty()
		endsPlainly = endsPlainly || strings.HasSuffix(cell.Source, "\n") && !source.endsWithEmpty()
		divided = divided || len(source.elements) > 1
		whole = whole || source.isList && source.hasWholeElement(n.data)
		s.learnSpellings(n.data, source)
	}
	s.wholeElements = whole && !divided
	s.endsWithEmpty = s.endsWithEmpty && !endsPlainly
	return s
}

// learnEscapes looks at the whole file, since its sources may be plain ASCII.
func (s *style) learnEscapes(data []byte) {
	escapedWide := false
	for rest := data; ; {
		at := bytes.IndexByte(rest, '\\')
		if at < 0 {
			break
		}
		r, size := nextCharacter(rest[at:])
		escapedWide = escapedWide || r >= utf8.RuneSelf && !isLineSeparator(r) && r != utf8.RuneError
		s.escapesHTML = s.escapesHTML || r == '<' || r == '>' || r == '&'
		s.upperCaseHex = s.upperCaseHex || size > 2 && bytes.ContainsAny(rest[at:at+size], "ABCDEF")
		rest = rest[at+size:]
	}
	s.escapesAll = escapedWide && !bytes.ContainsFunc(data, func(r rune) bool { return r >= utf8.RuneSelf })
	s.escapesHTML = s.escapesHTML && !bytes.ContainsAny(data, "<>&")
}

// isLineSeparator names the two characters that even writers of UTF-8 may escape.
func isLineSeparator(r rune) bool { return r == '\u2028' || r == '\u2029' }

func (s *style) learnSpellings(data []byte, source stored) {
	for _, element := range source.elements {
		for rest := element.of(data); len(rest) > 0; {
			r, size := nextCharacter(rest)
			isPlainASCII := size == 1 && r < utf8.RuneSelf && !strings.ContainsRune(`<>&/'=`, r)
			if !isPlainASCII && r != utf8.RuneError && s.spellings[r] == "" {
				s.spellings[r] = string(rest[:size])
			}
			rest = rest[size:]
		}
	}
}

// hasWholeElement reports whether some element goes on after a line ending.
func (s stored) hasWholeElement(data []byte) bool {
	for _, element := range s.elements {
		for rest := element.of(data); len(rest) > 0; {
			r, size := nextCharacter(rest)
			rest = rest[size:]
			if r == '\n' && len(rest) > 0 {
				return true
			}
		}
	}
	return false
}

// splitsLines reports whether each line that is added to an element gets one of its own.
func (s *style) splitsLines(data []byte, element Span) bool {
	return !s.wholeElements && !stored{elements: []Span{element}}.hasWholeElement(data)
}

// separatorIn returns what stands between two elements of a source.
func (s *style) separatorIn(data []byte, at Span, source stored) string {
	first := source.elements[0]
	if len(source.elements) > 1 {
		return string(data[first.End+1 : source.elements[1].Start-1])
	}
	if lead := data[at.Start:first.Start]; bytes.Contains(lead, []byte("\n")) {
		return "," + string(lead[len("["):len(lead)-len(`"`)])
	}
	return s.comma
}

func (s *style) appendCharacter(out []byte, r rune) []byte {
	if spelled, known := s.spellings[r]; known {
		return append(out, spelled...)
	}
	if i := strings.IndexRune("\b\f\n\r\t\"\\", r); i >= 0 {
		return append(out, '\\', `bfnrt"\`[i])
	}
	escaped := r < ' ' || s.escapesAll && r >= 0x7f || s.escapesHTML && strings.ContainsRune("<>&", r)
	if !escaped {
		return utf8.AppendRune(out, r)
	}
	format := `\u%04x`
	if s.upperCaseHex {
		format = `\u%04X`
	}
	for _, unit := range utf16.AppendRune(nil, r) {
		out = fmt.Appendf(out, format, unit)
	}
	return out
}

func (s *style) quote(text string) string {
	out := []byte{'"'}
	for _, r := range text {
		out = s.appendCharacter(out, r)
	}
	return string(append(out, '"'))
}

// spellSource writes a whole source, for a key that is indented by margin.
func (s *style) spellSource(source string, asList bool, margin string) []byte {
	if !asList {
		return []byte(s.quote(source))
	}
	var elements []string
	if s.wholeElements && source != "" {
		elements = []string{s.quote(source)}
	} else {
		for line := range strings.Lines(source) {
			elements = append(elements, s.quote(line))
		}
	}
	if s.inline {
		return []byte("[" + strings.Join(elements, s.comma) + "]")
	}
	return []byte("[" + s.block(elements, margin) + "]")
}

// block lays out the inside of an object or a list that starts on a line indented by margin.
func (s *style) block(items []string, margin string) string {
	if s.newline == "" || len(items) == 0 {
		return strings.Join(items, s.comma)
	}
	lead := s.newline + margin + s.indent
	return lead + strings.Join(items, ","+lead) + s.newline + margin
}

// indentAt returns the indentation of the line that holds an offset.
func indentAt(data []byte, offset int) string {
	line := data[bytes.LastIndexByte(data[:offset], '\n')+1 : offset]
	return string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))])
}
