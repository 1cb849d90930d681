package tree

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// notifier is an inotify instance.
type notifier struct {
	fd     int
	buf    []byte
	mounts mountWatch
}

// newNotifier returns nil if the user has no inotify instance left.
func newNotifier(root string) *notifier {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	return &notifier{fd: fd, buf: make([]byte, 16<<10), mounts: newMountWatch(root)}
}

func (n *notifier) close() {
	unix.Close(n.fd)
	unix.Close(n.mounts.fd)
}

// add watches an open directory. It fails if watches have run out, and where
// inotify would miss changes.
func (n *notifier) add(dirFD int) (watch int, ok bool) {
	const mask = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MODIFY | unix.IN_ATTRIB |
		unix.IN_CLOSE_WRITE | unix.IN_ONLYDIR | unix.IN_EXCL_UNLINK
	if !isLocal(dirFD) || ignoresCase(dirFD) {
		return 0, false
	}
	// By its path, a directory could be swapped for another between watching and listing.
	watch, err := unix.InotifyAddWatch(n.fd, "/proc/self/fd/"+strconv.Itoa(dirFD), mask)
	return watch, err == nil
}

// isLocal reports whether a directory is on a file system that is known to change
// only through this kernel. On others, such as NFS and FUSE, inotify misses changes.
func isLocal(dirFD int) bool {
	const zfs, jfs = 0x2fc12fc1, 0x3153464a
	var fs unix.Statfs_t
	if unix.Fstatfs(dirFD, &fs) != nil {
		return false
	}
	switch uint32(fs.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.RAMFS_MAGIC,
		unix.OVERLAYFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC, unix.ECRYPTFS_SUPER_MAGIC,
		unix.SQUASHFS_MAGIC, unix.EROFS_SUPER_MAGIC_V1,
		unix.REISERFS_SUPER_MAGIC, unix.NILFS_SUPER_MAGIC, zfs, jfs:
		return true
	}
	return false
}

// ignoresCase reports whether an event could name an entry otherwise than a listing does.
func ignoresCase(dirFD int) bool {
	const casefold = 0x40000000
	flags, err := unix.IoctlGetUint32(dirFD, unix.FS_IOC_GETFLAGS)
	return err == nil && flags&casefold != 0
}

func (n *notifier) remove(watch int) {
	_, _ = unix.InotifyRmWatch(n.fd, uint32(watch)) // it goes by itself with its directory
}

// drain reports the events that are waiting, and whether none was lost.
func (n *notifier) drain(report func(watch int, name []byte, events Events)) (complete bool) {
	const mostReads = 1000 // a busy job could keep the queue from ever being empty
	complete = !n.mounts.changed()
	for range mostReads {
		size, err := unix.Read(n.fd, n.buf)
		if size <= 0 {
			return complete && errors.Is(err, unix.EAGAIN)
		}
		for rest := n.buf[:size]; len(rest) > 0; {
			watch := int(int32(binary.NativeEndian.Uint32(rest)))
			mask := binary.NativeEndian.Uint32(rest[4:])
			padded := rest[unix.SizeofInotifyEvent:][:binary.NativeEndian.Uint32(rest[12:])]
			rest = rest[unix.SizeofInotifyEvent+len(padded):]
			if mask&(unix.IN_Q_OVERFLOW|unix.IN_UNMOUNT) != 0 {
				complete = false
			}
			if len(padded) > 0 {
				report(watch, bytes.TrimRight(padded, "\x00"), eventsOf(mask))
			}
		}
	}
	return false
}

func eventsOf(mask uint32) Events {
	switch {
	case mask&(unix.IN_CREATE|unix.IN_MOVED_TO) != 0:
		return Created
	case mask&(unix.IN_DELETE|unix.IN_MOVED_FROM) != 0:
		return Removed
	case mask&unix.IN_ATTRIB != 0:
		return Altered
	}
	return Written
}

// mountWatch notices a mount inside the tree, of which inotify says nothing.
type mountWatch struct {
	fd     int
	prefix string // of the mount points inside, as the table spells it
	inside string // the table's lines for those
}

const mountTable = "/proc/self/mountinfo"

func newMountWatch(root string) mountWatch {
	escape := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`)
	m := mountWatch{prefix: " " + escape.Replace(strings.TrimSuffix(root, "/")) + "/"}
	m.fd, _ = unix.Open(mountTable, unix.O_RDONLY|unix.O_CLOEXEC, 0) // without /proc, nothing can be watched
	m.inside = m.read()
	return m
}

func (m *mountWatch) read() string {
	table, _ := os.ReadFile(mountTable)
	var inside strings.Builder
	for line := range strings.Lines(string(table)) {
		if strings.Contains(line, m.prefix) {
			inside.WriteString(line)
		}
	}
	return inside.String()
}

// mountPoints returns the relative paths at which something is mounted.
func (n *notifier) mountPoints() map[string]bool {
	const pointField = 4
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	points := make(map[string]bool)
	for line := range strings.Lines(n.mounts.inside) {
		if fields := strings.Split(line, " "); len(fields) > pointField {
			if rel, inside := strings.CutPrefix(" "+fields[pointField], n.mounts.prefix); inside {
				points[unescape.Replace(rel)] = true
			}
		}
	}
	return points
}

func (m *mountWatch) changed() bool {
	ready, err := unix.Poll([]unix.PollFd{{Fd: int32(m.fd), Events: unix.POLLPRI}}, 0)
	if ready == 0 && err == nil {
		return false
	}
	before := m.inside
	m.inside = m.read()
	return m.inside != before
}

// Clock reads the clock that file times come from, which lags the real one.
func Clock() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // this clock always exists
	return now.Nano()
}

// watchAllowance returns how many directories all of the user's programs may watch.
func watchAllowance() int {
	const oldDefault = 8192
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	if allowance, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
		return allowance
	}
	return oldDefault
}
