package glob

import (
	"regexp"
	"strings"
	"sync"

	"example.com/loomtools/internal/files/ignore"
)

// maxChoices bounds the combinations of alternatives and double stars, each of
// which matching tries.
const maxChoices = 1 << 12

// firstToken returns an escaped byte, a whole class, or else one byte.
func firstToken(text string) string {
	if text[0] == '\\' {
		return text[:min(2, len(text))]
	}
	if text[0] != '[' {
		return text[:1]
	}
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case ']':
			return text[:i+1]
		}
	}
	return text
}

var namedClass = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\[:[a-z]+:\]$`) })

// spellClasses writes out POSIX classes, such as the [:digit:] in [[:digit:]_], and
// reports whether it knew them all.
func spellClasses(text string) (spelled string, known bool) {
	if !strings.Contains(text, "[:") {
		return text, true
	}
	for len(text) > 0 {
		token := firstToken(text)
		name := ""
		if token[0] == '[' {
			name = namedClass().FindString(token[1:])
		}
		if name == "" {
			spelled += token
			text = text[len(token):]
			continue
		}
		bounds, ok := ignore.NamedClass(strings.Trim(name, "[:]"))
		if !ok {
			return "", false
		}
		ranges := ""
		for ; bounds != ""; bounds = bounds[2:] {
			ranges += `\` + bounds[:1] + `-\` + bounds[1:2]
		}
		text = strings.TrimSuffix(token, name) + ranges + text[len(token):]
	}
	return spelled, true
}

// choices is an upper bound on the combinations, nested groups included.
func choices(text string) int {
	n := 1
	var open []int // the alternatives so far of each open group
	for len(text) > 0 && n <= maxChoices {
		token := firstToken(text)
		switch {
		case token == "{":
			open = append(open, 1)
		case token == "," && len(open) > 0:
			open[len(open)-1]++
		case token == "}" && len(open) > 0:
			n *= open[len(open)-1]
			open = open[:len(open)-1]
		case strings.HasPrefix(text, "**"):
			n *= 4
		}
		text = text[len(token):]
	}
	return n
}

// expandBraces returns a valid glob's alternatives.
func expandBraces(text string) []string {
	var options []string
	depth, open, from := 0, 0, 0
	for i := 0; i < len(text); i += len(firstToken(text[i:])) {
		switch c := text[i]; {
		case c == '{':
			if depth == 0 {
				open = i
				from = i + 1
			}
			depth++
		case c == ',' && depth == 1:
			options = append(options, text[from:i])
			from = i + 1
		case c == '}' && depth > 1:
			depth--
		case c == '}' && depth == 1:
			var all []string
			for _, option := range append(options, text[from:i]) {
				all = append(all, expandBraces(text[:open]+option+text[i+1:])...)
			}
			return all
		}
	}
	return []string{text}
}

// withLiteralBrackets adds the readings in which a class is plain text, since web
// frameworks name files and directories [id] and [...slug].
func withLiteralBrackets(texts []string) []string {
	const mostAdded = 64
	limit := len(texts) + mostAdded
	looked := make([]int, len(texts)) // how much of each text has been read both ways
	for n := 0; n < len(texts); n++ {
		text := texts[n]
		for i := looked[n]; i < len(text) && len(texts) < limit; {
			token := firstToken(text[i:])
			if token[0] == '[' && !strings.ContainsAny(token, `\/`) {
				escaped := strings.NewReplacer("[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`).Replace(token)
				texts = append(texts, text[:i]+escaped+text[i+len(token):])
				looked = append(looked, i+len(escaped))
			}
			i += len(token)
		}
	}
	return texts
}
