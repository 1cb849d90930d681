package kernel

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/policy"
)

// Probe returns why a mode will not work here, as far as that shows without an init.
func Probe(mode policy.Mode) error {
	cmd, err := InitCommand(&plan.Plan{Mode: mode}, "probe")
	if err != nil || mode != policy.Namespaces {
		return err
	}
	// Go's child mounts once after it has unshared, which AppArmor may refuse. It
	// then fails to execute this, so no program starts.
	cmd.Path = os.DevNull + "/none"
	cmd.SysProcAttr.Cloneflags = unix.CLONE_NEWUSER
	cmd.SysProcAttr.Unshareflags = unix.CLONE_NEWNS
	if err := cmd.Run(); !errors.Is(err, unix.ENOTDIR) {
		return fmt.Errorf("cannot start: %w", errors.Unwrap(err))
	}
	mounts, _ := os.ReadFile("/proc/self/mounts")
	if strings.Contains(string(mounts), " /proc/sys ") { // as a container's runtime leaves it
		return errors.New("a part of /proc is masked, so no new one may be mounted")
	}
	return nil
}
