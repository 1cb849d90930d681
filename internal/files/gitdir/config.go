package gitdir

import (
	"iter"
	"strconv"
	"strings"
)

// setting is one line of a git configuration file.
type setting struct {
	// The section and the key are in lower case, since git ignores theirs.
	section, subsection, key string
	value                    string
	bare                     bool // it has no "=", which means true
}

func (s setting) isTrue() bool {
	switch strings.ToLower(s.value) {
	case "true", "yes", "on":
		return true
	}
	number, _ := strconv.Atoi(s.value)
	return s.bare || number != 0
}

// settings yields what a configuration file sets. Where git would refuse the
// file, this makes what it can of it.
func settings(text string) iter.Seq[setting] {
	return func(yield func(setting) bool) {
		text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
		var s setting
		for {
			text = strings.TrimLeft(text, " \t\r\n")
			if text == "" {
				return
			}
			if text[0] == '[' {
				s.section, s.subsection, text = cutHeader(text[1:])
				continue
			}
			end := strings.IndexAny(text, "=\n#;")
			if end < 0 {
				end = len(text)
			}
			s.key = strings.ToLower(strings.TrimSpace(text[:end]))
			rest, hasValue := strings.CutPrefix(text[end:], "=")
			s.bare = !hasValue
			s.value, text = cutValue(rest)
			if s.key != "" && !yield(s) {
				return
			}
		}
	}
}

// cutHeader reads `section "subsection"]`.
func cutHeader(text string) (section, subsection, rest string) {
	end := strings.IndexAny(text, "\"]\n")
	if end < 0 {
		return "", "", ""
	}
	section = strings.ToLower(strings.TrimSpace(text[:end]))
	if text[end] != '"' {
		return section, "", text[end+1:]
	}
	var quoted strings.Builder
	for end++; end < len(text) && text[end] != '"'; end++ {
		if text[end] == '\\' && end+1 < len(text) {
			end++
		}
		quoted.WriteByte(text[end])
	}
	_, rest, _ = strings.Cut(text[end:], "]")
	return section, quoted.String(), rest
}

// cutValue reads up to the end of the line, or of the lines that a backslash joins.
func cutValue(text string) (value, rest string) {
	escapes := map[byte]string{'n': "\n", 't': "\t", 'b': "\b", '\\': `\`, '"': `"`, '\n': ""}
	var out []byte
	kept := 0 // the length of out without its unquoted spaces at the end
	quoted := false
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case c == '\n', !quoted && (c == '#' || c == ';'):
			_, rest, _ = strings.Cut(text[i:], "\n")
			return string(out[:kept]), rest
		case !quoted && (c == ' ' || c == '\t'):
			if len(out) > 0 {
				out = append(out, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c == '\\' && i+1 < len(text):
			i++
			out = append(out, escapes[text[i]]...)
		default:
			out = append(out, c)
		}
		kept = len(out)
	}
	return string(out[:kept]), ""
}

// coreSetting returns one value of a git configuration file's [core] section.
func coreSetting(file, key string) (value string) {
	for s := range settings(ReadSmall(file)) {
		if s.section == "core" && s.subsection == "" && s.key == key {
			value = s.value
		}
	}
	return value
}
