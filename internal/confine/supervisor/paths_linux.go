package supervisor

import (
	"bytes"
	"errors"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// errUnreadable means that a call may succeed although its path cannot be told.
var errUnreadable = errors.New("the call's path cannot be read")

// whyUnread tells a call that is going to fail from one that is merely hidden from
// the supervisor, as those of a process that is not dumpable are.
func whyUnread(err error) error {
	if errors.Is(err, unix.EFAULT) || errors.Is(err, unix.ESRCH) || errors.Is(err, unix.ENOENT) {
		return err
	}
	return errUnreadable
}

// lookup says how a path is resolved.
type lookup struct {
	follow     bool // a symlink at its end
	mayBeEmpty bool // and then stands for its directory's descriptor
	inRoot     bool // it starts at that descriptor even if it is absolute
}

// locate returns the file that a call's operand names.
func (s *Supervisor) locate(c *call, o operand, how lookup) (Place, error) {
	var name string
	if o.path != absent && (c.args[o.path] != 0 || !how.mayBeEmpty) {
		var err error
		if name, err = s.readString(c, c.args[o.path]); err != nil {
			return Place{}, err
		}
		if name == "" && !how.mayBeEmpty {
			return Place{}, unix.ENOENT
		}
	}
	if path.IsAbs(name) && !how.inRoot {
		return s.resolve(c, name, how.follow)
	}
	dir := unix.AT_FDCWD
	if o.dir != absent {
		dir = c.int(o.dir)
	}
	base, err := s.linkTarget(s.links.read(c, dir, s.buffer[:]))
	switch {
	case err != nil:
		return Place{}, err
	case name == "":
		return Place{Path: base, Exists: true}, nil
	case base == "":
		return Place{}, unix.ENOENT
	case !how.follow && !strings.Contains(name, "/"): // no symlink can be on the way
		var st unix.Stat_t
		place := Place{Path: path.Join(base, name), Exists: true}
		if s.lstat(place.Path, &st) == nil {
			return place, nil
		}
	}
	return s.resolve(c, base+"/"+name, how.follow)
}

func (s *Supervisor) readString(c *call, address uint64) (string, error) {
	// No read crosses the end of a page, since the next may not be mapped.
	const smallestPage = 4096
	for size := 0; size < len(s.buffer); {
		at := address + uint64(size)
		piece := s.buffer[size:min(len(s.buffer), size+smallestPage-int(at%smallestPage))]
		if err := c.read(at, piece); err != nil {
			return "", whyUnread(err)
		}
		if end := bytes.IndexByte(piece, 0); end >= 0 {
			return string(s.buffer[:size+end]), nil
		}
		size += len(piece)
	}
	return "", unix.ENAMETOOLONG
}

// readProcLink returns the path of a file that a process has open, or "" if it has none.
func (s *Supervisor) readProcLink(link string) (string, error) {
	return s.linkTarget(unix.Readlink(link, s.buffer[:]))
}

// linkTarget interprets a link of /proc that has been read into the buffer.
func (s *Supervisor) linkTarget(n int, err error) (string, error) {
	if err != nil {
		return "", whyUnread(err)
	}
	target := string(s.buffer[:n])
	if !path.IsAbs(target) { // a pipe or a socket
		return "", nil
	}
	var st unix.Stat_t
	isDeleted := strings.HasSuffix(target, " (deleted)") && s.lstat(target, &st) != nil
	if isDeleted {
		return "", nil
	}
	return target, nil
}

// lstat looks at a path that has no symlink before its last part, as commands see it.
func (s *Supervisor) lstat(name string, st *unix.Stat_t) error {
	return unix.Fstatat(s.config.Root, "."+name, st, unix.AT_SYMLINK_NOFOLLOW)
}

// resolve resolves an absolute path as the kernel will for the calling thread.
func (s *Supervisor) resolve(c *call, name string, follow bool) (Place, error) {
	// Few paths hold a symlink, and the kernel can vouch for the others at once.
	dir, last := path.Split(strings.TrimRight(name, "/"))
	fd, err := unix.Openat2(s.config.Root, dir, &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_SYMLINKS,
	})
	if err != nil {
		return s.walk(c, name, follow)
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	err = unix.Fstatat(fd, last, &st, unix.AT_SYMLINK_NOFOLLOW)
	switch {
	case err != nil && !errors.Is(err, unix.ENOENT):
		return Place{}, err
	case err == nil && follow && st.Mode&unix.S_IFMT == unix.S_IFLNK:
		return s.walk(c, name, follow)
	}
	return Place{Path: path.Clean(name), Exists: err == nil}, nil
}

// walk resolves a path one part at a time.
func (s *Supervisor) walk(c *call, name string, follow bool) (Place, error) {
	const maxLinks = 40
	isSlash := func(r rune) bool { return r == '/' }
	at := "/"
	rest := strings.FieldsFunc(name, isSlash)
	for links := 0; len(rest) > 0; {
		next := path.Join(at, rest[0])
		rest = rest[1:]
		isLast := len(rest) == 0
		target, err := s.readLink(c, next)
		switch {
		case errors.Is(err, unix.EINVAL), err == nil && isLast && !follow:
			at = next
			continue
		case errors.Is(err, unix.ENOENT) && isLast:
			return Place{Path: next}, nil
		case errors.Is(err, unix.ENAMETOOLONG): // from the root, but perhaps not for the command
			return Place{}, errUnreadable
		case err != nil:
			return Place{}, err
		case target == "":
			return Place{Exists: true}, nil
		case links == maxLinks:
			return Place{}, unix.ELOOP
		case path.IsAbs(target):
			at = "/"
		}
		links++
		rest = append(strings.FieldsFunc(target, isSlash), rest...)
	}
	return Place{Path: at, Exists: true}, nil
}

// readLink reads a symlink as the calling thread would. It fails with EINVAL for a
// file of another kind, and returns "" for a link to a file with no name.
func (s *Supervisor) readLink(c *call, name string) (string, error) {
	for _, own := range []string{"/proc/self", "/proc/thread-self"} {
		if name == own { // which would lead to the supervisor
			return "", unix.EINVAL
		}
		if entry, isOwn := strings.CutPrefix(name, own+"/"); isOwn {
			if _, err := os.Readlink(c.proc(entry)); err != nil {
				return "", err
			}
			return s.readProcLink(c.proc(entry))
		}
	}
	n, err := unix.Readlinkat(s.config.Root, "."+name, s.buffer[:])
	if err != nil {
		return "", err
	}
	return string(s.buffer[:n]), nil
}
