package egress

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"example.com/loomtools/internal/base/netrule"
	"example.com/loomtools/internal/base/upstream"
)

// longestAddress bounds a name that is refused, since it is quoted to the model.
const longestAddress = 253 + len("[]:65535")

// Appeal hears of a request that the rules deny, and holds it until it returns. It
// returns true if the rules have changed in its favour.
type Appeal func(*netrule.Denied) bool

// Failure hears that an allowed host was not reached, since few programs show what a proxy answers.
type Failure func(address string, err error)

// Proxy is the HTTP proxy that lets commands reach the allowed hosts. It is safe for
// concurrent use.
type Proxy struct {
	rules     func() netrule.Rules
	upstream  *upstream.Upstream
	server    *http.Server
	transport *upstream.Transport
	plain     *httputil.ReverseProxy

	mu     sync.Mutex
	active map[*passage]bool // nil once closed
}

// passage is a request or a tunnel in progress.
type passage struct {
	address string
	end     context.CancelFunc
}

// entrance is a listener whose requests have one appeal.
type entrance struct {
	net.Listener
	appeal Appeal
	failed Failure
}

type entranceKey struct{}

// NewProxy returns a proxy that asks for the rules at each request.
func NewProxy(rules func() netrule.Rules, upstream *upstream.Upstream) *Proxy {
	quiet := log.New(io.Discard, "", 0)
	p := &Proxy{rules: rules, upstream: upstream, active: make(map[*passage]bool)}
	p.transport = upstream.Transport(rules, &http.Transport{
		DisableCompression: true,
		MaxIdleConns:       32,
		IdleConnTimeout:    time.Minute,
	})
	p.plain = &httputil.ReverseProxy{
		// The query would otherwise lose what Go cannot parse.
		Rewrite:       func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport:     appealing{p.transport},
		FlushInterval: -1,
		ErrorHandler:  fail,
		ErrorLog:      quiet,
	}
	p.server = &http.Server{
		Handler:           http.HandlerFunc(p.handle),
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       time.Minute,
		ErrorLog:          quiet,
		BaseContext: func(l net.Listener) context.Context {
			return context.WithValue(context.Background(), entranceKey{}, l)
		},
	}
	return p
}

// Serve serves one more listener, in the background.
func (p *Proxy) Serve(listener net.Listener, appeal Appeal, failed Failure) {
	limited := netutil.LimitListener(listener, maxConnections)
	go p.server.Serve(&entrance{limited, appeal, failed}) //nolint:errcheck // it ends when closed
}

// Recheck ends the requests and tunnels to hosts that the rules no longer allow.
func (p *Proxy) Recheck() {
	rules := p.rules()
	p.transport.CloseIdleConnections()
	p.mu.Lock()
	defer p.mu.Unlock()
	for open := range p.active {
		if rules.Check(open.address) != nil {
			open.end()
		}
	}
}

// Close closes the listeners and every connection.
func (p *Proxy) Close() error {
	p.mu.Lock()
	for open := range p.active {
		open.end()
	}
	p.active = nil
	p.mu.Unlock()
	defer p.transport.CloseIdleConnections()
	return p.server.Close()
}

func (p *Proxy) enter(open *passage) (leave func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.active == nil {
		open.end()
	} else {
		p.active[open] = true
	}
	return func() {
		open.end()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.active, open)
	}
}

// withAppeals tries something again for as long as its refusals are lifted. A name and
// the private address that it leads to are two.
func withAppeals(ctx context.Context, try func() error) error {
	const mostAppeals = 3
	appeal := ctx.Value(entranceKey{}).(*entrance).appeal
	for appeals := 0; ; appeals++ {
		err := try()
		denied, isDenied := errors.AsType[*netrule.Denied](err)
		if !isDenied || appeals == mostAppeals || !appeal(denied) {
			return err
		}
	}
}

func (p *Proxy) handle(w http.ResponseWriter, r *http.Request) {
	address := netrule.Address(r.URL)
	if r.URL.Host == "" || len(address) > longestAddress {
		http.Error(w, "loomtools sandbox: this is a proxy, and the request names no valid host", http.StatusBadRequest)
		return
	}
	if err := withAppeals(r.Context(), func() error { return p.rules().Check(address) }); err != nil {
		fail(w, r, err)
		return
	}
	ctx := r.Context()
	if r.Method == http.MethodConnect {
		ctx = context.WithoutCancel(ctx) // a tunnel outlasts the end of what its client sends
	}
	ctx, end := context.WithCancel(ctx)
	leave := p.enter(&passage{address, end})
	defer leave()
	if err := p.rules().Check(address); err != nil { // revoked before Recheck could see it
		fail(w, r, err)
	} else if r.Method == http.MethodConnect {
		p.tunnel(ctx, w, r, address)
	} else {
		p.plain.ServeHTTP(w, r.WithContext(ctx))
	}
}

func (p *Proxy) tunnel(ctx context.Context, w http.ResponseWriter, r *http.Request, address string) {
	var to net.Conn
	err := withAppeals(ctx, func() (err error) {
		to, err = p.upstream.Tunnel(r.Context(), p.rules(), address)
		return err
	})
	if err != nil {
		fail(w, r, err)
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
}

// appealing is a transport that appeals against the refusal of an address. That comes
// when it is dialled, before any of the request's body has been read.
type appealing struct{ http.RoundTripper }

func (a appealing) RoundTrip(r *http.Request) (response *http.Response, err error) {
	if r.Body != nil {
		r = r.Clone(r.Context())
		r.Body = io.NopCloser(r.Body) // the server closes it
	}
	err = withAppeals(r.Context(), func() (err error) {
		response, err = a.RoundTripper.RoundTrip(r) //nolint:bodyclose // it is returned
		return err
	})
	return response, err
}

func fail(w http.ResponseWriter, r *http.Request, err error) {
	if denied, ok := errors.AsType[*netrule.Denied](err); ok {
		http.Error(w, "loomtools sandbox: "+denied.Error(), http.StatusForbidden)
		return
	}
	if r.Context().Err() == nil {
		r.Context().Value(entranceKey{}).(*entrance).failed(netrule.Address(r.URL), err)
	}
	http.Error(w, "loomtools sandbox: "+err.Error(), http.StatusBadGateway)
}
