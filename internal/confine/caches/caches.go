// Package caches lets commands use build tools' caches without changing them.
// A cache gets a private layer where there are mounts, and is moved to a private
// directory where there are none.
package caches

import (
	"os"
	"path/filepath"
	"slices"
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
	env  hostpath.Env
	path string
	lock *os.File
	// beside is the directory of the commands' sandbox, if this is another's.
	beside string
}

// Open takes the workspace's directory or, if it cannot, one below spare.
func Open(pol *policy.Policy, spare string) *Dir {
	d := &Dir{env: pol.Env, path: filepath.Join(spare, "cache")}
	key := hostpath.Key(pol.Root)
	if pol.Beside {
		if private, err := hostpath.Private(pol.StateDir, "cache", key, "private"); err == nil {
			d.beside = filepath.Dir(hostpath.Real(private))
		}
		key += "-beside"
	}
	d.takeKept(pol.StateDir, key)
	_ = os.MkdirAll(d.Private(), 0o700) // the init reports it if it is missing
	_ = os.Chmod(d.Private(), 0o700)    // a command may have closed it
	return d
}

func (d *Dir) takeKept(stateDir, key string) {
	dir, err := hostpath.Private(stateDir, "cache", key)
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

// Beside returns the private directory of the commands' sandbox, which this one may
// read, or "" if this is the commands' own.
func (d *Dir) Beside() string {
	if d.beside == "" {
		return ""
	}
	return filepath.Join(d.beside, "private")
}

// Close leaves the directory to the next sandbox.
func (d *Dir) Close() error {
	if d.lock == nil {
		return nil
	}
	return d.lock.Close()
}

// ResetLayers readies the layers for a new init. None of them may be mounted.
func (d *Dir) ResetLayers() {
	for _, layer := range children(filepath.Join(d.path, "layers")) {
		// A volatile overlay refuses a work directory that has been used.
		_ = hostpath.RemoveAll(filepath.Join(layer, "work")) // then the cache is moved instead
	}
}

func children(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		paths = append(paths, filepath.Join(dir, entry.Name()))
	}
	return paths
}

// Overlays gives each cache that exists outside the taken directories a private
// layer, so that builds stay warm and the real cache stays as it is.
func (d *Dir) Overlays(taken []string) (mounts []plan.Mount) {
	for _, c := range known(d.env) {
		if info, err := os.Stat(c.dir); err != nil || !info.IsDir() {
			continue
		}
		dir := hostpath.Real(c.dir)
		if hostpath.WithinAny(dir, taken) || hostpath.Within(d.env.Home(), dir) {
			continue
		}
		layer := filepath.Join("layers", hostpath.Key(dir))
		m := plan.Mount{Kind: plan.Overlay, Target: dir, Source: filepath.Join(d.path, layer)}
		needed := []string{m.Source + "/work", m.Source + "/upper"}
		if d.beside != "" {
			m.Between = filepath.Join(d.beside, layer, "upper")
			needed = append(needed, m.Between)
		}
		if makeAll(needed) == nil {
			mounts = append(mounts, m)
			taken = append(taken, dir)
		}
	}
	return mounts
}

// Absent lists the caches that would get a layer of their own if they existed.
func (d *Dir) Absent(taken []string) (dirs []string) {
	for _, c := range known(d.env) {
		switch dir := hostpath.Real(c.dir); {
		case c.dir == "", hostpath.WithinAny(dir, taken):
		case hostpath.Exists(c.dir):
			taken = append(slices.Clip(taken), dir)
		default:
			dirs = append(dirs, c.dir)
		}
	}
	return dirs
}

func makeAll(dirs []string) error {
	for _, dir := range dirs {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	return nil
}
