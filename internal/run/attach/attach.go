// Package attach runs a sandboxed program as if it stood in this process's place:
// with its files, its terminal and its signals.
package attach

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"example.com/loomtools/internal/confine/box"
)

// The signals that are passed on. A terminal sends the first kind to a whole process
// group, and kill(1) the second to one process.
var (
	toGroup   = []os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGHUP, syscall.SIGWINCH}
	toProgram = []os.Signal{syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2}
)

// UntilSignalled returns a context for the work before Run, which ends at a signal
// that would have ended the program.
func UntilSignalled(ctx context.Context) (context.Context, context.CancelFunc) {
	ending := slices.DeleteFunc([]os.Signal{syscall.SIGINT, syscall.SIGHUP}, signal.Ignored)
	return signal.NotifyContext(ctx, append(ending, syscall.SIGTERM)...)
}

// Run runs a command until its program exits or ctx ends, and then ends whatever is
// left of it. If its stdin and stdout are this process's terminal, it gets a terminal
// inside the sandbox that is joined to that one. Otherwise it gets the files themselves.
func Run(ctx context.Context, sandbox *box.Box, command box.Command) (*box.Process, error) {
	extra := command.Extra
	outer := findTerminal(command.Stdin, command.Stdout)
	heeded := slices.Concat(toGroup, toProgram)
	if outer == nil {
		heeded = append(heeded, syscall.SIGTSTP)
	} else if err := outer.describe(&command); err != nil {
		return nil, err
	}
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, slices.DeleteFunc(heeded, signal.Ignored)...) // as under nohup
	defer signal.Stop(signals)

	process, err := sandbox.Start(ctx, command)
	if err != nil {
		return nil, err
	}
	closeAll(extra)
	if outer != nil {
		defer outer.join(process.Terminal())()
	}
	relay(ctx, process, outer, signals)
	process.Stop()
	<-process.Done()
	return process, nil
}

func relay(ctx context.Context, process *box.Process, outer *terminal, signals <-chan os.Signal) {
	suspending := false
	for {
		select {
		case <-process.Exited():
			return
		case <-ctx.Done():
			return
		case <-process.Suspended():
			if outer != nil {
				outer.release()
				suspend(0, syscall.SIGTSTP)
				outer.take()
				process.Signal(syscall.SIGCONT, true)
			} else if suspending {
				suspend(os.Getpid(), syscall.SIGSTOP) // SIGTSTP would only come back here
				process.Signal(syscall.SIGCONT, true)
				suspending = false
			}
		case received := <-signals:
			switch {
			case received == syscall.SIGWINCH && outer != nil:
				outer.passSize()
			case received == syscall.SIGTSTP:
				// The program stops first, or it would take the keys that are meant for the shell.
				suspending = true
				process.Signal(syscall.SIGSTOP, true)
			default:
				process.Signal(received.(syscall.Signal), slices.Contains(toGroup, received))
			}
		}
	}
}

// suspend stops this process, or with pid 0 its group, and returns once it goes on.
// The kernel ignores SIGTSTP if no shell is there to continue it.
func suspend(pid int, stop syscall.Signal) {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	_ = syscall.Kill(pid, stop) // a process may always signal itself
	select {
	case <-continued:
	case <-time.After(200 * time.Millisecond):
	}
}
