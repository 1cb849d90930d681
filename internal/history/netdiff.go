package history

import (
	"bufio"
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"example.com/loomtools/internal/edit/gitpatch"
	"example.com/loomtools/internal/files/gitdir"
	"example.com/loomtools/internal/files/workspace"
)

// Range selects the entries from Since to Until, both included, and the changes
// within Path. A zero sets no bound.
type Range struct {
	Since, Until int
	Path         string
}

// NetDiff writes what a range of entries changed in all, as a patch for git apply.
// It covers the files that git would show, and returns those that it wrote. omitted
// are those whose contents are gone or were an ignored file's, and those in further roots.
func (h *History) NetDiff(ctx context.Context, r Range, w io.Writer) (files []File, omitted []string, err error) {
	if r.Path, err = h.resolve(r.Path); err != nil {
		return nil, nil, err
	}
	net, err := h.between(ctx, r.Since, r.Until)
	if err != nil {
		return nil, nil, err
	}
	out := bufio.NewWriter(w)
	patch := gitpatch.Writer{To: out, SHA256: h.usesSHA256()}
	var written []change
	for _, c := range net.changes {
		if err := ctx.Err(); err != nil {
			return nil, nil, err
		}
		if r.Path != "" && !c.Path.Within(name(r.Path)) || !c.Before.HasContents() && !c.After.HasContents() {
			continue
		}
		if c.Class != shown || plainlySame(c.Before, c.After) {
			continue
		}
		if c.Path.IsAbs() || net.withheld[c.Path] {
			omitted = append(omitted, string(c.Path))
			continue
		}
		differs, err := patch.File(string(c.Path), net.side(c.Before), net.side(c.After))
		switch {
		case errors.Is(err, gitpatch.ErrUnreadable):
			omitted = append(omitted, string(c.Path))
		case err != nil:
			return nil, nil, err
		case differs:
			written = append(written, c)
		}
	}
	return filesOf(written, shown), omitted, out.Flush()
}

// side is for one who does not hold h.mu.
func (f *finder) side(s state) *gitpatch.Side {
	if !s.HasContents() {
		return nil
	}
	open := func() (io.ReadCloser, error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.open(s)
	}
	return &gitpatch.Side{Symlink: s.Kind == workspace.Symlink, Executable: s.Mode&0o100 != 0, Open: open}
}

func (h *History) usesSHA256() bool {
	repo := gitdir.Find(h.ws.Root())
	if repo == nil || repo.Common == "" {
		return false
	}
	settings := strings.ToLower(gitdir.ReadSmall(filepath.Join(repo.Common, "config")))
	return strings.Contains(strings.Join(strings.Fields(settings), ""), "objectformat=sha256")
}
