package kernel

import (
	"fmt"
	"os"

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

// OpenOverlay returns a handle on the overlay that is mounted at target.
func OpenOverlay(target string) (*os.File, error) {
	fd, err := unix.Fspick(unix.AT_FDCWD, target, unix.FSPICK_CLOEXEC|unix.FSPICK_SYMLINK_NOFOLLOW)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "overlay"), nil
}

// RefreshOverlay makes an overlay forget what it has looked up, so that it shows what
// has since changed below it: any reconfiguration drops the unused directory entries.
// The caller of the sandbox may do that, as the owner of its user namespace.
func RefreshOverlay(overlay *os.File) {
	_ = unix.FsconfigReconfigure(int(overlay.Fd())) // at worst they stay stale
}
