package plan

import (
	"slices"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/policy"
)

// Access says what becomes of a write to a path.
type Access int

// The kinds of access.
const (
	// Closed paths cannot be written.
	Closed Access = iota
	// Shared paths are the host's own, and can be written unless they are guarded.
	Shared
	// Unshared paths are none of the host's files: private directories, and devices.
	Unshared
)

var kernelDirs = []string{"/dev", "/proc", "/sys"}

// Access classifies a path without symlinks, as commands see it.
func (p *Plan) Access(path string) Access {
	for _, m := range slices.Backward(p.Mounts) { // the deepest is last
		switch {
		case !hostpath.Within(path, m.Target):
		case m.Kind == BindWritable && m.Source == m.Target:
			return Shared
		case m.Kind == BindWritable, m.Kind == Overlay:
			return Unshared
		default:
			return Closed
		}
	}
	inKernelDir := hostpath.WithinAny(path, kernelDirs)
	switch {
	case p.Mode == policy.Namespaces && inKernelDir, hostpath.Within(path, p.Temp), hostpath.Within(path, p.Cache):
		return Unshared
	case hostpath.WithinAny(path, p.Write):
		return Shared
	case inKernelDir:
		return Unshared
	}
	return Closed
}
