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
	"context"
	"net"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/confine/box"
	"example.com/loomtools/internal/confine/policy"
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
	// The value @packages stands for the registries that the user's toolchains use.
	AllowNet []string
	// AllowRead shows paths that are masked: credentials, or what lies in /tmp.
	AllowRead []string
	// AllowWrite opens paths for writing, git's hooks and config among them.
	AllowWrite []string
	// PassEnv names variables to pass although they look like secrets.
	PassEnv []string
	// Publish makes these ports inside reachable on the host's loopback.
	Publish []int
	// MaxMemory stops a command whose processes together take more bytes of memory,
	// and MaxProcs one that has more processes and threads. Zero is no limit. macOS
	// has neither.
	MaxMemory int64
	MaxProcs  int
	// MaxTmp stops a command that takes the private temporary files past so many
	// bytes. Zero is no limit.
	MaxTmp int64
	// MaxCache is how many bytes the workspace's private caches may keep. Zero means 2 GiB.
	MaxCache int64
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
	Protect []string
	// Env is the environment before filtering. nil means os.Environ.
	Env []string
	// StateDir holds private caches and the private /tmp, and is hidden from
	// commands. The default is $XDG_STATE_HOME/loomtools.
	StateDir string
}

// Sandbox runs commands under one Config. It is safe for concurrent use.
type Sandbox box.Box

func (s *Sandbox) box() *box.Box { return (*box.Box)(s) }

// New checks the configuration. Nothing is started until it is needed.
func New(config Config) (*Sandbox, error) {
	b, err := box.New(policy.Config{
		Mode:       policy.Mode(config.Mode),
		AllowNet:   config.AllowNet,
		AllowRead:  config.AllowRead,
		AllowWrite: config.AllowWrite,
		PassEnv:    config.PassEnv,
		Publish:    config.Publish,
		MaxMemory:  config.MaxMemory,
		MaxProcs:   config.MaxProcs,
		MaxTmp:     config.MaxTmp,
		MaxCache:   config.MaxCache,
		Root:       config.Root,
		ReadOnly:   config.ReadOnly,
		Hide:       config.Hide,
		Protect:    config.Protect,
		Env:        config.Env,
		StateDir:   config.StateDir,
	})
	return (*Sandbox)(b), fault.Spell(err)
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
	status, err := s.box().Status(ctx)
	return Status{Mode: Mode(status.Mode), Fallback: status.Fallback, Limits: status.Limits}, fault.Spell(err)
}

// Dial connects to a port on the loopback that commands see.
func (s *Sandbox) Dial(ctx context.Context, port int) (net.Conn, error) {
	conn, err := s.box().Dial(ctx, port)
	return conn, fault.Spell(err)
}

// Explain returns lines for the reader of a command's output: what the sandbox
// has refused or removed since it was last asked and, if the command failed, the
// rule that the output points to, with the flag that lifts it.
func (s *Sandbox) Explain(output string, failed bool) []string {
	return s.box().Explain(output, failed)
}

// Close kills whatever still runs, and removes the private /tmp.
func (s *Sandbox) Close() error { return fault.Spell(s.box().Close()) }
