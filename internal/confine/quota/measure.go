package quota

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/loomtools/internal/base/words"
)

func (m *Monitor) memoryBreach() Breach {
	const text = "it took more memory than the %s of --max-memory. Do less at a time, or ask the user to raise it."
	return Breach{"--max-memory", fmt.Sprintf(text, words.Size(m.limits.Memory))}
}

func (m *Monitor) procsBreach() Breach {
	const text = "it had more processes and threads than the %d of --max-procs. " +
		"Run fewer in parallel, or ask the user to raise it."
	return Breach{"--max-procs", fmt.Sprintf(text, m.limits.Procs)}
}

// checkGroup stops a command that the kernel has refused something.
func (m *Monitor) checkGroup(c *Command) {
	switch {
	case c.group.count("memory.events", "oom") > 0 && m.limits.Memory > 0:
		c.stop(m.memoryBreach())
	case c.group.count("pids.events", "max") > 0 && m.limits.Procs > 0:
		c.stop(m.procsBreach())
	}
}

func (m *Monitor) checkProcesses(commands []*Command) time.Duration {
	pause := longestPause
	if m.limits.Procs > 0 {
		pause = shortestPause
	}
	members := m.census.take(commands)
	for _, c := range commands {
		m.checkGroup(c)
		var threads int
		var memory int64
		for _, p := range members[c] {
			threads += p.threads
			memory += p.memory
		}
		if m.limits.Procs > 0 && threads > m.limits.Procs {
			c.stop(m.procsBreach())
		}
		if m.limits.Memory == 0 {
			continue
		}
		// The quick sum counts a shared page once for each process. A child that
		// has not called exec yet even shares them all, so one look is not enough.
		isOver := memory > m.limits.Memory && proportionalMemory(members[c]) > m.limits.Memory
		if isOver && c.suspect {
			c.stop(m.memoryBreach())
		}
		c.suspect = isOver
		pause = min(pause, pauseFor(m.limits.Memory-memory))
	}
	return pause
}

// meter measures a directory that all commands write in.
type meter struct {
	dir    string
	limit  int64
	breach Breach
	isTemp bool
	// tolerated is what a stopped command left. Only growth beyond it stops another,
	// so that a command can still clean up.
	tolerated int64
}

// checkDisk stops the command that has filled a directory, and returns the room that
// is left. ended is the command that has just exited, if any.
func (m *Monitor) checkDisk(d *meter, commands []*Command, ended *Command) (room int64) {
	members := m.census.take(commands)
	used := DiskUsage(d.dir)
	if d.isTemp {
		used += unlistedTemp(commands, members)
	}
	excess := used - max(d.limit, d.tolerated)
	if excess > 0 { // a command or a process that started during the measuring may have written it
		commands = m.withNewcomers(commands)
		members = m.census.take(commands)
	}
	// The culprit is the one that has written most since the last look, or else the newest.
	var culprit *Command
	var most int64
	for _, c := range commands {
		written := bytesWritten(members[c])
		if growth := written - c.lastSeen[d]; culprit == nil || growth >= most {
			culprit = c
			most = growth
		}
		if c.lastSeen == nil {
			c.lastSeen = make(map[*meter]int64)
		}
		c.lastSeen[d] = written
	}
	if most < excess {
		culprit = cmp.Or(ended, culprit) // what an ended command wrote can no longer be seen
	}
	isDying := slices.ContainsFunc(commands, func(c *Command) bool { return c.stopped })
	if excess > 0 && culprit != nil && !isDying {
		culprit.stop(d.breach)
	}
	d.tolerated = used
	return d.limit - used
}

// withNewcomers adds the commands that have started since a list was made.
func (m *Monitor) withNewcomers(commands []*Command) []*Command {
	isListed := func(c *Command) bool { return slices.Contains(commands, c) }
	return slices.Concat(commands, slices.DeleteFunc(m.watched(), isListed))
}
