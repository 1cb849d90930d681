package guard

import (
	"errors"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// watchList tells which of many paths exist. It is asked before each command, so
// it looks again only in the directories that have changed.
type watchList []*watchedDir

type watchedDir struct {
	path         string
	all, present []string
	seen         stamp // zero if present cannot be trusted
}

type stamp struct {
	inode   uint64
	changed int64
}

func newWatchList(paths []string) (list watchList) {
	for _, path := range paths {
		dir := filepath.Dir(path)
		i := slices.IndexFunc(list, func(d *watchedDir) bool { return d.path == dir })
		if i < 0 {
			i = len(list)
			list = append(list, &watchedDir{path: dir})
		}
		list[i].all = append(list[i].all, path)
	}
	return list
}

// present returns the paths that exist, or that cannot be looked at.
func (list watchList) present(now time.Time) (paths []string) {
	// A second change within one tick of the file system's clock leaves no trace.
	const tick = 2 * time.Second
	for _, d := range list {
		var st unix.Stat_t
		err := unix.Stat(d.path, &st)
		if errors.Is(err, unix.ENOENT) {
			continue
		}
		if current := (stamp{st.Ino, st.Ctim.Nano()}); err != nil || current != d.seen {
			absent := func(path string) bool { return errors.Is(unix.Lstat(path, &st), unix.ENOENT) }
			d.present = slices.DeleteFunc(slices.Clone(d.all), absent)
			d.seen = current
			if now.Sub(time.Unix(0, current.changed)) < tick {
				d.seen = stamp{}
			}
		}
		paths = append(paths, d.present...)
	}
	return paths
}
