package supervisor

import (
	"encoding/binary"
	"errors"
	"strconv"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/confine/writes"
)

// changeFile answers a call that may change a file.
func (s *Supervisor) changeFile(c *call) answer {
	change, err := s.decode(c, fileCalls()[c.number])
	if errors.Is(err, errUnreadable) && !s.isRunner(c) {
		if verdict := s.judge.Unheard(); verdict.Errno != 0 {
			return failure(verdict.Errno)
		}
	}
	// After any other error, the call is going to fail in the same way.
	if err != nil || change.Op == 0 {
		return proceed
	}
	verdict := s.judge.Change(change)
	switch {
	case verdict.Errno != 0:
		return failure(verdict.Errno)
	case verdict.Vet == nil && !verdict.Chmod:
		return proceed
	case !s.waiting(c):
		return failure(unix.EPERM)
	case verdict.Chmod:
		return failure(chmod(change.At.Path, *change.Mode))
	}
	return failure(s.replaceVetted(change.At.Path, change.To.Path, verdict.Vet))
}

// isRunner reports whether the runner itself made a call, as it does to open a terminal.
func (s *Supervisor) isRunner(c *call) bool {
	ids := c.field("status", "NStgid")
	return len(ids) > 0 && ids[len(ids)-1] == strconv.Itoa(s.config.RunnerPID)
}

// decode returns the change that a call asks for. Its Op is 0 if there is none.
func (s *Supervisor) decode(c *call, described fileCall) (change Change, err error) {
	how := lookup{follow: described.follows}
	change.Op = described.op
	change.By = writes.Call{Thread: c.thread, Number: c.number}
	flags := c.args[described.flags]
	switch described.kind {
	case noFlags:
	case openHow:
		var raw [unix.SizeofOpenHow]byte
		if err := c.read(flags, raw[:]); err != nil {
			return change, whyUnread(err)
		}
		flags = binary.NativeEndian.Uint64(raw[:])
		how.inRoot = binary.NativeEndian.Uint64(raw[16:])&unix.RESOLVE_IN_ROOT != 0
		fallthrough
	case openFlags:
		change.Op = openOp(flags)
		how.follow = change.Op == writes.Write && flags&unix.O_NOFOLLOW == 0
	case atFlags:
		how.follow = how.follow && flags&unix.AT_SYMLINK_NOFOLLOW == 0 || flags&unix.AT_SYMLINK_FOLLOW != 0
		how.mayBeEmpty = flags&unix.AT_EMPTY_PATH != 0
	case renameFlags:
		change.Op = renameOp(flags)
	}
	if change.Op == 0 {
		return change, nil
	}
	if described.mode != 0 {
		change.Mode = new(uint32(c.args[described.mode]) &^ unix.S_IFMT)
	}
	change.At, err = s.locate(c, described.at, how)
	if err == nil && described.to != (operand{}) {
		change.To, err = s.locate(c, described.to, lookup{})
	}
	return change, err
}

func openOp(flags uint64) writes.Op {
	const mustBeNew = unix.O_CREAT | unix.O_EXCL
	switch {
	case flags&WritingFlags == 0, flags&unix.O_PATH != 0:
		return 0
	case flags&unix.O_TMPFILE == unix.O_TMPFILE: // it is heard if it is given a name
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
