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
type Hidden struct{ mirror *tree.Mirror }

// NewHidden does nothing until a command is about to run. The caller closes it.
func NewHidden(root string, patterns glob.Set) Hidden {
	return Hidden{tree.NewMirror(tree.Unfiltered(root), func(rel string, _ workspace.Kind) (report, enter bool) {
		matches := patterns.Match(rel)
		return matches, !matches
	})}
}

// Close stops watching the workspace.
func (h Hidden) Close() { h.mirror.Close() }

func (k *Keeper) guardHidden(ctx context.Context, list *list, hidden Hidden) error {
	if len(k.policy.Hidden) == 0 {
		return nil
	}
	if _, err := hidden.mirror.Update(ctx); err != nil {
		return err
	}
	found := hidden.mirror.All()
	if len(found) > maxHidden {
		return errTooManyHidden
	}
	for _, entry := range found {
		rel := entry.Path
		path := filepath.Join(k.policy.Root, rel)
		// Renaming a directory above it could take a file out of such a pattern's reach.
		anchored := slices.ContainsFunc(k.policy.Hidden, func(pattern *glob.Pattern) bool {
			return pattern.Anchored() && pattern.Match(rel)
		})
		info, err := os.Lstat(path)
		if anchored || err != nil || info.Mode().Type() == fs.ModeSymlink {
			list.add(plan.Refused, path)
		} else {
			list.put(plan.Refused, path)
		}
	}
	return nil
}
