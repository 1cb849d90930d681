package helper

import (
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// becomeParent keeps inherited descriptors from commands. There are no
// subreapers here, so a command's process group stands in for its tree.
func becomeParent() error {
	entries, err := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}

func processTable() (table []process) {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range all {
		table = append(table, process{int(all[i].Proc.P_pid), int(all[i].Eproc.Ppid), int(all[i].Eproc.Pgid)})
	}
	return table
}

func groupGone(group int) bool { return syscall.Kill(-group, 0) != nil }

func awaitGroup(group int) {
	for !groupGone(group) {
		time.Sleep(50 * time.Millisecond)
	}
}

func signalOrphans(group int, signal syscall.Signal) {
	_ = syscall.Kill(-group, signal) // it may have ended
}
