// Package caches lets commands use build tools' caches without changing them.
// A cache gets a private layer where there are mounts, and is moved to a private
// directory where there are none.
package caches

import (
	"os"
	"path/filepath"
	"time"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/policy"
)

// keptFor is how long a workspace's private caches outlast its last sandbox.
const keptFor = 14 * 24 * time.Hour

// Dir holds what commands add to caches. It is kept for the workspace's next
// sandbox, unless another is using it.
type Dir struct {
	policy *policy.Policy
	path   string
	lock   *os.File
}

// Open takes the workspace's directory or, if it cannot, one below spare.
func Open(pol *policy.Policy, spare string) *Dir {
	d := &Dir{policy: pol, path: filepath.Join(spare, "cache")}
	d.takeKept()
	_ = os.MkdirAll(d.Private(), 0o700) // the init reports it if it is missing
	_ = os.Chmod(d.Private(), 0o700)    // a command may have closed it
	return d
}

func (d *Dir) takeKept() {
	dir, err := hostpath.Private(d.policy.StateDir, "cache", hostpath.Key(d.policy.Root))
	if err != nil {
		return
	}
	lock, err := hostpath.TryLock(dir)
	if err != nil {
		return
	}
	d.lock = lock
	d.path = hostpath.Real(dir)
	_ = os.Chtimes(dir, time.Time{}, time.Now()) // at worst it is swept early
	hostpath.Sweep(filepath.Dir(dir), keptFor)
}

// Private returns the directory that commands write in directly.
func (d *Dir) Private() string { return filepath.Join(d.path, "private") }

// Close leaves the directory to the next sandbox.
func (d *Dir) Close() error {
	if d.lock == nil {
		return nil
	}
	return d.lock.Close()
}

// Overlays gives each cache that exists outside the taken directories a private
// layer, so that builds stay warm and the real cache stays as it is.
func (d *Dir) Overlays(taken []string) (mounts []plan.Mount) {
	for _, c := range known(d.policy.Env) {
		if info, err := os.Stat(c.dir); err != nil || !info.IsDir() {
			continue
		}
		dir := hostpath.Real(c.dir)
		if hostpath.WithinAny(dir, taken) || hostpath.Within(d.policy.Env.Home(), dir) {
			continue
		}
		layers := filepath.Join(d.path, "layers", hostpath.Key(dir))
		if prepareLayers(layers) == nil {
			mounts = append(mounts, plan.Mount{Kind: plan.Overlay, Target: dir, Source: layers})
			taken = append(taken, dir)
		}
	}
	return mounts
}

func prepareLayers(layers string) error {
	// A volatile overlay refuses a work directory that has been used.
	work := filepath.Join(layers, "work")
	if err := hostpath.RemoveAll(work); err != nil {
		return err
	}
	if err := os.MkdirAll(work, 0o700); err != nil {
		return err
	}
	return os.MkdirAll(filepath.Join(layers, "upper"), 0o700)
}
