// Package upstream reaches allowed hosts, through the user's own proxy if there is one.
// It is apart from netrule so that the sandbox's helpers need not initialise net/http.
package upstream

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/netrule"
)

// Upstream is the way from this machine to an allowed host: through the user's
// own proxy where HTTP_PROXY, HTTPS_PROXY and NO_PROXY say so, and else directly.
type Upstream struct {
	proxyFor func(*url.URL) (*url.URL, error)
	lookUp   netrule.Resolver
}

// New reads the proxy settings of an environment.
func New(env hostpath.Env) *Upstream {
	get := func(name string) string {
		return strings.TrimSpace(cmp.Or(env.Get(name), env.Get(strings.ToLower(name))))
	}
	config := httpproxy.Config{HTTPProxy: get("HTTP_PROXY"), HTTPSProxy: get("HTTPS_PROXY"), NoProxy: get("NO_PROXY")}
	return &Upstream{proxyFor: config.ProxyFunc(), lookUp: net.DefaultResolver.LookupNetIP}
}

// Tunnel connects to address, whose host the caller has checked, as Dial does.
func (u *Upstream) Tunnel(ctx context.Context, rules netrule.Rules, address string) (net.Conn, error) {
	target := &url.URL{Scheme: "https", Host: address}
	if target.Port() == "80" {
		target.Scheme = "http"
	}
	via, err := u.route(ctx, rules, target)
	if err != nil {
		return nil, err
	}
	if via == nil {
		return rules.Dial(ctx, "tcp", address)
	}
	ctx, cancel := context.WithTimeout(ctx, 2*netrule.DialTimeout)
	defer cancel()
	conn, err := dialThrough(ctx, via, address)
	if err != nil {
		return nil, &ProxyError{Proxy: via.Host, Target: address, Err: err}
	}
	return conn, nil
}

// Transport sends requests whose hosts the caller has checked.
type Transport struct {
	upstream        *Upstream
	rules           func() netrule.Rules
	direct, proxied *http.Transport
}

// Transport returns one that has the settings of template, and asks for the rules
// at each connection.
func (u *Upstream) Transport(rules func() netrule.Rules, template *http.Transport) *Transport {
	t := &Transport{upstream: u, rules: rules, direct: template.Clone(), proxied: template.Clone()}
	t.direct.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		return rules().Dial(ctx, network, address)
	}
	t.proxied.DialContext = (&net.Dialer{Timeout: netrule.DialTimeout}).DialContext
	t.proxied.Proxy = func(r *http.Request) (*url.URL, error) { return u.proxyFor(r.URL) }
	return t
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	via, err := t.upstream.route(r.Context(), t.rules(), r.URL)
	if err != nil {
		if r.Body != nil {
			r.Body.Close()
		}
		return nil, err
	}
	if via == nil {
		return t.direct.RoundTrip(r)
	}
	response, err := t.proxied.RoundTrip(r)
	if err == nil && response.StatusCode == http.StatusProxyAuthRequired {
		// Passed on, it would look like a demand of the sandbox's own proxy.
		response.Body.Close()
		err = refusal(response)
	}
	if err != nil {
		return nil, &ProxyError{Proxy: via.Host, Target: netrule.Address(r.URL), Err: err}
	}
	return response, nil
}

// CloseIdleConnections closes those that are kept for later requests.
func (t *Transport) CloseIdleConnections() {
	t.direct.CloseIdleConnections()
	t.proxied.CloseIdleConnections()
}

// route returns the proxy to use, or nil.
func (u *Upstream) route(ctx context.Context, rules netrule.Rules, target *url.URL) (*url.URL, error) {
	via, err := u.proxyFor(target)
	if via == nil || err != nil {
		return nil, err
	}
	if err := rules.CheckProxied(ctx, netrule.Address(target), u.lookUp); err != nil {
		return nil, err
	}
	return via, nil
}

// ProxyError is a failure of the user's proxy. It holds no password.
type ProxyError struct {
	// Proxy and Target are each a HOST:PORT.
	Proxy, Target string
	Err           error
}

func (e *ProxyError) Error() string {
	return fmt.Sprintf("%s was not reached through the user's proxy %s: %v", e.Target, e.Proxy, e.Err)
}

func (e *ProxyError) Unwrap() error { return e.Err }

// Proxies returns the hosts of those that are set, for HTTP and for HTTPS.
func (u *Upstream) Proxies() (hosts []string) {
	for _, scheme := range []string{"http", "https"} {
		if via, _ := u.proxyFor(&url.URL{Scheme: scheme, Host: "any.invalid"}); via != nil {
			hosts = append(hosts, via.Host)
		}
	}
	return slices.Compact(hosts)
}

func refusal(response *http.Response) error {
	text := fmt.Sprintf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	if response.StatusCode == http.StatusProxyAuthRequired {
		text += "; the user can put a name and a password in its URL"
	}
	return errors.New(text)
}

func dialThrough(ctx context.Context, via *url.URL, address string) (net.Conn, error) {
	var dialer proxy.ContextDialer = &net.Dialer{}
	switch via.Scheme {
	case "http":
	case "https":
		dialer = &tls.Dialer{}
	default:
		socks, err := proxy.FromURL(via, proxy.Direct)
		if err != nil {
			return nil, err
		}
		return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", address)
	}
	conn, err := dialer.DialContext(ctx, "tcp", netrule.Address(via))
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	err = connect(conn, via.User, address)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// connect asks an HTTP proxy for a tunnel.
func connect(conn net.Conn, user *url.Userinfo, address string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		login := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		request.Header.Set("Proxy-Authorization", "Basic "+login)
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	const longestHeader = 64 << 10
	header := bufio.NewReader(io.LimitReader(byteByByte{conn}, longestHeader))
	response, err := http.ReadResponse(header, request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return err
	}
	if response.StatusCode/100 != 2 {
		return refusal(response)
	}
	return nil
}

// byteByByte keeps a buffer from reading past the proxy's answer, and so from
// swallowing the greeting of a server that speaks first.
type byteByByte struct{ io.Reader }

func (r byteByByte) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), 1)]) }
