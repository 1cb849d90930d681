package glob

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// reading is one way to read a glob, with no braces left in it.
type reading struct {
	// The pattern for a directory, and for anything else: a/** matches the directory
	// a, but not a file of that name.
	forDir, forFile string
	// byName means that they are for the last name alone, at any depth below dirs.
	byName bool
	// anyEnding means that the pattern is a star and then suffix.
	anyEnding bool

	// Literal text that every match has, which rules out most paths cheaply.
	dirs, inner, suffix string
	depth               int    // of every match; 0 if it varies
	exact               string // the path, if it has no wildcard
}

func newReading(text string, anyDepth bool) reading {
	runs := literalRuns(text)
	r := reading{forDir: text, byName: anyDepth}
	if len(runs) == 1 {
		r.exact = runs[0]
	}
	if !anyDepth {
		r.dirs = runs[0][:strings.LastIndexByte(runs[0], '/')+1]
		name, isDeep := strings.CutPrefix(text, r.dirs+"**/")
		if isDeep && !strings.Contains(name, "/") && name != "**" {
			r.forDir = name
			r.byName = true
			runs = literalRuns(name)
		} else if !strings.Contains(text, "**") {
			r.depth = strings.Count(text, "/") + 1
		}
	}
	r.forFile = r.forDir
	if strings.HasSuffix(r.forDir, "/**") {
		r.forFile += "/*"
	}
	// A slash beside ** need not be there.
	r.suffix = strings.Trim(runs[len(runs)-1], "/")
	r.inner = strings.Trim(slices.MaxFunc(runs, func(a, b string) int { return cmp.Compare(len(a), len(b)) }), "/")
	r.anyEnding = r.byName && r.forDir == "*"+r.suffix
	if strings.HasSuffix(text, "/") { // as in {a/,b}
		r.suffix = ""
	}
	return r
}

// literalRuns returns the text before, between and after the wildcards.
func literalRuns(text string) (runs []string) {
	var run []byte
	for len(text) > 0 {
		token := firstToken(text)
		text = text[len(token):]
		switch token[0] {
		case '*', '?', '[':
			runs = append(runs, string(run))
			run = run[:0]
		default:
			run = append(run, token[len(token)-1])
		}
	}
	return append(runs, string(run))
}

func (r *reading) match(rel string, isDir bool) bool {
	if !strings.HasSuffix(rel, r.suffix) {
		return false
	}
	if r.byName {
		if !strings.HasPrefix(rel, r.dirs) {
			return false
		}
		if r.anyEnding {
			return true
		}
		rel = rel[strings.LastIndexByte(rel, '/')+1:]
	}
	if !strings.Contains(rel, r.inner) {
		return false
	}
	if isDir {
		return doublestar.MatchUnvalidated(r.forDir, rel)
	}
	return doublestar.MatchUnvalidated(r.forFile, rel)
}

func (r *reading) mayMatchBelow(dir string) bool {
	if r.depth > 0 && strings.Count(dir, "/")+1 >= r.depth {
		return false
	}
	if r.dirs == "" {
		return true
	}
	dir += "/"
	return strings.HasPrefix(dir, r.dirs) || strings.HasPrefix(r.dirs, dir)
}
