package sandbox

import (
	"fmt"
	"net"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// confinement is one thread that has given up its rights for good. Runners are
// forked from it, and so share one Landlock domain. The init's other threads
// keep the right to mount, which Landlock would take away.
type confinement struct {
	mounted map[string]uint64 // the mount that guards each path
	work    chan func()
	relay   *relay // if the plan asks for one
}

func (c *confinement) setUp(plan *setup) (failed []string, err error) {
	if plan.Mode == Namespaces {
		if failed, err = buildMounts(plan); err != nil {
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
		notifications, err = confineThread(plan)
		result <- err
		for do := range work {
			do()
		}
	}()
	if err = <-result; err == nil {
		if c.work, c.mounted = work, make(map[string]uint64); plan.Relay {
			c.relay = startRelay(notifications)
		}
	}
	return failed, err
}

// listen returns a TCP listener, or the relay's stand-in for one.
func (c *confinement) listen(address string) (*os.File, error) {
	if c.relay != nil {
		return c.relay.listen(address)
	}
	return fileOf(net.Listen("tcp", address))
}

func confineThread(plan *setup) (notifications int, err error) {
	if plan.Mode == Off {
		return 0, nil
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("no_new_privs: %w", err)
	}
	if err := dropCapabilities(); err != nil {
		return 0, fmt.Errorf("capabilities: %w", err)
	}
	if err := applyLandlock(plan); err != nil {
		return 0, err
	}
	if notifications, err = applySeccomp(plan, landlockABI()); err != nil {
		return 0, fmt.Errorf("seccomp: %w", err)
	}
	return notifications, nil
}

func (c *confinement) confined(do func()) {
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
