package cli

import (
	"context"
	"fmt"
	"net"
	"net/http"

	"github.com/spf13/cobra"

	"example.com/loomtools"
	"example.com/loomtools/proxy"
)

func (a *app) serve() *cobra.Command {
	return &cobra.Command{
		Use:   "serve",
		Short: "Serve web search and the oracle over HTTP, and MCP with -w",
		Long:  "Serve /proxy/cse and the other routes, so that the providers' keys stay on this machine.\nWith -w and LOOM_SERVER_TOKEN, also serve that workspace's tools at /mcp.",
		Example: `  BRAVE_API_KEY=… loomtools serve
  LOOM_SERVER_TOKEN=… loomtools serve --listen :8080 -w ~/project`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.workspace == "" {
				return a.listenAndServe(cmd.Context(), nil)
			}
			return a.withTools(func(tools *loomtools.Toolset) error {
				return a.listenAndServe(cmd.Context(), a.mcpServer(tools).Handler())
			})
		},
	}
}

func (a *app) listenAndServe(ctx context.Context, mcp http.Handler) error {
	options := &proxy.Options{RateLimit: a.rateLimit, MCP: mcp, Logger: a.options.Logger}
	if a.rateLimit < 0 {
		return usagef("--rate-limit is negative")
	}
	if a.rateLimit == 0 {
		options.RateLimit = -1
	}
	server, err := proxy.New(options)
	if err != nil {
		return usageError{err}
	}
	listener, err := net.Listen("tcp", a.listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	if isTerminal(a.stderr) {
		fmt.Fprintf(a.stderr, "Listening on http://%s\n", listener.Addr())
	}
	return server.Serve(ctx, listener)
}
