// Package proxy is the loomtools HTTP server. It searches the web and asks the
// oracle for its clients, so that the keys stay in one place. It can also serve a
// workspace, over MCP and for package remote.
//
// Its routes are in docs/server.md. The search routes keep no state but a cache,
// so any number of replicas can run side by side.
package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/time/rate"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/web/oracle"
	"example.com/loomtools/internal/web/service"
	"example.com/loomtools/search"
)

// DefaultRateLimit is how many requests a second the /proxy routes take.
const DefaultRateLimit = 50

// Options configure a server.
type Options struct {
	// Env holds LOOM_SERVER_TOKEN and the providers' settings. nil means os.Environ.
	Env []string
	// Providers are tried after those that Env configures, each with a route.
	Providers []search.Provider
	// RateLimit replaces DefaultRateLimit; a negative one is none. Bursts of five
	// seconds' worth, and at least 20, are allowed.
	RateLimit float64
	// MCP is served at /mcp. It needs a token.
	MCP http.Handler
	// Workspace, a *remote.Server, is served below /v1/. It needs a token.
	Workspace http.Handler
	// TLS, if set, makes Serve speak HTTPS.
	TLS *tls.Config
	// Logger gets a record of each request, without its query. nil logs nothing.
	Logger *slog.Logger
}

// Server is an http.Handler with all the routes.
type Server struct {
	token   string
	tls     *tls.Config
	logger  *slog.Logger
	limiter *rate.Limiter
	metrics *metrics
	routes  map[string]route
}

type route struct {
	method  string // "" for any
	limited bool
	handler http.Handler
}

// New returns a server. options may be nil.
func New(options *Options) (*Server, error) {
	o := *cmp.Or(options, &Options{})
	o.Env = hostpath.OrEnviron(o.Env)
	perSecond := cmp.Or(o.RateLimit, DefaultRateLimit)
	s := &Server{
		token:   service.Setting(o.Env, "LOOM_SERVER_TOKEN"),
		logger:  cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
		metrics: newMetrics(),
		tls:     o.TLS,
	}
	if perSecond > 0 {
		s.limiter = rate.NewLimiter(rate.Limit(perSecond), int(min(max(20, 5*perSecond), 1e9)))
	}
	providers := append(search.Providers(o.Env), o.Providers...)
	client := search.NewClient(providers...)
	s.routes = map[string]route{
		"/healthz":      {http.MethodGet, false, http.HandlerFunc(health)},
		"/health":       {http.MethodGet, false, http.HandlerFunc(health)},
		"/metrics":      {http.MethodGet, false, s.metrics.handler()},
		"/proxy/cse":    {http.MethodPost, true, s.searching(client)},
		"/proxy/oracle": {http.MethodPost, true, s.asking(oracle.Direct(o.Env))},
	}
	names := service.SearchProviders()
	for _, p := range providers {
		names = append(names, p.Name())
	}
	for _, name := range names {
		if _, taken := s.routes["/proxy/"+name]; !taken {
			s.routes["/proxy/"+name] = route{http.MethodPost, true, s.searching(client.Only(name))}
		}
	}
	runsCommands := o.MCP != nil || o.Workspace != nil
	if runsCommands && s.token == "" {
		return nil, fault.Spell(fault.New(fault.Denied, "A workspace runs commands, so it needs a token").
			WithHint("Set LOOM_SERVER_TOKEN, or leave out -w."))
	}
	if o.MCP != nil {
		s.routes["/mcp"] = route{handler: underAnyHost(o.MCP)}
	}
	if o.Workspace != nil {
		s.routes[workspacePrefix] = route{handler: o.Workspace}
	}
	return s, nil
}

const workspacePrefix = "/v1/"

// underAnyHost lets a reverse proxy on this machine pass its own Host on. The MCP SDK
// refuses that on loopback, against DNS rebinding. Only a browser can be misled so, and
// its requests, which have an Origin, are still refused.
func underAnyHost(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Origin") == "" {
			r = r.WithContext(context.WithValue(r.Context(), http.LocalAddrContextKey, nil))
		}
		next.ServeHTTP(w, r)
	})
}

// Serve answers on the listener until ctx ends, and then gives the requests in
// flight 30 s to finish. Without a token it refuses a listener that is not on
// loopback.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	const maxConnections, drain = 4096, 30 * time.Second
	if address, ok := listener.Addr().(*net.TCPAddr); ok && s.token == "" && !address.IP.IsLoopback() {
		listener.Close()
		err := fault.New(fault.Denied, "Without a token the server listens on loopback only, not on %s", address)
		return fault.Spell(err.WithHint("Set LOOM_SERVER_TOKEN."))
	}
	server := &http.Server{
		Handler:           s,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      oracle.Timeout + 2*time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.logger.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	limited := netutil.LimitListener(listener, maxConnections)
	if s.tls != nil {
		limited = tls.NewListener(limited, s.tls)
	}
	go func() { failed <- server.Serve(limited) }()
	s.logger.Info("listening", "address", listener.Addr().String())
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drain)
	defer cancel()
	if err := server.Shutdown(draining); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	s.logger.Warn("requests were still in flight, and are cut off")
	return server.Close()
}
