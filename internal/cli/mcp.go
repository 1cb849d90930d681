package cli

import (
	"github.com/spf13/cobra"

	"example.com/loomtools/mcpserver"
	"example.com/loomtools/remote"
)

func (a *app) mcp() *cobra.Command {
	return &cobra.Command{
		Use:     "mcp",
		Short:   "Serve the tools over MCP, on stdin and stdout",
		Example: `  claude mcp add loomtools -- loomtools mcp -w ~/project`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withWorkspace(cmd.Context(), func(tools remote.Tools) error {
				return a.mcpServer(tools).Serve(cmd.Context(), a.stdin, a.stdout)
			})
		},
	}
}

func (a *app) mcpServer(tools remote.Tools) *mcpserver.Server {
	options := &mcpserver.Options{Structured: a.structured}
	if a.logLevel.value == "debug" {
		options.Logger = a.options.Logger
	}
	return mcpserver.New(tools, options)
}
