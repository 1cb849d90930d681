package workspace

import (
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/files/gitdir"
)

// Delegate plans changes that the recorder will make itself, in place of the commit.
// That is for an undo: the history holds the old contents and the new, of any size,
// so it needs no backups in the tree. The changes are approved and observed like any
// others, but no path rule is applied. They must be complete, and sorted by path.
// memo is handed to the recorder, which is told even if nothing changes.
func (tx *Tx) Delegate(changes []Change, memo any) {
	tx.memo = memo
	for _, c := range changes {
		e := &entry{Change: c, touched: true}
		tx.entries[c.Path] = e
		tx.order = append(tx.order, e)
	}
}

// IsProtected reports whether a path holds loomtools' own settings, or what can make
// git run code, and the user has not opened it.
func (w *Workspace) IsProtected(name string) bool {
	abs := w.At(name).Abs
	isControl := gitdir.IsControlPath(name) && !gitdir.Allowed(abs, w.access.Writable())
	return isControl || hostpath.WithinAny(abs, w.options.Guarded) || w.linkedFromGit(abs)
}
