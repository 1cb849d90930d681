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
	if changesUnseen(dirFD) {
		return 0, false
	}
	// By its path, a directory could be swapped for another between watching and listing.
	watch, err := unix.InotifyAddWatch(n.fd, "/proc/self/fd/"+strconv.Itoa(dirFD), mask)
	return watch, err == nil
}

// changesUnseen reports whether files there can change without this kernel's help,
// or without anybody writing them.
func changesUnseen(dirFD int) bool {
	const virtualBox, lustre, gpfs = 0x786f4256, 0x0bd00bd0, 0x47504653
	var fs unix.Statfs_t
	if unix.Fstatfs(dirFD, &fs) != nil {
		return true
	}
	switch uint32(fs.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC,
		unix.V9FS_MAGIC, unix.CEPH_SUPER_MAGIC, unix.AFS_SUPER_MAGIC, unix.AFS_FS_MAGIC, unix.OCFS2_SUPER_MAGIC,
		virtualBox, lustre, gpfs, unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC:
		return true
	}
	return false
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
