package plan

import (
	"os"
	"slices"

	"example.com/loomtools/internal/base/hostpath"
)

// SharedMemory can be written in every mode.
const SharedMemory = "/dev/shm"

// delegate closes the writable paths in Landlock if any of them holds a guarded
// file. It closes all, since a link can put a repository's hooks in any.
func (p *Plan) delegate(guarded []string) {
	for _, path := range guarded {
		if hostpath.WithinAny(path, p.Write) {
			p.Exposed = append(p.Exposed, path)
		}
	}
	if len(p.Exposed) == 0 {
		return
	}
	for _, path := range p.Write {
		info, err := os.Stat(path)
		isSpecial := err == nil && !info.IsDir() && !info.Mode().IsRegular()
		switch {
		case hostpath.Within(path, SharedMemory):
			p.Delegated = append(p.Delegated, path, SharedMemory)
		case !isSpecial && !hostpath.WithinAny(path, kernelDirs):
			p.Delegated = append(p.Delegated, path)
		}
	}
}

// Writable returns all that commands may change, by themselves or through the supervisor.
func (p *Plan) Writable() []string {
	return slices.Concat([]string{SharedMemory, p.Temp, p.Cache}, p.Write)
}

// Delegates reports whether only the supervisor can change a path.
func (p *Plan) Delegates(path string) bool { return hostpath.WithinAny(path, p.Delegated) }
