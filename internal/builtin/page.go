package builtin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/history"
	"example.com/loomtools/tool"
)

// shown is embedded in a result to carry its text, which is not part of its JSON.
type shown struct {
	text  string
	notes []string
}

// Text returns the text for the model.
func (s shown) Text() string { return s.text }

// Notes returns those that the text ends with.
func (s shown) Notes() []string { return s.notes }

// page builds the text for a model: a body, then notes in square brackets.
type page struct {
	body  strings.Builder
	notes []string
	// excerpts are those of the notes that quote lines of a file. Any other is kept to one line.
	excerpts []string
}

func (p *page) printf(format string, args ...any) { fmt.Fprintf(&p.body, format, args...) }

func (p *page) note(format string, args ...any) {
	p.notes = append(p.notes, fmt.Sprintf(format, args...))
}

// noteExcerpt is note for one that quotes lines of a file, and names none.
func (p *page) noteExcerpt(format string, args ...any) {
	p.note(format, args...)
	p.excerpts = append(p.excerpts, p.notes[len(p.notes)-1])
}

// escapeNotes keeps a name in a note from passing for a line of its own.
func (p *page) escapeNotes() {
	p.notes = slices.Clone(p.notes) // they may be an engine's
	for i, note := range p.notes {
		if !slices.Contains(p.excerpts, note) {
			p.notes[i] = words.OneLine(note)
		}
	}
}

func (p *page) noteAll(notes []string) { p.notes = append(p.notes, notes...) }

func (p *page) noteUnreadable(u *tree.Sample) {
	if u.Count > 0 {
		p.note("Could not read %s, such as %s.", words.Count(u.Count, "path"), strings.Join(u.Paths, ", "))
	}
}

func (p *page) noteLinks(skipped *tree.Links) {
	if skipped.Count == 0 {
		return
	}
	names := make([]string, len(skipped.Paths))
	for i, path := range skipped.Paths {
		names[i] = words.Shorten(words.Name(path), 80)
	}
	if more := skipped.Count - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	p.note("Symlinks to directories were skipped: %s. Give one as path to follow it within the workspace.",
		strings.Join(names, ", "))
}

// addDiff appends as much of a diff as fits.
func (p *page) addDiff(diff string, room int) {
	part := words.Head(diff, room-p.body.Len())
	if len(part) < len(diff) {
		part = part[:strings.LastIndexByte(part, '\n')+1]
		p.note("The rest of the diff is left out.")
	}
	p.body.WriteString(part)
}

func (p *page) shown() shown {
	p.escapeNotes()
	for _, note := range p.notes {
		if text := p.body.String(); text != "" && !strings.HasSuffix(text, "\n") {
			p.body.WriteByte('\n')
		}
		p.body.WriteString("[" + note + "]")
	}
	return shown{p.body.String(), p.notes}
}

// bodyRoom is the part of the budget that is left after room for notes.
func bodyRoom(req *tool.Request, notes int) int {
	return max(req.MaxText-min(notes, max(req.MaxText/4, 130)), req.MaxText/3)
}

// withMaxText returns the request with a smaller budget, but one that leaves room to say what was cut.
func withMaxText(req *tool.Request, characters int) *tool.Request {
	const least = 400
	smaller := *req
	smaller.MaxText = min(req.MaxText, max(characters, least))
	return &smaller
}

// within is shown for a text that may overrun: the longest notes give way, so
// that the short ones, such as an exit code, stay whole.
func (p *page) within(limit int) shown {
	const shortest = 40
	p.escapeNotes()
	for {
		excess := utf8.RuneCountInString(p.body.String()) - limit
		longest := 0
		for i, note := range p.notes {
			excess += utf8.RuneCountInString(note) + len("\n[]")
			if len(note) > len(p.notes[longest]) {
				longest = i
			}
		}
		if excess <= 0 || len(p.notes) == 0 || len(p.notes[longest]) <= shortest+len("…") {
			return p.shown()
		}
		size := len(p.notes[longest])
		p.notes[longest] = words.Shorten(p.notes[longest], max(size-excess-len("…")-1, size/2, shortest))
	}
}

// describeFiles writes "add a, b; update c", with at most limit names. verbs
// replace the actions' own names.
func describeFiles(files []history.File, limit int, verbs map[string]string) string {
	var parts []string
	for _, action := range []string{"add", "update", "delete"} {
		var paths []string
		for _, f := range files {
			if f.Action == action {
				paths = append(paths, f.Path)
			}
		}
		if len(paths) > 0 {
			share := max(3, limit*len(paths)/len(files))
			names := fairlyFirst(paths, share)
			for i, name := range names[:min(share, len(names))] {
				names[i] = words.Shorten(words.Name(name), 120)
			}
			parts = append(parts, cmp.Or(verbs[action], action)+" "+words.List(names, share))
		}
	}
	return strings.Join(parts, "; ")
}

// fairlyFirst moves n paths to the front, taking them from each top directory in turn.
// Otherwise the files of .venv would hide that src has gone too.
func fairlyFirst(paths []string, n int) []string {
	if len(paths) <= n {
		return paths
	}
	var turns [][]string
	taken := make(map[string]int)
	for _, path := range paths {
		top := path[:strings.IndexByte(path, '/')+1]
		if taken[top] == len(turns) {
			turns = append(turns, nil)
		}
		turns[taken[top]] = append(turns[taken[top]], path)
		taken[top]++
	}
	ordered := slices.Concat(turns...)
	slices.Sort(ordered[:n])
	return ordered
}

func progressLine(req *tool.Request) func(string) {
	return func(line string) { req.Report(tool.Progress{Message: line}) }
}
