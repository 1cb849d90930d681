package builtin

import (
	"context"
	"strings"

	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/find/grep"
)

// A path outside the root is walked as a tree of its own, with its own ignore
// rules. What is found there is then named by absolute paths.

func (e *Engines) list(ctx context.Context, start workspace.Path, options tree.ListOptions) (*tree.Listing, error) {
	ws, start := e.Workspace.Enter(start)
	if ws == e.Workspace && e.Index != nil {
		return e.Index.List(ctx, start, options)
	}
	listing, err := tree.List(ctx, ws, start, options)
	if err != nil || ws == e.Workspace {
		return listing, err
	}
	for i := range listing.Items {
		show(ws, &listing.Items[i].Path)
	}
	showSamples(ws, &listing.Unreadable, &listing.Links.Sample)
	return listing, nil
}

func (e *Engines) search(ctx context.Context, start workspace.Path, options grep.Options) (*grep.Result, error) {
	ws, start := e.Workspace.Enter(start)
	if ws == e.Workspace && e.Index != nil {
		return e.Index.Search(ctx, start, options)
	}
	result, err := grep.Search(ctx, ws, start, options)
	if err != nil || ws == e.Workspace {
		return result, err
	}
	for i := range result.Files {
		show(ws, &result.Files[i].Path)
	}
	for i := range result.Busiest {
		show(ws, &result.Busiest[i].Path)
	}
	showSamples(ws, &result.Unreadable, &result.Links.Sample)
	return result, nil
}

func showSamples(ws *workspace.Workspace, samples ...*tree.Sample) {
	for _, sample := range samples {
		for i := range sample.Paths {
			show(ws, &sample.Paths[i])
		}
	}
}

func show(ws *workspace.Workspace, path *string) {
	rel, isDir := strings.CutSuffix(*path, "/")
	*path = ws.Shown(rel)
	if isDir {
		*path += "/"
	}
}
