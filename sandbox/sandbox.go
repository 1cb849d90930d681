// Package sandbox runs commands that can write only in one directory, read no
// credentials and reach no network. It needs no root, daemon or other program.
//
// At the first command it starts the running executable again as a long-lived
// init, which confines itself and starts every command from then on. This
// package's own initialisation takes that copy over, so main never runs there
// and needs no change. Packages that initialise earlier do run there.
//
// Every process of a command is tracked, and none outlives the caller.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/netrule"
	"example.com/loomtools/internal/files/glob"
)

// Mode is a way of confining commands.
type Mode string

// The modes.
const (
	// Auto picks the strongest mode that works, and never picks Off.
	Auto Mode = "auto"
	// Namespaces is Linux's user, mount, PID and network namespaces, with
	// Landlock and seccomp.
	Namespaces Mode = "namespaces"
	// Landlock is Landlock and seccomp alone.
	Landlock Mode = "landlock"
	// Seatbelt is macOS's sandbox. It is untested.
	Seatbelt Mode = "seatbelt"
	// Off confines nothing. Processes are still tracked and ended.
	Off Mode = "off"
)

// Policy widens or narrows what commands may do. The zero value is the default.
type Policy struct {
	// Mode is Auto if empty.
	Mode Mode
	// AllowNet opens hosts, as HOST, *.HOST or HOST:PORT, through a proxy.
	AllowNet []string
	// AllowRead shows paths that are masked: credentials, or what lies in /tmp.
	AllowRead []string
	// AllowWrite opens paths for writing, git's hooks and config among them.
	AllowWrite []string
	// PassEnv names variables to pass although they look like secrets.
	PassEnv []string
	// Publish makes these ports inside reachable on the host's loopback.
	Publish []int
}

// Config describes a sandbox.
type Config struct {
	Policy
	// Root is the directory that commands may write in.
	Root string
	// ReadOnly takes that right away.
	ReadOnly bool
	// Hide lists globs, relative to Root, that commands can neither read nor write.
	Hide []string
	// Protect lists files that stay read-only even inside a writable directory.
	// Only Namespaces and Seatbelt enforce it.
	Protect []string
	// Env is the environment before filtering. nil means os.Environ.
	Env []string
	// StateDir holds private caches and the private /tmp, and is hidden from
	// commands. The default is $XDG_STATE_HOME/loomtools.
	StateDir string
}

// Sandbox runs commands under one Config. It is safe for concurrent use.
type Sandbox struct {
	config Config
	env    hostpath.Env
	hidden glob.Set
	rules  netrule.Rules
	notes  notes

	credentialsOnce sync.Once
	credentialList  []string

	mu      sync.Mutex
	closed  bool
	scratch *hostpath.Scratch
	caches  *cacheDir
	session *session
	// fallback is why Auto passed over a stronger mode.
	fallback error
	absent   []string // git files that did not exist when the running commands began
	running  int
}

// New checks the configuration. Nothing is started until it is needed.
func New(config Config) (*Sandbox, error) {
	s := &Sandbox{env: hostpath.OrEnviron(config.Env)}
	config.Mode = cmp.Or(config.Mode, Auto)
	if !slices.Contains([]Mode{Auto, Namespaces, Landlock, Seatbelt, Off}, config.Mode) {
		return nil, fault.New(fault.Invalid, "--sandbox: unknown mode %q", config.Mode).WithHint("Use auto, namespaces, landlock or off.")
	}
	if config.Root == "" {
		return nil, fault.New(fault.Invalid, "The sandbox has no root directory")
	}
	config.Root = hostpath.Real(s.env.Expand(config.Root))
	config.StateDir = hostpath.Real(cmp.Or(s.env.Expand(config.StateDir), s.env.StateDir()))
	var errs [5]error
	s.hidden, errs[0] = glob.CompileSet(config.Hide)
	s.rules, errs[1] = netrule.Parse(config.AllowNet)
	config.AllowRead, errs[2] = s.realPaths("--allow-read", config.Root, config.AllowRead)
	config.AllowWrite, errs[3] = s.realPaths("--allow-write", config.Root, config.AllowWrite)
	if slices.ContainsFunc(config.Publish, func(port int) bool { return port < 1 || port > 65535 }) {
		errs[4] = fault.New(fault.Invalid, "--publish: a port is from 1 to 65535")
	}
	for _, target := range s.rules.LoopbackPorts() {
		if _, port, _ := net.SplitHostPort(target); slices.ContainsFunc(config.Publish, func(p int) bool { return strconv.Itoa(p) == port }) {
			errs[4] = fault.New(fault.Invalid, "--publish %s and --allow-net %s would forward the port to itself", port, target).WithHint("Drop one of them.")
		}
	}
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	s.config = config
	return s, nil
}

func (s *Sandbox) realPaths(flag, root string, paths []string) (resolved []string, err error) {
	for _, path := range paths {
		named, _ := filepath.Abs(s.env.Expand(path))
		target := hostpath.Real(named)
		switch {
		case hostpath.Within(target, root):
		case hostpath.Within(named, root):
			// A command could have made that link, to widen the next sandbox.
			return nil, fault.New(fault.Invalid, "%s: %s is a link out of the workspace", flag, path).WithHint("Name its target, %s, if that is meant.", target)
		case !hostpath.Exists(target):
			return nil, fault.New(fault.Invalid, "%s: %s does not exist", flag, path).WithHint("Create it first.")
		}
		resolved = append(resolved, target)
	}
	return resolved, nil
}

// Status says how commands are confined on this machine.
type Status struct {
	// Mode is the mode in force, and never Auto.
	Mode Mode
	// Fallback says why Auto passed over a stronger mode, and how to get it.
	Fallback string
	// Limits lists what the mode does not enforce here.
	Limits []string
}

// Status sets the sandbox up if need be, and describes it.
func (s *Sandbox) Status(ctx context.Context) (Status, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	live, err := s.ensureSession(ctx)
	if err != nil {
		return Status{}, err
	}
	status := Status{Mode: live.plan.Mode, Limits: limits(live.plan.Mode, landlockABI())}
	if s.fallback != nil {
		status.Fallback = s.fallback.Error()
	}
	return status, nil
}

// Close kills whatever still runs, and removes the private /tmp.
func (s *Sandbox) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	if s.session != nil {
		s.session.close()
	}
	s.removeAddedGitFiles()
	var errs []error
	if s.caches != nil {
		errs = append(errs, s.caches.close())
	}
	if s.scratch != nil {
		errs = append(errs, s.scratch.Close())
	}
	return errors.Join(errs...)
}

// ensureSession returns a live init, trying each mode that the policy allows.
func (s *Sandbox) ensureSession(ctx context.Context) (*session, error) {
	if s.closed {
		return nil, fault.New(fault.Unavailable, "The sandbox is closed")
	}
	modes := []Mode{s.config.Mode}
	if s.config.Mode == Auto {
		modes = nativeModes
	}
	if s.session != nil {
		if s.session.alive() {
			return s.session, nil
		}
		s.session.close()
		modes = []Mode{s.session.plan.Mode} // a restart never weakens the sandbox
	}
	var failures []error
	for _, mode := range modes {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		live, err := s.startSession(mode)
		if err != nil {
			failures = append(failures, fault.Prefix(string(mode), err))
			continue
		}
		if err := s.connect(live); err != nil {
			live.close()
			return nil, err
		}
		if s.session = live; len(failures) > 0 {
			s.fallback = failures[0]
		}
		return live, nil
	}
	return nil, fault.New(fault.Unavailable, "Commands cannot be confined here, so none is run. %w", errors.Join(failures...)).
		WithHint("`loomtools doctor` tells the user how to mend it; --sandbox off runs commands unconfined.")
}
