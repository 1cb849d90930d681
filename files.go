package loomtools

import (
	"context"

	"example.com/loomtools/internal/files/workspace"
)

// ReadFile reads a whole file of up to 64 MiB under the workspace's path rules.
// It is for custom tools, which get their paths from a model.
func (t *Toolset) ReadFile(ctx context.Context, path string) (data []byte, err error) {
	err = t.whileOpen(ctx, func(context.Context) error {
		resolved, err := t.engines.Workspace.Resolve(path)
		if err == nil {
			data, err = t.engines.Workspace.ReadFile(resolved)
		}
		return err
	})
	return data, err
}

// UpdateFile replaces a file by what change makes of its contents, which are nil
// if it does not exist. The write is like a built-in tool's: under the path rules,
// atomic, and open to undo. change may be called again, and must not modify old
// or use the toolset.
func (t *Toolset) UpdateFile(ctx context.Context, path string, change func(old []byte) ([]byte, error)) error {
	ws := t.engines.Workspace
	plan := func(tx *workspace.Tx) error {
		resolved, err := ws.Resolve(path)
		if err != nil {
			return err
		}
		old, err := tx.Read(resolved)
		if err != nil {
			return err
		}
		data, err := change(old.Data)
		if err != nil {
			return err
		}
		return tx.Put(resolved.Rel, old.With(data))
	}
	return t.whileOpen(ctx, func(ctx context.Context) error {
		_, err := ws.Update(ctx, workspace.Write{Name: "update_file", Plan: plan})
		return err
	})
}
