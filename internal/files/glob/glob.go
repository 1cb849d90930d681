// Package glob matches workspace paths against the globs of list_files, grep
// and --hide.
package glob

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
)

const maxLength = 4096

// Pattern is a checked glob. Without a slash it matches names at any depth.
type Pattern struct {
	readings []reading
	nameOnly bool
	excludes bool
}

// Compile checks a glob. One that starts with ! matches what the rest does not.
func Compile(text string) (*Pattern, error) {
	rest, excludes := strings.CutPrefix(text, "!")
	if !excludes || rest == "" {
		return compile(text)
	}
	p, err := compile(rest)
	if err != nil {
		return nil, err
	}
	p.excludes = true
	return p, nil
}

func compile(text string) (*Pattern, error) {
	if len(text) > maxLength {
		return nil, fault.New(fault.Invalid, "Bad glob: it is longer than %d bytes", maxLength).
			WithHint("Keep it simple, as in src/**/*.{go,ts}.")
	}
	spelled, classesKnown := spellClasses(text)
	if !classesKnown || choices(spelled) > maxChoices || !doublestar.ValidatePattern(spelled) {
		return nil, fault.New(fault.Invalid, "Bad glob: %s", words.Shorten(text, 200)).
			WithHint(`Close each [ and {, or escape it with \, and keep it simple, as in src/**/*.{go,ts}.`)
	}
	text = strings.TrimRight(spelled, "/")
	anyDepth := !strings.Contains(text, "/")
	text = strings.TrimLeft(strings.TrimPrefix(text, "./"), "/")
	name, startsDeep := strings.CutPrefix(text, "**/")
	p := &Pattern{nameOnly: anyDepth || startsDeep && !strings.Contains(name, "/")}
	for _, one := range withLiteralBrackets(expandBraces(text)) {
		p.readings = append(p.readings, newReading(one, anyDepth))
	}
	return p, nil
}

// Match reports whether a slash-separated relative path matches. Where it is not
// known to be a file, isDir is true. For a pattern that excludes, the directories
// above the path are taken to have passed MayMatchBelow.
func (p *Pattern) Match(rel string, isDir bool) bool {
	for i := range p.readings {
		if p.readings[i].match(rel, isDir) {
			return !p.excludes
		}
	}
	return p.excludes
}

// MayMatchBelow reports whether anything inside the directory could match.
func (p *Pattern) MayMatchBelow(dir string) bool {
	if p.excludes {
		return p.Match(dir, true)
	}
	for i := range p.readings {
		if p.readings[i].mayMatchBelow(dir) {
			return true
		}
	}
	return false
}

// Spells reports whether the pattern gives this file's path letter for letter, or
// the path of something in this directory.
func (p *Pattern) Spells(rel string, isDir bool) bool {
	return !p.excludes && slices.ContainsFunc(p.readings, func(r reading) bool {
		rest, leads := strings.CutPrefix(r.exact, rel)
		if isDir {
			return leads && strings.HasPrefix(rest, "/")
		}
		return leads && rest == ""
	})
}

// Suffixes returns texts, one of which ends each match. They may be empty.
func (p *Pattern) Suffixes() []string {
	if p.excludes {
		return []string{""}
	}
	suffixes := make([]string, len(p.readings))
	for i := range p.readings {
		suffixes[i] = p.readings[i].suffix
	}
	return suffixes
}

// Anchored reports whether a match depends on the names of directories.
func (p *Pattern) Anchored() bool { return !p.nameOnly }

// Set is a list of patterns, in which ! is an ordinary character.
type Set []*Pattern

// CompileSet checks each glob.
func CompileSet(texts []string) (Set, error) {
	set := make(Set, len(texts))
	for i, text := range texts {
		pattern, err := compile(text)
		if err != nil {
			return nil, err
		}
		set[i] = pattern
	}
	return set, nil
}

// Match reports whether any pattern matches the path, be it a file or a directory.
func (s Set) Match(rel string) bool {
	for _, p := range s {
		if p.Match(rel, true) {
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
