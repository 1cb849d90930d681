package hostpath

import (
	"crypto/sha256"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Witness remembers the paths that a result was worked out from, and tells when
// it has to be worked out again. Asking costs one system call for each path that
// exists, and one for each directory of those that do not. The zero value has seen
// nothing. It is not safe for concurrent use.
type Witness struct {
	present map[string]sighting
	// absent is keyed by the nearest directory that exists.
	absent map[string]*vacancy
}

type stamp struct {
	inode   uint64
	changed int64
}

type sighting struct {
	stamp
	contentsMatter bool
	// digest tells whether a new stamp means new contents.
	digest [sha256.Size]byte
}

// digestOf hashes the start of a file, or a directory's names and inodes.
func digestOf(path string) (digest [sha256.Size]byte) {
	const most = 8 << 20
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return digest
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	read := unix.Read
	switch err := unix.Fstat(fd, &st); {
	case err == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR:
		read = unix.ReadDirent
	case err != nil || st.Mode&unix.S_IFMT != unix.S_IFREG:
		return digest
	}
	hash := sha256.New()
	buffer := make([]byte, 8<<10)
	for total := 0; total < most; {
		n, _ := read(fd, buffer)
		if n <= 0 {
			break
		}
		hash.Write(buffer[:n])
		total += n
	}
	return [sha256.Size]byte(hash.Sum(nil))
}

type vacancy struct {
	dir   stamp
	paths []string
}

// look follows links. If a further change might leave the same time on the file,
// it returns a stamp that equals no later one.
func look(path string) (s stamp, exists bool) {
	var st unix.Stat_t
	if unix.Stat(path, &st) != nil {
		return stamp{}, false
	}
	tick := 20 * time.Millisecond
	if st.Ctim.Nsec == 0 {
		tick = 2 * time.Second // a file system that keeps whole seconds
	}
	now := time.Now()
	if now.Sub(time.Unix(st.Ctim.Unix())).Abs() < tick {
		return stamp{st.Ino, -now.UnixNano()}, true
	}
	return stamp{st.Ino, st.Ctim.Nano()}, true
}

// Contents notes a file's bytes or a directory's names. Call it before reading them.
func (w *Witness) Contents(path string) (exists bool) { return w.note(path, true) }

// Existence notes only whether something is at path, and which file that is.
func (w *Witness) Existence(path string) (exists bool) { return w.note(path, false) }

func (w *Witness) note(path string, contentsMatter bool) (exists bool) {
	if !filepath.IsAbs(path) {
		return false
	}
	if w.present == nil {
		w.present = make(map[string]sighting)
		w.absent = make(map[string]*vacancy)
	}
	if w.present[path].contentsMatter {
		return true
	}
	if s, exists := look(path); exists {
		seen := sighting{stamp: s, contentsMatter: contentsMatter}
		if contentsMatter {
			seen.digest = digestOf(path)
		}
		w.present[path] = seen
		return true
	}
	// A link that dangles comes to life by a change where it points.
	name := followDangling(path)
	for dir := filepath.Dir(name); ; dir = filepath.Dir(dir) {
		if _, exists := look(dir); exists || dir == "/" {
			if w.absent[dir] == nil {
				w.absent[dir] = &vacancy{} // with no stamp, so that the first check looks again
			}
			if v := w.absent[dir]; !slices.Contains(v.paths, name) {
				v.paths = append(v.paths, name)
			}
			return false
		}
		name = dir
	}
}

func followDangling(path string) string {
	buffer := make([]byte, unix.PathMax)
	n, err := unix.Readlink(path, buffer)
	if err != nil {
		return path
	}
	target := string(buffer[:n])
	if filepath.IsAbs(target) {
		return filepath.Clean(target)
	}
	return filepath.Join(Real(filepath.Dir(path)), target)
}

// Changed reports whether anything that was noted may be different now.
func (w *Witness) Changed() bool {
	for path, was := range w.present {
		now, exists := look(path)
		if !exists || now.inode != was.inode {
			return true
		}
		if !was.contentsMatter || now == was.stamp {
			continue
		}
		if digestOf(path) != was.digest {
			return true
		}
		was.stamp = now
		w.present[path] = was
	}
	for dir, v := range w.absent {
		now, _ := look(dir)
		if now == v.dir {
			continue
		}
		for _, path := range v.paths {
			if _, exists := look(path); exists {
				return true
			}
		}
		v.dir = now
	}
	return false
}
