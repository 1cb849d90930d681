package box

import (
	"context"
	"path/filepath"
	"slices"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/policy"
)

const noSupervisor = "Commands cannot be supervised here, since loomtools runs inside another sandbox or may not trace them."

// unsupervised is the limit of a sandbox whose commands cannot be heard.
const unsupervised = noSupervisor + " So namespaces mode refuses every git setting, and landlock mode has no " +
	"loopback and no proxy, and runs no command in a repository."

// cannotGuard says why no command runs under a plan that needs a supervisor, and has none.
func cannotGuard(pol *policy.Policy, planned *plan.Plan) error {
	exposed := planned.Exposed[0]
	hint := "The user can move that file out of the workspace."
	if !slices.Contains(pol.Protect, exposed) {
		if filepath.Base(exposed) != ".git" {
			exposed = filepath.Dir(exposed)
		}
		hint = "The user can pass --read-only, or give up git's protection with --allow-write " + exposed + "."
	}
	return fault.New(fault.Unavailable, noSupervisor+" The landlock sandbox then cannot protect %s, so no command is run", exposed).
		WithHint("%s", hint)
}

// Hears reports whether a command's Writes will hear of its changes. They do not
// with the sandbox off, on macOS, or where seccomp has no listener to give.
func (b *Box) Hears(ctx context.Context) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	live, err := b.ensureSession(ctx)
	return err == nil && live.isSupervised()
}

// isSupervised asks the first runner, which is then kept for a command. The box is locked.
func (live *session) isSupervised() bool {
	if live.supervised == nil {
		runner, err := live.runner()
		if err != nil {
			return false
		}
		supervised, err := runner.Supervised()
		if err != nil {
			runner.Close()
			return false
		}
		live.supervised = &supervised
		live.idle = append(live.idle, runner)
	}
	return *live.supervised
}
