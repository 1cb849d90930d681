package kernel

import (
	"fmt"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/policy"
)

// Confinement is one thread that has given up its rights for good. Runners are
// forked from it, and so share one Landlock domain. The init's other threads
// keep the right to mount, which Landlock would take away.
type Confinement struct {
	mounted  map[string]uint64 // the mount that guards each path
	confined thread
	mounter  thread // in this view's mount namespace; nil for the init's own
	pristine int    // the mount namespace from which later views are built
}

// SetUp applies a plan. It returns the caches that could not be overlaid.
func (c *Confinement) SetUp(planned *plan.Plan) (failed []string, err error) {
	if planned.Mode == policy.Namespaces {
		if c.pristine, err = copyMounts(); err != nil {
			return nil, err
		}
		if failed, err = buildMounts(planned, nil); err != nil {
			return nil, err
		}
		if err := raiseLoopback(); err != nil {
			return nil, fmt.Errorf("loopback: %w", err)
		}
	}
	if err := scopeInit(planned.Mode); err != nil {
		return nil, err
	}
	c.confined = newThread()
	c.mounted = make(map[string]uint64)
	return failed, c.confine(planned)
}

func (c *Confinement) confine(planned *plan.Plan) error {
	return c.confined.do(func() error { return confineThread(planned) })
}

func confineThread(planned *plan.Plan) error {
	if planned.Mode == policy.Off {
		return nil
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("no_new_privs: %w", err)
	}
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("capabilities: %w", err)
	}
	if err := applyLandlock(planned); err != nil {
		return err
	}
	if err := applySeccomp(planned.Mode, LandlockABI()); err != nil {
		return fmt.Errorf("seccomp: %w", err)
	}
	return nil
}

// Do calls a function on the confined thread.
func (c *Confinement) Do(do func()) {
	_ = c.confined.do(func() error {
		do()
		return nil
	})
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
