package builtin

import (
	"bytes"
	"regexp"
	"strings"
	"sync"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/content/textfile"
)

// elision matches the words with which a model leaves out part of a file. Either they
// say so outright, or they point at the rest and have an ellipsis.
var elision = sync.OnceValue(func() *regexp.Regexp {
	const (
		dots    = `(\.\.\.|…)`
		pointer = `\b(rest|remainder|remaining|existing|previous|original|other|same|unchanged|omitted|as before)\b`
		subject = `\b(rest|remainder|remaining|existing|previous|original|other|everything else|all else)\b`
		kept    = `\b(unchanged|omitted|(remains?|stays?|is|are) the same|as before|go(es)? here)\b`
		whole   = `^\W*(keep )?(the )?(rest of (the |your )?(code|file|implementation)|existing code)( here)?\W*$`
	)
	return regexp.MustCompile(`(?i)^\W*` + dots + `.*` + pointer + `|` + pointer + `.*` + dots + `\W*$|` +
		`^\W*(the |keep |all )?` + subject + `.*` + kept + `\W*$|\b(omitted|truncated) for brevity|` + whole)
})

// isRemark reports whether a trimmed line is a comment or an aside, and nothing else.
func isRemark(line string) bool {
	const longest = 160
	for _, opening := range []string{"//", "#", "/*", "{/*", "*", "<!--", "--", ";", "%", "(", "[", "... ", "…"} {
		if strings.HasPrefix(line, opening) {
			// [...rest] and (...others) are JavaScript.
			isBracket := opening == "(" || opening == "["
			isSpread := isBracket && strings.HasPrefix(line[1:], "...") && !strings.HasPrefix(line[1:], "... ")
			return len(line) <= longest && !isSpread
		}
	}
	return false
}

// refuseElision keeps "// ... rest unchanged ..." from replacing the lines that it stands for.
func refuseElision(name string, old []byte, content string) error {
	const fewestLost = 3
	text, isText := textfile.Readable(old)
	if !isText || len(text) == 0 {
		return nil
	}
	placeholder := newElision(text, content)
	if placeholder == "" {
		return nil
	}
	lost := lostLines(text, content)
	if lost < fewestLost {
		return nil
	}
	const format = "content has the placeholder %q, and lacks %s that %s has"
	return fault.New(fault.Invalid, format, placeholder, words.Count(lost, "line"), words.Name(name)).
		WithHint("Send the whole file, or change a part with edit_file. If that text is meant, pass overwrite=true.")
}

// newElision returns the first placeholder in content that the old file does not have.
func newElision(old []byte, content string) string {
	const mostCompared = 100 // each is looked for in the whole file
	compared := 0
	for line := range strings.Lines(content) {
		line = strings.TrimSpace(line)
		if !isRemark(line) || !elision().MatchString(line) {
			continue
		}
		if !bytes.Contains(old, []byte(line)) {
			return line
		}
		compared++
		if compared == mostCompared {
			break
		}
	}
	return ""
}

// lostLines counts the old lines that are not blank, and are nowhere in content.
func lostLines(old []byte, content string) (lost int) {
	const mostKept = 1 << 20 // which bounds the memory; a larger file loses some by this count
	kept := make(map[string]bool)
	for line := range strings.Lines(content) {
		if len(kept) < mostKept {
			kept[strings.TrimSpace(line)] = true
		}
	}
	for line := range bytes.Lines(old) {
		line = bytes.TrimSpace(line)
		if len(line) > 0 && !kept[string(line)] {
			lost++
		}
	}
	return lost
}
