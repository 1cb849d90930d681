package quota

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/gitdir"
)

const (
	cgroupRoot = "/sys/fs/cgroup"
	// ownLeaf holds loomtools and its idle helpers, since a cgroup that gives limits
	// to its children may have no process of its own.
	ownLeaf = "loomtools"
)

// ownCgroup returns this process's directory in version 2 of cgroups.
func ownCgroup() string {
	return filepath.Join(cgroupRoot, strings.Join(procFile(os.Getpid(), "cgroup").words("0::"), " "))
}

// delegated returns the cgroup in which commands can get their own, or "".
var delegated = sync.OnceValue(func() string {
	dir := ownCgroup()
	if !isDelegated(dir) || takeOver(dir) != nil {
		return ""
	}
	return dir
})

// UsesCgroups reports whether the kernel enforces the limits on memory and processes.
// The first call takes a delegated cgroup over.
func UsesCgroups() bool { return delegated() != "" }

// isDelegated reports whether a cgroup has been handed to this process alone. Root
// can write any, so for root systemd must have marked it.
func isDelegated(dir string) bool {
	controllers := strings.Fields(gitdir.ReadSmall(dir + "/cgroup.controllers"))
	if !slices.Contains(controllers, "memory") || !slices.Contains(controllers, "pids") {
		return false
	}
	isMarked := slices.ContainsFunc([]string{"trusted.delegate", "user.delegate"}, func(name string) bool {
		_, err := unix.Getxattr(dir, name, nil)
		return err == nil
	})
	if unix.Access(dir+"/cgroup.subtree_control", unix.W_OK) != nil || os.Geteuid() == 0 && !isMarked {
		return false
	}
	return !slices.ContainsFunc(cgroupMembers(dir), isStranger)
}

func cgroupMembers(dir string) (pids []int) {
	for word := range strings.FieldsSeq(gitdir.ReadSmall(dir + "/cgroup.procs")) {
		pid, _ := strconv.Atoi(word)
		pids = append(pids, pid)
	}
	return pids
}

// isStranger reports whether a process is neither this one nor a descendant.
func isStranger(pid int) bool {
	for pid != 0 && pid != os.Getpid() {
		p, _ := look(pid)
		pid = p.parent
	}
	return pid == 0
}

func takeOver(dir string) error {
	leaf := filepath.Join(dir, ownLeaf)
	if err := os.MkdirAll(leaf, 0o755); err != nil {
		return err
	}
	for _, pid := range cgroupMembers(dir) {
		_ = set(leaf, "cgroup.procs", int64(pid)) // it may have exited; the next write fails if it stays
	}
	return os.WriteFile(dir+"/cgroup.subtree_control", []byte("+memory +pids"), 0)
}

func set(dir, file string, value int64) error {
	return os.WriteFile(filepath.Join(dir, file), strconv.AppendInt(nil, value, 10), 0o644)
}

// cgroup holds one command and its runner. A nil one holds nothing.
type cgroup struct {
	dir    string
	runner int
}

// newCgroup returns nil if it fails. The monitor's measurements still apply then.
func newCgroup(parent string, runner int, limits Limits) *cgroup {
	if runner == 0 {
		return nil
	}
	dir, err := os.MkdirTemp(parent, "command")
	if err != nil {
		return nil
	}
	var errs []error
	if limits.Memory > 0 {
		const runnersOwn = 8 << 20
		errs = append(errs, set(dir, "memory.max", limits.Memory+runnersOwn), set(dir, "memory.oom.group", 1))
		_ = set(dir, "memory.swap.max", 0) // a kernel without swap has no such file
	}
	if limits.Procs > 0 {
		const runnersOwn, mostThereCanBe = 12, 1 << 22
		errs = append(errs, set(dir, "pids.max", min(int64(limits.Procs)+runnersOwn, mostThereCanBe)))
	}
	if errors.Join(errs...) != nil || set(dir, "cgroup.procs", int64(runner)) != nil {
		_ = unix.Rmdir(dir) // at worst an empty one stays
		return nil
	}
	return &cgroup{dir, runner}
}

// count returns how often an event has happened.
func (g *cgroup) count(file, event string) int64 {
	if g == nil {
		return 0
	}
	return fields("\n" + gitdir.ReadSmall(filepath.Join(g.dir, file))).sum(event + " ")
}

func (g *cgroup) remove() {
	if g == nil {
		return
	}
	if slices.Contains(cgroupMembers(g.dir), g.runner) {
		_ = set(filepath.Join(filepath.Dir(g.dir), ownLeaf), "cgroup.procs", int64(g.runner)) // it may be exiting
	}
	for range 20 { // killed processes take a moment to leave
		if !errors.Is(unix.Rmdir(g.dir), unix.EBUSY) {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}
