package kernel

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/policy"
	"example.com/loomtools/internal/confine/supervisor"
)

// go-landlock restricts every thread of a process, where the init needs one, and
// links C when cgo is enabled. So the three system calls are made here.

const (
	accessResolveUnix = 1 << 16 // since ABI 9

	accessRead   = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	accessDevice = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE |
		unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	accessAll   = accessResolveUnix<<1 - 1
	accessWrite = accessAll &^ (unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK)
	// The supervisor does all else in a delegated directory. A socket replaces no file.
	accessDelegated = accessRead | unix.LANDLOCK_ACCESS_FS_MAKE_SOCK | accessResolveUnix
	// A rule for a file may hold no right that concerns directories.
	accessFile = accessDevice | unix.LANDLOCK_ACCESS_FS_EXECUTE | accessResolveUnix
)

// LandlockABI returns the kernel's version of Landlock, or 0.
func LandlockABI() int {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(version)
}

// rightsSince gives the ABI that brought each later right.
var rightsSince = map[int]uint64{
	2: unix.LANDLOCK_ACCESS_FS_REFER,
	3: unix.LANDLOCK_ACCESS_FS_TRUNCATE,
	5: unix.LANDLOCK_ACCESS_FS_IOCTL_DEV,
	9: accessResolveUnix,
}

type ruleset struct {
	fd      uintptr
	handled uint64
	err     error
}

func applyLandlock(planned *plan.Plan) error {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: accessAll}
	abi := LandlockABI()
	for since, right := range rightsSince {
		if abi < since {
			attr.Handled_access_fs &^= right
		}
	}
	attr.Scoped = viewScopes(planned.Mode, abi)
	// Only the supervisor binds and connects a TCP socket of the host's network.
	if abi >= 4 && planned.Mode == policy.Landlock {
		attr.Handled_access_net = unix.LANDLOCK_ACCESS_NET_BIND_TCP | unix.LANDLOCK_ACCESS_NET_CONNECT_TCP
	}
	if abi >= supervisor.DatagramsSince && planned.Mode == policy.Landlock {
		attr.Handled_access_net |= unix.LANDLOCK_ACCESS_NET_BIND_UDP | unix.LANDLOCK_ACCESS_NET_CONNECT_SEND_UDP
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return fmt.Errorf("creating the rule set: %w", errno)
	}
	defer unix.Close(int(fd))
	r := &ruleset{fd: fd, handled: attr.Handled_access_fs}
	if planned.Mode == policy.Namespaces {
		r.allow(accessRead, "/")
	} else {
		// Landlock can only allow, so all but the denied paths are allowed one by one.
		r.allow(unix.LANDLOCK_ACCESS_FS_READ_DIR, "/")
		closed := append([]string{"/dev", "/run/secrets", "/run/credentials", "/run/user"}, planned.Deny...)
		for _, dir := range append([]string{"/"}, planned.Read...) {
			r.allowAllBut(dir, closed)
		}
		r.allow(accessRead, "/proc/self/exe")
	}
	r.allow(accessDevice, append([]string{"/dev/ptmx", "/dev/pts"}, devices...)...)
	for _, path := range planned.Writable() {
		if planned.Delegates(path) {
			r.allow(accessDelegated, path)
		} else {
			r.allow(accessWrite, path)
		}
	}
	if r.err != nil {
		return r.err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, fd, 0, 0); errno != 0 {
		return fmt.Errorf("enforcing the rule set: %w", errno)
	}
	return nil
}

// allow skips a path that cannot be opened: that only allows less.
func (r *ruleset) allow(access uint64, paths ...string) {
	for _, path := range paths {
		fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			continue
		}
		rule := unix.LandlockPathBeneathAttr{Allowed_access: access & r.handled, Parent_fd: int32(fd)}
		var st unix.Stat_t
		if unix.Fstat(fd, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFDIR {
			rule.Allowed_access &= accessFile
		}
		_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, r.fd, unix.LANDLOCK_RULE_PATH_BENEATH,
			uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
		if errno != 0 && errno != unix.EBADFD { // EBADFD: a file that Landlock does not govern
			r.err = fmt.Errorf("allowing %s: %w", path, errno)
		}
		unix.Close(fd)
	}
}

func (r *ruleset) allowAllBut(dir string, closed []string) {
	if !slices.ContainsFunc(closed, func(path string) bool { return hostpath.Within(path, dir) }) {
		r.allow(accessRead, dir)
		return
	}
	if slices.Contains(closed, dir) {
		return
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type()&os.ModeSymlink == 0 { // a link's target is judged where it lies
			r.allowAllBut(filepath.Join(dir, entry.Name()), closed)
		}
	}
}
