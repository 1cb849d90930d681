package supervisor

import (
	"golang.org/x/sys/unix"
)

// maxHeldLinks bounds the links of one thread that are held open.
const maxHeldLinks = 16

// threadLinks reads the links in /proc that say what a thread has open. Finding one
// costs more than reading it, so it holds those of a thread that keeps calling. A link
// stands for a descriptor's number, and so tells what is open under that number now.
type threadLinks struct {
	thread uint32
	held   map[int]int // handles, by the thread's descriptor
}

// read reads where a descriptor leads, or for AT_FDCWD the working directory.
func (l *threadLinks) read(c *call, fd int, into []byte) (int, error) {
	if l.thread != c.thread {
		l.close()
		l.thread = c.thread
	} else if handle, ok := l.hold(c, fd); ok {
		if n, err := unix.Readlinkat(handle, "", into); err == nil {
			return n, nil
		}
		l.close() // it may be that of an ended thread with the same id
	}
	return unix.Readlink(c.directory(fd), into)
}

func (l *threadLinks) hold(c *call, fd int) (handle int, ok bool) {
	if handle, isHeld := l.held[fd]; isHeld {
		return handle, true
	}
	if len(l.held) == maxHeldLinks {
		return -1, false
	}
	handle, err := unix.Open(c.directory(fd), unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, false
	}
	if l.held == nil {
		l.held = make(map[int]int)
	}
	l.held[fd] = handle
	return handle, true
}

func (l *threadLinks) close() {
	for _, handle := range l.held {
		unix.Close(handle)
	}
	clear(l.held)
	l.thread = 0
}
