// Package guard works out which paths need a mount over them before a command
// runs, and undoes what no mount can prevent in a repository.
package guard

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/policy"
)

// Keeper keeps one init's guards up to date. It is not safe for concurrent use.
type Keeper struct {
	policy      *policy.Policy
	plan        *plan.Plan
	git         *Git
	mount       func([]plan.Guard) error
	credentials watchList
	mounted     []entry
}

// NewKeeper returns a Keeper that has mount put guards in place.
func NewKeeper(pol *policy.Policy, p *plan.Plan, git *Git, mount func([]plan.Guard) error) *Keeper {
	k := &Keeper{policy: pol, plan: p, git: git, mount: mount}
	if p.Mode == policy.Namespaces {
		k.credentials = newWatchList(pol.Credentials())
	}
	return k
}

// Refresh mounts the guards again if any guarded file has changed.
func (k *Keeper) Refresh(ctx context.Context, hidden Hidden) error {
	if k.plan.Mode == policy.Off {
		return nil
	}
	list := newList(append([]string{k.plan.Temp}, k.plan.Write...))
	for _, path := range k.policy.Protect { // the git rules then hold these too
		if hostpath.WithinAny(path, k.plan.Write) {
			list.add(plan.ReadOnly, path)
		}
	}
	k.git.guard(list, k.plan)
	if k.plan.Mode != policy.Namespaces {
		return nil
	}
	for _, m := range k.plan.Mounts { // a mount moves with the directory above it
		if parent := filepath.Dir(m.Target); list.movable(parent) {
			list.add(plan.Pinned, parent)
		}
	}
	for _, path := range k.credentials.present(list, time.Now()) {
		list.add(plan.Blank, path)
	}
	if err := k.guardHidden(ctx, list, hidden); err != nil {
		return err
	}
	if slices.Equal(list.entries, k.mounted) {
		return nil
	}
	k.mounted = nil
	if err := k.mount(list.guards()); err != nil {
		return err
	}
	k.mounted = list.entries
	return nil
}
