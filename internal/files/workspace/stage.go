package workspace

import (
	"bytes"
	"errors"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/fault"
)

// stage writes n under a temporary name, complete with its metadata. finish is given a
// regular file before it is closed.
func (w *Workspace) stage(temp string, n Node, finish func(fd int) error) (id identity, err error) {
	data, err := n.Bytes()
	if err != nil {
		return id, err
	}
	err = w.inParent(temp, func(dirFD int, name string) error {
		if n.Kind == Symlink {
			err = unix.Symlinkat(string(data), dirFD, name)
		} else {
			err = w.stageFile(dirFD, name, n, data, finish)
		}
		if err != nil {
			return err
		}
		var st unix.Stat_t
		err = unix.Fstatat(dirFD, name, &st, unix.AT_SYMLINK_NOFOLLOW)
		id = identify(&st)
		return err
	})
	return id, err
}

func (w *Workspace) stageFile(dirFD int, name string, n Node, data []byte, finish func(fd int) error) (err error) {
	mode := n.Mode
	if n.ExactMode {
		mode = 0o600 // private until it has its owner
	}
	fd, err := unix.Openat(dirFD, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
	if err != nil {
		return err
	}
	defer func() {
		if closeErr := unix.Close(fd); err == nil {
			err = closeErr
		}
	}()
	afterEffect()
	for len(data) > 0 {
		written, err := unix.Write(fd, data)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
		data = data[max(written, 0):]
	}
	if n.origin != nil {
		if err := w.inherit(fd, n.origin); err != nil {
			return err
		}
	}
	if n.ExactMode { // last, since chown clears the set-id bits
		var st unix.Stat_t
		if err := unix.Fchmod(fd, n.Mode); err != nil && (unix.Fstat(fd, &st) != nil || ModeOf(&st) != n.Mode) {
			return err
		}
	}
	return finish(fd)
}

// inherit gives the file at fd the owner and extended attributes of origin.
func (w *Workspace) inherit(fd int, origin *entry) error {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return err
	}
	if st.Uid != origin.stat.Uid || st.Gid != origin.stat.Gid {
		if err := unix.Fchown(fd, int(origin.stat.Uid), int(origin.stat.Gid)); err != nil {
			return cannotKeep(origin, "owner and group", err)
		}
	}
	old, err := w.OpenFD(origin.Path)
	if IsMissing(err) {
		return ErrStale
	} else if err != nil {
		return err
	}
	defer unix.Close(old)
	// The directory's default ACL would add rights that the old file lacked.
	const acl = "system.posix_acl_access"
	if len(attribute(fd, acl)) > 0 {
		_ = unix.Fremovexattr(fd, acl) // copied below if the old file has one
	}
	names := ReadSized(func(buf []byte) (int, error) { return unix.Flistxattr(old, buf) })
	for name := range strings.SplitSeq(string(names), "\x00") {
		if name == "" || name == "security.ima" || name == "security.evm" { // digests of the old contents
			continue
		}
		value := attribute(old, name)
		if err := unix.Fsetxattr(fd, name, value, 0); err != nil && !bytes.Equal(attribute(fd, name), value) {
			return cannotKeep(origin, "attribute "+name, err)
		}
	}
	return nil
}

func cannotKeep(origin *entry, what string, err error) error {
	if errors.Is(err, unix.ENOSPC) {
		return err
	}
	return fault.New(fault.Denied, "Cannot replace %s and keep its %s: %w", origin.Path, what, err).
		WithHint("Change it in place with a command, or ask its owner.")
}

func attribute(fd int, name string) []byte {
	return ReadSized(func(buf []byte) (int, error) { return unix.Fgetxattr(fd, name, buf) })
}

// ReadSized calls a function that tells the size it needs when given no buffer.
func ReadSized(get func([]byte) (int, error)) []byte {
	size, err := get(nil)
	if err != nil || size <= 0 {
		return nil
	}
	buf := make([]byte, size+1024)
	size, err = get(buf)
	if err != nil {
		return nil
	}
	return buf[:size]
}
