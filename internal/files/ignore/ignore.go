// Package ignore applies git's ignore rules.
package ignore

import (
	"strings"
)

// Rules is one ignore file, linked to those that it overrides. The nil *Rules
// ignores nothing.
type Rules struct {
	parent *Rules
	dir    string // where the file is, with a final slash; "" for the root
	rules  []rule
	// Most rules end in a literal byte, and need be tried only on names that do.
	byLastByte map[byte][]int32
	others     []int32
}

type rule struct {
	pattern        string
	prefix, suffix string // literal text that every match starts and ends with
	negated        bool
	dirOnly        bool
	anchored       bool
}

// Add returns r overridden by the ignore file in dir, which is "." for the root.
func (r *Rules) Add(dir, file string) *Rules {
	next := &Rules{parent: r, byLastByte: make(map[byte][]int32)}
	if dir != "." {
		next.dir = dir + "/"
	}
	for line := range strings.Lines(strings.TrimPrefix(file, "\ufeff")) {
		parsed, ok := parse(line)
		if !ok {
			continue
		}
		i := int32(len(next.rules))
		if parsed.suffix == "" {
			next.others = append(next.others, i)
		} else {
			last := parsed.suffix[len(parsed.suffix)-1]
			next.byLastByte[last] = append(next.byLastByte[last], i)
		}
		next.rules = append(next.rules, parsed)
	}
	if len(next.rules) == 0 {
		return r
	}
	return next
}

func parse(line string) (r rule, ok bool) {
	line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
	if strings.HasPrefix(line, "#") {
		return r, false
	}
	end := 0
	for i := 0; i < len(line); i++ {
		if line[i] == '\\' {
			i++
			end = min(i+1, len(line))
		} else if line[i] != ' ' {
			end = i + 1
		}
	}
	line, r.negated = strings.CutPrefix(line[:end], "!")
	line, r.dirOnly = strings.CutSuffix(line, "/")
	r.anchored = strings.Contains(line, "/")
	r.pattern = strings.TrimPrefix(line, "/")
	r.prefix = r.pattern[:strings.IndexAny(r.pattern+"*", `*?[\`)]
	r.suffix = strings.TrimPrefix(r.pattern[strings.LastIndexAny(r.pattern, `*?[]\`)+1:], "/")
	return r, r.pattern != ""
}

// Ignores reports whether a path relative to the root is ignored. The
// directories above it are taken not to be.
func (r *Rules) Ignores(rel string, isDir bool) bool {
	name := rel[strings.LastIndexByte(rel, '/')+1:]
	if name == ".git" {
		return true
	}
	for ; r != nil; r = r.parent {
		below := rel[len(r.dir):]
		last := r.lastMatch(r.byLastByte[rel[len(rel)-1]], -1, below, name, isDir)
		last = r.lastMatch(r.others, last, below, name, isDir)
		if last >= 0 {
			return !r.rules[last].negated
		}
	}
	return false
}

// lastMatch returns the last of the candidates after best that matches, or best.
func (r *Rules) lastMatch(candidates []int32, best int32, below, name string, isDir bool) int32 {
	for i := len(candidates) - 1; i >= 0 && candidates[i] > best; i-- {
		rule := &r.rules[candidates[i]]
		text := name
		if rule.anchored {
			text = below
		}
		endsFit := strings.HasSuffix(text, rule.suffix) && strings.HasPrefix(text, rule.prefix)
		if (isDir || !rule.dirOnly) && endsFit && wildmatch(rule.pattern, text) {
			return candidates[i]
		}
	}
	return best
}
