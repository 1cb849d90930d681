package remote

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/loomtools"
	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/lifetime"
	"example.com/loomtools/internal/web/attach"
	"example.com/loomtools/tool"
)

// DefaultRetryFor is how long a client goes on trying to reach its server again.
const DefaultRetryFor = 2 * time.Minute

// Options configure a client.
type Options struct {
	// Token is the server's. If it is empty, $LOOM_SERVER_TOKEN is used. SSH needs none.
	Token string
	// TLS replaces the system's settings for an https address.
	TLS *tls.Config
	// Connect, if set, makes each connection to an http or https address. The client
	// does not try again after an error that is a *tool.Error.
	Connect func(ctx context.Context) (net.Conn, error)

	// SSH is the program for an ssh address, with any arguments. The default is ssh.
	SSH []string
	// Flags, such as --read-only, go to the loomtools that is started over SSH. They
	// are refused with an HTTP address, whose server has its own policy.
	Flags []string

	// RetryFor replaces DefaultRetryFor.
	RetryFor time.Duration
}

// Client is the tools of a workspace on another machine. It is safe for concurrent use.
//
// When a connection breaks, it connects again and picks the call up where it is: no
// call runs twice, and jobs go on. If the session itself has ended, as when the server
// was restarted, a call that was under way fails and says that its effect is unknown,
// and the next one begins a new session and says so.
type Client struct {
	base     string // the address that routes are added to
	shown    string // the address, for errors
	token    string
	name     string
	retryFor time.Duration
	http     *http.Client
	calls    *tool.Registry
	far      description
	life     *lifetime.Lifetime

	mu       sync.Mutex
	session  string
	reopened bool     // the model has yet to hear that its session was replaced
	received []string // keys whose replies the server can drop
}

// Dial opens a session on the workspace at address, which is http://host:port or
// https://host for `loomtools serve -w`, or ssh://[user@]host[:port]/dir. A dir that
// starts with /~/ lies in the home directory. options may be nil. ctx covers only the
// dialling. The caller must Close the client.
func Dial(ctx context.Context, address string, options *Options) (*Client, error) {
	o := cmp.Or(options, &Options{})
	c := &Client{name: rand.Text(), retryFor: cmp.Or(o.RetryFor, DefaultRetryFor)}
	if err := c.aimAt(address, o); err != nil {
		return nil, err
	}
	c.life = lifetime.Begin()
	c.calls = tool.NewRegistry(nil)
	c.calls.Use(c.forwarding)
	// A wrong address should be told at once, so this is not tried again.
	describe := request{method: http.MethodGet, route: "/v1/tools", once: true, read: intoJSON(&c.far)}
	if err := c.do(ctx, describe); err != nil {
		c.life.End()
		c.http.CloseIdleConnections()
		return nil, err
	}
	go func() { _ = c.life.During(context.Background(), c.keepSession) }() // it ends with Close
	return c, nil
}

func (c *Client) aimAt(address string, o *Options) error {
	const forms = "Give http://HOST:PORT, https://HOST or ssh://[USER@]HOST/DIR."
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" {
		return fault.New(fault.Invalid, "The remote address cannot be read").WithHint(forms)
	}
	c.shown = u.Redacted()
	transport := &http.Transport{
		TLSClientConfig:     o.TLS,
		TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: 16,
		IdleConnTimeout:     90 * time.Second,
		DisableCompression:  true,
		ReadBufferSize:      usualReply,
		Protocols:           new(http.Protocols),
	}
	connect := o.Connect
	switch u.Scheme {
	case "http", "https":
		if len(o.Flags) > 0 {
			return fault.New(fault.Invalid, "%s cannot be applied to a workspace over HTTP", o.Flags[0]).
				WithHint("The policy is the server's: give it to `loomtools serve` there.")
		}
		c.base = u.Scheme + "://" + u.Host + strings.TrimSuffix(u.EscapedPath(), "/")
		c.token = strings.TrimSpace(cmp.Or(o.Token, os.Getenv("LOOM_SERVER_TOKEN")))
		transport.Protocols.SetHTTP1(true)
		if connect == nil {
			transport.Proxy = http.ProxyFromEnvironment
		}
	case "ssh":
		ssh, err := attach.NewSSH(u, o.SSH, o.Flags)
		if err != nil {
			return err
		}
		c.base = "http://loomtools"
		c.token = ssh.Secret
		connect = ssh.Connect
		// All calls share one ssh, which may have asked for a password.
		transport.Protocols.SetUnencryptedHTTP2(true)
		transport.MaxConnsPerHost = 1
		transport.IdleConnTimeout = 0
		transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: 2 * keepAlive, PingTimeout: 2 * keepAlive}
	default:
		return fault.New(fault.Invalid, "%s is not an address of a workspace", c.shown).WithHint(forms)
	}
	transport.DialContext = dialer(connect)
	c.http = &http.Client{
		Transport: transport,
		// The token goes to the address that was given, and to no other.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return nil
}

// dialer uses connect if it is set, and the network if not.
func dialer(connect func(context.Context) (net.Conn, error)) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		if connect != nil {
			conn, err = connect(ctx)
		} else {
			conn, err = (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, network, address)
		}
		if err != nil {
			return nil, &dialError{err}
		}
		return conn, nil
	}
}

// keepSession keeps the session from expiring while the client is open but idle.
func (c *Client) keepSession(ctx context.Context) error {
	const shortest = 50 * time.Millisecond
	idle := time.Duration(c.far.IdleSecs * float64(time.Second))
	beat := time.NewTicker(max(idle/4, shortest))
	defer beat.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-beat.C:
			// If it fails, the next call finds out why.
			_ = c.do(ctx, request{method: http.MethodGet, route: "/v1/session", once: true})
		}
	}
}

// Close cancels the calls in flight, and ends the session with its jobs. If the
// server cannot be reached, the session ends when it has been idle long enough.
func (c *Client) Close() error {
	const patience = 10 * time.Second
	if !c.life.End() {
		return nil
	}
	defer c.http.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	end := request{method: http.MethodDelete, route: "/v1/session", once: true}
	err := c.attempt(ctx, end, c.currentSession())
	if isBroken(err) { // an idle connection may have gone stale
		err = c.attempt(ctx, end, c.currentSession())
	}
	if err == nil || errors.Is(err, errSessionGone) {
		return nil
	}
	return fault.Prefix("The session could not be ended, and is left to expire", err)
}

// Root returns the workspace's absolute path on its machine.
func (c *Client) Root() string { return c.far.Root }

// Status lists all the tools by name, those that are not on offer too.
func (c *Client) Status() (all []loomtools.Status) {
	for _, t := range c.far.Tools {
		all = append(all, loomtools.Status{Definition: t.definition(), Reason: t.Reason})
	}
	return all
}

// Definitions returns those of the tools on offer, sorted by name.
func (c *Client) Definitions() (offered []tool.Definition) {
	for _, t := range c.far.Tools {
		if t.Reason == "" {
			offered = append(offered, t.definition())
		}
	}
	return offered
}

// Lookup returns a tool that is on offer. Invoking it makes an ordinary call.
func (c *Client) Lookup(name string) (tool.Tool, bool) {
	i := slices.IndexFunc(c.far.Tools, func(t describedTool) bool { return t.Name == name && t.Reason == "" })
	if i < 0 {
		return nil, false
	}
	return &farTool{c, c.far.Tools[i]}, true
}

type farTool struct {
	client    *Client
	described describedTool
}

func (t *farTool) Definition() tool.Definition { return t.described.definition() }

func (t *farTool) OutputSchema() json.RawMessage { return t.described.OutputSchema }

func (t *farTool) Invoke(ctx context.Context, req *tool.Request) (*tool.Result, error) {
	call := tool.Call{ID: req.Call.ID, Name: t.described.Name, Arguments: req.Arguments}
	outcome := t.client.Execute(tool.WithProgress(ctx, req.Report), call)
	if !outcome.OK() {
		return nil, outcome.Err
	}
	return &tool.Result{Value: outcome.Result, Text: outcome.Text, Images: outcome.Images}, nil
}
