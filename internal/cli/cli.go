package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/outlet"
	"example.com/loomtools/internal/base/words"
)

// The exit codes.
const (
	exitFailure = 1
	exitUsage   = 2
)

// app is the state of one invocation.
type app struct {
	settings
	stdin          io.Reader
	stdout, stderr io.Writer
	// running is set once the usage has been found right.
	running bool
}

// usageError is a mistake in the command line or the configuration.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// errReported is a failure that has been described already.
var errReported = errors.New("reported")

// Main runs a command line, and returns the exit code.
func Main(args []string) int {
	ctx, stop := untilSignalled()
	defer stop()
	// A closed stdout is then an error, and the workspace is closed properly.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	paceCollector()
	a := &app{stdin: os.Stdin, stdout: untilSignal(ctx, os.Stdout), stderr: untilSignal(ctx, os.Stderr)}
	root := a.command()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	return a.fail(cmd.CommandPath(), err)
}

// untilSignal keeps a pipe that nobody reads from holding the process up after a signal.
func untilSignal(ctx context.Context, f *os.File) io.Writer {
	if isTerminal(f) {
		return f
	}
	return outlet.New(f, ctx.Done())
}

// untilSignalled returns a context that the first signal cancels. A second signal
// ends the process.
func untilSignalled() (context.Context, context.CancelFunc) {
	heeded := slices.DeleteFunc([]os.Signal{os.Interrupt, syscall.SIGHUP}, signal.Ignored) // as under nohup
	ctx, stop := signal.NotifyContext(context.Background(), append(heeded, syscall.SIGTERM)...)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// fail describes the error of a command, and returns its exit code.
func (a *app) fail(command string, err error) int {
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if errors.Is(err, errReported) || errors.Is(err, syscall.EPIPE) {
		return exitFailure
	}
	if !a.running {
		fmt.Fprintf(a.stderr, "Error: %s\nRun '%s --help' for usage.\n", usageText(err), command)
		return exitUsage
	}
	fmt.Fprintln(a.stderr, "Error:", fault.Text(err))
	if _, isUsage := errors.AsType[usageError](err); isUsage {
		return exitUsage
	}
	return exitFailure
}

// usageText keeps the words of the command line from acting, and leaves the lines of cobra's suggestions.
func usageText(err error) string {
	const suggesting = "\n\nDid you mean this?\n"
	if text := err.Error(); strings.HasPrefix(text, "unknown command ") && strings.Contains(text, suggesting) {
		return text // cobra has quoted the command
	}
	return words.OneLine(err.Error())
}
