// Package policy holds what the user asked of the sandbox, checked and with its
// paths resolved.
package policy

import (
	"cmp"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/netrule"
	"example.com/loomtools/internal/confine/credential"
	"example.com/loomtools/internal/confine/toolchain"
	"example.com/loomtools/internal/files/glob"
)

// Mode is a way of confining commands.
type Mode string

// The modes, which package sandbox describes.
const (
	Auto       Mode = "auto"
	Namespaces Mode = "namespaces"
	Landlock   Mode = "landlock"
	Seatbelt   Mode = "seatbelt"
	Off        Mode = "off"
)

// Config has the fields of sandbox.Config, which describes them.
type Config struct {
	Mode       Mode
	AllowNet   []string
	AllowRead  []string
	AllowWrite []string
	PassEnv    []string
	Publish    []int
	MaxMemory  int64
	MaxProcs   int
	MaxTmp     int64
	MaxCache   int64
	Root       string
	Dirs       []string // further roots, which only [Policy.With] sets
	ReadOnly   bool
	Hide       []string
	Protect    []string
	Env        hostpath.Env
	StateDir   string
	// Beside marks a second sandbox on the workspace, which has caches of its own
	// and reads those of the first.
	Beside bool
}

// Policy is a Config that has been checked, with its defaults filled in.
type Policy struct {
	Config
	// Hidden is Hide, compiled.
	Hidden glob.Set
	// Net is AllowNet, parsed.
	Net netrule.Rules
	// Toolchains asks the user's own, out of the commands' reach.
	Toolchains *toolchain.Asker

	everWritable []string
	expandedNet  func() netrule.Rules

	credentials *credential.Set
}

// New checks a configuration.
func New(config Config) (*Policy, error) {
	p := &Policy{Config: config}
	p.Env = hostpath.OrEnviron(config.Env)
	p.Mode = cmp.Or(config.Mode, Auto)
	if !slices.Contains([]Mode{Auto, Namespaces, Landlock, Seatbelt, Off}, p.Mode) {
		return nil, fault.New(fault.Invalid, "--sandbox: unknown mode %q", p.Mode).
			WithHint("Use auto, namespaces, landlock or off.")
	}
	if config.Root == "" {
		return nil, fault.New(fault.Invalid, "The sandbox has no root directory")
	}
	p.Root = hostpath.Real(p.Env.Expand(config.Root))
	p.StateDir = hostpath.Real(cmp.Or(p.Env.Expand(config.StateDir), p.Env.StateDir()))

	var err error
	if p.Hidden, err = glob.CompileSet(config.Hide); err != nil {
		return nil, err
	}
	if p.Net, err = netrule.Parse(config.AllowNet); err != nil {
		return nil, err
	}
	if p.AllowRead, err = p.realPaths("--allow-read", config.AllowRead); err != nil {
		return nil, err
	}
	if p.AllowWrite, err = p.realPaths("--allow-write", config.AllowWrite); err != nil {
		return nil, err
	}
	if err := p.checkPublish(); err != nil {
		return nil, err
	}
	if err := p.checkLimits(); err != nil {
		return nil, err
	}
	p.credentials = p.newCredentials()
	p.Toolchains = p.newAsker()
	p.expandedNet = sync.OnceValue(func() netrule.Rules { return p.Net.Expand(p.Toolchains.Registries) })
	return p, nil
}

func (p *Policy) checkPublish() error {
	for _, port := range p.Publish {
		if port < 1 || port > 65535 {
			return fault.New(fault.Invalid, "--publish: a port is from 1 to 65535")
		}
		for _, target := range p.Net.LoopbackPorts() {
			if _, forwarded, _ := net.SplitHostPort(target); forwarded == strconv.Itoa(port) {
				const loop = "--publish %d and --allow-net %s would forward the port to itself"
				return fault.New(fault.Invalid, loop, port, target).WithHint("Drop one of them.")
			}
		}
	}
	return nil
}

func (p *Policy) realPaths(flag string, paths []string) (resolved []string, err error) {
	for _, path := range paths {
		named, _ := filepath.Abs(p.Env.Expand(path))
		target := hostpath.Real(named)
		switch {
		case hostpath.Within(target, p.Root):
		case hostpath.Within(named, p.Root):
			// A command could have made that link, to widen the next sandbox.
			return nil, fault.New(fault.Invalid, "%s: %s is a link out of the workspace", flag, path).
				WithHint("Name its target, %s, if that is meant.", target)
		case !hostpath.Exists(target):
			return nil, fault.New(fault.Invalid, "%s: %s does not exist", flag, path).WithHint("Create it first.")
		}
		resolved = append(resolved, target)
	}
	return resolved, nil
}
