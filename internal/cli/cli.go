// Package cli is the command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/loomtools/internal/base/version"
	"example.com/loomtools/tool"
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

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// errReported is a failure that has been described already.
var errReported = errors.New("reported")

// Main runs a command line, and returns the exit code.
func Main(args []string) int {
	// The first signal cancels the work, and a second ends the process.
	heeded := slices.DeleteFunc([]os.Signal{os.Interrupt, syscall.SIGHUP}, signal.Ignored) // as under nohup
	ctx, stop := signal.NotifyContext(context.Background(), append(heeded, syscall.SIGTERM)...)
	defer stop()
	context.AfterFunc(ctx, stop)
	// A closed stdout is then an error, and the workspace is closed properly.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	paceCollector()
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	root := a.command()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	_, isUsage := errors.AsType[usageError](err)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errReported), errors.Is(err, syscall.EPIPE):
	case !a.running:
		fmt.Fprintf(a.stderr, "Error: %v\nRun '%s --help' for usage.\n", err, cmd.CommandPath())
		return exitUsage
	case isUsage:
		fmt.Fprintln(a.stderr, describe(errors.Unwrap(err)))
		return exitUsage
	default:
		fmt.Fprintln(a.stderr, describe(err))
	}
	return exitFailure
}

func (e usageError) Unwrap() error { return e.error }

func describe(err error) string {
	e := tool.AsError(err)
	return strings.TrimSpace("Error: " + e.Message + "\n" + e.Hint)
}

func (a *app) command() *cobra.Command {
	root := &cobra.Command{
		Use:   "loomtools",
		Short: "The tools of an AI coding agent: read, search, edit, run, undo, and the web",
		Example: `  loomtools mcp -w ~/project                 serve the tools to an MCP client
  loomtools call grep pattern=TODO --text    try one by hand
  loomtools doctor                           see what works on this machine`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	for _, cmd := range []*cobra.Command{a.call(), a.run(), a.mcp(), a.serve(), a.tools(), a.doctor(), a.history(), a.undo()} {
		a.addFlags(cmd)
		if cmd.Args == nil {
			cmd.Args = cobra.NoArgs
		}
		cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
			a.running = true
			if err := a.configure(cmd); err != nil {
				return usageError{err}
			}
			return nil
		}
		root.AddCommand(cmd)
	}
	root.AddCommand(&cobra.Command{Use: "version", Short: "Print the version", Args: cobra.NoArgs, Run: func(*cobra.Command, []string) {
		fmt.Fprintf(a.stdout, "loomtools %s (%s, %s/%s)\n", version.String(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	}})
	return root
}
