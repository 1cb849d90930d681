package kernel

import (
	"fmt"
	"runtime"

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

	mounted map[string]uint64 // the mount that guards each path
	work    chan func()
}

// SetUp applies a plan. It returns the caches that could not be overlaid.
func (c *Confinement) SetUp(planned *plan.Plan) (failed []string, err error) {
	if planned.Mode == policy.Namespaces {
		if failed, err = buildMounts(planned); err != nil {
			return nil, err
		}
		if err := raiseLoopback(); err != nil {
			return nil, fmt.Errorf("loopback: %w", err)
		}
	}
	work := make(chan func())
	result := make(chan error)
	var notifications int
	go func() {
		runtime.LockOSThread()
		var err error
		notifications, err = confineThread(planned)
		result <- err
		for do := range work {
			do()
		}
	}()
	if err := <-result; err != nil {
		return nil, err
	}
	c.work = work
	c.mounted = make(map[string]uint64)
	if planned.Relay {
		c.Relay = supervisor.StartRelay(notifications)
	}
	return failed, nil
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
	done := make(chan struct{})
	c.work <- func() {
		do()
		close(done)
	}
	<-done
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
