package egress

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"golang.org/x/net/netutil"

	"example.com/loomtools/internal/base/netrule"
)

// longestAddress bounds a name that is refused, since it is quoted to the model.
const longestAddress = 253 + len("[]:65535")

// Proxy is the HTTP proxy that lets commands reach the allowed hosts.
type Proxy struct {
	rules     netrule.Rules
	refused   func(*netrule.Denied)
	tunnels   context.Context // ends them
	server    *http.Server
	upstream  *netrule.Upstream
	transport *netrule.Transport
	plain     *httputil.ReverseProxy
}

// ServeProxy serves a listener in the background, and tells refused of each
// request that the rules deny. ctx ends the tunnels.
func ServeProxy(
	ctx context.Context, listener net.Listener, rules netrule.Rules, upstream *netrule.Upstream, refused func(*netrule.Denied),
) *Proxy {
	quiet := log.New(io.Discard, "", 0)
	p := &Proxy{rules: rules, upstream: upstream, refused: refused, tunnels: ctx}
	p.transport = upstream.Transport(func() netrule.Rules { return rules }, &http.Transport{
		DisableCompression: true,
		MaxIdleConns:       32,
		IdleConnTimeout:    time.Minute,
	})
	p.plain = &httputil.ReverseProxy{
		// The query would otherwise lose what Go cannot parse.
		Rewrite:       func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport:     p.transport,
		FlushInterval: -1,
		ErrorHandler:  p.fail,
		ErrorLog:      quiet,
	}
	p.server = &http.Server{
		Handler:           http.HandlerFunc(p.handle),
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       time.Minute,
		ErrorLog:          quiet,
	}
	go p.server.Serve(netutil.LimitListener(listener, maxConnections)) //nolint:errcheck // it ends when closed
	return p
}

// Close closes the listener, and every connection but the tunnels.
func (p *Proxy) Close() error {
	defer p.transport.CloseIdleConnections()
	return p.server.Close()
}

func (p *Proxy) handle(w http.ResponseWriter, r *http.Request) {
	address := netrule.Address(r.URL)
	if r.URL.Host == "" || len(address) > longestAddress {
		http.Error(w, "loomtools sandbox: this is a proxy, and the request names no valid host", http.StatusBadRequest)
		return
	}
	if err := p.rules.Check(address); err != nil {
		p.fail(w, r, err)
		return
	}
	if r.Method == http.MethodConnect {
		p.tunnel(w, r, address)
	} else {
		p.plain.ServeHTTP(w, r)
	}
}

func (p *Proxy) tunnel(w http.ResponseWriter, r *http.Request, address string) {
	to, err := p.upstream.Tunnel(r.Context(), p.rules, address)
	if err != nil {
		p.fail(w, r, err)
		return
	}
	from, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		to.Close()
		return
	}
	defer from.Close()
	_, _ = io.WriteString(from, "HTTP/1.1 200 Connection established\r\n\r\n") // splice notices a dead client
	splice(p.tunnels, from, buffered, to)
}

func (p *Proxy) fail(w http.ResponseWriter, _ *http.Request, err error) {
	if denied, ok := errors.AsType[*netrule.Denied](err); ok {
		p.refused(denied)
		http.Error(w, "loomtools sandbox: "+denied.Error(), http.StatusForbidden)
		return
	}
	http.Error(w, "loomtools sandbox: "+err.Error(), http.StatusBadGateway)
}
