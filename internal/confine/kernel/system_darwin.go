package kernel

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"example.com/loomtools/internal/base/hostpath"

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
		cmd = exec.Command("/usr/bin/sandbox-exec", append(seatbeltArgs(planned, userTemp()), executable)...)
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

// Probe finds nothing against a mode.
func Probe(policy.Mode) error { return nil }

// OpenOverlay is never called.
func OpenOverlay(string) (*os.File, error) { return nil, errors.ErrUnsupported }

// RefreshOverlay is never called.
func RefreshOverlay(*os.File) {}

// userTemp returns the directory that macOS gives the user for temporary files, or "".
func userTemp() string {
	output, err := exec.Command("/usr/bin/getconf", "DARWIN_USER_TEMP_DIR").Output()
	if err != nil {
		return ""
	}
	return hostpath.Real(strings.TrimSpace(string(output)))
}

// CanSupervise reports false.
func CanSupervise(policy.Mode) bool { return false }
