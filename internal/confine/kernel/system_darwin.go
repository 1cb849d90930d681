package kernel

import (
	"errors"
	"os"
	"os/exec"
	"syscall"

	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/policy"
)

// Modes lists this system's modes.
var Modes = []policy.Mode{policy.Seatbelt}

// LandlockABI returns 0.
func LandlockABI() int { return 0 }

// NamespaceAdvice has none to give.
func NamespaceAdvice() string { return "" }

// OwnExecutable names this program.
func OwnExecutable() (string, error) { return os.Executable() }

// InitCommand returns the command that starts this program as a plan's init.
func InitCommand(planned *plan.Plan, _ string) (*exec.Cmd, error) {
	executable, err := OwnExecutable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(executable)
	if planned.Mode == policy.Seatbelt {
		cmd = exec.Command("/usr/bin/sandbox-exec", append(seatbeltArgs(planned), executable)...)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd, nil
}

// Confinement has nothing to do: sandbox-exec has confined the whole init.
type Confinement struct{}

// HasUnixSockets concerns Linux alone.
func HasUnixSockets() bool { return false }

// Supervise returns no listener: this system has none.
func Supervise(policy.Mode, bool) ([]int, error) { return nil, nil }

// SetUp does nothing.
func (Confinement) SetUp(*plan.Plan) ([]string, error) { return nil, nil }

// HasViews is false: another plan needs another init.
const HasViews = false

// NewView is never called.
func (Confinement) NewView(*plan.Plan) (*Confinement, []string, error) {
	return nil, nil, errors.ErrUnsupported
}

// Close does nothing.
func (Confinement) Close() {}

// Guard does nothing.
func (Confinement) Guard([]plan.Guard) error { return nil }

// Do calls a function.
func (Confinement) Do(do func()) { do() }
