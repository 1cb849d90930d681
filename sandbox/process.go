package sandbox

import (
	"context"
	"os"
	"syscall"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/confine/box"
)

// Command is a program to run.
type Command struct {
	// Args holds the program, which is looked up in PATH, and its arguments.
	Args []string
	// Dir is absolute or relative to the root.
	Dir string
	// Env holds NAME=value pairs to set beside the filtered environment.
	Env []string
	// A nil file is /dev/null. The files may be closed once Start returns.
	Stdin, Stdout, Stderr *os.File
	// Terminal gives the command a new terminal instead of those files.
	Terminal bool
}

// Process is a command and everything that it starts.
type Process struct{ inner *box.Process }

// Start starts a command, setting the sandbox up first if need be. The context
// covers the start alone; Stop ends the command.
func (s *Sandbox) Start(ctx context.Context, c Command) (*Process, error) {
	inner, err := s.box().Start(ctx, box.Command{
		Args:     c.Args,
		Dir:      c.Dir,
		Env:      c.Env,
		Stdin:    c.Stdin,
		Stdout:   c.Stdout,
		Stderr:   c.Stderr,
		Terminal: c.Terminal,
	})
	if err != nil {
		return nil, fault.Spell(err)
	}
	return &Process{inner}, nil
}

// Exited is closed when the program itself has ended.
func (p *Process) Exited() <-chan struct{} { return p.inner.Exited() }

// Done is closed when everything that the program started has ended too. If it
// left nothing behind, Done is closed before Exited.
func (p *Process) Done() <-chan struct{} { return p.inner.Done() }

// Wait waits for the program itself. It returns its exit code, or -1 and the
// signal that killed it.
func (p *Process) Wait() (code int, signal syscall.Signal) { return p.inner.Wait() }

// Terminal returns the controlling side of the command's terminal, or nil. The
// caller closes it.
func (p *Process) Terminal() *os.File { return p.inner.Terminal() }

// Stop begins to end every process of the command: SIGTERM first, and SIGKILL
// 1.5 s later. Done tells when they are gone.
func (p *Process) Stop() { p.inner.Stop() }
