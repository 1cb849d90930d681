package guard

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/files/glob"
	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
)

// maxHidden bounds the mounts that --hide takes.
const maxHidden = 10_000

var errTooManyHidden = errors.New("--hide matches too many paths; name their directory instead")

// Hidden knows the paths that --hide covers: each match that lies in no other, and
// each directory that cannot be listed, since a command could make it readable. The
// first command walks the workspace, and later ones look only at what has changed.
type Hidden map[string]*tree.Mirror // by root

// Close stops watching the roots.
func (h Hidden) Close() {
	for _, mirror := range h {
		mirror.Close()
	}
}

func (h Hidden) below(ctx context.Context, root string, patterns glob.Set) (found []string, err error) {
	if h[root] == nil {
		h[root] = tree.NewMirror(tree.Unfiltered(root), func(rel string, _ workspace.Kind) (report, enter bool) {
			matches := patterns.Match(rel)
			return matches, !matches
		})
	}
	if _, err := h[root].Update(ctx); err != nil {
		return nil, err
	}
	for _, entry := range h[root].All() {
		found = append(found, entry.Path)
	}
	return found, nil
}

func (k *Keeper) guardHidden(ctx context.Context, list *list, hidden Hidden) error {
	if len(k.policy.Hidden) == 0 {
		return nil
	}
	for _, root := range k.policy.Roots() {
		found, err := hidden.below(ctx, root, k.policy.Hidden)
		if err != nil {
			return err
		}
		if len(found) > maxHidden {
			return errTooManyHidden
		}
		k.refuse(list, root, found)
	}
	return nil
}

func (k *Keeper) refuse(list *list, root string, found []string) {
	for _, rel := range found {
		path := filepath.Join(root, rel)
		// Renaming a directory above it could take a file out of such a pattern's reach.
		anchored := slices.ContainsFunc(k.policy.Hidden, func(pattern *glob.Pattern) bool {
			return pattern.Anchored() && pattern.Match(rel, true)
		})
		info, err := os.Lstat(path)
		if anchored || err != nil || info.Mode().Type() == fs.ModeSymlink {
			list.add(plan.Refused, path)
		} else {
			list.put(plan.Refused, path)
		}
	}
}
