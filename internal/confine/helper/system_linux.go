package helper

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// becomeParent adopts orphans, keeps commands from tracing this process, and
// keeps inherited descriptors from them.
func becomeParent() error {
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
	return errors.Join(
		unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0),
		unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0),
	)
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
		fields := bytes.SplitN(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" "), 5)
		if len(fields) == 5 {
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
