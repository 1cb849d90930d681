package disk

import (
	"crypto/sha256"
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
)

// Path is a place in a workspace, in a further root or in their repositories.
type Path struct {
	Workspace *workspace.Workspace
	Name      Name
	// Insist gets past the modes of the user's own files and directories, by
	// widening them for a moment. It must not be set while a command could notice.
	Insist bool
	// Held, if set, spares opening the same directory again.
	Held *HeldDir
}

// HeldDir keeps open the directory that was last used. It is for one goroutine, and
// for so short a time that the directory cannot have been moved or made. The zero value is ready.
type HeldDir struct {
	name Name // "" if none is held
	fd   int
	// missing, if set, says why there is no such directory.
	missing error
}

// Close lets go of the directory. The HeldDir can be used again.
func (h *HeldDir) Close() {
	if h.name != "" && h.missing == nil {
		unix.Close(h.fd)
	}
	*h = HeldDir{}
}

func (p Path) abs() string { return p.Workspace.At(string(p.Name)).Abs }

func (p Path) at(name Name) Path { return Path{Workspace: p.Workspace, Name: name, Insist: p.Insist} }

// In runs do with the directory that holds the path, and the path's name there.
// do may run twice.
func (p Path) In(do func(dirFD int, base string) error) error {
	err := p.in(do)
	if !p.Insist || !errors.Is(err, unix.EACCES) || p.Name == "." {
		return err
	}
	above := slices.Collect(p.Name.Parents)
	if !p.Name.IsAbs() {
		above = append(above, ".")
	}
	for _, dir := range slices.Backward(above) {
		defer p.at(dir).widen(0o700)()
	}
	return p.in(do)
}

func (p Path) in(do func(dirFD int, base string) error) error {
	if p.Name == "." {
		return do(unix.AT_FDCWD, p.abs())
	}
	held := p.Held
	if held == nil {
		held = new(HeldDir)
		defer held.Close()
	}
	if dir := p.Name.Parent(); held.name != dir {
		held.Close()
		fd, err := p.Workspace.OpenDir(string(dir))
		if err != nil && !workspace.IsMissing(err) {
			return err
		}
		*held = HeldDir{name: dir, fd: fd, missing: err}
	}
	if held.missing != nil {
		return held.missing
	}
	return do(held.fd, p.Name.Base())
}

// widen adds bits to the mode, if it can, and returns how to take them away.
func (p Path) widen(bits uint32) (restore func()) {
	restore = func() {}
	_ = p.in(func(dirFD int, base string) error { // what it was needed for fails in its turn
		var st unix.Stat_t
		err := unix.Fstatat(dirFD, base, &st, unix.AT_SYMLINK_NOFOLLOW)
		mode := workspace.ModeOf(&st)
		if err != nil || mode&bits == bits || workspace.KindOf(&st) == workspace.Symlink {
			return err
		}
		if err := chmodAt(dirFD, base, mode|bits); err != nil {
			return err
		}
		restore = func() {
			_ = p.in(func(dirFD int, base string) error { return chmodAt(dirFD, base, mode) }) // it worked before
		}
		return nil
	})
	return restore
}

// Seen is a state with what only matters while it is on the disk.
type Seen struct {
	State
	Device uint64
	Ctime  int64
}

// Stamp changes whenever anything about the file does.
func (s Seen) Stamp() tree.Stamp {
	return tree.Stamp{Inode: s.Inode, Size: s.Size, Mtime: s.Mtime, Ctime: s.Ctime}
}

// Look returns what stands at the path, without reading a file.
func (p Path) Look() (seen Seen, err error) {
	err = p.In(func(dirFD int, base string) error {
		seen, err = lookAt(dirFD, base, p.abs())
		return err
	})
	return absentIfMissing(seen, err)
}

// Glance is Look for a path that was just found to lead through no symlink. It saves
// opening the directory, which would make sure of that.
func (p Path) Glance() (Seen, error) {
	abs := p.abs()
	return absentIfMissing(lookAt(unix.AT_FDCWD, abs, abs))
}

func lookAt(dirFD int, base, abs string) (Seen, error) {
	var st unix.Stat_t
	if err := unix.Fstatat(dirFD, base, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return Seen{}, err
	}
	seen := seenOf(&st)
	switch seen.Kind {
	case workspace.Symlink:
		target, err := workspace.ReadLink(dirFD, base)
		seen.Target = Name(target)
		seen.Hash = sha256.Sum256(target)
		return seen, err
	case workspace.File, workspace.Dir:
		seen.Attrs = readAttrs(abs)
	case workspace.Absent, workspace.Special:
	}
	return seen, nil
}

func absentIfMissing(seen Seen, err error) (Seen, error) {
	if workspace.IsMissing(err) {
		return Seen{}, nil
	}
	return seen, err
}

func seenOf(st *unix.Stat_t) Seen {
	s := State{Kind: workspace.KindOf(st), Inode: st.Ino, UID: st.Uid, GID: st.Gid, FIFO: st.Mode&unix.S_IFMT == unix.S_IFIFO}
	if s.Kind != workspace.Symlink { // a link's mode cannot be set
		s.Mode = workspace.ModeOf(st)
	}
	if s.IsFile() {
		s.Size = st.Size
		s.Mtime = st.Mtim.Nano()
		s.Linked = st.Nlink > 1
	}
	return Seen{State: s, Device: uint64(st.Dev), Ctime: st.Ctim.Nano()} //nolint:unconvert // 32 bits on macOS
}

// openFD never blocks, and follows no link.
func (p Path) openFD(flags int) (fd int, err error) {
	if flags == unix.O_RDONLY && p.Held == nil { // this takes one system call instead of three
		fd, err = p.Workspace.OpenFD(string(p.Name))
		if !p.Insist || !errors.Is(err, unix.EACCES) {
			return fd, err
		}
	}
	err = p.In(func(dirFD int, base string) error {
		flags |= unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC
		fd, err = unix.Openat(dirFD, base, flags, 0)
		if p.Insist && errors.Is(err, unix.EACCES) {
			defer p.widen(0o600)()
			fd, err = unix.Openat(dirFD, base, flags, 0)
		}
		return err
	})
	return fd, err
}

// Open opens a regular file for reading.
func (p Path) Open() (*os.File, error) { return p.openFile(unix.O_RDONLY) }

func (p Path) openFile(flags int) (*os.File, error) {
	f, err := p.hold(flags)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(f.fd), string(p.Name)), nil
}

// Read returns the first size bytes of a file, in buf if they fit.
func (p Path) Read(size int64, buf []byte) ([]byte, error) {
	fd, err := p.openFD(unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	return readStart(fd, size, buf)
}

// List returns the names in a directory.
func (p Path) List() (names []string, err error) {
	fd, err := p.openFD(unix.O_RDONLY | unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	err = workspace.ReadDir(fd, make([]byte, 8<<10), func(name []byte, _ workspace.Kind) bool {
		names = append(names, string(name))
		return true
	})
	return names, err
}

// Writers says whether some process has a file open for writing.
type Writers uint8

// The answers.
const (
	UnknownWriters Writers = iota
	NoWriters
	HasWriters
)

// Writers asks the kernel. Only Linux tells, and only a file's owner.
func (p Path) Writers() Writers {
	fd, err := p.openFD(unix.O_RDONLY)
	if err != nil {
		return UnknownWriters
	}
	defer unix.Close(fd)
	return writersOf(fd)
}
