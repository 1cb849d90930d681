package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/gitdir"
)

var nativeModes = []Mode{Namespaces, Landlock}

// ownExecutable works even where the file is hidden, replaced or deleted.
func ownExecutable() (string, error) { return "/proc/self/exe", nil }

func namespaceAdvice() string {
	if strings.HasPrefix(gitdir.ReadSmall("/proc/sys/kernel/apparmor_restrict_unprivileged_userns"), "1") {
		return "AppArmor restricts user namespaces: give this executable a profile with `userns,` (docs/security.md has one)."
	}
	return "User namespaces need user.max_user_namespaces above 0 and, in a container, a seccomp profile that allows them and an unmasked /proc."
}

func initCommand(plan *setup) (*exec.Cmd, error) {
	executable, _ := ownExecutable()
	attr := &syscall.SysProcAttr{Setsid: true}
	cmd := &exec.Cmd{Path: executable, Args: []string{roleInit}, SysProcAttr: attr}
	if plan.Mode != Off && landlockABI() < 1 {
		return nil, errors.New("the kernel has no Landlock (it needs Linux 5.13, with landlock in the lsm= boot option)")
	}
	if plan.Mode != Namespaces {
		return cmd, nil
	}
	attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS
	if uid, gid := os.Geteuid(), os.Getegid(); uid == 0 && hasCapability(unix.CAP_SETUID) {
		attr.UidMappings, attr.GidMappings = identityMap("/proc/self/uid_map"), identityMap("/proc/self/gid_map")
	} else {
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		// An overlay does its work with the rights of whoever mounted it.
		attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_SETPCAP,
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

func capabilities() (header unix.CapUserHeader, data [2]unix.CapUserData, err error) {
	header.Version = unix.LINUX_CAPABILITY_VERSION_3
	err = unix.Capget(&header, &data[0])
	return header, data, err
}

func hasCapability(capability uint) bool {
	_, data, err := capabilities()
	return err == nil && data[0].Effective&(1<<capability) != 0
}

// dropCapabilities leaves root only what it needs to handle files as root does.
func dropCapabilities() error {
	var kept uint32
	if os.Geteuid() == 0 {
		kept = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID
	}
	for capability := range 64 {
		if capability >= 32 || kept&(1<<capability) == 0 {
			// Where this is not allowed, no_new_privs has the same effect.
			_ = unix.Prctl(unix.PR_CAPBSET_DROP, uintptr(capability), 0, 0, 0)
		}
	}
	header, data, err := capabilities()
	if err != nil {
		return err
	}
	kept &= data[0].Permitted
	data = [2]unix.CapUserData{{Effective: kept, Permitted: kept}}
	return unix.Capset(&header, &data[0])
}

// becomeSupervisor adopts orphans, keeps commands from tracing this process, and
// keeps inherited descriptors from them.
func becomeSupervisor() error {
	if unix.CloseRange(callerFD, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC) != nil {
		entries, err := os.ReadDir("/proc/self/fd")
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if fd, _ := strconv.Atoi(entry.Name()); fd >= callerFD {
				syscall.CloseOnExec(fd)
			}
		}
	}
	return errors.Join(unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0), unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}

// confinement is one thread that has given up its rights for good. Runners are
// forked from it, and so share one Landlock domain. The init's other threads
// keep the right to mount, which Landlock would take away.
type confinement struct {
	mounted map[string]uint64 // the mount that guards each path
	work    chan func()
}

func (c *confinement) setUp(plan *setup) (failed []string, err error) {
	if plan.Mode == Namespaces {
		if failed, err = buildMounts(plan); err != nil {
			return nil, err
		}
		if err := raiseLoopback(); err != nil {
			return nil, fmt.Errorf("loopback: %w", err)
		}
	}
	work := make(chan func())
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		result <- confineThread(plan)
		for do := range work {
			do()
		}
	}()
	if err = <-result; err == nil {
		c.work, c.mounted = work, make(map[string]uint64)
	}
	return failed, err
}

func confineThread(plan *setup) error {
	if plan.Mode == Off {
		return nil
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("no_new_privs: %w", err)
	}
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("capabilities: %w", err)
	}
	if err := applyLandlock(plan); err != nil {
		return err
	}
	if err := applySeccomp(plan.Mode, landlockABI()); err != nil {
		return fmt.Errorf("seccomp: %w", err)
	}
	return nil
}

func (c *confinement) confined(do func()) {
	done := make(chan struct{})
	c.work <- func() {
		do()
		close(done)
	}
	<-done
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

func processTable() (table []process) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// The name in parentheses may hold anything, so the fields are counted from its end.
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if fields := bytes.SplitN(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" "), 5); len(fields) == 5 {
			p := process{pid: pid}
			p.parent, _ = strconv.Atoi(string(fields[2]))
			p.group, _ = strconv.Atoi(string(fields[3]))
			table = append(table, p)
		}
	}
	return table
}

// A subreaper loses no orphans, so there is no process group to look after.

func groupGone(int) bool                { return true }
func awaitGroup(int)                    {}
func signalOrphans(int, syscall.Signal) {}
