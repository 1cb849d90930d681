// Package box is the sandbox itself. It starts an init when one is needed, keeps
// its guards up to date, and hands commands to runners.
package box

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/netrule"
	"example.com/loomtools/internal/confine/caches"
	"example.com/loomtools/internal/confine/diagnose"
	"example.com/loomtools/internal/confine/guard"
	"example.com/loomtools/internal/confine/kernel"
	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/policy"
	"example.com/loomtools/internal/confine/supervisor"
)

// Box runs commands under one policy. It is safe for concurrent use.
//
// sandbox.Sandbox is defined as this type, so that the rest of loomtools can reach
// what is not public with (*box.Box)(s). For that reason it exports no field.
type Box struct {
	root      string
	askHost   HostAsker
	current   atomic.Pointer[policy.Policy] // policy, for those who do not hold the lock
	private   atomic.Pointer[[]PrivateDir]
	loginDirs atomic.Pointer[[]string]
	// refusals holds those of all commands, for Explain.
	refusals diagnose.Record
	// unclaimed holds what was not done to any one command, for the next command that ends.
	unclaimed diagnose.Record
	warnings  warnings

	mu       sync.Mutex
	closed   bool
	policy   *policy.Policy // replaced when the grants change
	stale    bool           // the session's plan is out of date
	retired  []*session     // earlier ones, whose commands still run
	scratch  *hostpath.Scratch
	caches   *caches.Dir
	session  *session
	fallback error // why Auto passed over a stronger mode
	git      guard.Git
	hidden   guard.Hidden
	running  int
	premises premises
	limiter  limiter
}

// New checks the configuration. Nothing is started until it is needed.
func New(config policy.Config) (*Box, error) {
	pol, err := policy.New(config)
	if err != nil {
		return nil, err
	}
	b := &Box{root: pol.Root, policy: pol, hidden: guard.Hidden{}}
	b.current.Store(pol)
	b.git.Policy = pol
	b.git.Note = b.noteGit
	return b, nil
}

// Rules returns the hosts that are allowed, which web_fetch obeys too.
func (b *Box) Rules() netrule.Rules { return b.Policy().Rules() }

// Status has the fields of sandbox.Status, which describes them.
type Status struct {
	Mode     policy.Mode
	Fallback string
	Limits   []string
}

// Status sets the sandbox up if need be, and describes it.
func (b *Box) Status(ctx context.Context) (Status, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	live, err := b.ensureSession(ctx)
	if err != nil {
		return Status{}, err
	}
	status := Status{Mode: live.plan.Mode, Limits: plan.Limits(live.plan.Mode, kernel.LandlockABI())}
	if live.plan.Mode != policy.Off && live.plan.Mode != policy.Seatbelt && !live.isSupervised() {
		status.Limits = append(status.Limits, unsupervised)
	}
	if live.plan.Mode == policy.Landlock && !supervisor.CarriesUDP() {
		status.Limits = append(status.Limits, "Commands have no UDP, which needs Linux 7.2, its udp_diag module, and leave to call pidfd_getfd.")
	}
	status.Limits = append(status.Limits, live.policyLimits()...)
	if b.fallback != nil {
		status.Fallback = b.fallback.Error()
	}
	return status, nil
}

// Close kills whatever still runs, and removes the private /tmp.
func (b *Box) Close() error {
	if wasOpen := b.endCommands(); !wasOpen {
		return nil
	}
	b.stopLimiting()
	var errs []error
	if b.caches != nil {
		errs = append(errs, b.caches.Close())
	}
	if b.scratch != nil {
		errs = append(errs, b.scratch.Close())
	}
	return errors.Join(errs...)
}

func (b *Box) endCommands() (wasOpen bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return false
	}
	b.closed = true
	b.closeSessions()
	b.hidden.Close()
	b.git.RemoveAdded()
	return true
}
