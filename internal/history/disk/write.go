package disk

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/workspace"
)

// tempName is where a file waits beside its path. Only one undo runs at a time, so
// one name will do, and what a kill leaves behind can be found.
const tempName = workspace.TempPrefix + "undo"

// Temp returns the path at which a replacement for this one is prepared.
func (p Path) Temp() Path { return p.at(p.Name.Parent().Child(tempName)) }

// Remove removes a file, or an empty directory.
func (p Path) Remove(isDir bool) error {
	flags := 0
	if isDir {
		flags = unix.AT_REMOVEDIR
	}
	err := p.In(func(dirFD int, base string) error { return unix.Unlinkat(dirFD, base, flags) })
	if workspace.IsMissing(err) {
		return nil
	}
	return err
}

// Make creates what has no contents to write: a directory, a symlink or a FIFO.
// A directory can be entered whatever its mode is to be.
func (p Path) Make(s State) error {
	return p.In(func(dirFD int, base string) error {
		switch {
		case s.IsDir():
			return unix.Mkdirat(dirFD, base, s.Mode&0o777|0o700)
		case s.FIFO:
			return mkfifoAt(dirFD, base, p.abs(), s.Mode&0o777)
		}
		return unix.Symlinkat(string(s.Target), dirFD, base)
	})
}

// Create writes a new file, which is private until it is given its metadata.
func (p Path) Create(s State, contents io.Reader, sync bool) error {
	mode := uint32(0o600)
	if s.AnyMode {
		mode = s.Mode & 0o777
	}
	var fd int
	err := p.In(func(dirFD int, base string) (err error) {
		fd, err = unix.Openat(dirFD, base, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
		return err
	})
	if err != nil {
		return err
	}
	return fill(os.NewFile(uintptr(fd), string(p.Name)), contents, sync)
}

// Overwrite changes a file's contents under all its names.
func (p Path) Overwrite(contents io.Reader, sync bool) error {
	f, err := p.openFile(unix.O_WRONLY | unix.O_TRUNC)
	if err != nil {
		return err
	}
	return fill(f, contents, sync)
}

func fill(f *os.File, contents io.Reader, sync bool) error {
	_, err := io.Copy(f, contents)
	if err == nil && sync {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// LinkTo gives the file at source this name too.
func (p Path) LinkTo(source Path) error {
	return source.In(func(sourceFD int, sourceBase string) error {
		return p.In(func(dirFD int, base string) error { return unix.Linkat(sourceFD, sourceBase, dirFD, base, 0) })
	})
}

// LinkToKept is LinkTo for a file of the store.
func (p Path) LinkToKept(abs string) error {
	return p.In(func(dirFD int, base string) error { return unix.Linkat(unix.AT_FDCWD, abs, dirFD, base, 0) })
}

// TakeTemp puts what was prepared at Temp in its place.
func (p Path) TakeTemp() error {
	return p.In(func(dirFD int, base string) error { return unix.Renameat(dirFD, tempName, dirFD, base) })
}

// SetMtime sets the time of a file's last write.
func (p Path) SetMtime(nanos int64) error {
	when := unix.NsecToTimespec(nanos)
	return p.In(func(dirFD int, base string) error {
		return unix.UtimesNanoAt(dirFD, base, []unix.Timespec{when, when}, unix.AT_SYMLINK_NOFOLLOW)
	})
}

// SetMetadata gives what is at the path the owner, attributes and mode of want.
// whole is false if the owner or an attribute could not be had. A file that lacks
// its owner loses its set-id bits, which would lend it another's rights.
func (p Path) SetMetadata(want State) (whole bool, err error) {
	now, err := p.Look()
	if err != nil {
		return false, err
	}
	hasOwner := want.WasSeen() && now.UID == want.UID && now.GID == want.GID
	if want.WasSeen() && !hasOwner {
		hasOwner = nil == p.In(func(dirFD int, base string) error {
			return unix.Fchownat(dirFD, base, int(want.UID), int(want.GID), unix.AT_SYMLINK_NOFOLLOW)
		})
	}
	whole = hasOwner || !want.WasSeen()
	if want.Kind == workspace.Symlink {
		return whole, nil
	}

	setsAttrs := want.WasSeen() && want.Kind != workspace.Special && now.Attrs+want.Attrs != ""
	if setsAttrs {
		whole = p.setAttrs(now, want.Attrs, hasOwner) && whole
	}
	mode := want.Mode
	if want.AnyMode {
		mode = now.Mode
	}
	if want.IsFile() && !hasOwner {
		mode &^= unix.S_ISUID | unix.S_ISGID
	}
	// A change of owner clears the set-id bits, and an ACL sets the group's.
	mayDiffer := mode != now.Mode || setsAttrs || mode&^0o777 != 0
	if mayDiffer {
		err = p.In(func(dirFD int, base string) error { return chmodAt(dirFD, base, mode) })
	}
	if mode == now.Mode && errors.Is(err, unix.EPERM) {
		err = nil // it is someone else's, and right as it is
	}
	return whole, err
}

func (p Path) setAttrs(now Seen, want Attrs, hasOwner bool) bool {
	if now.Mode&0o600 != 0o600 { // attributes go by the mode, which is set next
		_ = p.In(func(dirFD int, base string) error { return chmodAt(dirFD, base, now.Mode|0o600) })
	}
	fd, err := p.openFD(unix.O_RDONLY)
	if err != nil {
		return now.Attrs == want
	}
	defer unix.Close(fd)
	return setAttrs(fd, now.Attrs, want, hasOwner)
}

// Free returns how many bytes the file system of a directory has left.
func Free(dir string) int64 {
	var fs unix.Statfs_t
	if unix.Statfs(dir, &fs) != nil || fs.Blocks == 0 {
		return 1 << 62
	}
	return int64(fs.Bavail) * int64(fs.Bsize) //nolint:unconvert // 32 bits on macOS
}
