package box

import (
	"path/filepath"
	"slices"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/policy"
)

// premises are what the latest plan assumed of the machine. The user goes on working
// while the sandbox is open, so they are checked before each command.
type premises struct {
	credentials []string
	files       *hostpath.Witness
}

// notePremises is called just before a mode is planned. The box is locked.
func (b *Box) notePremises(mode policy.Mode) {
	b.premises = premises{credentials: b.policy.Credentials(), files: new(hostpath.Witness)}
	home := b.policy.RealHome()
	if mode != policy.Landlock {
		return
	}
	// The workspace is delegated once it holds something to guard.
	for _, root := range b.policy.Roots() {
		b.premises.files.Existence(filepath.Join(root, ".git"))
	}
	for _, path := range b.policy.Protect {
		b.premises.files.Existence(path)
	}
	if home == "" {
		return
	}
	// Landlock is given the entries of each directory above a hidden path one by
	// one, so one that is added or replaced there needs new rules.
	for _, path := range append([]string{b.policy.StateDir}, b.premises.credentials...) {
		for dir := filepath.Dir(path); hostpath.Within(dir, home) && dir != "/"; dir = filepath.Dir(dir) {
			b.premises.files.Contents(dir)
		}
	}
}

// checkPremises has the next command see the machine as it is now. The box is locked.
func (b *Box) checkPremises() {
	live := b.session
	if live == nil || live.plan.Mode == policy.Off {
		return
	}
	if b.premises.files.Changed() || !slices.Equal(b.premises.credentials, b.policy.Credentials()) {
		b.planIsStale()
	}
	if live.movedRoot() != "" {
		b.planIsStale()
	}
	// A cache with no layer is set up by whether its registry can be reached.
	if live.plan.Mode != policy.Namespaces && !slices.Equal(live.policy.AllowNet, b.policy.AllowNet) {
		b.planIsStale()
	}
	b.freshenOverlays(live)
}
