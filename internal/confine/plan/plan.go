// Package plan works a policy out for one mode: what to mount, and what commands
// may read and write. It looks at the file system, and changes nothing.
package plan

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/policy"
	"example.com/loomtools/internal/files/gitdir"
)

// OwnDir holds the sandbox's own files, inside its private /dev.
const OwnDir = "/dev/.loomtools"

// Plan tells an init how to confine itself.
type Plan struct {
	Mode policy.Mode
	// Mounts are laid over a read-only view of the machine, in Namespaces.
	Mounts []Mount
	// Write lists what may be changed, beside Temp and Cache.
	Write []string
	// Where there are no mounts, Deny lists what may not be read, and Read the
	// exceptions below it. Protect is for Seatbelt.
	Deny, Read, Protect []string
	// Exposed lists the guarded files inside Write, which Landlock cannot single out.
	// If there are any, it closes the paths in Delegated, and the supervisor makes
	// commands' changes there.
	Exposed, Delegated []string
	// Temp and Cache are the private directories, as commands see them.
	Temp, Cache string
}

// Private is what a sandbox has of its own on the host.
type Private struct {
	Temp, Cache string
	// Beside is another sandbox's Cache, which may be read, or "".
	Beside string
	// Copies are mounts that show a private copy in place of a file.
	Copies []Mount
	// Overlays returns the mounts that give caches a private layer, leaving out
	// those that lie in the taken directories.
	Overlays func(taken []string) []Mount
}

// Check refuses a mode that could not enforce the policy.
func Check(pol *policy.Policy, mode policy.Mode) error {
	if mode != policy.Landlock && mode != policy.Seatbelt {
		return nil
	}
	switch {
	case len(pol.Hidden) > 0:
		return errors.New("it cannot enforce --hide")
	case len(pol.Net) > 0 && mode == policy.Seatbelt:
		return errors.New("it cannot hold commands to the hosts of --allow-net")
	case len(pol.Publish) > 0 && mode == policy.Seatbelt:
		return errors.New("it has no loopback to --publish")
	}
	return nil
}

// areas are the directories that a plan is built around.
type areas struct {
	work   []string // the roots, and their repositories if those lie elsewhere
	frozen []string // those of work that stay read-only below a writable directory
	state  []string // loomtools' own
}

// New plans a mode that confines.
func New(pol *policy.Policy, mode policy.Mode, private Private) (*Plan, error) {
	p := &Plan{
		Mode:  mode,
		Temp:  private.Temp,
		Cache: private.Cache,
	}
	dirs := areas{
		work:  pol.Roots(),
		state: []string{pol.StateDir, hostpath.Real(pol.Env.StateDir()), hostpath.Real(hostpath.Spare())},
	}
	var guarded []string
	for _, root := range pol.Roots() {
		repo := gitdir.Find(root)
		guarded = append(guarded, repo.Guarded(pol.AllowWrite)...)
		if repo != nil && repo.Common != "" && !hostpath.WithinAny(repo.Common, dirs.work) {
			dirs.work = append(dirs.work, repo.Common)
		}
	}
	p.Read = slices.Concat(unmoved(pol.AllowRead), dirs.work, runtimePrograms(pol))
	if private.Beside != "" {
		p.Read = append(p.Read, private.Beside)
	}
	if !pol.ReadOnly {
		p.Write = slices.Clone(dirs.work)
	}
	for _, path := range unmoved(pol.AllowWrite) {
		if !hostpath.WithinAny(path, p.Write) {
			p.Write = append(p.Write, path)
		}
	}
	// Opening a directory above the workspace does not undo ReadOnly.
	for _, dir := range dirs.work {
		if pol.ReadOnly && hostpath.WithinAny(dir, p.Write) && !slices.Contains(pol.AllowWrite, dir) {
			dirs.frozen = append(dirs.frozen, dir)
		}
	}
	if mode == policy.Namespaces {
		p.addMounts(pol, dirs, private)
		return p, nil
	}
	if len(dirs.frozen) > 0 {
		return nil, errors.New("it cannot enforce --read-only below a directory of --allow-write")
	}
	for _, path := range pol.Credentials() {
		p.Deny = append(p.Deny, hostpath.Real(path))
	}
	p.Deny = append(p.Deny, dirs.state...)
	for _, denied := range p.Deny {
		isWritable := hostpath.WithinAny(denied, p.Write) || hostpath.Within(denied, SharedMemory)
		// Landlock can only allow, and what it allows in a directory holds for all below.
		if mode == policy.Landlock && isWritable && hostpath.Exists(denied) {
			return nil, fmt.Errorf("it cannot hide %s, which lies in a writable directory", denied)
		}
	}
	p.Protect = slices.Concat(guarded, pol.Protect)
	if mode == policy.Landlock {
		absent := func(path string) bool { return !hostpath.Exists(path) }
		p.delegate(slices.Concat(slices.DeleteFunc(slices.Clone(pol.Protect), absent), guarded))
	}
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
