package cli

import (
	"github.com/spf13/cobra"

	"example.com/loomtools"
	"example.com/loomtools/mcpserver"
)

func (a *app) mcp() *cobra.Command {
	return &cobra.Command{
		Use:     "mcp",
		Short:   "Serve the tools over MCP, on stdin and stdout",
		Example: `  claude mcp add loomtools -- loomtools mcp -w ~/project`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withTools(func(tools *loomtools.Toolset) error {
				return a.mcpServer(tools).Serve(cmd.Context(), a.stdin, a.stdout)
			})
		},
	}
}

func (a *app) mcpServer(tools *loomtools.Toolset) *mcpserver.Server {
	options := &mcpserver.Options{Structured: a.structured}
	if a.logLevel.value == "debug" {
		options.Logger = a.options.Logger
	}
	return mcpserver.New(tools, options)
}
