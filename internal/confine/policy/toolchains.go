package policy

import (
	"slices"

	"example.com/loomtools/internal/base/netrule"
	"example.com/loomtools/internal/confine/toolchain"
)

func (p *Policy) newAsker() *toolchain.Asker {
	return toolchain.New(p.Env, slices.Concat([]string{p.Root, p.StateDir, "/dev/shm"}, p.AllowWrite, p.Dirs, p.everWritable))
}

// Rules returns Net with @packages replaced by the user's registries. If Net has
// that value, the first call runs the toolchains, which takes a moment.
func (p *Policy) Rules() netrule.Rules { return p.expandedNet() }
