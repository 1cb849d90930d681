package cli

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// inheritedFiles takes over the descriptors above 2 that this process was started with, such
// as make's job server or a shell's 3<file. The first file stands for descriptor 3, and
// a nil one for a number that is not among them. No other child will inherit them.
func inheritedFiles() (files []*os.File) {
	const firstExtra = 3
	entries, _ := os.ReadDir("/dev/fd") // without it there is no telling, and none is passed
	for _, entry := range entries {
		fd, err := strconv.Atoi(entry.Name())
		if err != nil || fd < firstExtra {
			continue
		}
		// All that this process has opened itself is closed on exec.
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if err != nil || flags&unix.FD_CLOEXEC != 0 {
			continue
		}
		unix.CloseOnExec(fd)
		for len(files) <= fd-firstExtra {
			files = append(files, nil)
		}
		files[fd-firstExtra] = os.NewFile(uintptr(fd), "descriptor "+entry.Name())
	}
	return files
}
