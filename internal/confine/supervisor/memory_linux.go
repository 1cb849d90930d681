package supervisor

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// hasVMRead is false where a container's filter refuses process_vm_readv as such.
var hasVMRead = sync.OnceValue(func() bool {
	_, err := unix.ProcessVMReadv(os.Getpid(), nil, nil, 0)
	return err == nil
})

// read fills a buffer from the calling process's memory.
func (c *call) read(address uint64, into []byte) error {
	if len(into) == 0 {
		return nil
	}
	if !hasVMRead() {
		return c.readThroughProc(address, into)
	}
	local := []unix.Iovec{{Base: &into[0]}}
	local[0].SetLen(len(into))
	remote := []unix.RemoteIovec{{Base: uintptr(address), Len: len(into)}}
	n, err := unix.ProcessVMReadv(int(c.thread), local, remote, 0)
	if err == nil && n < len(into) {
		return unix.EFAULT
	}
	return err
}

// readThroughProc takes the same right, and two more system calls.
func (c *call) readThroughProc(address uint64, into []byte) error {
	fd, err := unix.Open(c.proc("mem"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	n, err := unix.Pread(fd, into, int64(address))
	if errors.Is(err, unix.EIO) || err == nil && n < len(into) {
		return unix.EFAULT
	}
	return err
}

// write stores bytes in the calling process's memory.
func (c *call) write(address uint64, data []byte) error {
	local := []unix.Iovec{{Base: &data[0]}}
	local[0].SetLen(len(data))
	_, err := unix.ProcessVMWritev(int(c.thread), local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(data)}}, 0)
	return err
}
