package builtin

import (
	"context"
	"strconv"
	"strings"
	"syscall"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/call/budget"
	"example.com/loomtools/internal/files/glob"
	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/tool"
)

const listFilesDescription = `List a directory with sizes in bytes, or find files by glob. Recursive listings skip what .gitignore ignores.`

type listFilesInput struct {
	Path           string `json:"path,omitempty" jsonschema:"Default: the root"`
	Pattern        string `json:"pattern,omitempty" jsonschema:"Glob below path, e.g. src/**/*.{go,ts}; without a / it matches names at any depth"`
	Recursive      bool   `json:"recursive,omitempty"`
	MaxDepth       int    `json:"max_depth,omitempty" min:"0" jsonschema:"Default 10; none with a pattern"`
	IncludeIgnored bool   `json:"include_ignored,omitempty"`
	Limit          int    `json:"limit,omitempty" min:"0" default:"1000" max:"100000" jsonschema:"Default 1000"`
}

type listFilesOutput struct {
	Files     []listedFile `json:"files"`
	Truncated bool         `json:"truncated"`
	shown
}

type listedFile struct {
	Path      string `json:"path"`
	Size      int64  `json:"size"`
	IsDir     bool   `json:"is_dir"`
	IsSymlink bool   `json:"is_symlink,omitempty"`
	Ignored   bool   `json:"ignored,omitempty"`
}

func listFiles(e *Engines) tool.Tool {
	return tool.New("list_files", listFilesDescription, func(ctx context.Context, req *tool.Request, in listFilesInput) (*listFilesOutput, error) {
		const defaultDepth = 10
		start, err := e.Workspace.Resolve(in.Path)
		switch {
		case err != nil:
			return nil, err
		case start.Kind == workspace.Absent && strings.Contains(in.Path, "*"):
			return nil, fault.From(e.Workspace.Explain(start, syscall.ENOENT)).
				WithHint("A glob goes in pattern, not in path.")
		case start.Kind == workspace.Absent:
			return nil, e.Workspace.Explain(start, syscall.ENOENT)
		case start.Kind != workspace.Dir:
			return nil, fault.New(fault.Invalid, "%s is not a directory", start.Abs).WithHint("Use read_file for a file.")
		}
		options := tree.ListOptions{
			Recursive:      in.Recursive || in.Pattern != "",
			IncludeIgnored: in.IncludeIgnored,
			MaxDepth:       in.MaxDepth,
			Limit:          in.Limit,
		}
		options.Pattern, err = compileGlob(in.Pattern, start)
		if err != nil {
			return nil, err
		}
		if options.Pattern == nil && in.MaxDepth == 0 {
			options.MaxDepth = defaultDepth
		}
		const eachEntry = 500 // bytes, in the listing, the result and its JSON
		giveBack, err := budget.Results.Take(ctx, eachEntry*int64(in.Limit))
		if err != nil {
			return nil, err
		}
		defer giveBack()
		listing, err := e.list(ctx, start, options)
		if err != nil {
			return nil, err
		}
		out := &listFilesOutput{Files: make([]listedFile, len(listing.Items)), Truncated: listing.Truncated}
		for i, item := range listing.Items {
			out.Files[i] = listedFile{
				Path:      item.Path,
				Size:      item.Size,
				IsDir:     item.Kind == workspace.Dir,
				IsSymlink: item.Kind == workspace.Symlink,
				Ignored:   item.Ignored,
			}
		}
		out.shown = describeListing(listing, options, bodyRoom(req, 1200)).withRealName(start)
		return out, nil
	}, tool.ReadOnly())
}

const globHint = "It is relative to path, and looks like *.js or *.{js,ts}."

// compileGlob returns nil for no glob. One that repeats the directory's absolute
// path is taken as relative to it.
func compileGlob(pattern string, dir workspace.Path) (*glob.Pattern, error) {
	if pattern == "" {
		return nil, nil //nolint:nilnil // no filter
	}
	for _, sign := range []string{"", "!"} {
		if below, repeats := strings.CutPrefix(pattern, sign+dir.Abs+"/"); repeats {
			return glob.Compile(sign + "/" + below)
		}
	}
	return glob.Compile(pattern)
}

func appendItem(line []byte, item tree.Item) []byte {
	line = append(line, words.Name(item.Path)...)
	switch item.Kind {
	case workspace.Dir:
		line = append(line, '/')
	case workspace.Symlink:
		line = append(line, " (symlink)"...)
	default:
		line = strconv.AppendInt(append(line, '\t'), item.Size, 10)
	}
	if item.Ignored {
		line = append(line, " (ignored)"...)
	}
	return append(line, '\n')
}

// shallowest returns the lines of as many items as fit, in their order. Those nearer
// the start of the listing are chosen first, and among equals those earlier by path.
func shallowest(items []tree.Item, room int) (text []byte, count int) {
	var sizes []int // of the lines at each depth
	var line []byte
	for _, item := range items {
		for len(sizes) <= item.Depth {
			sizes = append(sizes, 0)
		}
		line = appendItem(line[:0], item)
		sizes[item.Depth] += len(line)
	}
	cutDepth := 0 // the first that does not fit whole
	for ; cutDepth < len(sizes) && sizes[cutDepth] <= room; cutDepth++ {
		room -= sizes[cutDepth]
	}
	for _, item := range items {
		if item.Depth > cutDepth || item.Depth == cutDepth && room < 0 {
			continue
		}
		longer := appendItem(text, item)
		if item.Depth == cutDepth {
			room -= len(longer) - len(text)
		}
		if item.Depth < cutDepth || room >= 0 {
			text = longer
			count++
		}
	}
	return text, count
}

func describeListing(l *tree.Listing, options tree.ListOptions, room int) shown {
	var p page
	text := make([]byte, 0, min(room, 32*len(l.Items)))
	for i := 0; i < len(l.Items) && len(text) <= room; i++ {
		text = appendItem(text, l.Items[i])
	}
	if len(text) > room {
		var count int
		text, count = shallowest(l.Items, room)
		p.note("Only %d of these %d entries fit here, the shallowest. Narrow it with path or pattern.",
			count, len(l.Items))
	}
	p.body.Write(text)
	switch {
	case len(l.Items) > 0:
	case options.Pattern != nil:
		p.note("Nothing matches the pattern. " + globHint)
	default:
		p.note("The directory is empty.")
	}
	if l.Truncated {
		p.note("There are more than limit=%d entries, so deeper ones are left out. Narrow it with path or pattern.",
			options.Limit)
	}
	if l.TooDeep {
		p.note("Entries below max_depth=%d are left out.", options.MaxDepth)
	}
	if l.Ignored > 0 {
		p.note("%s skipped; include_ignored=true includes them.", words.Count(l.Ignored, "ignored path"))
	}
	p.noteLinks(&l.Links)
	p.noteUnreadable(&l.Unreadable)
	return p.shown()
}
