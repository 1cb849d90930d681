package kernel

import (
	"fmt"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/confine/plan"
)

// newOverlay returns a cache's private layer as a mount that is not yet attached.
func newOverlay(m plan.Mount) (int, error) {
	var names [4]string // descriptors spare the escaping of paths
	for i, dir := range []string{m.Target, m.Source + "/upper", m.Source + "/work", m.Between} {
		if dir == "" {
			continue
		}
		fd, err := unix.Open(dir, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return -1, err
		}
		defer unix.Close(fd)
		names[i] = fmt.Sprintf("/proc/self/fd/%d", fd)
	}
	lower := names[0]
	if m.Between != "" {
		lower = names[3] + ":" + lower
	}
	return newFileSystem("overlay", "lowerdir", lower, "upperdir", names[1], "workdir", names[2], "userxattr", "",
		// This spares a sync of the whole disk at the end, and a cache can be lost.
		"volatile", "",
		// With either of these, a directory that a command makes would hide the one
		// of that name which the user makes later.
		"index", "off", "xino", "off")
}

// RefreshOverlays makes overlays forget what they have looked up, so that they show
// what has since changed below them. It returns those that are no longer mounted.
func RefreshOverlays(targets []string) (gone []string) {
	for _, target := range targets {
		fs, err := unix.Fspick(unix.AT_FDCWD, target, unix.FSPICK_CLOEXEC|unix.FSPICK_SYMLINK_NOFOLLOW)
		if err != nil {
			gone = append(gone, target)
			continue
		}
		// Any reconfiguration drops the file system's unused directory entries.
		_ = unix.FsconfigReconfigure(fs) // at worst they stay stale
		unix.Close(fs)
	}
	return gone
}
