package box

import (
	"context"

	"example.com/loomtools/internal/confine/diagnose"
	"example.com/loomtools/internal/confine/policy"
)

// Refused records something that the command was refused, or a note about it.
func (p *Process) Refused(refusal diagnose.Refusal) {
	p.refusals.Add(refusal)
	p.box.refusals.Add(refusal)
}

// Refusals returns what the command is known to have been refused.
func (p *Process) Refusals() []diagnose.Refusal { return p.refusals.All() }

// Examine adds the refusals that only the command's output shows. A job's output
// can be examined piece by piece.
func (p *Process) Examine(ctx context.Context, output string, failed bool) {
	if p.scene.Plan.Mode == policy.Off {
		return
	}
	incidental, unheard := p.witness.takeDoubtful()
	c := diagnose.Case{
		Dir:        p.command.Dir,
		Output:     output,
		Failed:     failed,
		Known:      p.Refusals(),
		Incidental: incidental,
		Unheard:    unheard,
		Args:       p.command.Args,
		LoginPath:  func() []string { return p.box.loginPath(ctx) },
	}
	for _, refusal := range p.scene.Suspect(c) {
		p.refusals.Add(refusal)
	}
}

// Untold returns the refusals that neither it nor Notes has returned before.
func (p *Process) Untold() []diagnose.Refusal { return p.refusals.Untold() }

// Notes words them for the reader of the command's output.
func (p *Process) Notes() []string { return diagnose.Lines(p.Untold()) }

// noteGit records what the git guard has done.
func (b *Box) noteGit(line string) { b.unclaimed.Add(diagnose.Refusal{Kind: diagnose.Git, Text: line}) }

// removeAddedGitFiles tidies up after a command, and tells it. The box is locked.
func (b *Box) removeAddedGitFiles(p *Process) {
	b.git.RemoveAdded()
	for _, note := range b.unclaimed.Untold() {
		p.Refused(note)
	}
}

// Explain is Examine and Notes for a caller that does not say which command it
// means: it returns what any has been refused since it was last asked.
func (b *Box) Explain(output string, failed bool) []string {
	refusals := b.refusals.Untold()
	if scene, confined := b.scene(); confined && failed {
		c := diagnose.Case{Dir: b.root, Output: output, Failed: true, Known: refusals}
		refusals = append(refusals, scene.Suspect(c)...)
	}
	return diagnose.Lines(refusals)
}

// scene describes the latest session.
func (b *Box) scene() (scene diagnose.Scene, confined bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	live := b.session
	if live == nil || live.plan.Mode == policy.Off {
		return diagnose.Scene{}, false
	}
	return diagnose.Scene{Policy: live.policy, Plan: live.plan, Supervised: !b.closed && live.isSupervised()}, true
}
