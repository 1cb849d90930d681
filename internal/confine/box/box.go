// Package box is the sandbox itself. It starts an init when one is needed, keeps
// its guards up to date, and hands commands to runners.
package box

import (
	"context"
	"errors"
	"sync"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/netrule"
	"example.com/loomtools/internal/confine/caches"
	"example.com/loomtools/internal/confine/diagnose"
	"example.com/loomtools/internal/confine/guard"
	"example.com/loomtools/internal/confine/kernel"
	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/policy"
)

// Box runs commands under one policy. It is safe for concurrent use.
//
// sandbox.Sandbox is defined as this type, so that the rest of loomtools can reach
// what is not public with (*box.Box)(s). For that reason it exports no field.
type Box struct {
	policy *policy.Policy
	notes  diagnose.Notes

	mu       sync.Mutex
	closed   bool
	scratch  *hostpath.Scratch
	caches   *caches.Dir
	session  *session
	fallback error // why Auto passed over a stronger mode
	git      guard.Git
	hidden   guard.Hidden
	running  int
}

// New checks the configuration. Nothing is started until it is needed.
func New(config policy.Config) (*Box, error) {
	pol, err := policy.New(config)
	if err != nil {
		return nil, err
	}
	b := &Box{policy: pol, hidden: guard.NewHidden(pol.Root, pol.Hidden)}
	b.git = guard.Git{Policy: pol, Note: b.notes.Add}
	return b, nil
}

// Rules returns the hosts that are allowed, which web_fetch obeys too.
func (b *Box) Rules() netrule.Rules { return b.policy.Rules() }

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
	if b.fallback != nil {
		status.Fallback = b.fallback.Error()
	}
	return status, nil
}

// Close kills whatever still runs, and removes the private /tmp.
func (b *Box) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return nil
	}
	b.closed = true
	if b.session != nil {
		b.session.close()
	}
	b.hidden.Close()
	b.git.RemoveAdded()
	var errs []error
	if b.caches != nil {
		errs = append(errs, b.caches.Close())
	}
	if b.scratch != nil {
		errs = append(errs, b.scratch.Close())
	}
	return errors.Join(errs...)
}
