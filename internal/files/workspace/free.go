package workspace

import (
	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/hostpath"
)

// freeLater is called just before a file is replaced. The rename would wait until the
// old file's blocks are freed, which may take the disk as long as writing the new one.
// So the file is held until release is called, and is then freed in the background.
func (w *Workspace) freeLater(old *entry, dirFD int, name string) (release func()) {
	// A network's file system would give the held file a name of its own meanwhile.
	if old.Before.Kind != File || !hostpath.IsOnDisk(&old.stat) {
		return func() {}
	}
	fd, err := openHandle(dirFD, name)
	if err != nil {
		return func() {}
	}
	return func() { w.freeing.Go(func() { unix.Close(fd) }) }
}
