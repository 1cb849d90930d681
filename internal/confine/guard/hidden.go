package guard

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/files/glob"
)

// maxHidden bounds the mounts that --hide takes.
const maxHidden = 10_000

var errTooManyHidden = errors.New("--hide matches too many paths; name their directory instead")

// Hidden returns the paths that --hide covers now, relative to the root and in a
// steady order: each match that lies in no other, and each directory that cannot
// be listed, since a command could make it readable. It is asked before each command.
type Hidden func(ctx context.Context) ([]string, error)

// WalkHidden finds them by walking the whole workspace.
func WalkHidden(root string, patterns glob.Set) Hidden {
	return func(ctx context.Context) (found []string, err error) {
		err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			rel := strings.TrimPrefix(path[len(root):], "/")
			switch {
			case ctx.Err() != nil:
				return ctx.Err()
			case len(found) > maxHidden:
				return errTooManyHidden
			case errors.Is(err, fs.ErrNotExist):
				return nil
			case path == root:
				return err
			case err == nil && !patterns.Match(rel):
				return nil
			}
			found = append(found, rel)
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		})
		return found, err
	}
}

func (k *Keeper) guardHidden(ctx context.Context, list *list, hidden Hidden) error {
	if len(k.policy.Hidden) == 0 {
		return nil
	}
	found, err := hidden(ctx)
	if err != nil {
		return err
	}
	if len(found) > maxHidden {
		return errTooManyHidden
	}
	for _, rel := range found {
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
