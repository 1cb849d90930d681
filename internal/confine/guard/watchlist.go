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
	// looks says what stood at those present. Replacing one changes the directory.
	looks []look
	// All that holds while the directory witness has the stamp seen, if that is not zero.
	// The witness is the directory itself, or the one above if it is missing.
	witness string
	seen    stamp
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

// present returns the paths that exist, or that cannot be looked at. It spares the
// list a look at them.
func (watched watchList) present(l *list, now time.Time) (paths []string) {
	for _, d := range watched {
		if d.seen == (stamp{}) || d.seen != l.settledStamp(d.witness, now) {
			d.lookAgain(l, now)
		}
	}
	// This comes last, since a path that is also a witness needs a look of its own.
	for _, d := range watched {
		for i, path := range d.present {
			if _, isKnown := l.looked[path]; !isKnown && d.looks[i].err == nil {
				l.looked[path] = d.looks[i]
			}
		}
		paths = append(paths, d.present...)
	}
	return paths
}

func (d *watchedDir) lookAgain(l *list, now time.Time) {
	d.present = nil
	d.looks = nil
	d.witness = d.path
	isMissing := errors.Is(l.lstat(d.path).err, unix.ENOENT)
	if isMissing {
		d.witness = filepath.Dir(d.path)
	}
	d.seen = l.settledStamp(d.witness, now)
	if isMissing {
		return
	}
	for _, path := range d.all {
		if found := l.lstat(path); !errors.Is(found.err, unix.ENOENT) {
			d.present = append(d.present, path)
			d.looks = append(d.looks, found)
		}
	}
}

// settledStamp returns the stamp of the directory that a path leads to, or zero if it has
// none that its next change is sure to alter.
func (l *list) settledStamp(dir string, now time.Time) stamp {
	// A second change within one tick of the file system's clock leaves no trace.
	const tick = 2 * time.Second
	found := l.lstat(dir)
	if found.fileType == unix.S_IFLNK {
		found = l.lstat(dir + "/.")
	}
	if found.err != nil || now.Sub(time.Unix(0, found.changed)) < tick {
		return stamp{}
	}
	return found.stamp
}
