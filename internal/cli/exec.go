package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"example.com/loomtools"
	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
)

// The exit codes of exec when the program did not run, as env(1) has them.
const (
	exitNotRun    = 125
	exitCannotRun = 126
	exitNotFound  = 127
	// exitSignalled plus its number stands for a signal, as in a shell.
	exitSignalled = 128
)

// exitCode is the exit code of a command that has said all there is to say.
type exitCode int

func (c exitCode) Error() string { return "exit code " + strconv.Itoa(int(c)) }

func (a *app) exec() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec [flags] -- PROGRAM [ARGS…]",
		Short: "Run any program under the sandbox and the history",
		Long: "Run a script, an MCP server or a whole agent under the sandbox and the history.\n" +
			"Its open files, terminal, signals and exit code pass through. 'loomtools undo'\n" +
			"takes back its last burst of changes.",
		Example: `  loomtools exec -- make install
  loomtools exec --allow-net example.com --pass-env MY_TOKEN -- bash`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			inherited := inheritedFiles()
			var exit loomtools.Exit
			err := a.withTools(func(tools *loomtools.Toolset) (err error) {
				if err := cmd.Context().Err(); err != nil {
					return err
				}
				// From here on, signals are the program's to answer.
				exit, err = tools.Exec(context.WithoutCancel(cmd.Context()), a.program(tools, args, inherited))
				return err
			})
			for _, note := range exit.Notes {
				fmt.Fprintln(safeWriter(a.stderr), "loomtools:", note)
			}
			return a.exitLike(exit, err)
		},
	}
	cmd.Flags().SetInterspersed(false) // the flags after the program are its own
	return cmd
}

// program starts in the current directory if that is in the workspace.
func (a *app) program(tools *loomtools.Toolset, args []string, inherited []*os.File) loomtools.Program {
	p := loomtools.Program{Args: args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, ExtraFiles: inherited, Attach: true}
	here := hostpath.Real(".")
	for _, root := range append([]string{tools.Root()}, a.options.AddDirs...) {
		if hostpath.Within(here, hostpath.Real(hostpath.Env(os.Environ()).Expand(root))) {
			p.Dir = here
		}
	}
	return p
}

func (a *app) exitLike(exit loomtools.Exit, err error) error {
	if _, isUsage := errors.AsType[usageError](err); isUsage {
		return err
	}
	if err != nil {
		fmt.Fprintln(a.stderr, "Error:", fault.Text(err))
		if fault.Is(err, fault.NotFound) {
			return exitCode(exitNotFound)
		}
		if fault.Is(err, fault.Denied) {
			return exitCode(exitCannotRun)
		}
		return exitCode(exitNotRun)
	}
	if exit.Signal == syscall.SIGINT {
		// A shell leaves its loop or its script only if the command died of Ctrl-C.
		signal.Reset(syscall.SIGINT)
		_ = syscall.Kill(os.Getpid(), syscall.SIGINT) // if it is ignored, the exit code tells
		time.Sleep(100 * time.Millisecond)
	}
	if exit.Signal != 0 {
		return exitCode(exitSignalled + int(exit.Signal))
	}
	return exitCode(exit.Code)
}
