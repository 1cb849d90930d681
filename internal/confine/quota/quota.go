// Package quota stops a command that takes more memory, processes or disk than it
// may, and keeps enough of each for loomtools itself.
//
// A monitor in the caller's process measures the commands, which needs no rights.
// A command can overshoot between two measurements. Where a cgroup is delegated to
// this process, the kernel also holds memory and processes to their limits.
package quota

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"example.com/loomtools/internal/base/words"
)

// Limits are in bytes and counts. Zero is no limit.
type Limits struct {
	// Memory and Procs are for each command. Procs counts threads too.
	Memory int64
	Procs  int
	// Temp and Cache are for directories that the commands share.
	Temp, Cache int64
}

// Breach is a limit that a command has passed.
type Breach struct {
	Flag string
	// Text tells the command's reader what happened, and what to do.
	Text string
}

// Command is one that is being watched.
type Command struct {
	// Init is the process id of the sandbox's init, and Runner that of the command's
	// runner as the init sees it. The command is all that descends from the runner.
	Init, Runner int
	// Stop is called at most once. It must kill the command at once if that still
	// runs, since a runaway does not wait for a polite signal.
	Stop func(Breach)

	// These are guarded by the monitor's measuring lock.
	pid      int // the runner's, on the host
	group    *cgroup
	stopped  bool
	suspect  bool // it was over its memory at the last look
	lastSeen map[*meter]int64
}

// Monitor watches the commands of one sandbox. It is safe for concurrent use, and
// does nothing while no command runs.
type Monitor struct {
	limits Limits
	temp   *meter
	checks []*check

	mu       sync.Mutex
	commands []*Command // oldest first

	measuring sync.Mutex // taken before mu
	census    census
}

// check is a measurement that repeats while there are commands.
type check struct {
	first time.Duration
	// run returns how long the next can wait.
	run func([]*Command) time.Duration
	// These are guarded by the monitor's lock.
	timer *time.Timer
	due   time.Time // zero while it rests or runs
}

// schedule has a check run after a pause, unless it is due sooner. The monitor is locked.
func (m *Monitor) schedule(each *check, pause time.Duration) {
	due := time.Now().Add(pause)
	if !each.due.IsZero() && each.due.Before(due) {
		return
	}
	each.due = due
	if each.timer == nil {
		each.timer = time.AfterFunc(pause, func() { m.repeat(each) })
	} else {
		each.timer.Reset(pause)
	}
}

const (
	shortestPause = 20 * time.Millisecond
	longestPause  = time.Second
	cachePause    = 30 * time.Second
)

// pauseFor returns how long a fast program needs to fill the room that is left.
func pauseFor(room int64) time.Duration {
	const bytesPerMillisecond = 4 << 20
	return min(time.Duration(room/bytesPerMillisecond), longestPause/time.Millisecond) * time.Millisecond
}

// NewMonitor returns a monitor. temp and cache are the private directories, or "".
func NewMonitor(limits Limits, temp, cache string) *Monitor {
	m := &Monitor{limits: limits}
	if limits.Memory > 0 || limits.Procs > 0 {
		m.checks = append(m.checks, &check{first: shortestPause, run: m.checkProcesses})
	}
	if limits.Temp > 0 && temp != "" {
		const text = "temporary files take more than the %s of --max-tmp. " +
			"Delete some from $TMPDIR or /dev/shm before writing more, or ask the user to raise it."
		m.temp = &meter{dir: temp, limit: limits.Temp, isTemp: true}
		m.temp.breach = Breach{"--max-tmp", fmt.Sprintf(text, words.Size(limits.Temp))}
		m.checks = append(m.checks, &check{first: shortestPause, run: func(commands []*Command) time.Duration {
			return pauseFor(m.checkDisk(m.temp, commands, nil))
		}})
	}
	if limits.Cache > 0 && cache != "" {
		// Caches are trimmed when no command runs. This is for when one always does.
		const text = "the private caches take more than twice the %s of --max-cache. " +
			"They are trimmed once no command or job runs; the user can also raise it."
		caches := &meter{dir: cache, limit: 2 * min(limits.Cache, 1<<61)}
		caches.breach = Breach{"--max-cache", fmt.Sprintf(text, words.Size(limits.Cache))}
		m.checks = append(m.checks, &check{first: cachePause, run: func(commands []*Command) time.Duration {
			m.checkDisk(caches, commands, nil)
			return cachePause
		}})
	}
	return m
}

// Watch begins to watch a command, which must not have started yet.
func (m *Monitor) Watch(c *Command) {
	if m.limits.Memory > 0 || m.limits.Procs > 0 {
		m.enclose(c)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.commands = append(m.commands, c)
	for _, each := range m.checks {
		m.schedule(each, each.first)
	}
}

func (m *Monitor) enclose(c *Command) {
	parent := delegated()
	if parent == "" {
		return
	}
	m.measuring.Lock()
	defer m.measuring.Unlock()
	m.census.take([]*Command{c})
	c.group = newCgroup(parent, c.pid, m.limits)
}

// Ended takes a last look at a command whose program has exited, since that may
// have passed a limit between two measurements.
func (m *Monitor) Ended(c *Command) {
	if m.temp == nil && m.limits.Memory == 0 && m.limits.Procs == 0 {
		return
	}
	m.measuring.Lock()
	defer m.measuring.Unlock()
	m.checkGroup(c)
	if m.temp != nil {
		m.checkDisk(m.temp, m.watched(), c)
	}
}

// Forget stops watching a command that has no process left.
func (m *Monitor) Forget(c *Command) {
	m.mu.Lock()
	m.commands = slices.DeleteFunc(m.commands, func(other *Command) bool { return other == c })
	m.mu.Unlock()
	c.group.remove()
}

// Close ends the measuring. Commands are not stopped.
func (m *Monitor) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.commands = nil
	for _, each := range m.checks {
		if each.timer != nil {
			each.timer.Stop()
		}
	}
}

func (m *Monitor) watched() []*Command {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.commands)
}

func (m *Monitor) repeat(each *check) {
	m.measuring.Lock()
	defer m.measuring.Unlock()
	m.mu.Lock()
	each.due = time.Time{}
	commands := slices.Clone(m.commands)
	m.mu.Unlock()
	if len(commands) == 0 {
		return
	}
	began := time.Now()
	pause := each.run(commands)
	// Measuring takes a fifth of a processor at most.
	pause = max(pause, shortestPause, min(4*time.Since(began), cachePause))
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.commands) > 0 {
		m.schedule(each, pause)
	}
}

func (c *Command) stop(breach Breach) {
	if c.stopped {
		return
	}
	c.stopped = true
	breach.Text = "The command passed a limit, and all of it that still ran was killed: " + breach.Text
	c.Stop(breach)
}
