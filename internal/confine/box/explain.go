package box

import (
	"example.com/loomtools/internal/confine/diagnose"
	"example.com/loomtools/internal/confine/policy"
)

// Refused records something that the command was refused, or a note about it.
func (p *Process) Refused(refusal diagnose.Refusal) {
	p.refusals.Add(refusal)
	p.box.refusals.Add(refusal)
}

// Refusals returns what the command has been refused so far.
func (p *Process) Refusals() []diagnose.Refusal { return p.refusals.All() }

// noteGit records what the git guard has done.
func (b *Box) noteGit(line string) { b.gitNotes.Add(diagnose.Refusal{Kind: diagnose.Git, Text: line}) }

// removeAddedGitFiles tidies up after a command, and tells it. The box is locked.
func (b *Box) removeAddedGitFiles(p *Process) {
	b.git.RemoveAdded()
	for _, note := range b.gitNotes.Untold() {
		p.Refused(note)
	}
}

// note records a line that belongs to no one command.
func (b *Box) note(line string) { b.refusals.Add(diagnose.Refusal{Text: line}) }

// Explain returns what the sandbox has refused or removed since it was last asked
// and, if the command failed, the rule that its output points to.
func (b *Box) Explain(output string, failed bool) []string {
	lines := diagnose.Lines(b.refusals.Untold())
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
