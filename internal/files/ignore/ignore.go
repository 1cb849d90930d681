// Package ignore applies git's ignore rules.
package ignore

import (
	"path"
	"strings"
)

// Repository places a repository's work tree relative to the workspace.
type Repository struct {
	// A path from the workspace's root becomes one from the top of the work tree by
	// losing Strip and gaining Lead. Each is empty, or ends in a slash.
	Strip, Lead string
	IgnoreCase  bool
	// Tracks reports whether a path from the top, or anything in that directory, is
	// tracked. It gets a folded path if IgnoreCase. It is nil if nothing is tracked.
	Tracks func(fromTop string, isDir bool) bool
}

func (r *Repository) fromTop(rel string) string { return r.fold(r.Lead + rel[len(r.Strip):]) }

func (r *Repository) fold(text string) string {
	if r.IgnoreCase {
		return Fold(text)
	}
	return text
}

// Fold puts text in lower case as git does, which is for ASCII alone.
func Fold(text string) string {
	folded := []byte(text)
	for i, b := range folded {
		if 'A' <= b && b <= 'Z' {
			folded[i] = b + 'a' - 'A'
		}
	}
	return string(folded)
}

// Rules is one ignore file, linked to those that it overrides. The nil *Rules
// ignores nothing but .git.
type Rules struct {
	repo    *Repository // whose rules these are
	tracker *Repository // whose index counts; nearly always the same
	parent  *Rules
	sealed  bool
	dir     string // where the file is, from the top, with a final slash; "" for the top
	rules   []rule
	index
}

type rule struct {
	pattern        string
	prefix, suffix string // literal text that every match starts and ends with
	negated        bool
	dirOnly        bool
	anchored       bool
}

// In returns a repository's rules before any ignore file has been added.
func In(repo Repository) *Rules { return &Rules{repo: &repo, tracker: &repo} }

// TrackedAsIn returns r with the tracked files of another repository's rules.
func (r *Rules) TrackedAsIn(other *Rules) *Rules {
	return &Rules{repo: r.repo, tracker: other.tracker, parent: r}
}

// Sealed returns the rules for the inside of a directory that r matches: they match
// everything, and no ignore file there can undo that.
func (r *Rules) Sealed() *Rules { return &Rules{repo: r.repo, tracker: r.tracker, sealed: true} }

// IsSealed reports whether the rules are those of a directory that a rule matches.
func (r *Rules) IsSealed() bool { return r != nil && r.sealed }

// Add returns r overridden by the ignore file in dir, which is "." for the
// workspace's root.
func (r *Rules) Add(dir, file string) *Rules {
	if file == "" {
		return r
	}
	if r == nil {
		r = In(Repository{})
	}
	if dir == "." {
		return r.AddFromTop(r.repo.Lead, file)
	}
	return r.AddFromTop(r.repo.fromTop(dir+"/"), file)
}

// AddFromTop is Add for a directory named from the top of the work tree, which is "".
func (r *Rules) AddFromTop(dir, file string) *Rules {
	if file == "" {
		return r
	}
	next := &Rules{repo: r.repo, tracker: r.tracker, parent: r}
	if dir != "" {
		next.dir = strings.TrimSuffix(dir, "/") + "/"
	}
	if r.repo.IgnoreCase {
		file = strings.ReplaceAll(Fold(file), "[:upper:]", "[:lower:]")
	}
	for line := range strings.Lines(strings.TrimPrefix(file, "\ufeff")) {
		if parsed, ok := parse(line); ok {
			next.rules = append(next.rules, parsed)
		}
	}
	if len(next.rules) == 0 {
		return r
	}
	next.index = newIndex(next.rules, len(next.rules) >= manyRules)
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

// Ignores reports whether an entry of the rules' directory is ignored, by its path
// from the workspace's root. A tracked file never is, nor a directory that holds one.
func (r *Rules) Ignores(rel string, isDir bool) bool {
	if !r.Matches(rel, isDir) {
		return false
	}
	if r == nil || r.tracker.Tracks == nil || path.Base(rel) == ".git" {
		return true
	}
	return !r.tracker.Tracks(r.tracker.fromTop(rel), isDir)
}

// Matches is Ignores without regard to what is tracked.
func (r *Rules) Matches(rel string, isDir bool) bool {
	if r == nil {
		return path.Base(rel) == ".git"
	}
	return r.sealed || r.matches(r.repo.fromTop(rel), isDir)
}

// MatchesFromTop is Matches for a path from the top of the work tree.
func (r *Rules) MatchesFromTop(fromTop string, isDir bool) bool {
	return r.matches(r.repo.fold(fromTop), isDir)
}

func (r *Rules) matches(rel string, isDir bool) bool {
	name := rel[strings.LastIndexByte(rel, '/')+1:]
	if name == ".git" {
		return true
	}
	for ; r != nil; r = r.parent {
		if len(r.rules) == 0 {
			continue
		}
		below := rel[len(r.dir):]
		last := r.lastMatch(r.byLastByte[rel[len(rel)-1]], -1, below, name, isDir)
		last = r.lastMatch(r.others, last, below, name, isDir)
		for rest := below; r.byGram != nil && len(rest) >= gramSize; rest = rest[1:] {
			last = r.lastMatch(r.byGram[rest[:gramSize]], last, below, name, isDir)
		}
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
		if (isDir || !rule.dirOnly) && endsFit && Wildmatch(rule.pattern, text) {
			return candidates[i]
		}
	}
	return best
}
