package supervisor

import (
	"bytes"
	"errors"
	"os"
	"path"
	"slices"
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
	// resolve holds openat2's flags, such as RESOLVE_BENEATH.
	resolve uint64
}

// locate returns the file that a call's operand names. If a directory on the way is
// missing, it returns that with the error.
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
	place, err := s.locateName(c, o, name, how)
	trimmed := strings.TrimRight(name, "/")
	if trimmed != name {
		place.slash = "/"
	}
	last := trimmed[strings.LastIndexByte(trimmed, '/')+1:]
	place.endsInDots = last == "." || last == ".."
	return place, err
}

func (s *Supervisor) locateName(c *call, o operand, name string, how lookup) (Place, error) {
	if how.resolve == 0 && (name == "/dev/null" || name == "/dev/tty") { // scripts and shells open these all the time
		return Place{Path: name, Exists: true, kind: unix.S_IFCHR}, nil
	}
	if path.IsAbs(name) && how.resolve == 0 {
		return s.resolve(c, name, how.follow)
	}
	dir := unix.AT_FDCWD
	if o.dir != absent {
		dir = c.int(o.dir)
	}
	if how.resolve != 0 {
		return s.resolveRestricted(c, c.directory(dir), name, how)
	}
	base, err := s.linkTarget(s.links.read(c, dir, s.buffer[:]))
	switch {
	case err != nil:
		return Place{}, err
	case name == "" && base == "":
		return Place{Exists: true, descriptor: c.directory(dir)}, nil
	case name == "":
		return Place{Path: base, Exists: true}, nil
	case base == "":
		return Place{}, unix.ENOENT
	case !how.follow && !strings.Contains(name, "/"): // no symlink can be on the way
		var st unix.Stat_t
		if whole := path.Join(base, name); s.lstat(whole, &st) == nil {
			return existing(whole, &st), nil
		}
	}
	return s.resolve(c, base+"/"+name, how.follow)
}

// resolveRestricted has the kernel resolve a path under openat2's restrictions, on
// which the program may rely. link leads to the directory where the path starts.
func (s *Supervisor) resolveRestricted(c *call, link, name string, how lookup) (Place, error) {
	start := s.config.Root
	restrictions := how.resolve
	if path.IsAbs(name) && restrictions&(unix.RESOLVE_IN_ROOT|unix.RESOLVE_BENEATH) == 0 {
		restrictions |= unix.RESOLVE_IN_ROOT
	} else {
		var err error
		if start, err = unix.Open(link, unix.O_PATH|unix.O_CLOEXEC, 0); err != nil {
			return Place{}, whyUnread(err)
		}
		defer unix.Close(start)
	}
	open := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: restrictions}
	if !how.follow {
		open.Flags |= unix.O_NOFOLLOW
	}
	var dir, last string
	fd, err := openPatiently(start, name, &open)
	if errors.Is(err, unix.ENOENT) {
		dir, last = path.Split(name)
		fd, err = openPatiently(start, dir+".", &open)
	}
	if err != nil {
		return Place{}, err
	}
	defer unix.Close(fd)
	found, err := s.readProcLink(ownDescriptor(fd))
	if err != nil || found == "" {
		return Place{}, errUnreadable
	}
	return s.resolve(c, path.Join(found, last), how.follow)
}

// openPatiently tries again when a rename anywhere has disturbed the lookup of "..".
func openPatiently(dir int, name string, how *unix.OpenHow) (fd int, err error) {
	const attempts = 32
	for range attempts {
		fd, err = unix.Openat2(dir, name, how)
		if !errors.Is(err, unix.EAGAIN) {
			return fd, err
		}
	}
	return -1, errUnreadable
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
	// After "..", a missing directory would not mean that the path's file is missing.
	isFilling := dir == s.fillingDir && dir != "" && !strings.Contains(name, "/..")
	if isFilling && s.isMissing(name) {
		return Place{Path: path.Clean(name)}, nil
	}
	s.fillingDir = ""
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
	case err != nil:
		s.fillingDir = dir
		return Place{Path: path.Clean(name)}, nil
	}
	return existing(path.Clean(name), &st), nil
}

// isMissing reports whether a part of a path is missing, with no symlink before it.
func (s *Supervisor) isMissing(name string) bool {
	fd, err := unix.Openat2(s.config.Root, name, &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_SYMLINKS,
	})
	if err == nil {
		unix.Close(fd)
	}
	return errors.Is(err, unix.ENOENT)
}

func existing(name string, st *unix.Stat_t) Place {
	place := Place{Path: name, Exists: true, kind: st.Mode & unix.S_IFMT, freeLater: mayBeFreedLater(st)}
	if place.kind == unix.S_IFREG && st.Nlink > 1 {
		place.Inode = st.Ino
	}
	return place
}

// walk resolves a path one part at a time.
func (s *Supervisor) walk(c *call, name string, follow bool) (Place, error) {
	const maxLinks = 40
	isSlash := func(r rune) bool { return r == '/' }
	at := "/"
	rest := strings.FieldsFunc(name, isSlash)
	for links := 0; len(rest) > 0; {
		if rest[0] == ".." { // which leads up only from a directory
			var st unix.Stat_t
			if err := s.lstat(at+"/.", &st); err != nil {
				return Place{}, err
			}
		}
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
		case errors.Is(err, unix.ENOENT):
			return Place{Path: next}, err
		case errors.Is(err, unix.ENAMETOOLONG) && len(next) >= unix.PathMax-1: // from the root, but perhaps not for the command
			return Place{}, errUnreadable
		case err != nil:
			return Place{}, err
		case target == "" && isLast:
			return Place{Exists: true, descriptor: c.own(next)}, nil
		case target == "":
			return Place{}, unix.ENOENT
		case links == maxLinks:
			return Place{}, unix.ELOOP
		case path.IsAbs(target):
			at = "/"
		}
		links++
		rest = append(strings.FieldsFunc(target, isSlash), rest...)
	}
	var st unix.Stat_t
	_ = s.lstat(at, &st) // below /proc/self it may fail, and the kind of file is then unknown
	return existing(at, &st), nil
}

// readLink reads a symlink as the calling thread would. It fails with EINVAL for a
// file of another kind, and returns "" for a link to a file with no name.
func (s *Supervisor) readLink(c *call, name string) (string, error) {
	if slices.Contains(ownEntries, name) { // which would lead to the supervisor
		return "", unix.EINVAL
	}
	if link := c.own(name); link != name {
		if _, err := os.Readlink(link); err != nil {
			return "", err
		}
		return s.readProcLink(link)
	}
	n, err := unix.Readlinkat(s.config.Root, "."+name, s.buffer[:])
	if err != nil {
		return "", err
	}
	return string(s.buffer[:n]), nil
}

var ownEntries = []string{"/proc/self", "/proc/thread-self"}

// own turns a path below /proc/self into one that means the calling thread here too.
func (c *call) own(name string) string {
	for _, self := range ownEntries {
		if entry, isOwn := strings.CutPrefix(name, self+"/"); isOwn {
			return c.proc(entry)
		}
	}
	return name
}
