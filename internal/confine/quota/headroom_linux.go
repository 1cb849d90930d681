package quota

import (
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/gitdir"
)

// A Go program dies when it cannot start a thread, as when a command has used up the
// user's processes. So commands get a lower limit than loomtools has, and loomtools
// and its helpers start their spare threads beforehand. Those also serve where the
// limit is a container's.

// PrepareHelper is called by a helper as it starts.
func PrepareHelper(isInit bool) {
	if isInit { // all that it starts inherits this, and is killed for memory before the caller
		_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0) // a read-only /proc has no such choice
	}
	const spare = 3
	reserveThreads(spare)
}

// reserveThreads leaves n idle threads with the runtime, which never ends one.
func reserveThreads(n int) {
	var started, ended sync.WaitGroup
	started.Add(n)
	for range n {
		ended.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			started.Done()
			started.Wait()
		})
	}
	ended.Wait()
}

var reserveOnce sync.Once

// LeaveHeadroom keeps a new init's descendants from using up the processes that
// this one may need. ownUsers says that the init has a user namespace, in which the
// kernel compares the limit with the namespace's processes alone.
func LeaveHeadroom(init int, ownUsers bool) {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NPROC, &limit) != nil {
		return
	}
	most := int64(min(limit.Cur, math.MaxInt32))
	used := tasksInUse(most)
	wanted := int64(min(runtime.GOMAXPROCS(0), 16) + 12)
	reserveOnce.Do(func() { reserveThreads(int(max(0, min(wanted, (most-used)/4, roomInCgroup()/4)))) })
	if limit.Cur == unix.RLIM_INFINITY || used >= most {
		return
	}
	ceiling := most - min(3*wanted, (most-used)/3)
	if ownUsers {
		ceiling -= used
	}
	lowered := unix.Rlimit{Cur: uint64(ceiling), Max: uint64(ceiling)}
	_ = unix.Prlimit(init, unix.RLIMIT_NPROC, &lowered, nil) // the spare threads are there all the same
}

// tasksInUse returns how many threads the user has. Far below the limit it returns
// the whole machine's, which costs no look at each process.
func tasksInUse(limit int64) (tasks int64) {
	_, rest, _ := strings.Cut(gitdir.ReadSmall("/proc/loadavg"), "/")
	total, _, _ := strings.Cut(rest, " ")
	if all, err := strconv.ParseInt(total, 10, 64); err == nil && all < limit/8 {
		return all
	}
	for _, pid := range numbersIn("/proc") {
		if status := procFile(pid, "status"); status.sum("Uid:") == int64(os.Getuid()) {
			tasks += status.sum("Threads:")
		}
	}
	return tasks
}

// roomInCgroup returns how many more threads a service or a container may have.
func roomInCgroup() int64 {
	room := int64(math.MaxInt32)
	for _, dir := range []string{ownCgroup(), cgroupRoot, cgroupRoot + "/pids"} {
		read := func(name string) (int64, error) {
			return strconv.ParseInt(strings.TrimSpace(gitdir.ReadSmall(dir+"/"+name)), 10, 64)
		}
		if most, err := read("pids.max"); err == nil {
			current, _ := read("pids.current")
			room = min(room, most-current)
		}
	}
	return room
}
