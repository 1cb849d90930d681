package jobs

import "golang.org/x/sys/unix"

func widenPipe(fd, size int) {
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, size) // it is only for speed
}
