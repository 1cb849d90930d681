package builtin

import (
	"fmt"
	"slices"
	"strings"

	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/find/grep"
)

// grepText writes grep's text for the model.
type grepText struct {
	out     *grepOutput
	result  *grep.Result
	options grep.Options
	in      grepInput
}

func (g grepText) page(room int) *page {
	p := new(page)
	count := g.writeBody(p, room)
	switch {
	case g.out.Total == 0:
		g.explainNoMatches(p)
	case g.options.Skip+count < g.out.Total:
		g.noteTheRest(p, count)
	case count == 0:
		p.note("There are only %s.", words.Count(g.out.Total, g.noun()))
	}
	if !g.options.FilesOnly {
		noteClipping(p, g.out.Matches[:count])
	}
	g.noteMisses(p)
	return p
}

func (g grepText) noun() string {
	switch {
	case g.options.FilesOnly:
		return "file"
	case g.options.Pattern.SpansLines():
		return "place"
	}
	return "matching line"
}

// writeBody returns how many of the matches or files it had room for.
func (g grepText) writeBody(p *page, room int) (count int) {
	for ; count < len(g.out.Matches)+len(g.out.Files); count++ {
		var text string
		if g.options.FilesOnly {
			text = fmt.Sprintf("%s: %d\n", words.Name(g.out.Files[count].Path), g.out.Files[count].Count)
		} else {
			text = g.render(count)
		}
		if p.body.Len()+len(text) > room && count > 0 {
			break
		}
		if len(text) > room && !g.options.FilesOnly {
			writeFirstLine(p, g.out.Matches[0])
			return 1
		}
		p.body.WriteString(text)
	}
	return count
}

// writeFirstLine stands in for a match that does not fit with its other lines.
func writeFirstLine(p *page, m grepMatch) {
	first, _, spans := strings.Cut(m.Text, "\n")
	p.printf("%s\n%d:%s\n", words.Name(m.Path), m.Line, first)
	switch {
	case len(m.Before)+len(m.After) > 0:
		p.note("Its context does not fit. Lower context, or use read_file with offset=%d.", m.Line-len(m.Before))
	case spans:
		p.note("Its other lines do not fit. Use read_file with offset=%d.", m.Line)
	}
}

// render writes a match as "12:text" and its context as "11-text", less the lines
// that its neighbours write.
func (g grepText) render(i int) string {
	var text strings.Builder
	matches := g.out.Matches
	m := matches[i]
	written := 0 // the last line that the previous match wrote
	next := -1   // the line of the next match in this file
	if i+1 < len(matches) && matches[i+1].Path == m.Path {
		next = matches[i+1].Line
	}
	if i == 0 || matches[i-1].Path != m.Path {
		text.WriteString(words.Name(m.Path) + "\n")
	} else {
		written = matches[i-1].found.EndLine + len(matches[i-1].After)
		hasContext := g.options.Before+g.options.After > 0
		if hasContext && m.Line-len(m.Before) > written+1 {
			text.WriteString("--\n")
		}
	}
	for j, line := range m.Before {
		if n := m.Line - len(m.Before) + j; n > written {
			fmt.Fprintf(&text, "%d-%s\n", n, line)
		}
	}
	n := m.Line
	for line := range strings.SplitSeq(m.Text, "\n") {
		fmt.Fprintf(&text, "%d:%s\n", n, line)
		n++
	}
	if n <= m.EndLine {
		fmt.Fprintf(&text, "[The match goes on to line %d; read_file with offset=%d shows it.]\n", m.EndLine, n)
	}
	for j, line := range m.After {
		if m.found.EndLine+1+j == next {
			break
		}
		fmt.Fprintf(&text, "%d-%s\n", m.found.EndLine+1+j, line)
	}
	return text.String()
}

func (g grepText) noteTheRest(p *page, count int) {
	showing := fmt.Sprintf("Showing %d of %s.", count, words.Count(g.out.Total, g.noun()))
	if g.options.Skip > 0 {
		showing += fmt.Sprintf(" Continue with offset=%d.", g.options.Skip+count)
	}
	limitIsReached := count == g.in.Limit
	if g.result.TotalFiles == 1 {
		if limitIsReached {
			p.note("%s Raise limit for more.", showing)
		} else {
			next := g.out.Matches[count-1].found.EndLine + 1
			p.note("%s No more fit; read_file with offset=%d reads on from there.", showing, next)
		}
		return
	}
	var busiest []string
	for _, f := range g.result.Busiest {
		busiest = append(busiest, fmt.Sprintf("%s (%d)", words.Name(f.Path), f.Count))
	}
	more := "the pattern"
	if limitIsReached {
		more = "raise limit"
	}
	p.note("%s Most are in %s. Narrow it with path or glob, or %s.", showing, strings.Join(busiest, ", "), more)
}

// noteClipping says how to read the rest of a clipped line, taking the first match
// that has one as its example.
func noteClipping(p *page, matches []grepMatch) {
	const clipped = "Long lines are clipped at …. "
	at := slices.IndexFunc(matches, func(m grepMatch) bool { return m.found.Clipped })
	hasClippedContext := func(m grepMatch) bool {
		return slices.ContainsFunc(m.Before, grep.IsClipped) || slices.ContainsFunc(m.After, grep.IsClipped)
	}
	switch {
	case at >= 0 && matches[at].found.Offset > 0:
		m := matches[at]
		p.note(clipped+"read_file with byte_offset=%d reads %s from its match on line %d.",
			m.found.Offset, words.Name(m.Path), m.Line)
	case at >= 0:
		m := matches[at]
		p.note(clipped+"For the rest, use read_file, as with path=%s offset=%d limit=%d.",
			words.Name(m.Path), m.Line, m.found.EndLine-m.Line+1)
	case slices.ContainsFunc(matches, hasClippedContext):
		p.note(clipped + "For the rest, use read_file with the line's number as offset.")
	}
}

// explainNoMatches gives the likely reasons why a search found nothing.
func (g grepText) explainNoMatches(p *page) {
	result := g.result
	p.printf("No matches in %s.", words.Count(result.Searched, "file"))
	if result.Searched+result.Binary == 0 && len(g.options.Globs) > 0 {
		p.note("No file matches glob. " + globHint)
	}
	if strings.Contains(g.in.Pattern, `\|`) && !g.in.Literal {
		p.note(`\| is a literal bar here; write | for "or".`)
	}
	if g.in.Multiline && g.options.Pattern.HasDotWithinLine() {
		p.note("A . matches a line break only after (?s).")
	}
	if result.Ignored > 0 {
		p.note("%s skipped; include_ignored=true searches them.", words.Count(result.Ignored, "ignored path"))
	}
	if result.Binary > 0 {
		p.note("%s skipped.", words.Count(result.Binary, "binary file"))
	}
}

// noteMisses says what the search may have missed, whether or not it found anything.
func (g grepText) noteMisses(p *page) {
	result := g.result
	if !g.in.Multiline && g.options.Pattern.SeemsMultiline() {
		p.note("A match cannot span lines without multiline=true.")
	}
	if result.MissedNonASCII {
		p.note(`\w and \b know only ASCII, so lines with other letters may have been missed. ` +
			`Write [\pL\pN_] for \w, and leave out \b beside such a letter.`)
	}
	if result.InPieces > 0 {
		p.note("Lines over %s were searched in overlapping pieces.", words.Size(grep.MaxLine))
	}
	if result.InWindows > 0 {
		p.note("%s over %s searched in parts of that size; a match that spans two parts is missed.",
			words.Count(result.InWindows, "file"), words.Size(grep.MaxWindow))
	}
	p.noteLinks(&result.Links)
	p.noteUnreadable(&result.Unreadable)
}
