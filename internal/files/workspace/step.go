package workspace

import (
	"context"
	"errors"
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

// op is a reversible action. A journal left by a crash depends on the values.
type op uint8

const (
	opStage  op = iota + 1 // write Temp
	opPut                  // rename Temp to Path, keeping the old one as Backup
	opRemove               // rename Path to Temp
	opMkdir
	opRmdir
	opChmod // of a directory
)

// step is one action of a commit. Undoing one that was never done is harmless.
type step struct {
	Op            op
	Path          string
	Temp, Backup  string
	Mode, OldMode uint32
	// Staged tells our file from one that someone wrote after a crash.
	Staged identity

	entry *entry
}

type identity struct {
	Inode       uint64
	Size, Mtime int64
}

func identify(st *unix.Stat_t) identity { return identity{st.Ino, st.Size, st.Mtim.Nano()} }

func (s step) with(o op, temp string, mode uint32) step {
	s.Op, s.Temp, s.Mode = o, temp, mode
	return s
}

func (s step) chmod(from, to uint32) step {
	s.Op, s.OldMode, s.Mode = opChmod, from, to
	return s
}

func (w *Workspace) do(ctx context.Context, s *step) error {
	return w.inParent(s.Path, func(dirFD int, name string) error {
		switch s.Op {
		case opMkdir:
			return staleIfExists(unix.Mkdirat(dirFD, name, s.Mode&0o777))
		case opRmdir:
			return staleIfExists(unix.Unlinkat(dirFD, name, unix.AT_REMOVEDIR))
		case opChmod:
			return chmodDir(dirFD, name, s.Mode)
		case opStage, opPut, opRemove:
		}
		if dirFD == w.rootFD {
			return w.replace(s, dirFD, name)
		}
		// A workspace whose root is this directory locks just it, so take that too.
		return withDirLocked(ctx, dirFD, func() error { return w.replace(s, dirFD, name) })
	})
}

// replace puts a staged file in place, or moves a file aside to remove it.
func (w *Workspace) replace(s *step, dirFD int, name string) error {
	replacing := s.entry.Before.IsLeaf()
	if replacing && s.Op == opPut && s.Backup == "" {
		defer w.freeLater(s.entry, dirFD, name)()
	}
	if replacing && !s.entry.unchanged(dirFD, name) {
		return ErrStale
	}
	return w.beside(s.Temp, s.Path, dirFD, func(tempFD int, temp string) error {
		switch {
		case s.Op == opRemove:
			return unix.Renameat(dirFD, name, tempFD, temp)
		case !replacing:
			return staleIfExists(renameNew(tempFD, temp, dirFD, name))
		case s.Backup != "":
			backup := path.Base(s.Backup)
			if unix.Linkat(dirFD, name, tempFD, backup, 0) != nil { // not every file system has links
				if err := unix.Renameat(dirFD, name, tempFD, backup); err != nil {
					return err
				}
			}
			afterEffect()
		}
		return unix.Renameat(tempFD, temp, dirFD, name)
	})
}

// beside is inParent for temp, which reuses the directory of rel if it can.
func (w *Workspace) beside(temp, rel string, relDirFD int, do func(dirFD int, name string) error) error {
	if path.Dir(temp) == path.Dir(rel) {
		return do(relDirFD, path.Base(temp))
	}
	return w.inParent(temp, do)
}

func (e *entry) unchanged(dirFD int, name string) bool {
	var now unix.Stat_t
	// Replacing one name of a hard link moves the ctime of the others.
	return unix.Fstatat(dirFD, name, &now, unix.AT_SYMLINK_NOFOLLOW) == nil &&
		identify(&now) == identify(&e.stat) && (now.Ctim == e.stat.Ctim || e.stat.Nlink > 1)
}

func staleIfExists(err error) error {
	if errors.Is(err, unix.EEXIST) || errors.Is(err, unix.ENOTEMPTY) {
		return ErrStale
	}
	return err
}

func renameNew(fromFD int, from string, toFD int, to string) error {
	err := renameExclusive(fromFD, from, toFD, to)
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.ENOTSUP) {
		if unix.Fstatat(toFD, to, new(unix.Stat_t), unix.AT_SYMLINK_NOFOLLOW) == nil {
			return unix.EEXIST
		}
		return unix.Renameat(fromFD, from, toFD, to)
	}
	return err
}

// chmodDir never follows a link, which a plain fchmodat would.
func chmodDir(dirFD int, name string, mode uint32) error {
	fd, err := openStepwise(dirFD, name, unix.O_RDONLY|unix.O_DIRECTORY)
	if errors.Is(err, unix.EACCES) {
		return unix.Fchmodat(dirFD, name, mode, unix.AT_SYMLINK_NOFOLLOW)
	} else if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Fchmod(fd, mode)
}

// rollBack undoes the steps, whichever of them were done.
func (w *Workspace) rollBack(steps []step) error {
	for _, s := range slices.Backward(steps) {
		err := w.undo(s)
		// Nothing can be below a name that the file system refuses.
		nameRefused := errors.Is(err, unix.ENAMETOOLONG) || errors.Is(err, unix.EILSEQ)
		if err != nil && !IsMissing(err) && !nameRefused {
			return err
		}
		afterEffect()
	}
	// The journal is cleared next, which must not reach the disk first.
	return w.syncAll(false, steps)
}

func (w *Workspace) undo(s step) error {
	if s.Op == opStage {
		if err := w.unlink(s.Temp); !errors.Is(err, unix.EACCES) && !errors.Is(err, unix.EROFS) {
			return err
		}
		return nil // then it could not be created either
	}
	err := w.inParent(s.Path, func(dirFD int, name string) error {
		var now unix.Stat_t
		present := unix.Fstatat(dirFD, name, &now, unix.AT_SYMLINK_NOFOLLOW) == nil
		restore := func(from string) error {
			return w.inParent(from, func(fromFD int, from string) error {
				return unix.Renameat(fromFD, from, dirFD, name)
			})
		}
		ours := present && s.Staged == identify(&now)
		switch {
		case s.Op == opChmod && present && ModeOf(&now) == s.Mode:
			return chmodDir(dirFD, name, s.OldMode)
		case s.Op == opMkdir && present:
			_ = unix.Unlinkat(dirFD, name, unix.AT_REMOVEDIR) // it stays if it holds something
		case s.Op == opRmdir && !present:
			if err := unix.Mkdirat(dirFD, name, 0o700); err != nil {
				return err
			}
			afterEffect()
			return chmodDir(dirFD, name, s.Mode)
		case s.Op == opRmdir && KindOf(&now) == Dir && ModeOf(&now)&0o777 == 0o700: // the case above was cut short
			return chmodDir(dirFD, name, s.Mode)
		case s.Op == opRemove && !present:
			return restore(s.Temp)
		case s.Op == opPut && s.Backup != "" && (ours || !present):
			return restore(s.Backup)
		case s.Op == opPut && ours:
			return unix.Unlinkat(dirFD, name, 0)
		}
		return nil
	})
	if err == nil || IsMissing(err) {
		w.dropBackups([]step{s})
	}
	return err
}

func (w *Workspace) dropBackups(steps []step) {
	for _, s := range steps {
		backup := s.Backup
		if s.Op == opRemove {
			backup = s.Temp
		}
		if backup != "" && w.unlink(backup) == nil {
			afterEffect()
		}
	}
}

func (w *Workspace) unlink(rel string) error {
	return w.inParent(rel, func(dirFD int, name string) error { return unix.Unlinkat(dirFD, name, 0) })
}
