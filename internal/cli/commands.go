package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"example.com/loomtools/internal/base/version"
)

// commands lists those that take the settings. They are configured before they run.
func (a *app) commands() []*cobra.Command {
	return []*cobra.Command{
		a.call(),
		a.run(),
		a.mcp(),
		a.exec(),
		a.serve(),
		a.tools(),
		a.doctor(),
		a.withShortHelp(a.allow()),
		a.withShortHelp(a.revoke()),
		a.withShortHelp(a.history(), "remote"),
		a.withShortHelp(a.diff(), "remote"),
		a.withShortHelp(a.undo(), "remote"),
		a.withShortHelp(a.review(), "remote"),
	}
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
	a.defineFlags()
	for _, cmd := range a.commands() {
		a.addFlags(cmd)
		if cmd.Args == nil {
			cmd.Args = cobra.NoArgs
		}
		cmd.PreRunE = a.prepare
		root.AddCommand(cmd)
	}
	root.AddCommand(a.version())
	return root
}

func (a *app) prepare(cmd *cobra.Command, _ []string) error {
	a.running = true
	if err := a.configure(cmd); err != nil {
		return usageError{err}
	}
	return nil
}

func (a *app) version() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			fmt.Fprintf(a.stdout, "loomtools %s (%s, %s)\n", version.String(), runtime.Version(), platform)
		},
	}
}
