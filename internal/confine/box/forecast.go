package box

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/confine/kernel"
	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/policy"
	"example.com/loomtools/internal/confine/quota"
)

// warnings tell the user that the sandbox is less than was asked for.
type warnings struct {
	send func(string)
	fall sync.Once
}

// WarnWith has the box pass its warnings for the user to a function. It must be
// called before any other method.
func (b *Box) WarnWith(warn func(string)) { b.warnings.send = warn }

func (b *Box) warn(format string, operands ...any) {
	if b.warnings.send != nil {
		b.warnings.send(fmt.Sprintf(format, operands...))
	}
}

func (b *Box) warnOfFall(to policy.Mode, why error) {
	b.warnings.fall.Do(func() {
		b.warn("the sandbox falls back to %s mode, which is weaker (see `loomtools doctor`). %v", to, why)
	})
}

// Forecast warns of a fall to a weaker mode, and of a flag that the mode cannot
// enforce, without setting the sandbox up. A fall that it does not foresee is
// reported at the first command.
func (b *Box) Forecast() {
	pol := b.Policy()
	modes := []policy.Mode{pol.Mode}
	switch pol.Mode {
	case policy.Off:
		if pol.ReadOnly || len(pol.Hide) > 0 {
			b.warn("with --sandbox off, commands are not held to --read-only or --hide")
		}
		if pol.MaxTmp > 0 {
			b.warn("with --sandbox off, commands are not held to --max-tmp")
		}
		return
	case policy.Auto:
		modes = kernel.Modes
	default:
	}
	var failures []error
	for _, mode := range modes {
		planned, err := foresee(pol, mode)
		if err != nil {
			failures = append(failures, errors.New(string(mode)+": "+fault.Text(err)))
			continue
		}
		if len(failures) > 0 {
			b.warnOfFall(mode, failures[0])
		}
		switch {
		case mode == policy.Seatbelt, kernel.CanSupervise(mode):
		case len(planned.Exposed) > 0:
			b.warn("%s", fault.Text(cannotGuard(b.Policy(), planned)))
		default:
			b.warn("%s", unsupervised)
		}
		return
	}
	b.warn("commands cannot be confined as asked, so none will run (see `loomtools doctor`). %v", errors.Join(failures...))
}

// foresee returns a sketch of a mode's plan, or why the mode will not work.
func foresee(pol *policy.Policy, mode policy.Mode) (*plan.Plan, error) {
	if !slices.Contains(kernel.Modes, mode) {
		return nil, errors.New("this system does not have it")
	}
	if err := plan.Check(pol, mode); err != nil {
		return nil, err
	}
	if err := kernel.Probe(mode); err != nil {
		return nil, withAdvice(mode, err)
	}
	if mode == policy.Namespaces { // which can enforce any policy
		return &plan.Plan{Mode: mode}, nil
	}
	return plan.New(pol, mode, plan.Private{})
}

// policyLimits lists what the session enforces only in part of what was asked for.
func (live *session) policyLimits() (limits []string) {
	if (live.policy.MaxMemory > 0 || live.policy.MaxProcs > 0) && !quota.UsesCgroups() {
		limits = append(limits, "No cgroup is delegated, so --max-memory and --max-procs are held by measuring, "+
			"and a command can pass them for a moment.")
	}
	return limits
}
