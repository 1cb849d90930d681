package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"

	"github.com/spf13/cobra"

	"example.com/loomtools"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/web/attach"
	"example.com/loomtools/proxy"
	"example.com/loomtools/remote"
)

func (a *app) serve() *cobra.Command {
	var attached bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve web search and the oracle over HTTP, and a workspace with -w",
		Long: "Serve /proxy/cse and the other routes, so that the providers' keys stay on this machine.\n" +
			"With -w and LOOM_SERVER_TOKEN, also serve that workspace: at /v1/ for --remote, and at /mcp.",
		Example: `  BRAVE_API_KEY=… loomtools serve
  LOOM_SERVER_TOKEN=… loomtools serve --listen :8080 -w ~/project --tls-cert cert.pem --tls-key key.pem`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case a.idleTimeout <= 0:
				return usagef("--idle-timeout must be more than 0")
			case attached:
				return a.serveAttached(cmd.Context())
			case a.workspace == "":
				return a.listenAndServe(cmd.Context(), &proxy.Options{})
			}
			return a.withTools(func(tools *loomtools.Toolset) error {
				clients := a.remoteServer(tools.Root())
				err := a.listenAndServe(cmd.Context(), &proxy.Options{MCP: a.mcpServer(tools).Handler(), Workspace: clients})
				return cmp.Or(err, clients.Close())
			})
		},
	}
	cmd.Flags().BoolVar(&attached, "attach", false, "serve one client on stdin and stdout, as --remote ssh:// asks")
	cmd.Flags().Lookup("attach").Hidden = true
	return cmd
}

func (a *app) remoteServer(root string) *remote.Server {
	open := func() (*loomtools.Toolset, error) { return loomtools.Open(root, &a.options) }
	return remote.NewServer(open, &remote.ServerOptions{IdleTimeout: a.idleTimeout})
}

// serveAttached is the far side of --remote ssh://.
func (a *app) serveAttached(ctx context.Context) error {
	// The relay opens the workspace too, since only it can tell the client what is wrong.
	var root string
	err := a.withTools(func(tools *loomtools.Toolset) error {
		root = tools.Root()
		return nil
	})
	if err != nil {
		return err
	}
	if !attach.IsServer() {
		return attach.Relay(ctx, hostpath.Env(os.Environ()).StateDir(), a.stdin, a.stdout)
	}
	clients := a.remoteServer(root)
	return cmp.Or(attach.Serve(ctx, clients, a.idleTimeout), clients.Close())
}

func (a *app) listenAndServe(ctx context.Context, options *proxy.Options) (err error) {
	if a.rateLimit < 0 {
		return usagef("--rate-limit is negative")
	}
	options.RateLimit = cmp.Or(a.rateLimit, -1)
	options.Logger = a.options.Logger
	options.TLS, err = a.tlsConfig()
	if err != nil {
		return err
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
		scheme := "http"
		if options.TLS != nil {
			scheme = "https"
		}
		fmt.Fprintf(a.stderr, "Listening on %s://%s\n", scheme, listener.Addr())
	}
	return server.Serve(ctx, listener)
}

func (a *app) tlsConfig() (config *tls.Config, err error) {
	if (a.tlsCert == "") != (a.tlsKey == "") {
		return nil, usagef("--tls-cert and --tls-key go together")
	}
	if a.tlsCert != "" {
		env := hostpath.Env(os.Environ())
		pair, err := tls.LoadX509KeyPair(env.Expand(a.tlsCert), env.Expand(a.tlsKey))
		if err != nil {
			return nil, usagef("--tls-cert and --tls-key must name a matching pair of PEM files: %w", err)
		}
		config = &tls.Config{Certificates: []tls.Certificate{pair}}
	}
	return config, nil
}
