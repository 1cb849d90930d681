package supervisor

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// threadLinks reads the links in /proc that say what a thread has open. Finding them
// costs more than reading them, so it holds the directory of a thread that keeps calling.
type threadLinks struct {
	thread uint32
	dir    int // that thread's directory, if held
	held   bool
}

// read reads where a descriptor leads, or for AT_FDCWD the working directory.
func (l *threadLinks) read(c *call, fd int, into []byte) (int, error) {
	link := "cwd"
	if fd != unix.AT_FDCWD {
		link = "fd/" + strconv.Itoa(fd)
	}
	if l.thread != c.thread {
		l.close()
		l.thread = c.thread
	} else if !l.held {
		dir, err := unix.Open(c.proc(""), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		l.dir = dir
		l.held = err == nil
	}
	if l.held {
		if n, err := unix.Readlinkat(l.dir, link, into); err == nil {
			return n, nil
		}
		l.close() // it may be that of an ended thread with the same id
	}
	return unix.Readlink(c.proc(link), into)
}

func (l *threadLinks) close() {
	if l.held {
		unix.Close(l.dir)
	}
	*l = threadLinks{}
}
