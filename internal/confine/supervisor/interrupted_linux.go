package supervisor

import (
	"errors"
	"math"
	"sync"

	"golang.org/x/sys/unix"
)

// A thread that a signal interrupts makes its call again. A call that the supervisor
// has already carried out must not then be carried out, or fail, a second time.

// landlockABI stands in for the kernel's version, which vendors number as they like.
var landlockABI = sync.OnceValue(func() int {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(abi)
})

// pin is waiting, and makes sure that no signal will cost the thread its answer. From
// Linux 5.19 a thread stops heeding signals once it has seen that its call was taken,
// but older kernels than 7.0 may drop an answer that comes before it has looked. An
// offer of a descriptor, which it must refuse, makes it look.
func (s *Supervisor) pin(c *call) bool {
	const keepsAnswersSince = 8
	if landlockABI() >= keepsAnswersSince {
		return s.waiting(c)
	}
	_, err := s.give(c, s.stop, math.MaxInt32, 0)
	return !errors.Is(err, unix.ESRCH) && s.waiting(c)
}

// interruptedCalls holds, for each thread, a call that was carried out but could not
// be answered. Before Linux 5.19 any signal does that.
type interruptedCalls map[uint32]interruptedCall

type interruptedCall struct {
	number  uint32
	args    [6]uint64
	outcome answer
}

func (calls interruptedCalls) note(c *call, outcome answer) {
	const most = 1024 // threads that were killed never come back
	if len(calls) == most {
		clear(calls)
	}
	calls[c.thread] = interruptedCall{c.number, c.args, outcome}
}

func (calls interruptedCalls) take(c *call) (outcome answer, isRepeat bool) {
	earlier, found := calls[c.thread]
	delete(calls, c.thread)
	return earlier.outcome, found && earlier.number == c.number && earlier.args == c.args
}
