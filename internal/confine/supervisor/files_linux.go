package supervisor

import (
	"encoding/binary"
	"errors"
	"strconv"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/confine/writes"
)

// request is a call that changes a file, with its arguments read.
type request struct {
	Change
	act   act
	flags uint64
	// value is the mode of a new file, or the length for a truncation.
	value uint64
}

// isNameless reports whether it opens a new file with no name, in the directory At.
func (r *request) isNameless() bool {
	return r.act == opens && r.flags&(unix.O_TMPFILE|unix.O_PATH) == unix.O_TMPFILE
}

// changeFile answers a call that may change a file.
func (s *Supervisor) changeFile(c *call) answer {
	described := fileCalls()[c.number]
	if described.op != writes.Remove { // it may need their room
		s.removed.free()
	}
	earlier, isRepeat := s.interrupted.take(c)
	if isRepeat && described.act != opens {
		if !s.reply(c, earlier) {
			s.interrupted.note(c, earlier)
		}
		return later
	}
	r := new(request)
	err := s.decode(c, described, r)
	if isRepeat && r.Op == writes.Create { // the file is its own
		r.Op = writes.Write
		r.flags &^= unix.O_EXCL
	}
	switch {
	case errors.Is(err, errUnreadable):
		if !s.isRunner(c) {
			s.judge.Unheard()
		}
		return proceed
	case errors.Is(err, unix.ENOENT) && (s.judge.Delegates(r.At.Path) || s.judge.Delegates(r.To.Path)):
		return failure(err) // were the directory made in the meantime, Landlock would refuse the call
	case err != nil: // the call is going to fail in the same way
		return proceed
	case r.isNameless() && s.judge.Delegates(r.At.Path), // it is heard if it is given a name
		r.Op == writes.Write && r.At.Path == "" && s.wasDelegated(r.At.descriptor):
		return s.perform(c, r)
	case r.Op == 0:
		return proceed
	}
	verdict := s.judge.Change(r.Change)
	switch {
	case verdict.Errno != 0:
		return failure(verdict.Errno)
	case verdict.Perform:
		return s.perform(c, r)
	case verdict.Vet == nil && !verdict.Chmod:
		return proceed
	case !s.pin(c):
		return failure(unix.EPERM)
	case verdict.Chmod:
		return failure(chmod(r.At.Path, *r.Mode))
	}
	return failure(s.replaceVetted(r.At.Path, r.To.Path, verdict.Vet))
}

// isRunner reports whether the runner itself made a call, as it does to open a terminal.
func (s *Supervisor) isRunner(c *call) bool {
	ids := c.field("status", "NStgid")
	return len(ids) > 0 && ids[len(ids)-1] == strconv.Itoa(s.config.RunnerPID)
}

// decode reads what a call asks for. The request's Op is 0 if no named file changes.
func (s *Supervisor) decode(c *call, described fileCall, r *request) (err error) {
	how := lookup{follow: described.follows}
	r.By = writes.Call{Thread: c.thread, Number: c.number}
	r.Op = described.op
	r.act = described.act
	r.value = c.args[described.at.path+1]
	if described.kind != noFlags {
		r.flags = c.args[described.flags]
	}
	switch described.kind {
	case noFlags:
		if r.act == opens { // creat
			r.flags = unix.O_CREAT | unix.O_WRONLY | unix.O_TRUNC
		}
	case openHow:
		var raw [unix.SizeofOpenHow]byte
		if err := c.read(r.flags, raw[:]); err != nil {
			return whyUnread(err)
		}
		r.flags = binary.NativeEndian.Uint64(raw[:])
		r.value = binary.NativeEndian.Uint64(raw[8:])
		how.resolve = binary.NativeEndian.Uint64(raw[16:])
	case openFlags:
		r.value = c.args[described.flags+1]
	case atFlags:
		how.follow = how.follow && r.flags&unix.AT_SYMLINK_NOFOLLOW == 0 || r.flags&unix.AT_SYMLINK_FOLLOW != 0
		how.mayBeEmpty = r.flags&unix.AT_EMPTY_PATH != 0
	case renameFlags:
		r.Op = renameOp(r.flags)
	case unlinkFlags:
	}
	if r.act == opens {
		r.Op = openOp(r.flags)
		how.follow = r.Op != writes.Create && r.flags&unix.O_NOFOLLOW == 0
	}
	if r.Op == 0 && !r.isNameless() {
		return nil
	}
	if described.mode != 0 {
		r.Mode = new(uint32(c.args[described.mode]) &^ unix.S_IFMT)
	}
	r.At, err = s.locate(c, described.at, how)
	if err == nil && described.to != (operand{}) {
		r.To, err = s.locate(c, described.to, lookup{})
	}
	return err
}

func openOp(flags uint64) writes.Op {
	const mustBeNew = unix.O_CREAT | unix.O_EXCL
	switch {
	case flags&WritingFlags == 0, flags&unix.O_PATH != 0:
		return 0
	case flags&unix.O_TMPFILE == unix.O_TMPFILE:
		return 0
	case flags&mustBeNew == mustBeNew:
		return writes.Create
	}
	return writes.Write
}

func renameOp(flags uint64) writes.Op {
	switch {
	case flags&unix.RENAME_EXCHANGE != 0:
		return writes.Exchange
	case flags&unix.RENAME_NOREPLACE != 0:
		return writes.RenameNew
	}
	return writes.Rename
}
