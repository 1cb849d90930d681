package builtin

import (
	"context"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/linematch"
	"example.com/loomtools/internal/call/budget"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/find/grep"
	"example.com/loomtools/tool"
)

const grepDescription = `Search the lines of files for a regular expression (RE2). Skips binary files and what .gitignore ignores. Faster than grep in bash.`

type grepInput struct {
	Pattern        string `json:"pattern"`
	Path           string `json:"path,omitempty" jsonschema:"File or directory. Default: the root"`
	Glob           string `json:"glob,omitempty" jsonschema:"Only these files, e.g. *.go or !*.md"`
	Literal        bool   `json:"literal,omitempty" jsonschema:"The pattern is plain text"`
	IgnoreCase     bool   `json:"ignore_case,omitempty"`
	Context        int    `json:"context,omitempty" min:"0" max:"100" jsonschema:"Lines around each match"`
	Before         *int   `json:"before,omitempty" min:"0" max:"100"`
	After          *int   `json:"after,omitempty" min:"0" max:"100"`
	Multiline      bool   `json:"multiline,omitempty" jsonschema:"\\n and (?s). match line breaks"`
	Mode           string `json:"mode,omitempty" enum:"lines,files" jsonschema:"files gives only names and counts"`
	IncludeIgnored bool   `json:"include_ignored,omitempty"`
	Limit          int    `json:"limit,omitempty" min:"0" default:"100" max:"100000" jsonschema:"Default 100"`

	Offset int    `json:"offset,omitempty" min:"0" max:"100000" unlisted:"true"`
	Type   string `json:"type,omitempty" unlisted:"true"`
}

type grepOutput struct {
	Matches   []grepMatch `json:"matches,omitzero"`
	Files     []grepFile  `json:"files,omitzero"`
	Total     int         `json:"total"`
	Truncated bool        `json:"truncated"`
	shown
}

type grepMatch struct {
	Path    string   `json:"path"`
	Line    int      `json:"line"`
	EndLine int      `json:"end_line,omitempty"` // of a match that spans lines
	Text    string   `json:"text"`
	Before  []string `json:"before"`
	After   []string `json:"after"`

	found *grep.Match
}

type grepFile struct {
	Path  string `json:"path"`
	Count int    `json:"count"`
}

// mostLines bounds a result's matches and their context together.
const mostLines = 100_000

func grepFiles(e *Engines) tool.Tool {
	return tool.New("grep", grepDescription, func(ctx context.Context, req *tool.Request, in grepInput) (*grepOutput, error) {
		start, err := e.Workspace.Resolve(in.Path)
		if err != nil {
			return nil, err
		}
		options, err := in.options(start)
		if err != nil {
			return nil, err
		}
		if budget.TextOnly(ctx) {
			const shortestLine = len("1:\n")
			options.Limit = min(options.Limit, req.MaxText/shortestLine)
		}
		giveBack, err := budget.Results.Take(ctx, searchMemory(options))
		if err != nil {
			return nil, err
		}
		defer giveBack()
		result, err := e.search(ctx, start, options)
		if err != nil {
			return nil, err
		}
		out := newGrepOutput(result, options)
		out.shown = grepText{out, result, options, in}.page(bodyRoom(req, 2000)).within(req.MaxText).withRealName(start)
		return out, nil
	}, tool.ReadOnly())
}

func (in grepInput) options(start workspace.Path) (grep.Options, error) {
	options := grep.Options{
		Before:         in.Context,
		After:          in.Context,
		FilesOnly:      in.Mode == "files",
		IncludeIgnored: in.IncludeIgnored,
		Limit:          in.Limit,
		Skip:           in.Offset,
	}
	if in.Before != nil {
		options.Before = *in.Before
	}
	if in.After != nil {
		options.After = *in.After
	}
	compile := linematch.Compile
	linesEach := options.Before + 1 + options.After
	if in.Multiline {
		compile = linematch.CompileMultiline
		linesEach += grep.ShownLines - 1
	}
	if !options.FilesOnly {
		// The matches that are skipped are collected too.
		room := mostLines/linesEach - in.Offset
		if room <= 0 {
			return options, fault.New(fault.TooLarge, "offset must be under %d with that much context", mostLines/linesEach).
				WithHint("Narrow the search with path or glob.")
		}
		options.Limit = min(in.Limit, room)
	}
	pattern, err := compile(in.Pattern, in.Literal, in.IgnoreCase)
	if fault.Is(err, fault.Invalid) {
		err = fault.From(err).WithHint(`For plain text, pass literal=true. RE2 has no look-around and no \1.`)
	}
	if err != nil {
		return options, err
	}
	options.Pattern = pattern
	if in.Type != "" {
		ofType, err := typeGlob(in.Type)
		if err != nil {
			return options, err
		}
		options.Globs = append(options.Globs, ofType)
	}
	only, err := compileGlob(in.Glob, start)
	if only != nil {
		options.Globs = append(options.Globs, only)
	}
	return options, err
}

// searchMemory estimates what a search takes: its buffers, and each line in the result and as JSON.
func searchMemory(options grep.Options) int64 {
	const buffers, eachLine = 2 << 20, 1500
	lines := min(options.Limit*(options.Before+1+options.After), mostLines)
	return buffers + eachLine*int64(lines)
}

func newGrepOutput(result *grep.Result, options grep.Options) *grepOutput {
	out := &grepOutput{Matches: []grepMatch{}, Total: result.TotalLines}
	if options.FilesOnly {
		out = &grepOutput{Files: []grepFile{}, Total: result.TotalFiles}
	}
	for _, f := range result.Files {
		if options.FilesOnly {
			out.Files = append(out.Files, grepFile{f.Path, f.Count})
		}
		for i, m := range f.Matches {
			match := grepMatch{Path: f.Path, Line: m.Line, Text: m.Text, found: &f.Matches[i]}
			match.Before, match.After = orEmpty(m.Before), orEmpty(m.After)
			if m.EndLine > m.Line {
				match.EndLine = m.EndLine
			}
			out.Matches = append(out.Matches, match)
		}
	}
	out.Truncated = out.Total > options.Skip+len(out.Matches)+len(out.Files)
	return out
}

func orEmpty(lines []string) []string {
	if lines == nil {
		return []string{}
	}
	return lines
}
