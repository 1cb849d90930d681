package supervisor

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/writes"
)

// knownOpenFlags are those that open heeds. It ignores others, where openat2 fails.
const knownOpenFlags = unix.O_ACCMODE | unix.O_APPEND | unix.O_ASYNC | unix.O_CLOEXEC | unix.O_CREAT | unix.O_DIRECT |
	unix.O_EXCL | unix.O_NOATIME | unix.O_NOCTTY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_SYNC | unix.O_TMPFILE | unix.O_TRUNC

// maxWaitingOpens bounds the opens of one command that wait for a reader or a lease.
const maxWaitingOpens = 256

// open opens a file, and hands it to the command.
func (s *Supervisor) open(c *call, r *request, mode, lacking uint32) answer {
	isPipe := r.At.kind == unix.S_IFIFO
	if isPipe && r.flags&unix.O_ACCMODE == unix.O_RDONLY { // which Landlock allows
		return proceed
	}
	err := s.openFor(c, r, mode, lacking, s.interrupted)
	if r.mustWait(err) && len(s.waitingOpens) < cap(s.waitingOpens) {
		s.waitingOpens <- struct{}{}
		waiter := *r // only this copy has to be on the heap
		s.pending.Go(func() {
			s.retryOpen(c, &waiter, mode, lacking, err)
			<-s.waitingOpens
		})
		return later
	}
	if err != nil {
		return failure(err)
	}
	return later
}

// mustWait reports whether an open has failed only because the supervisor's did not block.
func (r *request) mustWait(err error) bool {
	blocks := r.flags&unix.O_NONBLOCK == 0
	lacksReader := r.At.kind == unix.S_IFIFO && errors.Is(err, unix.ENXIO)
	return blocks && r.At.Path != "" && (errors.Is(err, unix.EWOULDBLOCK) || lacksReader)
}

// retryOpen polls, since an open that blocked could not be given up when the command ends.
func (s *Supervisor) retryOpen(c *call, r *request, mode, lacking uint32, err error) {
	for pause := 1; r.mustWait(err) && s.sleep(pause) && s.waiting(c); pause = min(2*pause, 20) {
		err = s.openFor(c, r, mode, lacking, interruptedCalls{})
	}
	if err != nil {
		s.reply(c, failure(err))
	}
}

// sleep waits for some milliseconds. It reports false once the supervisor is closed.
func (s *Supervisor) sleep(milliseconds int) bool {
	stop := []unix.PollFd{{Fd: int32(s.stop), Events: unix.POLLIN}}
	_, _ = unix.Poll(stop, milliseconds) // a signal only shortens it
	return stop[0].Revents == 0
}

// openFor opens the file and answers the call, unless it returns an error.
func (s *Supervisor) openFor(c *call, r *request, mode, lacking uint32, interrupted interruptedCalls) error {
	syscall.ForkLock.RLock() // a child's copy of the descriptor would keep the file from being run
	defer syscall.ForkLock.RUnlock()
	fd, err := s.openFile(r.At, r.flags&knownOpenFlags, mode)
	if err != nil {
		return err
	}
	if lacking != 0 {
		addMode(fd, lacking)
	}
	// So would the supervisor's own, if the command got ahead of its closing. A new file that
	// cannot be run can take the quicker way, since a chmod would wait for the supervisor.
	const executable = 0o111
	isQuick := !r.At.Exists && mode&executable == 0
	if isQuick && s.giveAsAnswer(c, fd, int(r.flags)) == nil {
		unix.Close(fd)
		return nil
	}
	number, err := s.give(c, fd, -1, int(r.flags))
	unix.Close(fd)
	outcome := answer{value: int64(number)}
	if err != nil {
		outcome = failure(err)
	}
	if !s.reply(c, outcome) {
		interrupted.note(c, answer{})
	}
	return nil
}

// openFile opens a regular file or a pipe, and never waits.
func (s *Supervisor) openFile(place Place, flags uint64, mode uint32) (fd int, err error) {
	if isDevice(place.kind) {
		return -1, unix.EACCES
	}
	if openOp(flags) == writes.Create && place.Path != "" { // what is new is a regular file, and has no lease
		return s.openExactly(place.Path+place.slash, flags, mode)
	}
	const atOnce = unix.O_NONBLOCK | unix.O_NOCTTY
	if place.Path == "" {
		fd, err = s.reopen(place, int(flags|atOnce))
	} else {
		fd, err = s.openExactly(place.Path+place.slash, flags|atOnce, mode)
	}
	if err != nil {
		return -1, err
	}
	err = checkOrdinary(fd)
	if err == nil && flags&unix.O_NONBLOCK == 0 {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_SETFL, int(flags))
	}
	if err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

func isDevice(kind uint32) bool { return kind == unix.S_IFCHR || kind == unix.S_IFBLK }

// checkOrdinary refuses the files for which it matters who has opened them, since
// the supervisor has rights that commands lack.
func checkOrdinary(fd int) error {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return err
	}
	if isDevice(st.Mode & unix.S_IFMT) {
		return unix.EACCES
	}
	if hostpath.IsOnDisk(&st) {
		return nil
	}
	var fs unix.Statfs_t
	if err := unix.Fstatfs(fd, &fs); err != nil {
		return err
	}
	switch fs.Type {
	case unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.CGROUP_SUPER_MAGIC, unix.CGROUP2_SUPER_MAGIC,
		unix.DEBUGFS_MAGIC, unix.TRACEFS_MAGIC, unix.SECURITYFS_MAGIC:
		return unix.EACCES
	}
	return nil
}

// reopen opens a deleted file again, as a write to /dev/stdout may.
func (s *Supervisor) reopen(place Place, flags int) (int, error) {
	handle, err := openNameless(place)
	if err != nil {
		return -1, err
	}
	defer unix.Close(handle)
	if !s.wasDelegated(ownDescriptor(handle)) { // the command may have exchanged its descriptor
		return -1, unix.EACCES
	}
	return unix.Open(ownDescriptor(handle), flags|unix.O_CLOEXEC, 0)
}

// wasDelegated reports whether the deleted file behind a link in /proc lay in a
// delegated directory.
func (s *Supervisor) wasDelegated(descriptor string) bool {
	former, err := os.Readlink(descriptor)
	return err == nil && s.judge.Delegates(former)
}
