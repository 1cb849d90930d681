package kernel

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/confine/plan"
)

// Guard mounts each guard that is not in place.
func (c *Confinement) Guard(guards []plan.Guard) error {
	return c.mounter.do(func() error { return c.mountGuards(guards) })
}

func (c *Confinement) mountGuards(guards []plan.Guard) error {
	mounted := make(map[string]uint64, len(guards))
	for _, g := range guards {
		path := string(g.Path)
		key := fmt.Sprint(g.Kind, path)
		id, isDir, err := mountAt(path)
		if err == nil && (id == 0 || id != c.mounted[key]) {
			if err = mountGuard(g.Kind, path, isDir); err == nil {
				id, _, err = mountAt(path)
			}
		}
		// What the init cannot reach, no command can.
		unreachable := errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.EACCES)
		if err != nil && !unreachable {
			return fmt.Errorf("guarding %s: %w", path, err)
		}
		mounted[key] = id
		c.mounted[key] = id // kept even if a later guard fails
	}
	c.mounted = mounted
	return nil
}

// mountAt returns the id of the mount whose root is path, or 0.
func mountAt(path string) (id uint64, isDir bool, err error) {
	var st unix.Statx_t
	err = unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_TYPE|unix.STATX_MNT_ID, &st)
	if err != nil {
		return 0, false, err
	}
	if st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
		id = st.Mnt_id
	}
	return id, st.Mode&unix.S_IFMT == unix.S_IFDIR, nil
}

func mountGuard(kind plan.GuardKind, path string, isDir bool) error {
	source := path
	attributes := uint64(unix.MOUNT_ATTR_RDONLY)
	switch {
	case kind == plan.Pinned:
		attributes = 0
	case kind == plan.Blank && isDir:
		source = plan.OwnDir + "/empty"
	case kind == plan.Blank:
		source = plan.OwnDir + "/blank"
	case kind == plan.Refused && isDir:
		source = plan.OwnDir + "/closed"
	case kind == plan.Refused:
		// A device on a nodev mount is refused even to root, and git will not take
		// it for an emptied file.
		source = os.DevNull
		attributes |= unix.MOUNT_ATTR_NODEV
	}
	tree, err := clone(source, unix.AT_SYMLINK_NOFOLLOW, attributes)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	return unix.MoveMount(tree, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH)
}
