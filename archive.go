package loomtools

import (
	"context"
	"io"

	"example.com/loomtools/internal/files/archive"
	"example.com/loomtools/internal/files/workspace"
)

// DownloadOptions select what [Toolset.Download] writes.
type DownloadOptions struct {
	// Dir is a directory of the workspace, and the root if empty.
	Dir string
	// SkipIgnored leaves out what git ignores, but not .git itself.
	SkipIgnored bool
}

// Download writes a directory as a tar stream. It leaves out hidden paths, sockets,
// FIFOs and devices, and follows no symlink.
func (t *Toolset) Download(ctx context.Context, w io.Writer, options DownloadOptions) error {
	return t.whileOpen(ctx, func(ctx context.Context) error {
		return archive.Write(ctx, t.engines.Workspace, options.Dir, w, options.SkipIgnored)
	})
}

// UploadOptions say where [Toolset.Upload] writes.
type UploadOptions struct {
	// Dir is a directory of the workspace, and the root if empty. It is created if need be.
	Dir string
	// Unrecorded keeps the files out of the history, so that they count as the starting
	// point and not as the agent's work. What they replace cannot be brought back.
	Unrecorded bool
}

// Uploaded is what [Toolset.Upload] did.
type Uploaded struct {
	// Files counts the files and symlinks that were written.
	Files int `json:"files"`
	// Skipped names the entries that no tool may write, such as hidden paths, git's
	// hooks and settings, and devices.
	Skipped []string `json:"skipped,omitempty"`
}

// Upload unpacks a tar stream, all of it or none, beside the files that are there. It
// takes files of up to 256 MiB, and 200,000 entries or 8 GiB in all. It is a person's
// act, so it passes no middleware and asks for no approval. The audit file gets its line.
func (t *Toolset) Upload(ctx context.Context, r io.Reader, options UploadOptions) (done *Uploaded, err error) {
	ws := t.engines.Workspace
	arguments := map[string]any{"dir": options.Dir, "unrecorded": options.Unrecorded}
	err = t.audited(ctx, "upload", arguments, func(ctx context.Context) error {
		incoming, err := archive.Receive(ctx, r, t.options.StateDir)
		if err != nil {
			return err
		}
		defer incoming.Close()
		plan := func(tx *workspace.Tx) error { return incoming.Plan(ctx, ws, tx, options.Dir) }
		write := workspace.Write{Name: "upload", Plan: plan, Unrecorded: options.Unrecorded}
		if _, err := ws.Update(ctx, write); err != nil {
			return err
		}
		done = &Uploaded{Files: incoming.Files, Skipped: incoming.Skipped}
		return nil
	})
	return done, err
}
