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

// anyOf returns a glob for the names, or with a prefix of "*" the extensions, in a list.
func anyOf(prefix string, names []string) (*glob.Pattern, error) {
	return glob.Compile(prefix + "{" + strings.Join(names, ",") + "}")
}

func (s *Service) directory(rel string) workspace.Path {
	dir := s.ws.At(rel)
	dir.Kind = workspace.Dir
	return dir
}

// eachTree calls visit with the tree that holds a directory, or with every root.
func (s *Service) eachTree(dir string, visit func(*workspace.Workspace, workspace.Path) error) error {
	if dir != everywhere {
		return visit(s.ws.Enter(s.directory(dir)))
	}
	for _, root := range s.trees() {
		if err := visit(root, workspace.Path{Abs: root.Root(), Rel: ".", Kind: workspace.Dir}); err != nil {
			return err
		}
	}
	return nil
}

// list returns the files below a directory that match a glob and are not ignored.
func (s *Service) list(ctx context.Context, dir string, pattern *glob.Pattern) (files []tree.Item, err error) {
	listed := make(map[string]bool) // one root can hold another
	err = s.eachTree(dir, func(root *workspace.Workspace, start workspace.Path) error {
		listing, err := tree.List(ctx, root, start, tree.ListOptions{Recursive: true, Pattern: pattern, Limit: maxListed})
		if err != nil {
			return err
		}
		if listing.Truncated {
			return errTooManyFiles
		}
		for _, item := range listing.Items {
			if item.Kind != workspace.File || isForeign(strings.TrimPrefix(item.Path, start.Rel+"/")) {
				continue
			}
			item.Path = s.nameIn(root, item.Path)
			if !listed[item.Path] {
				listed[item.Path] = true
				files = append(files, item)
			}
		}
		return nil
	})
	return files, err
}

// mentioning returns the files below a directory in which one of names stands as a word.
func (s *Service) mentioning(ctx context.Context, dir string, extensions, names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	var quoted []string
	for _, name := range names {
		quoted = append(quoted, regexp.QuoteMeta(name))
	}
	return s.matching(ctx, dir, extensions, `(?:^|\W)(?:`+strings.Join(quoted, "|")+`)(?:\W|$)`)
}

// matching returns the files below a directory in which a line matches an expression.
func (s *Service) matching(ctx context.Context, dir string, extensions []string, expression string) (files []string, err error) {
	pattern, err := linematch.Compile(expression, false, false)
	if err != nil {
		return nil, err
	}
	only, err := anyOf("*", extensions)
	if err != nil {
		return nil, err
	}
	options := grep.Options{Pattern: pattern, Globs: []*glob.Pattern{only}, FilesOnly: true, Limit: maxListed}
	listed := make(map[string]bool) // as in list
	err = s.eachTree(dir, func(root *workspace.Workspace, start workspace.Path) error {
		result, err := grep.Search(ctx, root, start, options)
		if err != nil {
			return err
		}
		if result.TotalFiles > maxListed {
			return errTooManyFiles
		}
		for _, f := range result.Files {
			name := s.nameIn(root, f.Path)
			if !listed[name] && !isForeign(strings.TrimPrefix(f.Path, start.Rel+"/")) {
				listed[name] = true
				files = append(files, name)
			}
		}
		return nil
	})
	return files, err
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
	if !p.service.within(rel, p.root) || p.service.languageOf(rel) != p.language {
		return false
	}
	root, _ := p.service.rootOf(p.language, path.Dir(rel))
	return root == p.root
}

// isCurrent is false once the project's root has been revoked, or has become part of another project.
func (p *project) isCurrent() bool {
	root, found := p.service.rootOf(p.language, p.root)
	return found && root == p.root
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
