package sandbox

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var nativeModes = []Mode{Seatbelt}

func landlockABI() int { return 0 }

func namespaceAdvice() string { return "" }

func ownExecutable() (string, error) { return os.Executable() }

func initCommand(plan *setup) (*exec.Cmd, error) {
	executable, err := ownExecutable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(executable)
	if plan.Mode == Seatbelt {
		cmd = exec.Command("/usr/bin/sandbox-exec", append(seatbeltArgs(plan), executable)...)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd, nil
}

// becomeSupervisor keeps inherited descriptors from commands. There are no
// subreapers here, so a command's process group stands in for its tree.
func becomeSupervisor() error {
	entries, err := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}

// confinement has nothing to do: sandbox-exec has confined the whole init.
type confinement struct{}

func (confinement) setUp(*setup) ([]string, error)  { return nil, nil }
func (confinement) guard([]guard) error             { return nil }
func (confinement) listen(string) (*os.File, error) { return nil, errors.ErrUnsupported }
func (confinement) confined(do func())              { do() }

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
