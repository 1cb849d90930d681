package box

import (
	"example.com/loomtools/internal/confine/diagnose"
	"example.com/loomtools/internal/confine/policy"
)

// Explain returns what the sandbox has refused or removed since it was last asked
// and, if the command failed, the rule that its output points to.
func (b *Box) Explain(output string, failed bool) []string {
	lines := b.notes.Take()
	b.mu.Lock()
	live := b.session
	b.mu.Unlock()
	confined := live != nil && live.plan.Mode != policy.Off
	if failed && confined && len(lines) == 0 {
		if rule := diagnose.Suspect(live.policy, live.plan, output); rule != "" {
			lines = append(lines, rule)
		}
	}
	return lines
}
