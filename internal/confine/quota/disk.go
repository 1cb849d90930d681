package quota

import (
	"os"

	"golang.org/x/sys/unix"
)

// DiskUsage returns the space that a file or a tree takes, following no links. A
// file with several names counts once, and none counts less than a block, since
// empty files use up a disk too.
func DiskUsage(path string) int64 {
	counter := diskCounter{linked: make(map[uint64]bool)}
	counter.add(unix.AT_FDCWD, path, 0)
	return counter.total
}

type diskCounter struct {
	total  int64
	linked map[uint64]bool
}

func spaceOf(st *unix.Stat_t) int64 {
	const sector, block = 512, 4096
	return max(st.Blocks*sector, block)
}

func (c *diskCounter) add(parent int, name string, depth int) {
	const deepest = 256 // each level holds a descriptor
	var st unix.Stat_t
	if unix.Fstatat(parent, name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return
	}
	isDir := st.Mode&unix.S_IFMT == unix.S_IFDIR
	if !isDir && st.Nlink > 1 {
		if c.linked[st.Ino] {
			return
		}
		c.linked[st.Ino] = true
	}
	c.total += spaceOf(&st)
	if !isDir || depth == deepest {
		return
	}
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	for {
		names, err := dir.Readdirnames(1024)
		for _, name := range names {
			c.add(fd, name, depth+1)
		}
		if err != nil {
			return
		}
	}
}
