package box

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/caches"
	"example.com/loomtools/internal/confine/diagnose"
	"example.com/loomtools/internal/confine/guard"
	"example.com/loomtools/internal/confine/helper"
	"example.com/loomtools/internal/confine/kernel"
	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/policy"
	"example.com/loomtools/internal/confine/quota"
)

// session is one view of an init: a plan, and the commands that run under it.
type session struct {
	*shared
	policy *policy.Policy
	plan   *plan.Plan
	env    hostpath.Env // what commands get
	init   *helper.Init
	roots  map[string]os.FileInfo // as they were when it began

	// These are guarded by the box's lock.
	idle       []*helper.Runner
	busy       map[*helper.Runner]bool
	guards     *guard.Keeper
	supervised *bool // nil until a runner has been asked
}

// shared is what the sessions of one init have in common.
type shared struct {
	overlays []plan.Mount
	// absentCaches could have had an overlay, had they existed when the init started.
	absentCaches []string
	lacksLayer   bool // one of those exists now
	freshness    freshness
	exits        exits
	closers      []io.Closer // guarded by the box's lock
}

// ensureSession returns a live init, trying each mode that the policy allows.
// The box is locked.
func (b *Box) ensureSession(ctx context.Context) (*session, error) {
	if b.closed {
		return nil, fault.New(fault.Unavailable, "The sandbox is closed")
	}
	modes := []policy.Mode{b.policy.Mode}
	if b.policy.Mode == policy.Auto {
		modes = kernel.Modes
	}
	if b.session != nil {
		alive := b.session.init.Alive()
		isKept := alive && !b.needsNewLayers()
		if isKept && b.stale {
			return b.renewView()
		}
		if isKept {
			return b.session, nil
		}
		if alive {
			b.unclaimed.Add(diagnose.Refusal{Text: newLayersNote})
		}
		b.closeSessions()
		modes = []policy.Mode{b.session.plan.Mode} // a restart never weakens the sandbox
	}
	var failures []string
	for _, mode := range modes {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		live, err := b.startSession(mode)
		if err != nil {
			failures = append(failures, string(mode)+": "+strings.ReplaceAll(fault.Text(err), "\n", ". "))
			continue
		}
		if err := b.connect(live); err != nil {
			live.close()
			return nil, err
		}
		b.session = live
		b.stale = false
		if len(failures) > 0 {
			b.fallback = errors.New(failures[0])
			b.warnOfFall(mode, b.fallback)
		}
		return live, nil
	}
	const noMode = "Commands cannot be confined here, so none is run. %s"
	return nil, fault.New(fault.Unavailable, noMode, strings.Join(failures, " ")).
		WithHint("`loomtools doctor` tells the user how to mend it; --sandbox off runs commands unconfined.")
}

// liveSession is ensureSession for a caller that does not hold the lock.
func (b *Box) liveSession(ctx context.Context) (*session, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.ensureSession(ctx)
}

func (b *Box) startSession(mode policy.Mode) (*session, error) {
	if err := plan.Check(b.policy, mode); err != nil && slices.Contains(kernel.Modes, mode) {
		return nil, err
	}
	if mode != policy.Off {
		go b.policy.Toolchains.NodeMajor() // the environment will need it
	}
	var absentCaches []string
	planned, err := b.plan(mode, func(taken []string) []plan.Mount {
		b.caches.ResetLayers()
		absentCaches = b.caches.Absent(taken)
		return b.caches.Overlays(taken)
	})
	if err != nil {
		return nil, err
	}
	init, err := helper.StartInit(planned)
	if err != nil {
		return nil, withAdvice(mode, err)
	}
	quota.LeaveHeadroom(init.PID(), mode == policy.Namespaces)
	overlays := slices.DeleteFunc(slices.Clone(planned.Mounts), func(m plan.Mount) bool {
		return m.Kind != plan.Overlay || slices.Contains(init.NotOverlaid, m.Target)
	})
	return b.newSession(planned, init, &shared{overlays: overlays, absentCaches: absentCaches}), nil
}

func (b *Box) newSession(planned *plan.Plan, init *helper.Init, common *shared) *session {
	b.publishPrivateDirs(planned, common.overlays)
	roots := make(map[string]os.FileInfo)
	for _, root := range b.policy.Roots() {
		if info, err := os.Stat(root); err == nil {
			roots[root] = info
		}
	}
	return &session{
		roots:  roots,
		shared: common,
		policy: b.policy,
		plan:   planned,
		env:    b.commandEnv(planned, init.NotOverlaid),
		init:   init,
		busy:   make(map[*helper.Runner]bool),
		guards: guard.NewKeeper(b.policy, planned, &b.git, init.Guard),
	}
}

// plan makes the private directories, and plans a mode around them.
func (b *Box) plan(mode policy.Mode, overlays func(taken []string) []plan.Mount) (*plan.Plan, error) {
	if mode == policy.Off {
		return &plan.Plan{Mode: mode}, nil
	}
	if !slices.Contains(kernel.Modes, mode) {
		return nil, errors.New("this system does not have it")
	}
	if b.scratch == nil {
		scratch, err := hostpath.NewScratch(b.policy.StateDir)
		if err != nil {
			return nil, err
		}
		b.scratch = scratch
		b.caches = caches.Open(b.policy, scratch.Path)
	}
	temp := b.tempDir()
	if err := os.MkdirAll(temp, 0o700); err != nil {
		return nil, err
	}
	b.notePremises(mode)
	private := plan.Private{Temp: temp, Cache: b.caches.Private(), Beside: b.caches.Beside(), Overlays: overlays}
	if mode == policy.Namespaces {
		private.Copies = sshCopies(b.scratch.Path)
	}
	return plan.New(b.policy, mode, private)
}

func (b *Box) tempDir() string { return filepath.Join(b.scratch.Path, "tmp") }

// withAdvice says how to get namespaces, if they were refused.
func withAdvice(mode policy.Mode, err error) error {
	if mode != policy.Namespaces || kernel.LandlockABI() < 1 {
		return err
	}
	cause := err.Error()
	if errors.Is(err, syscall.ENOSPC) { // which is no full disk here
		cause = "no more may be created"
	}
	return errors.New(cause + ". " + kernel.NamespaceAdvice())
}

// movedRoot returns a root that is no longer at its path, or "".
func (live *session) movedRoot() string {
	for root, was := range live.roots {
		if now, err := os.Stat(root); err != nil || !os.SameFile(was, now) {
			return root
		}
	}
	return ""
}

// runner returns one that is idle, or starts another.
func (live *session) runner() (*helper.Runner, error) {
	if len(live.idle) == 0 {
		return live.init.Spawn()
	}
	last := len(live.idle) - 1
	runner := live.idle[last]
	live.idle = live.idle[:last]
	return runner, nil
}

func (live *session) close() {
	for _, runner := range live.idle {
		runner.Close()
	}
	for runner := range live.busy {
		runner.HangUp()
	}
	for _, closer := range live.closers {
		closer.Close()
	}
	live.idle = nil
	live.closers = nil
	live.freshness.close()
	live.init.Close()
}
