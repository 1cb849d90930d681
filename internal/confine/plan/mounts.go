package plan

import (
	"path/filepath"
	"slices"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/policy"
)

// MountKind says what a mount puts at its target.
type MountKind int

// The kinds of mount.
const (
	BindReadOnly MountKind = iota
	BindWritable
	EmptyDir
	Overlay // Source holds the upper and work directories
)

// Mount is one mount of a plan.
type Mount struct {
	Kind           MountKind
	Target, Source string
	// Between is a further layer of an overlay, below its private one, or "".
	Between string `json:",omitempty"`
}

// nixPrograms are where NixOS keeps its programs, below the masked /run.
var nixPrograms = []string{"/run/current-system", "/run/booted-system", "/run/opengl-driver"}

func (p *Plan) mount(kind MountKind, target, source string) {
	p.Mounts = append(p.Mounts, Mount{Kind: kind, Target: target, Source: source})
}

func (p *Plan) addMounts(pol *policy.Policy, dirs areas, private Private) {
	masked := p.mask(pol, dirs)
	p.mountPrivate(private)
	p.showReadable(pol, dirs, masked)
	p.showWritable(pol, dirs, masked)
	p.Mounts = append(p.Mounts, private.Copies...)
	p.Mounts = append(p.Mounts, private.Overlays(slices.Concat(p.Write, dirs.work))...)
	slices.SortStableFunc(p.Mounts, func(a, b Mount) int { return len(a.Target) - len(b.Target) })
}

// mask covers loomtools' state, and the directories that hold the sockets of the
// host's services. It returns all that is covered.
func (p *Plan) mask(pol *policy.Policy, dirs areas) (masked []string) {
	masked = []string{hostpath.Real("/tmp"), "/dev"}
	for _, dir := range append([]string{"/run", "/var/run", pol.Env.Get("XDG_RUNTIME_DIR")}, dirs.state...) {
		if !filepath.IsAbs(dir) {
			continue
		}
		dir = hostpath.Real(dir)
		needed := dir == "/" || dir == pol.Root
		if !needed && hostpath.Exists(dir) && !slices.Contains(masked, dir) {
			masked = append(masked, dir)
			p.mount(EmptyDir, dir, "")
		}
	}
	return masked
}

func (p *Plan) mountPrivate(private Private) {
	p.Temp = hostpath.Real("/tmp")
	if slices.Contains(p.Read, p.Temp) && !slices.Contains(p.Write, p.Temp) {
		p.Temp = OwnDir + "/tmp" // the host's is shown, read-only
	}
	p.Cache = OwnDir + "/cache"
	p.mount(BindWritable, p.Temp, private.Temp)
	p.mount(BindWritable, p.Cache, private.Cache)
}

func (p *Plan) showReadable(pol *policy.Policy, dirs areas, masked []string) {
	shown := slices.Clone(nixPrograms)
	if home := hostpath.Real(pol.Env.Expand("~")); pol.Env.Home() != "" && !slices.Contains(masked, home) {
		shown = append(shown, home)
	}
	for _, path := range append(shown, p.Read...) {
		covered := hostpath.WithinAny(path, masked) && !hostpath.WithinAny(path, p.Write)
		if slices.Contains(dirs.frozen, path) || covered && hostpath.Exists(path) {
			p.mount(BindReadOnly, path, path)
		}
	}
}

func (p *Plan) showWritable(pol *policy.Policy, dirs areas, masked []string) {
	wholeMachine := slices.Contains(p.Write, "/")
	for _, path := range slices.Concat(p.Write, unmoved(pol.AllowWrite)) {
		// A path may lie below both a writable directory and a mount that covers it.
		belowMask := wholeMachine && hostpath.WithinAny(path, masked) && !hostpath.WithinAny(path, dirs.work)
		needsMount := slices.Contains(p.Write, path) || belowMask || hostpath.WithinAny(path, dirs.frozen)
		hasMount := slices.Contains(p.Mounts, Mount{Kind: BindWritable, Target: path, Source: path})
		if path != "/" && needsMount && !hasMount {
			p.mount(BindWritable, path, path)
		}
	}
}
