package policy

import (
	"slices"
	"sync"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/netrule"
)

// Allowed is the part of a policy that changes with the user's grants.
type Allowed struct {
	Net, Read, Write, Dirs, Env []string
}

// With returns the policy with other grants. Their paths were resolved when they
// were given, and are not resolved again: a link there now may be a command's.
func (p *Policy) With(allowed Allowed) (*Policy, error) {
	rules, err := netrule.Parse(allowed.Net)
	if err != nil {
		return nil, err
	}
	next := &Policy{Config: p.Config, Hidden: p.Hidden, Net: rules}
	next.AllowNet = allowed.Net
	next.AllowRead = allowed.Read
	next.AllowWrite = allowed.Write
	next.Dirs = allowed.Dirs
	next.PassEnv = allowed.Env
	next.credentials = next.newCredentials()
	next.Toolchains = p.Toolchains
	// What commands could once write stays untrusted.
	next.everWritable = slices.Concat(p.everWritable, p.AllowWrite, p.Dirs)
	if !slices.Equal(p.AllowWrite, next.AllowWrite) || !slices.Equal(p.Dirs, next.Dirs) {
		next.Toolchains = next.newAsker()
	}
	slices.Sort(next.everWritable)
	next.everWritable = slices.Compact(next.everWritable)
	next.expandedNet = sync.OnceValue(func() netrule.Rules { return rules.Expand(next.Toolchains.Registries) })
	return next, nil
}

// SameFiles reports whether two policies differ in their hosts at most.
func (p *Policy) SameFiles(other *Policy) bool {
	return slices.Equal(p.AllowRead, other.AllowRead) && slices.Equal(p.AllowWrite, other.AllowWrite) &&
		slices.Equal(p.Dirs, other.Dirs) && slices.Equal(p.PassEnv, other.PassEnv)
}

// LetsCommandsWrite reports whether they can change anything beside their temporary files.
func (p *Policy) LetsCommandsWrite() bool {
	return !p.ReadOnly || p.Mode == Off || len(p.AllowWrite) > 0
}

// ClosedPaths lists, resolved, the credentials and loomtools' own directories.
func (p *Policy) ClosedPaths() []string {
	return append([]string{p.StateDir, hostpath.Real(p.Env.StateDir())}, p.Credentials()...)
}

// RealHome returns the user's home directory without symlinks, or "".
func (p *Policy) RealHome() string {
	if p.Env.Home() == "" {
		return ""
	}
	return hostpath.Real(p.Env.Home())
}

// Roots returns the workspace's root, and each further root that is still where it was.
func (p *Policy) Roots() []string {
	roots := []string{p.Root}
	for _, dir := range p.Dirs {
		if !hostpath.Within(dir, p.Root) && hostpath.Exists(dir) && hostpath.Real(dir) == dir {
			roots = append(roots, dir)
		}
	}
	return roots
}
