package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"golang.org/x/net/netutil"

	"example.com/loomtools/internal/base/netrule"
)

// serveProxy runs the HTTP proxy that lets commands reach the allowed hosts.
func (s *Sandbox) serveProxy(ctx context.Context, live *session, listener net.Listener) {
	quiet := log.New(io.Discard, "", 0)
	refuse := func(w http.ResponseWriter, _ *http.Request, err error) {
		status := http.StatusBadGateway
		if denied, ok := errors.AsType[*netrule.Denied](err); ok {
			status, err = http.StatusForbidden, denied
			s.notes.add(fmt.Sprintf("The proxy refused a connection: %v.", denied))
		}
		http.Error(w, "loomtools sandbox: "+err.Error(), status)
	}
	transport := &http.Transport{DialContext: s.rules.Dial, DisableCompression: true, MaxIdleConns: 32, IdleConnTimeout: time.Minute}
	keepQuery := func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery } // it would lose what Go cannot parse
	plain := &httputil.ReverseProxy{Rewrite: keepQuery, Transport: transport, FlushInterval: -1, ErrorHandler: refuse, ErrorLog: quiet}
	server := &http.Server{ReadHeaderTimeout: 30 * time.Second, IdleTimeout: time.Minute, ErrorLog: quiet}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		address := netrule.Address(r.URL)
		const longest = 253 + len("[]:65535") // a refused name is quoted to the model
		if r.URL.Host == "" || len(address) > longest {
			http.Error(w, "loomtools sandbox: this is a proxy, and the request names no valid host", http.StatusBadRequest)
			return
		}
		if err := s.rules.Check(address); err != nil {
			refuse(w, r, err)
			return
		}
		if r.Method != http.MethodConnect {
			plain.ServeHTTP(w, r)
			return
		}
		to, err := s.rules.Dial(r.Context(), "tcp", address)
		if err != nil {
			refuse(w, r, err)
			return
		}
		from, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			to.Close()
			return
		}
		defer from.Close()
		_, _ = io.WriteString(from, "HTTP/1.1 200 Connection established\r\n\r\n") // splice notices a dead client
		splice(ctx, from, buffered, to)
	})
	live.closers = append(live.closers, server, closerFunc(transport.CloseIdleConnections))
	go server.Serve(netutil.LimitListener(listener, maxConnections)) //nolint:errcheck // it ends when closed
}
