// Package diagnose tells the reader of a command's output which rule it met.
package diagnose

import (
	"slices"
	"sync"
)

// Notes holds what the sandbox did, until a caller asks.
type Notes struct {
	mu    sync.Mutex
	lines []string
}

// Add keeps a line, unless it is there already or there are too many.
func (n *Notes) Add(line string) {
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

// Take returns the lines, and forgets them.
func (n *Notes) Take() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	lines := n.lines
	n.lines = nil
	return lines
}
