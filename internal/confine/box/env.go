package box

import (
	"slices"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/policy"
)

// commandEnv returns what commands get. notOverlaid lists the caches whose
// overlay could not be mounted.
func (b *Box) commandEnv(p *plan.Plan, notOverlaid []string) hostpath.Env {
	withheld := func(pair string) bool { return b.policy.Withholds(pair, p.Mode) }
	env := slices.DeleteFunc(slices.Clone(b.policy.Env), withheld)
	if p.Mode == policy.Off {
		return env
	}
	return env.With("TMPDIR=" + p.Temp).With(b.caches.Variables(p, notOverlaid)...)
}
