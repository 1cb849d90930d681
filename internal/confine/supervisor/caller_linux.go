package supervisor

import (
	"bytes"
	"encoding/binary"
	"path"
	"strconv"

	"golang.org/x/sys/unix"
)

// A call that the supervisor makes must obey what the calling process has set up
// for itself: its umask, and any Landlock rules of its own. The umask is read each time:
// were its changes heard instead, a signal could fail a call that no program checks.

// statusFile keeps a process's status in /proc open, since most calls come from the
// same thread as the one before.
type statusFile struct {
	path string
	fd   int
}

// umask returns the umask that a status file shows, or the strictest usual one.
func (f *statusFile) umask(path string) uint32 {
	const private = 0o077
	var start [256]byte // it is on the second line
	n := 0
	if f.path == path {
		n, _ = unix.Pread(f.fd, start[:], 0) // it fails if the id has passed to another thread
	}
	if n <= 0 {
		f.close()
		fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return private
		}
		*f = statusFile{path, fd}
		n, _ = unix.Pread(fd, start[:], 0) // nothing is found below
	}
	_, rest, _ := bytes.Cut(start[:max(n, 0)], []byte("\nUmask:\t"))
	digits, _, _ := bytes.Cut(rest, []byte("\n"))
	mask, err := strconv.ParseUint(string(digits), 8, 32)
	if err != nil {
		return private
	}
	return uint32(mask)
}

func (f *statusFile) close() {
	if f.path != "" {
		unix.Close(f.fd)
	}
	f.path = ""
}

// creationMode returns the mode with which to make a request's file, and the bits
// that this process's umask will take from it although the command's would not. A
// thread cannot have a umask of its own where unshare is refused, as in Docker.
func (s *Supervisor) creationMode(c *call, r *request) (mode, lacking uint32) {
	const permissions = 0o7777
	opensNew := r.act == opens && (r.flags&unix.O_CREAT != 0 || r.isNameless())
	if !opensNew && r.act != makesDir && r.act != makesNode {
		return 0, 0
	}
	mode = uint32(r.value) & permissions
	theirs := s.callerStatus.umask(c.proc("status"))
	ours := s.ownUmask()
	if mode&theirs == mode&ours {
		return mode, 0
	}
	dir := path.Dir(r.At.Path)
	if r.isNameless() {
		dir = r.At.Path
	}
	if size, _ := unix.Getxattr(dir, "system.posix_acl_default", nil); size > 0 { // which overrides any umask
		return mode, 0
	}
	mode &^= theirs
	if r.At.Exists && !r.isNameless() {
		return mode, 0
	}
	return mode, mode & ours
}

// ownUmask is read once for each command.
func (s *Supervisor) ownUmask() uint32 {
	if s.umask == nil {
		var own statusFile
		defer own.close()
		s.umask = new(own.umask("/proc/self/status"))
	}
	return *s.umask
}

// addMode sets further bits in a file's mode, as far as its file system has modes.
func addMode(fd int, bits uint32) {
	var st unix.Stat_t
	if unix.Fstat(fd, &st) == nil {
		_ = unix.Chmod(ownDescriptor(fd), st.Mode&^unix.S_IFMT|bits)
	}
}

// selfConfined marks a process whose own Landlock rules limit its writes. The
// supervisor cannot see those rules, and so must not write for it. The mark is a
// value of RLIMIT_LOCKS, which Linux no longer heeds, and which children inherit and
// cannot raise.
const selfConfined = 1 << 40

// createRuleset answers landlock_create_ruleset.
func (s *Supervisor) createRuleset(c *call) answer {
	var handled [8]byte
	err := c.read(c.args[0], handled[:])
	// Some programs, such as xz, give up only the rights that they never use.
	if err == nil && binary.NativeEndian.Uint64(handled[:])&unix.LANDLOCK_ACCESS_FS_WRITE_FILE == 0 {
		return proceed
	}
	s.hasMarked = true
	if s.confinesItself(c) || !s.waiting(c) {
		return proceed
	}
	if err := unix.Prlimit(int(c.thread), unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: selfConfined, Max: selfConfined}, nil); err != nil {
		return failure(err)
	}
	return proceed
}

func (s *Supervisor) confinesItself(c *call) bool {
	if !s.hasMarked {
		return false
	}
	var limit unix.Rlimit
	err := unix.Prlimit(int(c.thread), unix.RLIMIT_LOCKS, nil, &limit)
	return err != nil || limit.Max <= selfConfined
}
