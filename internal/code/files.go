package code

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/linematch"
	"example.com/loomtools/internal/files/glob"
	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/find/grep"
)

// maxListed bounds each list of files.
const maxListed = 100_000

var errTooManyFiles = fault.New(fault.TooLarge, "More than %d files would have to be looked at", maxListed).
	WithHint("Narrow it with path.")

var errOutsideRoot = fault.New(fault.Invalid, "Only directories below the workspace's root can be searched for code").
	WithHint("Give the path of a file, or use grep.")

// anyOf returns a glob for the names, or with a prefix of "*" the extensions, in a list.
func anyOf(prefix string, names []string) (*glob.Pattern, error) {
	return glob.Compile(prefix + "{" + strings.Join(names, ",") + "}")
}

func (s *Service) directory(rel string) workspace.Path {
	dir := s.ws.At(rel)
	dir.Kind = workspace.Dir
	return dir
}

// list returns the files below a directory that match a glob and are not ignored.
func (s *Service) list(ctx context.Context, dir string, pattern *glob.Pattern) ([]tree.Item, error) {
	if path.IsAbs(dir) {
		return nil, errOutsideRoot
	}
	listing, err := tree.List(ctx, s.ws, s.directory(dir), tree.ListOptions{Recursive: true, Pattern: pattern, Limit: maxListed})
	if err != nil {
		return nil, err
	}
	if listing.Truncated {
		return nil, errTooManyFiles
	}
	return slices.DeleteFunc(listing.Items, func(item tree.Item) bool {
		return item.Kind != workspace.File || isForeign(strings.TrimPrefix(item.Path, dir+"/"))
	}), nil
}

// mentioning returns the files below a directory in which one of names stands as a word.
func (s *Service) mentioning(ctx context.Context, dir string, extensions, names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	if path.IsAbs(dir) {
		return nil, errOutsideRoot
	}
	var quoted []string
	for _, name := range names {
		quoted = append(quoted, regexp.QuoteMeta(name))
	}
	pattern, err := linematch.Compile(`(?:^|\W)(?:`+strings.Join(quoted, "|")+`)(?:\W|$)`, false, false)
	if err != nil {
		return nil, err
	}
	only, err := anyOf("*", extensions)
	if err != nil {
		return nil, err
	}
	options := grep.Options{Pattern: pattern, Globs: []*glob.Pattern{only}, FilesOnly: true, Limit: maxListed}
	result, err := grep.Search(ctx, s.ws, s.directory(dir), options)
	if err != nil {
		return nil, err
	}
	if result.TotalFiles > maxListed {
		return nil, errTooManyFiles
	}
	var files []string
	for _, f := range result.Files {
		if !isForeign(strings.TrimPrefix(f.Path, dir+"/")) {
			files = append(files, f.Path)
		}
	}
	return files, nil
}

// isForeign picks the files that are no part of a project even where no rule ignores them.
func isForeign(rel string) bool {
	for dir := range strings.SplitSeq(path.Dir(rel), "/") {
		if slices.Contains([]string{"node_modules", "site-packages", "vendor", "testdata", ".venv"}, dir) {
			return true
		}
	}
	return false
}

// owns reports whether a file belongs to this project, and not to one inside or beside it.
func (p *project) owns(rel string) bool {
	if !within(rel, p.root) || p.service.languageOf(rel) != p.language {
		return false
	}
	root, _ := p.language.rootOf(p.service.ws.Root(), path.Dir(rel))
	return root == p.root
}

// ownOnly keeps the project's own among files.
func (p *project) ownOnly(files []string) []string {
	byDir := make(map[string]bool)
	return slices.DeleteFunc(files, func(rel string) bool {
		kind := path.Join(path.Dir(rel), path.Ext(rel))
		if _, known := byDir[kind]; !known {
			byDir[kind] = p.owns(rel)
		}
		return !byDir[kind]
	})
}

// mentioning returns the project's files in which one of names stands as a word.
func (p *project) mentioning(ctx context.Context, names ...string) ([]string, error) {
	files, err := p.service.mentioning(ctx, p.root, p.language.Extensions, names)
	return p.ownOnly(files), err
}
