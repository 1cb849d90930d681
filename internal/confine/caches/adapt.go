package caches

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/policy"
	"example.com/loomtools/internal/confine/toolchain"
)

// adapter sets build tools up to use the caches that commands can write.
type adapter struct {
	policy   *policy.Policy
	plan     *plan.Plan
	env      hostpath.Env
	writable []string
	seen     *hostpath.Witness
	// root is the private directory. Commands write there too, so a link that they
	// left must not be followed.
	root *os.Root
	// beside is another sandbox's private directory, or "".
	beside string
}

// Adapt returns env with the settings that move each cache which commands cannot
// write. notOverlaid lists the plan's overlays that could not be mounted. What the
// result depends on is noted in seen.
func (d *Dir) Adapt(
	env hostpath.Env, pol *policy.Policy, p *plan.Plan, notOverlaid []string, seen *hostpath.Witness,
) hostpath.Env {
	root, err := os.OpenRoot(d.Private())
	if err != nil {
		return env // the init has reported it
	}
	defer root.Close()
	a := &adapter{policy: pol, plan: p, env: env, writable: slices.Clone(p.Write), seen: seen, root: root, beside: d.Beside()}
	for _, m := range p.Mounts {
		if m.Kind == plan.Overlay && !slices.Contains(notOverlaid, m.Target) {
			a.writable = append(a.writable, m.Target)
			seen.Existence(m.Target)
		}
	}
	for _, file := range toolchain.SettingsFiles(pol.Env) {
		seen.Contents(file)
	}
	for _, c := range known(pol.Env) {
		switch {
		case c.adapt != nil:
			c.adapt(a, c)
		case !a.canWrite(c):
			a.move(c)
		}
	}
	return a.env
}

func (a *adapter) set(pairs ...string) { a.env = a.env.With(pairs...) }

func (a *adapter) canWrite(c cache) bool {
	if c.dir != "" && hostpath.WithinAny(hostpath.Real(c.dir), a.writable) {
		return true
	}
	a.seen.Existence(c.dir) // once it exists, it can get a layer or be read
	return false
}

// has reports whether the real cache holds something.
func (a *adapter) has(c cache, name string) bool {
	return c.dir != "" && a.seen.Existence(filepath.Join(c.dir, name))
}

// hides reports whether commands cannot read a file that is there.
func (a *adapter) hides(file string) bool { return a.policy.IsCredential(hostpath.Real(file)) }

// canDownload reports whether commands can reach a registry of a toolchain.
func (a *adapter) canDownload(tool toolchain.Tool) bool {
	if len(a.policy.Net) == 0 {
		return false
	}
	allowed := func(address string) bool { return a.policy.Rules().Check(address) == nil }
	return slices.ContainsFunc(a.policy.Toolchains.RegistriesOf(tool), allowed)
}

// name is that of the cache's stand-in, within the private directory.
func (c cache) name(below ...string) string {
	return filepath.Join(strings.ToLower(c.variable), filepath.Join(below...))
}

// path returns a name in the private directory as commands see it.
func (a *adapter) path(name string) string { return filepath.Join(a.plan.Cache, name) }

// The failures of the next four show when the tool runs, in its own words.

// move points the cache's variable at its stand-in.
func (a *adapter) move(c cache) {
	_ = a.root.Mkdir(c.name(), 0o700)
	a.set(c.variable + "=" + a.path(c.name()))
}

// link shows a part of the real cache in its stand-in, read-only. What commands
// have made under that name stays.
func (a *adapter) link(c cache, name string) {
	if a.has(c, name) {
		_ = a.root.MkdirAll(filepath.Dir(c.name(name)), 0o700)
		_ = a.root.Symlink(filepath.Join(c.dir, name), c.name(name))
	}
}

// unlink undoes link.
func (a *adapter) unlink(c cache, name string) {
	if _, err := a.root.Readlink(c.name(name)); err == nil {
		_ = a.root.Remove(c.name(name))
	}
}

// write replaces a file in one step, since a job may be reading it.
func (a *adapter) write(name, text string, mode os.FileMode) {
	staged := name + ".new"
	_ = a.root.MkdirAll(filepath.Dir(name), 0o700)
	_ = a.root.RemoveAll(staged)
	f, err := a.root.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode) // never a command's FIFO
	if err != nil {
		return
	}
	_, _ = f.WriteString(text)
	f.Close()
	_ = a.root.Rename(staged, name)
}

// moveIfMissing is for a cache that is of more use read-only than empty.
func (a *adapter) moveIfMissing(c cache) {
	if !a.canWrite(c) && !a.has(c, "") {
		a.move(c)
	}
}

// moveIfPresent is for a cache that would otherwise go below XDG_CACHE_HOME.
func (a *adapter) moveIfPresent(c cache) {
	if !a.canWrite(c) && a.has(c, "") {
		a.move(c)
	}
}
