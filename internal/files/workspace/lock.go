package workspace

import (
	"context"
	"errors"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
)

// locked runs do while this process's other writers, and other processes, are
// kept out. The lock is on the root itself, so it needs no state that they would
// have to share.
func (w *Workspace) locked(ctx context.Context, do func() error) error {
	select {
	case w.writing <- struct{}{}:
		defer func() { <-w.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return withDirLocked(ctx, w.rootFD, func() error {
		if err := w.checkInPlace(); err != nil {
			return err
		}
		if err := w.recover(); err != nil {
			return err
		}
		return do()
	})
}

func withDirLocked(ctx context.Context, dirFD int, do func() error) error {
	err := hostpath.Flock(ctx, dirFD)
	if errors.Is(err, hostpath.ErrLocked) {
		return fault.New(fault.Conflict, "The workspace is busy: %w", err).
			WithHint("Try again, or stop the job that locks the directory.")
	}
	if err != nil {
		return err
	}
	defer hostpath.Unlock(dirFD)
	return do()
}
