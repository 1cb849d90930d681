package box

import (
	"context"
	"slices"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/policy"
)

// Update replaces what the user has allowed. Hosts change at once, for every
// command. Paths and variables change from the next command on: the kernel's rules
// for a running process cannot be lifted.
func (b *Box) Update(allowed policy.Allowed) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	next, err := b.policy.With(allowed)
	if err != nil {
		return err
	}
	if !next.SameFiles(b.policy) {
		b.planIsStale()
	}
	b.policy = next
	b.current.Store(next)
	b.git.Policy = next
	if b.closed || b.session == nil || !b.session.init.Alive() {
		return nil
	}
	return b.openExits(b.session)
}

// Policy returns the policy with the latest grants. It does not wait for the box.
func (b *Box) Policy() *policy.Policy { return b.current.Load() }

// Sources lists the sources of the user's toolchains and of their downloaded packages,
// with the private directories where commands download packages to instead.
func (b *Box) Sources() []string {
	sources := b.Policy().Toolchains.Sources()
	for _, dir := range b.PrivateDirs() {
		if dir.IsCache {
			sources = append(sources, dir.Seen)
		}
	}
	return sources
}

// planIsStale has the next command run in a view that is planned anew. The box is locked.
func (b *Box) planIsStale() { b.stale = true }

// renewView replaces the session by one with a new plan, in the same init. The old
// one stays for as long as its commands run. The box is locked.
func (b *Box) renewView() (*session, error) {
	old := b.session
	planned, err := b.plan(old.plan.Mode, old.overlaysOutside)
	if err != nil {
		return nil, cannotRenew(old, err)
	}
	init, err := old.init.NewView(planned)
	if err != nil {
		return nil, cannotRenew(old, err)
	}
	b.session = b.newSession(planned, init, old.shared)
	b.stale = false
	for _, runner := range old.idle {
		runner.Close()
	}
	old.idle = nil
	b.retired = append(b.retired, old)
	b.dropUnusedViews()
	return b.session, nil
}

func cannotRenew(live *session, err error) error {
	const problem = "The %s sandbox cannot apply the grants as they are now, so no command is run: %w"
	return fault.New(fault.Unavailable, problem, live.plan.Mode, err).
		WithHint("The user can list them with `loomtools allow`, and take one back with `loomtools revoke`.")
}

// overlaysOutside returns the init's overlays, but for those in the taken directories.
func (s *shared) overlaysOutside(taken []string) []plan.Mount {
	return slices.DeleteFunc(slices.Clone(s.overlays), func(m plan.Mount) bool { return hostpath.WithinAny(m.Target, taken) })
}

func (b *Box) dropUnusedViews() {
	b.retired = slices.DeleteFunc(b.retired, func(old *session) bool {
		unused := len(old.busy) == 0
		if unused {
			old.init.DropView()
		}
		return unused
	})
}

// refreshGuards brings the guards of every view up to date, so that a job cannot
// reach a file that was hidden or protected after it began. The box is locked.
func (b *Box) refreshGuards(ctx context.Context) error {
	b.dropUnusedViews()
	for _, old := range b.retired {
		if err := old.guards.Refresh(ctx, b.hidden); err != nil {
			return err
		}
	}
	return b.session.guards.Refresh(ctx, b.hidden)
}

// closeSessions ends the init, with every view and command. The box is locked.
func (b *Box) closeSessions() {
	for _, old := range b.retired {
		for runner := range old.busy {
			runner.HangUp()
		}
		old.init.DropView()
	}
	b.retired = nil
	if b.session != nil {
		b.session.close()
	}
}

// PrivateDir is a directory that commands see at Seen, and that lies at Host.
type PrivateDir struct {
	Seen, Host string
	// One that is neither is the private layer over a cache of the user's.
	IsTemp, IsCache bool
}

// PrivateDirs lists the temporary directory and what commands have added to caches.
// There are none before the first command. It does not wait for the box.
func (b *Box) PrivateDirs() []PrivateDir {
	if dirs := b.private.Load(); dirs != nil {
		return *dirs
	}
	return nil
}

func (b *Box) publishPrivateDirs(planned *plan.Plan, overlays []plan.Mount) {
	if planned.Mode == policy.Off {
		return
	}
	dirs := []PrivateDir{{Seen: planned.Cache, Host: b.caches.Private(), IsCache: true}}
	if !slices.Contains(planned.Write, planned.Temp) { // else commands have the host's
		for _, seen := range slices.Compact([]string{b.shortTemp(planned), planned.Temp}) {
			dirs = append(dirs, PrivateDir{Seen: seen, Host: b.tempDir(), IsTemp: true})
		}
	}
	for _, m := range overlays {
		dirs = append(dirs, PrivateDir{Seen: m.Target, Host: m.Source + "/upper"})
	}
	b.private.Store(&dirs)
}
