// Package glob matches workspace paths against the globs of list_files, grep
// and --hide.
package glob

import (
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
)

const (
	maxLength = 4096
	// Matching tries every combination of alternatives and double stars.
	maxChoices = 1 << 12
)

// Pattern is a checked glob. Without a slash it matches names at any depth.
type Pattern struct {
	text     string
	nameOnly bool
	prefix   string // literal directories that every match starts with
	suffix   string // literal text that every match ends with
}

// Compile checks a glob.
func Compile(text string) (*Pattern, error) {
	if len(text) > maxLength || choices(text) > maxChoices || !doublestar.ValidatePattern(text) {
		return nil, fault.New(fault.Invalid, "Bad glob: %s", words.Shorten(text, 200)).
			WithHint(`Close each [ and {, or escape it with \, and keep it simple, as in src/**/*.{go,ts}.`)
	}
	text = strings.TrimRight(text, "/")
	p := &Pattern{nameOnly: !strings.Contains(text, "/")}
	text = strings.TrimLeft(strings.TrimPrefix(text, "./"), "/")
	if name, ok := strings.CutPrefix(text, "**/"); ok && !strings.Contains(name, "/") {
		text = name
		p.nameOnly = true
	}
	const special = `*?[]{}\`
	p.text = text
	p.suffix = text[strings.LastIndexAny(text, special+"/")+1:]
	if !p.nameOnly {
		literal := text[:strings.IndexAny(text+"*", special)]
		p.prefix = literal[:strings.LastIndexByte(literal, '/')+1]
	}
	return p, nil
}

// choices is an upper bound on the combinations, nested groups included.
func choices(text string) int {
	n := 1
	var open []int // the alternatives so far of each open group
	for i := 0; i < len(text) && n <= maxChoices; i++ {
		switch {
		case text[i] == '{':
			open = append(open, 1)
		case text[i] == '\\':
			i++
		case text[i] == '[':
			i += max(0, strings.IndexByte(text[min(i+2, len(text)):], ']')+2)
		case text[i] == ',' && len(open) > 0:
			open[len(open)-1]++
		case text[i] == '}' && len(open) > 0:
			n *= open[len(open)-1]
			open = open[:len(open)-1]
		case strings.HasPrefix(text[i:], "**"):
			n *= 4
		}
	}
	return n
}

// Match reports whether the slash-separated relative path matches.
func (p *Pattern) Match(rel string) bool {
	if !strings.HasSuffix(rel, p.suffix) {
		return false
	}
	if p.nameOnly {
		rel = path.Base(rel)
	}
	return doublestar.MatchUnvalidated(p.text, rel)
}

// MayMatchBelow reports whether anything inside the directory could match.
func (p *Pattern) MayMatchBelow(dir string) bool {
	if p.prefix == "" {
		return true
	}
	dir += "/"
	return strings.HasPrefix(dir, p.prefix) || strings.HasPrefix(p.prefix, dir)
}

// Anchored reports whether a match depends on the names of directories.
func (p *Pattern) Anchored() bool { return !p.nameOnly }

// Set is a list of patterns.
type Set []*Pattern

// CompileSet checks each glob.
func CompileSet(texts []string) (Set, error) {
	set := make(Set, len(texts))
	for i, text := range texts {
		pattern, err := Compile(text)
		if err != nil {
			return nil, err
		}
		set[i] = pattern
	}
	return set, nil
}

// Match reports whether any pattern matches the path.
func (s Set) Match(rel string) bool {
	for _, p := range s {
		if p.Match(rel) {
			return true
		}
	}
	return false
}

// Covers reports whether any pattern matches the path or a directory above it.
func (s Set) Covers(rel string) bool {
	for ; len(s) > 0 && rel != "."; rel = path.Dir(rel) {
		if s.Match(rel) {
			return true
		}
	}
	return false
}
