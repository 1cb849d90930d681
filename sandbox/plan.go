package sandbox

import (
	"errors"
	"path/filepath"
	"slices"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/files/gitdir"
)

// ownDir holds the sandbox's own files, inside its private /dev.
const ownDir = "/dev/.loomtools"

// setup tells an init how to confine itself.
type setup struct {
	Mode Mode
	// Mounts are laid over a read-only view of the machine, in Namespaces.
	Mounts []mount
	// Write lists what may be changed, beside Temp and Cache.
	Write []string
	// Where there are no mounts, Deny lists what may not be read, and Read the
	// exceptions below it. Protect is for Seatbelt.
	Deny, Read, Protect []string
	// Temp and Cache are the private directories, as commands see them.
	Temp, Cache string
	// Relay stands in for a loopback in Landlock, so that the proxy can be reached.
	Relay bool
}

type mountKind int

const (
	bindReadOnly mountKind = iota
	bindWritable
	emptyDir
	overlay // Source holds the upper and work directories
)

type mount struct {
	Kind           mountKind
	Target, Source string
}

func (s *Sandbox) plan(mode Mode) (*setup, error) {
	c := &s.config
	p := &setup{Mode: mode, Temp: s.privateTemp(), Cache: s.caches.private(), Relay: mode == Landlock && len(s.rules) > 0}
	work := []string{c.Root}
	repo := gitdir.Find(c.Root)
	if repo != nil && repo.Common != "" && !hostpath.Within(repo.Common, c.Root) {
		work = append(work, repo.Common)
	}
	if p.Read = slices.Concat(unmoved(c.AllowRead), work); !c.ReadOnly {
		p.Write = slices.Clone(work)
	}
	for _, path := range unmoved(c.AllowWrite) {
		if !hostpath.WithinAny(path, p.Write) {
			p.Write = append(p.Write, path)
		}
	}
	// Opening a directory above the workspace does not undo ReadOnly.
	var frozen []string
	for _, dir := range work {
		if c.ReadOnly && hostpath.WithinAny(dir, p.Write) && !slices.Contains(c.AllowWrite, dir) {
			frozen = append(frozen, dir)
		}
	}
	state := []string{c.StateDir, hostpath.Real(s.env.StateDir()), hostpath.Real(hostpath.Spare())}
	if mode == Namespaces {
		s.planMounts(p, work, frozen, state)
		return p, nil
	}
	if len(frozen) > 0 {
		return nil, errors.New("it cannot enforce --read-only below a directory of --allow-write")
	}
	for _, path := range s.credentials() {
		p.Deny = append(p.Deny, hostpath.Real(path))
	}
	p.Deny, p.Protect = append(p.Deny, state...), slices.Concat(repo.Guarded(c.AllowWrite), c.Protect)
	return p, nil
}

// unmoved returns the paths that exist and hold no link. They held none when the
// sandbox was made, so a command may have put it there.
func unmoved(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		resolved, err := filepath.EvalSymlinks(path)
		return err != nil || resolved != path
	})
}

func (s *Sandbox) planMounts(p *setup, work, frozen, state []string) {
	// Sockets of the host's services live in these.
	tmp := hostpath.Real("/tmp")
	masked := []string{tmp, "/dev"}
	for _, dir := range append([]string{"/run", "/var/run", s.env.Get("XDG_RUNTIME_DIR")}, state...) {
		if !filepath.IsAbs(dir) {
			continue
		}
		if dir = hostpath.Real(dir); hostpath.Exists(dir) && !slices.Contains(masked, dir) && dir != "/" && dir != s.config.Root {
			masked = append(masked, dir)
			p.Mounts = append(p.Mounts, mount{Kind: emptyDir, Target: dir})
		}
	}
	if slices.Contains(p.Read, tmp) && !slices.Contains(p.Write, tmp) {
		tmp = ownDir + "/tmp" // the host's is shown, read-only
	}
	p.Mounts = append(p.Mounts, mount{bindWritable, tmp, p.Temp}, mount{bindWritable, ownDir + "/cache", p.Cache})
	p.Temp, p.Cache = tmp, ownDir+"/cache"

	shown := []string{"/run/current-system", "/run/booted-system", "/run/opengl-driver"} // NixOS keeps its programs there
	if home := hostpath.Real(s.env.Expand("~")); s.env.Home() != "" && !slices.Contains(masked, home) {
		shown = append(shown, home)
	}
	for _, path := range append(shown, p.Read...) {
		if slices.Contains(frozen, path) || hostpath.WithinAny(path, masked) && !hostpath.WithinAny(path, p.Write) && hostpath.Exists(path) {
			p.Mounts = append(p.Mounts, mount{bindReadOnly, path, path})
		}
	}
	// A path may lie below both a writable directory and a mount that covers it.
	for _, path := range slices.Concat(p.Write, unmoved(s.config.AllowWrite)) {
		covered := hostpath.WithinAny(path, frozen) || hostpath.WithinAny(path, masked) && slices.Contains(p.Write, "/") && !hostpath.WithinAny(path, work)
		if m := (mount{bindWritable, path, path}); path != "/" && (covered || slices.Contains(p.Write, path)) && !slices.Contains(p.Mounts, m) {
			p.Mounts = append(p.Mounts, m)
		}
	}
	p.Mounts = append(p.Mounts, s.overlays(slices.Concat(p.Write, work))...)
	slices.SortStableFunc(p.Mounts, func(a, b mount) int { return len(a.Target) - len(b.Target) })
}
