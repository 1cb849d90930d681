package code

import (
	"context"

	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
)

// mirrors follows every root, since a project can import from any of them.
type mirrors struct {
	service *Service
	byTree  map[*workspace.Workspace]*tree.Mirror
}

func (s *Service) newMirrors(filter tree.Filter) *mirrors {
	m := &mirrors{service: s, byTree: make(map[*workspace.Workspace]*tree.Mirror)}
	for _, root := range s.trees() {
		m.byTree[root] = tree.NewMirror(root, func(rel string, kind workspace.Kind) (report, enter bool) {
			if kind == workspace.Dir && s.nameIn(root, rel) == "." {
				return false, false // the main root has its own mirror
			}
			return filter(rel, kind)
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
		named := func(names, rels []string) []string {
			for _, rel := range rels {
				names = append(names, m.service.nameIn(root, rel))
			}
			return names
		}
		all.Added = named(all.Added, diff.Added)
		all.Changed = named(all.Changed, diff.Changed)
		all.Removed = named(all.Removed, diff.Removed)
	}
	return all, nil
}

func (m *mirrors) close() {
	for _, mirror := range m.byTree {
		mirror.Close()
	}
}
