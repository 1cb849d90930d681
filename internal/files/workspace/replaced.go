package workspace

import (
	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/fault"
)

// checkInPlace refuses to go on once the root's path no longer leads to the
// directory that was opened. Files are reached from that directory, but commands
// go by the path, so the two would work in different places.
func (w *Workspace) checkInPlace() error {
	if w.branch != nil {
		return nil // it has no directory of its own open
	}
	var opened, named unix.Stat_t
	if err := unix.Fstat(w.rootFD, &opened); err != nil {
		return fault.Prefix("Cannot look at the workspace "+w.root, err)
	}
	err := unix.Stat(w.root, &named)
	switch {
	case err == nil && named.Dev == opened.Dev && named.Ino == opened.Ino:
		return nil
	case opened.Nlink == 0:
		return w.deleted()
	case err != nil && !IsMissing(err):
		return fault.Prefix("Cannot look at the workspace "+w.root, err)
	}
	return fault.New(fault.Conflict, "The workspace %s has been moved or replaced since it was opened", w.root).
		WithHint("Ask the user to move it back, or to start loomtools again on the directory that is there now.")
}

func (w *Workspace) deleted() error {
	return fault.New(fault.IO, "The workspace %s has been deleted", w.root).
		WithHint("Ask the user to restore it, and to open it again.")
}
