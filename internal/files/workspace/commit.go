package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/fault"
)

// TempPrefix starts the name of a file that a write has not yet put in its place.
const TempPrefix = ".loomtools-tmp-"

func isTemp(name string) bool { return strings.HasPrefix(name, TempPrefix) }

// afterEffect runs after each system call that changes the disk. Tests kill the
// process from it.
var afterEffect = func() {}

// settle adds the directories that the changes imply, and returns all that is
// to change, parents first.
func (tx *Tx) settle() ([]*entry, error) {
	if tx.memo != nil {
		return tx.order, nil
	}
	for _, e := range slices.Clone(tx.order) {
		if !e.changes() {
			continue
		}
		if e.Before.Kind == Dir && e.After.Kind != Dir {
			if err := tx.vacate(e.Path, e.Path); err != nil {
				return nil, err
			}
		}
		if e.After.Kind != Absent && e.Before.Kind == Absent {
			if err := tx.makeParents(e.Path); err != nil {
				return nil, err
			}
		}
	}
	changed := slices.DeleteFunc(slices.Clone(tx.order), func(e *entry) bool { return !e.changes() })
	slices.SortFunc(changed, func(a, b *entry) int { return strings.Compare(a.Path, b.Path) })
	return changed, nil
}

func (tx *Tx) makeParents(rel string) error {
	for dir := path.Dir(rel); dir != "." && dir != "/"; dir = path.Dir(dir) {
		e, err := tx.lookup(dir)
		switch {
		case err != nil:
			return err
		case e.After.Kind == Dir:
			return nil
		case e.After.Kind != Absent:
			return fault.New(fault.Conflict, "Cannot create %s: %s is not a directory", rel, dir).
				WithHint("Choose another path.")
		}
		e.set(Node{Kind: Dir, Mode: 0o777})
	}
	return nil
}

// vacate removes the directories below dir, which must have no file left.
func (tx *Tx) vacate(top, dir string) error {
	names, err := tx.List(dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		e, err := tx.lookup(Join(dir, name))
		switch {
		case err != nil:
			return err
		case e.After.Kind == Absent:
		case e.After.Kind != Dir || tx.w.CheckWrite(e.Path) != nil:
			return fault.New(fault.Conflict, "%s is a directory that is not empty", top).WithHint("Choose another path.")
		default:
			e.set(Node{})
			if err := tx.vacate(top, e.Path); err != nil {
				return err
			}
		}
	}
	return nil
}

// List returns the names in a directory as it is on disk, hidden ones too.
func (tx *Tx) List(dir string) (names []string, err error) {
	fd, err := tx.w.OpenDir(dir)
	if err == nil {
		err = ReadDir(fd, make([]byte, 8<<10), func(name []byte, _ Kind) bool {
			names = append(names, string(name))
			return true
		})
		unix.Close(fd)
	}
	if err != nil {
		return nil, tx.w.Explain(tx.w.At(dir), err)
	}
	return names, nil
}

// plan orders the steps of a commit: open up directories, stage the new files,
// remove from the bottom up, create from the top down, set directories' modes.
func (tx *Tx) plan(changed []*entry) (steps []step, several bool) {
	id := rand.Text()[:10]
	count := 0
	temp := func(rel string) string {
		// It waits in the nearest directory that stays, which is on the same file system.
		dir := path.Dir(rel)
		for e := tx.entries[dir]; e != nil && (e.Before.Kind != Dir || e.After.Kind != Dir); e = tx.entries[dir] {
			dir = path.Dir(dir)
		}
		count++
		return Join(dir, fmt.Sprintf("%s%s%d", TempPrefix, id, count))
	}
	var opening, staging, removing, creating, closing []step
	for _, e := range changed {
		before, after := e.Before, e.After
		s := step{Path: e.Path, entry: e}
		mode := before.Mode
		if before.Kind == Dir && mode&0o700 != 0o700 {
			mode |= 0o700
			opening = append(opening, s.chmod(before.Mode, mode))
		}
		switch {
		case before.Kind == Dir && after.Kind != Dir:
			removing = append(removing, s.with(opRmdir, "", mode))
		case before.IsLeaf() && !after.IsLeaf():
			removing = append(removing, s.with(opRemove, temp(e.Path), 0))
		}
		switch after.Kind {
		case Dir:
			if before.Kind != Dir {
				mode = after.Mode | 0o700
				creating = append(creating, s.with(opMkdir, "", mode))
			}
			if after.ExactMode {
				closing = append(closing, s.chmod(mode, after.Mode))
			}
		case File, Symlink:
			put := s.with(opPut, temp(e.Path), 0)
			if before.IsLeaf() {
				put.Backup = put.Temp + "-old"
			}
			staging = append(staging, s.with(opStage, put.Temp, 0))
			creating = append(creating, put)
		case Absent, Special:
		}
	}
	slices.Reverse(removing)
	slices.Reverse(closing)
	several = len(opening)+len(staging)+len(removing)+len(closing) > 1
	return slices.Concat(opening, staging, removing, creating, closing), several
}

// commit makes the changes. One file needs only a rename, and syncs. Several
// need a synced journal and backups, so that they can be rolled back. It calls record
// once, unless it fails before anything but its temporary files has changed.
func (tx *Tx) commit(ctx context.Context, changed []*entry, record func()) error {
	if len(changed) == 0 {
		record()
		return nil
	}
	w := tx.w
	w.freeing.Wait() // its room may be needed
	steps, several := tx.plan(changed)
	if err := w.journal.write(stateUnfinished, steps, false); err != nil && several {
		return fault.Prefix("Cannot keep the journal that makes a change to several files safe", err)
	}
	if err := tx.apply(ctx, steps, several, sync.OnceFunc(record)); err != nil {
		if undoErr := w.rollBack(steps); undoErr != nil {
			return fault.New(fault.IO, "%s; and rolling back failed: %w", fault.From(err).Message, undoErr).
				WithHint("Some files may have changed. The next write tries the rollback again.")
		}
		w.journal.clear(several)
		return err
	}
	w.dropBackups(steps)
	w.journal.clear(false)
	for _, e := range changed {
		if from := e.After.origin; from != nil && from.stat.Nlink > 1 && from.changes() {
			tx.notes = append(tx.notes, e.Path+
				" was a hard link, and is now a file of its own; its other names keep the old contents.")
		}
	}
	return nil
}

func (tx *Tx) apply(ctx context.Context, steps []step, several bool, record func()) error {
	const mostSynced = 16 // for more, one sync of the file system is quicker
	w := tx.w
	leavesRoot := slices.ContainsFunc(steps, func(s step) bool { return path.IsAbs(s.Path) })
	bulk := len(steps) > 2*mostSynced && !leavesRoot
	finish := func(fd int) error {
		if bulk {
			return nil
		}
		startWriting(fd)
		record() // while the disk is at work
		return unix.Fsync(fd)
	}
	staged := make(map[string]identity)
	prepared := !several
	for i := range steps {
		s := &steps[i]
		if !several {
			s.Backup = ""
		}
		if s.Op != opStage {
			record()
		}
		if !prepared && s.Op != opStage && s.Op != opChmod {
			for j := range steps {
				steps[j].Staged = staged[steps[j].Temp]
			}
			if err := errors.Join(w.syncAll(bulk, nil), w.journal.write(stateUnfinished, steps, true)); err != nil {
				return err
			}
			prepared = true
		}
		var err error
		if s.Op == opStage {
			if err = ctx.Err(); err == nil {
				staged[s.Temp], err = w.stage(s.Temp, s.entry.After, finish)
			}
		} else {
			err = w.do(ctx, s)
		}
		if errors.Is(err, ErrStale) {
			return err
		} else if err != nil {
			return w.Explain(w.At(s.Path), err)
		}
		afterEffect()
	}
	if !several {
		// Syncing the directory too would double an edit's cost. Without it a power
		// cut still leaves the old file or the new.
		return nil
	}
	if err := w.syncAll(bulk, steps); err != nil {
		return err
	}
	return w.journal.mark(stateDone, true)
}

// syncAll makes the directories that the steps changed durable.
func (w *Workspace) syncAll(bulk bool, steps []step) error {
	if bulk {
		return syncFileSystem(w.rootFD)
	}
	done := make(map[string]bool)
	for _, s := range steps {
		if dir := path.Dir(s.Path); !done[dir] {
			done[dir] = true
			err := w.inParent(s.Path, func(dirFD int, _ string) error { return unix.Fsync(dirFD) })
			if errors.Is(err, unix.EIO) || errors.Is(err, unix.ENOSPC) {
				return err
			}
		}
	}
	return nil
}
