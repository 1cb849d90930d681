package kernel

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/policy"
	"example.com/loomtools/internal/files/gitdir"
)

// Modes lists this system's modes, the strongest first.
var Modes = []policy.Mode{policy.Namespaces, policy.Landlock}

// OwnExecutable names this program. It works even where the file is hidden, replaced or deleted.
func OwnExecutable() (string, error) { return "/proc/self/exe", nil }

// NamespaceAdvice says how to get user namespaces where they were refused.
func NamespaceAdvice() string {
	if strings.HasPrefix(gitdir.ReadSmall("/proc/sys/kernel/apparmor_restrict_unprivileged_userns"), "1") {
		return "AppArmor restricts user namespaces: give this executable a profile with `userns,` (docs/security.md has one)."
	}
	return "User namespaces need user.max_user_namespaces above 0 and, in a container, a seccomp profile that allows them and an unmasked /proc."
}

// InitCommand returns the command that starts this program, under a name, as a
// plan's init.
func InitCommand(planned *plan.Plan, name string) (*exec.Cmd, error) {
	executable, _ := OwnExecutable()
	attr := &syscall.SysProcAttr{Setsid: true}
	cmd := &exec.Cmd{Path: executable, Args: []string{name}, SysProcAttr: attr}
	if planned.Mode != policy.Off && LandlockABI() < 1 {
		return nil, errors.New("the kernel has no Landlock (it needs Linux 5.13, with landlock in the lsm= boot option)")
	}
	if planned.Mode != policy.Namespaces {
		return cmd, nil
	}
	attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID |
		unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS
	if uid, gid := os.Geteuid(), os.Getegid(); uid == 0 && HasCapability(unix.CAP_SETUID) {
		attr.UidMappings = identityMap("/proc/self/uid_map")
		attr.GidMappings = identityMap("/proc/self/gid_map")
	} else {
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		// An overlay does its work with the rights of whoever mounted it.
		attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SYS_CHROOT, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_SETPCAP,
			unix.CAP_DAC_OVERRIDE, unix.CAP_CHOWN, unix.CAP_FOWNER}
	}
	return cmd, nil
}

// identityMap maps every id that this process has to itself.
func identityMap(file string) (ranges []syscall.SysProcIDMap) {
	for line := range strings.Lines(gitdir.ReadSmall(file)) {
		var first, outside, size int
		if _, err := fmt.Sscan(line, &first, &outside, &size); err == nil {
			ranges = append(ranges, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
		}
	}
	return ranges
}
