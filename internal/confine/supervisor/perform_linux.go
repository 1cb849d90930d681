package supervisor

import (
	"errors"
	"path"
	"strconv"

	"golang.org/x/sys/unix"
)

// Landlock cannot close one file inside a directory that it opens. So a directory
// that holds a guarded file is delegated: Landlock closes all of it to commands, and
// the supervisor makes their changes there, on the paths that the judge has seen.
// No symlink is followed on the way. Leaving a call to the kernel is always safe,
// since the kernel refuses it if its path has been changed to lead there.

// perform carries out a request that the judge has accepted.
func (s *Supervisor) perform(c *call, r *request) answer {
	if r.At.endsInDots && !r.isNameless() || r.To.endsInDots { // which no such call accepts
		return proceed
	}
	if s.confinesItself(c) {
		s.judge.Barred(r.Change)
		return proceed
	}
	mode, lacking := s.creationMode(c, r)
	var target string
	var err error
	if r.act == makesSymlink {
		target, err = s.readString(c, c.args[0])
	}
	if err != nil {
		return proceed
	}
	if r.act == opens && s.waiting(c) { // handing the file over pins the call
		return s.open(c, r, mode, lacking)
	}
	if !s.pin(c) {
		return proceed
	}
	outcome := failure(s.act(r, target, mode, lacking))
	if !s.reply(c, outcome) {
		s.interrupted.note(c, outcome)
	}
	return later
}

func (s *Supervisor) act(r *request, target string, mode, lacking uint32) error {
	switch r.act {
	case truncates:
		return s.truncate(r.At, int64(r.value))
	case links:
		return s.link(r.At, r.To)
	default:
	}
	dir, name, err := s.openParent(r.At)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	switch r.act {
	case makesDir:
		err = unix.Mkdirat(dir, name, mode)
	case makesNode:
		kind := uint32(r.value) & unix.S_IFMT
		if kind == unix.S_IFCHR || kind == unix.S_IFBLK {
			return unix.EPERM
		}
		err = unix.Mknodat(dir, name, kind|mode, 0)
	case makesSymlink:
		return unix.Symlinkat(target, dir, name)
	case unlinks:
		if r.At.freeLater {
			s.removed.hold(dir, name)
		}
		return unix.Unlinkat(dir, name, int(int32(r.flags)))
	case removesDir:
		return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
	case renames:
		return s.rename(dir, name, r.To, uint32(r.flags))
	default:
		return unix.EPERM
	}
	if err == nil && lacking != 0 {
		if made, err := s.openExactly(r.At.Path, unix.O_PATH, 0); err == nil {
			addMode(made, lacking)
			unix.Close(made)
		}
	}
	return err
}

// openExactly opens a path that must hold no symlink.
func (s *Supervisor) openExactly(name string, flags uint64, mode uint32) (fd int, err error) {
	how := unix.OpenHow{Flags: flags | unix.O_CLOEXEC, Mode: uint64(mode), Resolve: unix.RESOLVE_NO_SYMLINKS}
	for {
		fd, err = unix.Openat2(s.config.Root, name, &how)
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// openParent returns a place's directory, and its name there as the command wrote it.
func (s *Supervisor) openParent(place Place) (dir int, name string, err error) {
	if place.Path == "" {
		return -1, "", unix.ENOENT
	}
	dir, err = s.openExactly(path.Dir(place.Path), unix.O_PATH|unix.O_DIRECTORY, 0)
	return dir, path.Base(place.Path) + place.slash, err
}

func (s *Supervisor) truncate(place Place, size int64) error {
	fd, err := s.openFile(place, unix.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Ftruncate(fd, size)
}

func (s *Supervisor) rename(fromDir int, from string, to Place, flags uint32) error {
	if flags&unix.RENAME_WHITEOUT != 0 { // which makes a device
		return unix.EPERM
	}
	dir, name, err := s.openParent(to)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return unix.Renameat2(fromDir, from, dir, name, uint(flags))
}

func (s *Supervisor) link(from, to Place) error {
	dir, name, err := s.openParent(to)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	if from.Path == "" {
		file, err := openNameless(from)
		if err != nil {
			return err
		}
		defer unix.Close(file)
		return unix.Linkat(unix.AT_FDCWD, ownDescriptor(file), dir, name, unix.AT_SYMLINK_FOLLOW)
	}
	fromDir, fromName, err := s.openParent(from)
	if err != nil {
		return err
	}
	defer unix.Close(fromDir)
	return unix.Linkat(fromDir, fromName, dir, name, 0)
}

// openNameless returns a handle on a command's file that has no name at all, and so
// is no guarded one.
func openNameless(place Place) (int, error) {
	fd, err := unix.Open(place.descriptor, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG || st.Nlink != 0 {
		unix.Close(fd)
		return -1, unix.ENOENT
	}
	return fd, nil
}

func ownDescriptor(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }
