package builtin

import (
	"context"
	"fmt"
	"strings"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/linematch"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/call/args"
	"example.com/loomtools/internal/call/habit"
	"example.com/loomtools/internal/find/grep"
	"example.com/loomtools/tool"
)

const grepDescription = `Search the lines of files for a regular expression (RE2). Skips binary files and what .gitignore ignores. Faster than grep in bash.`

type grepInput struct {
	Pattern        string `json:"pattern"`
	Path           string `json:"path,omitempty" jsonschema:"File or directory. Default: the root"`
	Glob           string `json:"glob,omitempty" jsonschema:"Only these files, e.g. *.go"`
	Literal        bool   `json:"literal,omitempty" jsonschema:"The pattern is plain text"`
	IgnoreCase     bool   `json:"ignore_case,omitempty"`
	Context        int    `json:"context,omitempty" min:"0" max:"100" jsonschema:"Lines around each match"`
	Mode           string `json:"mode,omitempty" enum:"lines,files" jsonschema:"files gives only names and counts"`
	IncludeIgnored bool   `json:"include_ignored,omitempty"`
	Limit          int    `json:"limit,omitempty" min:"0" default:"100" max:"100000" jsonschema:"Default 100"`
}

func (grepInput) Habits() []args.Habit {
	return []args.Habit{habit.Rename(habit.Path)}
}

type grepOutput struct {
	Matches   []grepMatch `json:"matches,omitzero"`
	Files     []grepFile  `json:"files,omitzero"`
	Total     int         `json:"total"`
	Truncated bool        `json:"truncated"`
	shown
}

type grepMatch struct {
	Path   string   `json:"path"`
	Line   int      `json:"line"`
	Text   string   `json:"text"`
	Before []string `json:"before"`
	After  []string `json:"after"`
}

type grepFile struct {
	Path  string `json:"path"`
	Count int    `json:"count"`
}

// mostLines bounds a result's matches and their context together.
const mostLines = 100_000

func grepFiles(e *Engines) tool.Tool {
	return tool.New("grep", grepDescription, func(ctx context.Context, req *tool.Request, in grepInput) (*grepOutput, error) {
		options := grep.Options{
			Context:        in.Context,
			FilesOnly:      in.Mode == "files",
			IncludeIgnored: in.IncludeIgnored,
			Limit:          in.Limit,
		}
		if !options.FilesOnly {
			options.Limit = min(in.Limit, mostLines/(2*in.Context+1))
		}
		start, err := e.Workspace.Resolve(in.Path)
		if err != nil {
			return nil, err
		}
		options.Pattern, err = linematch.Compile(in.Pattern, in.Literal, in.IgnoreCase)
		if fault.Is(err, fault.Invalid) {
			return nil, fault.From(err).WithHint(`For plain text, pass literal=true. RE2 has no look-around and no \1.`)
		}
		if err != nil {
			return nil, err
		}
		options.Glob, err = compileGlob(in.Glob, start)
		if err != nil {
			return nil, err
		}
		result, err := e.search(ctx, start, options)
		if err != nil {
			return nil, err
		}
		out := &grepOutput{Matches: []grepMatch{}, Total: result.TotalLines}
		if options.FilesOnly {
			out = &grepOutput{Files: []grepFile{}, Total: result.TotalFiles}
		}
		for _, f := range result.Files {
			if options.FilesOnly {
				out.Files = append(out.Files, grepFile{f.Path, f.Count})
			}
			for _, m := range f.Matches {
				match := grepMatch{f.Path, m.Line, m.Text, orEmpty(m.Before), orEmpty(m.After)}
				out.Matches = append(out.Matches, match)
			}
		}
		out.Truncated = out.Total > len(out.Matches)+len(out.Files)
		out.describe(result, in, bodyRoom(req, 1200))
		out.shown = out.withRealName(start)
		return out, nil
	}, tool.ReadOnly())
}

func orEmpty(lines []string) []string {
	if lines == nil {
		return []string{}
	}
	return lines
}

func (out *grepOutput) describe(result *grep.Result, in grepInput, room int) {
	var p page
	noun := "matching line"
	if out.Files != nil {
		noun = "file"
	}
	count := 0
	for ; count < len(out.Matches)+len(out.Files); count++ {
		var text string
		if out.Files != nil {
			text = fmt.Sprintf("%s: %d\n", displayPath(out.Files[count].Path), out.Files[count].Count)
		} else {
			text = out.render(count)
		}
		if p.body.Len()+len(text) > room && count > 0 {
			break
		}
		if len(text) > room && in.Context > 0 && out.Files == nil {
			m := out.Matches[0]
			p.printf("%s\n%d:%s\n", displayPath(m.Path), m.Line, m.Text)
			p.note("Its context does not fit. Lower context, or use read_file with offset=%d.", m.Line-len(m.Before))
			count++
			break
		}
		p.body.WriteString(text)
	}
	if count < out.Total {
		var busiest []string
		for _, f := range result.Busiest {
			busiest = append(busiest, fmt.Sprintf("%s (%d)", displayPath(f.Path), f.Count))
		}
		more := "raise limit"
		if count < in.Limit {
			more = "the pattern"
		}
		p.note("Showing %d of %s. Most are in %s. Narrow it with path or glob, or %s.",
			count, words.Count(out.Total, noun), strings.Join(busiest, ", "), more)
	}
	if out.Total == 0 {
		p.explainNoMatches(result, in)
	}
	if result.InPieces > 0 {
		p.note("Lines over %s were searched in overlapping pieces.", words.Size(grep.MaxLine))
	}
	p.noteUnreadable(&result.Unreadable)
	out.shown = p.shown()
}

// explainNoMatches gives the likely reasons why a search found nothing.
func (p *page) explainNoMatches(result *grep.Result, in grepInput) {
	p.printf("No matches in %s.", words.Count(result.Searched, "file"))
	if result.Searched+result.Binary == 0 && in.Glob != "" {
		p.note("No file matches glob. " + globHint)
	}
	if strings.Contains(in.Pattern, `\|`) && !in.Literal {
		p.note(`\| is a literal bar here; write | for "or".`)
	}
	if result.Ignored > 0 {
		p.note("%s skipped; include_ignored=true searches them.", words.Count(result.Ignored, "ignored path"))
	}
	if result.Binary > 0 {
		p.note("%s skipped.", words.Count(result.Binary, "binary file"))
	}
	escapedNewline := !in.Literal && strings.Contains(in.Pattern, `\n`)
	if escapedNewline || strings.Contains(in.Pattern, "\n") {
		p.note("A match cannot span lines.")
	}
}

// render writes a match as "12:text" and its context as "11-text", less the lines
// that its neighbours write.
func (out *grepOutput) render(i int) string {
	var text strings.Builder
	m := out.Matches[i]
	written := 0 // the last line that the previous match wrote
	next := -1   // the line of the next match in this file
	if i+1 < len(out.Matches) && out.Matches[i+1].Path == m.Path {
		next = out.Matches[i+1].Line
	}
	if i == 0 || out.Matches[i-1].Path != m.Path {
		text.WriteString(displayPath(m.Path) + "\n")
	} else {
		written = out.Matches[i-1].Line + len(out.Matches[i-1].After)
		leavesGap := len(m.Before) > 0 && m.Line-len(m.Before) > written+1
		if leavesGap {
			text.WriteString("--\n")
		}
	}
	for j, line := range m.Before {
		if n := m.Line - len(m.Before) + j; n > written {
			fmt.Fprintf(&text, "%d-%s\n", n, line)
		}
	}
	fmt.Fprintf(&text, "%d:%s\n", m.Line, m.Text)
	for j, line := range m.After {
		if m.Line+1+j == next {
			break
		}
		fmt.Fprintf(&text, "%d-%s\n", m.Line+1+j, line)
	}
	return text.String()
}
