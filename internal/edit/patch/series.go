package patch

import (
	"path"
	"slices"
	"strings"
)

// series collects the files of one diff after another, as git format-patch prints
// them. The diffs apply in order, but git means the files of each all at once.
type series struct {
	files []File
	start int // of the current diff, in files
	// written holds the paths that the current diff writes.
	written map[string]bool
}

func (s *series) add(f File) {
	// No diff changes a file twice, so this is the next, with nothing between them.
	changed := f.Path
	if f.Action == Move {
		changed = f.From
	}
	if f.Action != Add && s.written[changed] {
		s.endDiff()
	}
	if s.written == nil {
		s.written = make(map[string]bool)
	}
	s.written[f.Path] = f.Action != Delete
	s.files = append(s.files, f)
}

func (s *series) endDiff() {
	current := s.files[s.start:]
	if !slices.ContainsFunc(current, func(f File) bool { return !f.FromGit }) {
		freeNamesFirst(current)
	}
	s.start = len(s.files)
	s.written = nil
}

// startsCommit reports whether a line is the first that git format-patch, git log or
// git show prints for a commit.
func startsCommit(line string) bool {
	word, rest, _ := strings.Cut(line, " ")
	if word != "From" && word != "commit" {
		return false
	}
	name, _, _ := strings.Cut(rest, " ")
	return len(name) >= 40 && strings.Trim(name, "0123456789abcdef") == ""
}

// skipMessage passes over a commit's message, which may quote anything, if a diff of
// git's follows it.
func (r *reader) skipMessage() {
	r.at++
	for i := r.at; i < len(r.lines); i++ {
		if strings.HasPrefix(r.lines[i], "diff --git ") || startsCommit(r.lines[i]) {
			r.at = i
			return
		}
		if r.lines[i] == "---" { // what follows may be a diff from another program
			r.at = i
			return
		}
	}
}

// freeNamesFirst orders the files of git's diff, which sorts them by name and
// means all at once: sources are copied before they change, and a name is freed
// before it is taken.
func freeNamesFirst(files []File) {
	dirs := make(map[string]bool)
	for _, f := range files {
		if f.Action == Move && len(f.Path) <= longestPath {
			for dir := path.Dir(f.Path); !dirs[dir]; dir = path.Dir(dir) {
				dirs[dir] = true
			}
		}
	}
	rank := func(f File) int {
		switch {
		case f.Action == Add && f.From != "":
			return 0
		case f.Action == Delete:
			return 1
		case f.Action == Move && dirs[f.From]:
			return 2
		case f.Action == Move:
			return 3
		}
		return 4
	}
	slices.SortStableFunc(files, func(a, b File) int { return rank(a) - rank(b) })
}
