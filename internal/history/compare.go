package history

import (
	"context"

	"example.com/loomtools/internal/edit/gitpatch"
)

// Compared is a file as it was before a range of entries, and as they left it.
type Compared struct {
	File
	Ignored bool
	// A side is nil where there is no file.
	Before, After *gitpatch.Side
}

// Compare returns the files and links that a range of entries changed in all, sorted by
// path. Build output and the insides of a repository are left out.
func (h *History) Compare(ctx context.Context, r Range) (all []Compared, err error) {
	within, err := h.resolve(r.Path)
	if err != nil {
		return nil, err
	}
	net, err := h.between(ctx, r.Since, r.Until)
	if err != nil {
		return nil, err
	}
	for _, c := range net.changes {
		isFile := c.Before.HasContents() || c.After.HasContents()
		wanted := within == "" || c.Path.Within(name(within))
		if !isFile || !wanted {
			continue
		}
		for _, file := range filesOf([]change{c}, shown, ignored) {
			secret := c.Class == ignored || net.withheld[c.Path]
			all = append(all, Compared{file, secret, net.side(c.Before), net.side(c.After)})
		}
	}
	return all, nil
}
