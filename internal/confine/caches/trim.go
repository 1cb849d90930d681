package caches

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/quota"
)

// Path returns the directory that holds all the private caches.
func (d *Dir) Path() string { return d.path }

func (d *Dir) measuredStamp() string { return filepath.Join(d.path, "measured") }

// LastMeasured returns when Excess last ran for this workspace, in any process.
func (d *Dir) LastMeasured() time.Time {
	info, err := os.Stat(d.measuredStamp())
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// Excess returns the caches that have to go, the largest first, for the rest to fit
// in limit bytes. A cache goes whole, since tools do not expect holes in theirs.
func (d *Dir) Excess(limit int64) (dirs []string) {
	_ = os.WriteFile(d.measuredStamp(), []byte("\n"), 0o600) // at worst it is measured again soon
	all := children(d.Private())
	for _, layer := range children(filepath.Join(d.path, "layers")) {
		all = append(all, filepath.Join(layer, "upper"))
	}
	sizes := make(map[string]int64, len(all))
	var total int64
	for _, dir := range all {
		sizes[dir] = quota.DiskUsage(dir)
		total += sizes[dir]
	}
	slices.SortFunc(all, func(a, b string) int { return cmp.Compare(sizes[b], sizes[a]) })
	for _, dir := range all {
		if total > limit {
			dirs = append(dirs, dir)
			total -= sizes[dir]
		}
	}
	return dirs
}

// Discard empties caches at once, by moving what they hold aside. No command may be
// running. EmptyTrash then frees the space.
func (d *Dir) Discard(dirs []string) {
	if os.MkdirAll(d.trash(), 0o700) != nil {
		return
	}
	bin, err := os.MkdirTemp(d.trash(), "")
	if err != nil {
		return
	}
	var doomed []string
	for _, dir := range dirs {
		if filepath.Dir(dir) == d.Private() {
			doomed = append(doomed, dir)
		} else { // a layer, which is mounted and has to stay
			_ = os.Chmod(dir, 0o700)
			doomed = append(doomed, children(dir)...)
		}
	}
	for i, path := range doomed {
		if info, err := os.Lstat(path); err == nil && info.IsDir() {
			_ = os.Chmod(path, 0o700) // a read-only directory cannot be moved
		}
		_ = os.Rename(path, filepath.Join(bin, strconv.Itoa(i))) // what stays is found again next time
	}
}

func (d *Dir) trash() string { return filepath.Join(d.path, "trash") }

// EmptyTrash removes what was discarded.
func (d *Dir) EmptyTrash() {
	_ = hostpath.RemoveAll(d.trash()) // the next call tries again
}
