package code

import (
	"context"
	"os"
	"path"
	"slices"
	"strings"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
)

// mirrors follows the files that concern a language in every root, ignored ones included,
// since a project can import from anywhere.
type mirrors struct {
	service  *Service
	language *Language
	byTree   map[*workspace.Workspace]*tree.Mirror
	// links holds where each symlink outside the libraries leads. A server that came to a
	// file through one knows it only by that way.
	links map[string]string
}

func (s *Service) newMirrors(language *Language) *mirrors {
	m := &mirrors{service: s, language: language, byTree: make(map[*workspace.Workspace]*tree.Mirror), links: make(map[string]string)}
	for _, root := range s.trees() {
		m.byTree[root] = tree.NewMirror(root, func(rel string, kind workspace.Kind) (report, enter bool) {
			if kind != workspace.Dir {
				return kind == workspace.Symlink || language.concerns(rel), false
			}
			name := path.Base(rel)
			hasOwnMirror := root != s.ws && s.nameIn(root, rel) == "."
			return false, name != ".git" && !slices.Contains(language.unwatched, name) && !hasOwnMirror
		})
	}
	return m
}

// update returns what has changed since the last call. After an error, it returns what
// it had found by then, and the next call makes up for the rest.
func (m *mirrors) update(ctx context.Context) (all tree.Diff, err error) {
	for root, mirror := range m.byTree {
		diff, err := mirror.Update(ctx)
		if err != nil {
			return all, err
		}
		all.Added = m.appendNames(all.Added, root, diff.Added)
		all.Changed = m.appendNames(all.Changed, root, diff.Changed)
		all.Removed = m.appendNames(all.Removed, root, diff.Removed)
	}
	return all, nil
}

// appendNames adds every name by which a server may know the files that have changed in a tree.
func (m *mirrors) appendNames(names []string, root *workspace.Workspace, changed []string) []string {
	for _, rel := range changed {
		name := m.service.nameIn(root, rel)
		if m.language.isLibrary(name) {
			names = append(names, name)
			continue
		}
		if m.noteLink(name) || m.language.concerns(name) {
			names = append(append(names, name), m.aliases(name)...)
		}
	}
	return names
}

// noteLink takes in what stands at a path now, and reports whether it is a link to a
// directory, or has been a link.
func (m *mirrors) noteLink(name string) (matters bool) {
	const most = 1000
	_, wasLink := m.links[name]
	delete(m.links, name)
	abs := m.service.abs(name)
	if info, err := os.Lstat(abs); err != nil || info.Mode()&os.ModeSymlink == 0 {
		return wasLink
	}
	info, err := os.Stat(abs)
	matters = err == nil && info.IsDir() || m.language.concerns(name)
	if matters && len(m.links) < most {
		m.links[name] = hostpath.Real(abs)
	}
	return matters || wasLink
}

// aliases returns the names that a file has through links.
func (m *mirrors) aliases(name string) (aliases []string) {
	abs := m.service.abs(name)
	for link, target := range m.links {
		if hostpath.Within(abs, target) && !hostpath.Within(m.service.abs(link), target) { // else it leads in a circle
			aliases = append(aliases, link+strings.TrimPrefix(abs, target))
		}
	}
	return aliases
}

func (m *mirrors) close() {
	for _, mirror := range m.byTree {
		mirror.Close()
	}
}
