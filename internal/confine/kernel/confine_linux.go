package kernel

import (
	"fmt"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/policy"
	"example.com/loomtools/internal/confine/supervisor"
)

// Confinement is one thread that has given up its rights for good. Runners are
// forked from it, and so share one Landlock domain. The init's other threads
// keep the right to mount, which Landlock would take away.
type Confinement struct {
	// Relay is set if the plan asks for one.
	Relay *supervisor.Relay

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
	c.confined = newThread()
	c.mounted = make(map[string]uint64)
	return failed, c.confine(planned)
}

func (c *Confinement) confine(planned *plan.Plan) error {
	return c.confined.do(func() error {
		notifications, err := confineThread(planned)
		if err == nil && planned.Relay {
			c.Relay = supervisor.StartRelay(notifications)
		}
		return err
	})
}

func confineThread(planned *plan.Plan) (notifications int, err error) {
	if planned.Mode == policy.Off {
		return 0, nil
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("no_new_privs: %w", err)
	}
	if err := dropCapabilities(); err != nil {
		return 0, fmt.Errorf("capabilities: %w", err)
	}
	if err := applyLandlock(planned); err != nil {
		return 0, err
	}
	if notifications, err = applySeccomp(planned, LandlockABI()); err != nil {
		return 0, fmt.Errorf("seccomp: %w", err)
	}
	return notifications, nil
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
