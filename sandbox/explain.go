package sandbox

import (
	"slices"
	"sync"
)

// notes holds what the sandbox did, until a caller asks.
type notes struct {
	mu    sync.Mutex
	lines []string
}

func (n *notes) add(line string) {
	const most = 8
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case slices.Contains(n.lines, line), len(n.lines) > most:
	case len(n.lines) == most:
		n.lines = append(n.lines, "More was refused.")
	default:
		n.lines = append(n.lines, line)
	}
}

func (n *notes) take() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	lines := n.lines
	n.lines = nil
	return lines
}

// Explain returns lines for the reader of a command's output: what the sandbox
// has refused or removed since it was last asked and, if the command failed, the
// rule that the output points to, with the flag that lifts it.
func (s *Sandbox) Explain(output string, failed bool) []string {
	lines := s.notes.take()
	s.mu.Lock()
	live := s.session
	s.mu.Unlock()
	if failed && len(lines) == 0 && live != nil && live.plan.Mode != Off {
		if rule := s.suspect(live.plan, output); rule != "" {
			lines = append(lines, rule)
		}
	}
	return lines
}
