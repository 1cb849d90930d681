package attach

import (
	"fmt"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/confine/box"
)

// firstExtra is the first descriptor after stderr.
const firstExtra = 3

// Inherited takes over the descriptors above 2 that this process was started with, such
// as make's job server or a shell's 3<file. The first file stands for descriptor 3, and
// a nil one for a number that is not among them. No other child will inherit them.
func Inherited() (files []*os.File) {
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

// WithholdDirectories takes the directories out of a command's further descriptors, and
// says so. Paths that start from one would not see the mounts that hide files.
func WithholdDirectories(command *box.Command) (notes []string) {
	command.Extra = slices.Clone(command.Extra)
	for i, f := range command.Extra {
		if info, err := f.Stat(); err == nil && info.IsDir() {
			command.Extra[i] = nil
			notes = append(notes, fmt.Sprintf("Descriptor %d is a directory, and was not passed on.", firstExtra+i))
		}
	}
	return notes
}

func closeAll(files []*os.File) {
	for _, f := range files {
		if f != nil {
			f.Close()
		}
	}
}
