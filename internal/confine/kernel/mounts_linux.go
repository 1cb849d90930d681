package kernel

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/confine/plan"
)

// devices are all that commands get of /dev.
var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}

// buildMounts makes the whole machine read-only, and lays the plan over it. It
// returns the caches that could not be overlaid. inherited holds, by their targets,
// the mounts that an earlier view has made for this one too.
func buildMounts(planned *plan.Plan, inherited map[string]int) (failed []string, err error) {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return nil, fmt.Errorf("mount: %w", err)
	}
	mounts := []plan.Mount{{Kind: plan.EmptyDir, Target: "/dev"}}
	for _, device := range devices {
		if _, err := os.Stat(device); err == nil {
			mounts = append(mounts, plan.Mount{Kind: plan.BindReadOnly, Target: device, Source: device})
		}
	}
	mounts = append(mounts, planned.Mounts...)

	// Every source is taken first, since later mounts cover it.
	trees := make([]int, len(mounts))
	for i, m := range mounts {
		if tree, ok := inherited[m.Target]; ok && m.Kind == plan.Overlay {
			trees[i], err = unix.FcntlInt(uintptr(tree), unix.F_DUPFD_CLOEXEC, 0)
		} else {
			trees[i], err = detached(m)
		}
		if err != nil && m.Kind == plan.Overlay {
			failed = append(failed, m.Target)
		} else if err != nil {
			return nil, fmt.Errorf("mount %s: %w", m.Target, err)
		}
	}
	attributes := uint64(unix.MOUNT_ATTR_NODEV)
	if !slices.Contains(planned.Write, "/") {
		attributes |= unix.MOUNT_ATTR_RDONLY
	}
	if err := setAttributes(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, attributes); err != nil {
		return nil, fmt.Errorf("making / read-only: %w", err)
	}
	for i, m := range mounts {
		if trees[i] < 0 {
			continue
		}
		defer unix.Close(trees[i])
		err = attach(trees[i], m.Target)
		if err == nil && i == 0 {
			err = furnishDev()
		}
		if tree, ok := inherited[sharedMemory]; ok && err == nil && i == 0 {
			err = attach(tree, sharedMemory)
		}
		if err != nil {
			return nil, fmt.Errorf("mount %s: %w", m.Target, err)
		}
		if m.Kind == plan.Overlay {
			planned.Write = append(planned.Write, m.Target)
		}
	}
	for i, m := range mounts {
		if m.Kind == plan.EmptyDir {
			if err := setAttributes(trees[i], "", unix.AT_EMPTY_PATH, unix.MOUNT_ATTR_RDONLY); err != nil {
				return nil, fmt.Errorf("making %s read-only: %w", m.Target, err)
			}
		}
	}
	const procFlags = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC | unix.MS_RDONLY
	if err := unix.Mount("proc", "/proc", "proc", procFlags, ""); err != nil {
		return nil, fmt.Errorf("mount /proc: %w", err)
	}
	return failed, nil
}

func furnishDev() error {
	errs := []error{
		os.Mkdir("/dev/pts", 0o755),
		os.Mkdir("/dev/shm", 0o755),
		os.MkdirAll(plan.OwnDir+"/empty", 0o755),
		os.Mkdir(plan.OwnDir+"/closed", 0),
		os.WriteFile(plan.OwnDir+"/blank", nil, 0o444),
		unix.Mount("devpts", "/dev/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0620"),
		unix.Mount("shm", "/dev/shm", "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=1777"),
	}
	links := map[string]string{
		"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2",
	}
	for name, target := range links {
		errs = append(errs, os.Symlink(target, "/dev/"+name))
	}
	return errors.Join(errs...)
}

// detached returns a mount that is not yet attached anywhere, or -1.
func detached(m plan.Mount) (int, error) {
	switch m.Kind {
	case plan.EmptyDir:
		return newFileSystem("tmpfs", "mode", "755")
	case plan.Overlay:
		return newOverlay(m)
	case plan.BindReadOnly:
		return clone(m.Source, 0, unix.MOUNT_ATTR_RDONLY)
	case plan.BindWritable:
	}
	return clone(m.Source, 0, 0)
}

// newFileSystem takes options as pairs of a key and a value, "" for a flag.
func newFileSystem(kind string, options ...string) (int, error) {
	fs, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(fs)
	for ; len(options) > 0 && err == nil; options = options[2:] {
		if options[1] == "" {
			err = unix.FsconfigSetFlag(fs, options[0])
		} else {
			err = unix.FsconfigSetString(fs, options[0], options[1])
		}
	}
	if err == nil {
		err = unix.FsconfigCreate(fs)
	}
	if err != nil {
		return -1, err
	}
	return unix.Fsmount(fs, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV)
}

func clone(source string, flags uint, attributes uint64) (int, error) {
	tree, err := unix.OpenTree(unix.AT_FDCWD, source, flags|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return -1, err
	}
	if attributes != 0 {
		if err := setAttributes(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, attributes); err != nil {
			unix.Close(tree)
			return -1, err
		}
	}
	return tree, nil
}

func setAttributes(dirFD int, path string, flags uint, attributes uint64) error {
	return unix.MountSetattr(dirFD, path, flags, &unix.MountAttr{Attr_set: attributes})
}

// attach mounts a tree, first making the mount point where that is private.
func attach(tree int, target string) error {
	var st unix.Stat_t
	if unix.Lstat(target, &st) != nil {
		err := errors.Join(unix.Fstat(tree, &st), os.MkdirAll(filepath.Dir(target), 0o755))
		if err == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR {
			err = os.Mkdir(target, 0o755)
		} else if err == nil {
			err = unix.Mknod(target, unix.S_IFREG|0o644, 0)
		}
		if err != nil {
			return err
		}
	}
	return unix.MoveMount(tree, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH)
}
