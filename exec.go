package loomtools

import (
	"context"
	"os"
	"syscall"

	"example.com/loomtools/internal/builtin"
	"example.com/loomtools/internal/confine/box"
	"example.com/loomtools/internal/confine/grants"
)

// Program is something for [Toolset.Exec] to run.
type Program struct {
	// Args holds the program, which is looked up in PATH, and its arguments.
	Args []string
	// Dir lies in the workspace, and is its root if empty.
	Dir string
	// A nil file is /dev/null.
	Stdin, Stdout, Stderr *os.File
	// ExtraFiles become the program's descriptors 3, 4 and so on, and a nil one is closed.
	// A directory is left out, with a note, since it would lead past the sandbox's mounts.
	ExtraFiles []*os.File
	// Attach puts the program in this process's place: it gets the signals that are
	// sent to this process and, if Stdin and Stdout are this process's terminal, its
	// size and job control. Suspending the program then suspends this process too.
	// ExtraFiles are closed here once the program has them, so that it can end a pipe.
	Attach bool
}

// Exit says how a program ended.
type Exit struct {
	// Code is -1 if a signal ended it.
	Code   int
	Signal syscall.Signal
	// Notes say what the sandbox refused it, and what the history could not keep.
	Notes []string
}

// Exec runs any program under the sandbox, the grants and the history, with no time
// limit. What it changes is recorded as one entry for each burst: a new one begins
// after two seconds without a change. When the program exits or ctx ends, all that
// it started is ended.
//
// It is for a person, so it passes no middleware. The audit file gets its line. If
// the program is not found, the error's kind is not_found, and if it cannot be run, denied.
func (t *Toolset) Exec(ctx context.Context, p Program) (exit Exit, err error) {
	err = t.audited(ctx, "exec", map[string]any{"args": p.Args}, func(ctx context.Context) error {
		t.engines.Grants.Poll()
		ctx = grants.WithProgram(ctx, p.Args)
		command := box.Command{Args: p.Args, Dir: p.Dir, Stdin: p.Stdin, Stdout: p.Stdout, Stderr: p.Stderr, Extra: p.ExtraFiles}
		ended, err := builtin.Exec(ctx, &t.engines, command, p.Attach)
		exit = Exit(ended)
		return err
	})
	return exit, err
}
