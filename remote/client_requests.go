package remote

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/tool"
)

const maxReply = 512 << 20

var errReplyTooLarge = fault.New(fault.TooLarge, "The reply is larger than %s", words.Size(maxReply)).
	WithHint("Ask for less at a time.")

// request is what the client sends, perhaps several times.
type request struct {
	method, route string
	query         url.Values
	// key is set if the request changes something.
	key  string
	body []byte
	// upload is a body that can be sent only once.
	upload io.Reader
	// read takes the body of a good reply.
	read func(io.Reader) error
	// lines asks for the reply as JSON Lines.
	lines bool
	// once means that it is not tried again after a broken connection.
	once bool
}

// brokenError is a failure of the connection, after which the server may or may not
// have got the request.
type brokenError struct {
	error
	// answered means that the server had begun to reply.
	answered bool
}

// dialError is a failure to connect, after which the server has got nothing.
type dialError struct{ error }

func (e *dialError) Unwrap() error { return e.error }

func isBroken(err error) bool {
	_, broken := errors.AsType[*brokenError](err)
	return broken
}

func (e *brokenError) Unwrap() error { return e.error }

func intoJSON(value any) func(io.Reader) error {
	return func(body io.Reader) error {
		data, err := io.ReadAll(io.LimitReader(body, maxReply+1))
		if err != nil {
			return err
		}
		if len(data) > maxReply {
			return errReplyTooLarge
		}
		if err := json.Unmarshal(data, value); err != nil {
			return fault.New(fault.Serialization, "The reply does not come from loomtools: %w", err)
		}
		return nil
	}
}

// do sends a request until it has an answer, or the server has been out of reach for too long.
func (c *Client) do(ctx context.Context, r request) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval = 5 * time.Millisecond
	pauses.MaxInterval = 2 * time.Second
	var brokenSince time.Time
	// A key is known only to the session that got it, so its repeats must go there.
	session := c.currentSession()
	mayHaveRun := false
	for {
		start := time.Now()
		err := c.attempt(ctx, r, session)
		if errors.Is(err, errSessionGone) && session != "" {
			if mayHaveRun || r.upload != nil {
				return c.unknownEffect(errSessionGone.Message)
			}
			session, err = c.reopen(ctx, session)
			if err == nil {
				continue
			}
		} else if _, unsent := errors.AsType[*dialError](err); r.key != "" && !unsent {
			mayHaveRun = true
		}
		broken, retryable := errors.AsType[*brokenError](err)
		switch {
		case ctx.Err() != nil && err != nil:
			return ctx.Err()
		case !retryable:
			return err
		case brokenSince.IsZero(), broken.answered && time.Since(start) > keepAlive: // it worked for a while
			brokenSince = time.Now()
			pauses.Reset()
		}
		if r.once || time.Since(brokenSince) > c.retryFor {
			return c.unreachable(broken, mayHaveRun)
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
		}
	}
}

func (c *Client) unreachable(broken *brokenError, mayHaveRun bool) error {
	cause := broken.error
	if inner, ok := errors.AsType[*url.Error](cause); ok {
		cause = inner.Err // the outer one only repeats the address
	}
	if mayHaveRun {
		return c.unknownEffect(fmt.Sprintf("The connection to %s is lost (%v)", c.shown, cause))
	}
	return fault.New(fault.Unavailable, "Cannot reach %s: %w", c.shown, cause).
		WithHint("Check the address, and that loomtools runs there.")
}

func (c *Client) unknownEffect(cause string) error {
	return fault.New(fault.Unavailable, "%s, so this call may or may not have taken effect", cause).
		WithHint("Check what it did before you repeat it.")
}

// attempt sends a request once.
func (c *Client) attempt(ctx context.Context, r request, session string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	req, err := c.newRequest(ctx, r, session)
	if err != nil {
		return err
	}
	// Only a stream is sure to speak while the server works.
	heard := func() {}
	if r.method == http.MethodPost {
		watchdog := time.AfterFunc(silence+uploadTime(r.body), func() { cancel(errSilent) })
		defer watchdog.Stop()
		heard = func() { watchdog.Reset(silence) }
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return classify(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		return c.refusal(resp)
	}
	if session == "" {
		c.adopt(resp.Header.Get(sessionHeader))
	}
	if r.read == nil {
		return nil
	}
	return r.read(&replyReader{resp.Body, heard})
}

var errSilent = errors.New("the server has gone silent")

// uploadTime allows for a slow line.
func uploadTime(body []byte) time.Duration {
	const bytesASecond = 100 << 10
	return time.Duration(len(body)/bytesASecond) * time.Second
}

func (c *Client) newRequest(ctx context.Context, r request, session string) (*http.Request, error) {
	address := c.base + r.route
	if len(r.query) > 0 {
		address += "?" + r.query.Encode()
	}
	body := r.upload
	if r.body != nil {
		body = bytes.NewReader(r.body)
	}
	req, err := http.NewRequestWithContext(ctx, r.method, address, body)
	if err != nil {
		return nil, err
	}
	// The transport must not repeat a request by itself: we could not tell that it may have run.
	req.GetBody = nil
	set := func(name, value string) {
		if value != "" {
			req.Header.Set(name, value)
		}
	}
	set("Authorization", "Bearer "+c.token)
	set(clientHeader, c.name)
	set(sessionHeader, session)
	set(keyHeader, r.key)
	set(receivedHeader, c.takeReceived())
	if r.method == http.MethodPost {
		set("Content-Type", jsonType)
	}
	if r.upload != nil {
		set("Content-Type", tarType)
	}
	if r.lines {
		set("Accept", linesType)
	}
	return req, nil
}

// classify tells a failure that may pass from one that will not.
func classify(err error) error {
	if final, ok := errors.AsType[*tool.Error](err); ok {
		return final
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fault.New(fault.Denied, "The server's certificate is not trusted: %w", untrusted.Err).
			WithHint("If it is your own, name its file in SSL_CERT_FILE.")
	}
	return &brokenError{error: err}
}

func (c *Client) refusal(resp *http.Response) error {
	const longest = 64 << 10
	var f failure
	err := json.NewDecoder(io.LimitReader(resp.Body, longest)).Decode(&f)
	fromLoomtools := err == nil && f.Message != ""
	switch status := resp.StatusCode; {
	case status == http.StatusGone && fromLoomtools:
		return errSessionGone
	case f.Kind != "" && fromLoomtools:
		return f.err()
	case status == http.StatusUnauthorized:
		return fault.New(fault.Denied, "%s refused the token", c.shown).
			WithHint("Set LOOM_SERVER_TOKEN to the server's.")
	case status == http.StatusNotFound:
		return fault.New(fault.Unavailable, "%s serves no workspace", c.shown).
			WithHint("Start it with `loomtools serve -w DIR`, in this version or a later one.")
	case status == http.StatusBadRequest && !fromLoomtools && resp.TLS == nil:
		return fault.New(fault.Unavailable, "%s answered %s", c.shown, resp.Status).
			WithHint("If the server speaks TLS, its address begins with https://.")
	case status >= http.StatusBadGateway, status == http.StatusTooManyRequests:
		return &brokenError{error: errors.New(resp.Status)} // a proxy in between, whose server may come back
	}
	return fault.New(fault.Unavailable, "%s answered %s", c.shown, cmp.Or(f.Message, resp.Status))
}

// replyReader marks its errors as the connection's, and tells the watchdog of each read.
type replyReader struct {
	body  io.Reader
	heard func()
}

func (r *replyReader) Read(p []byte) (int, error) {
	n, err := r.body.Read(p)
	r.heard()
	if err != nil && !errors.Is(err, io.EOF) {
		err = &brokenError{error: err, answered: true}
	}
	return n, err
}

func (c *Client) currentSession() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.session
}

func (c *Client) adopt(session string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reopened = c.reopened || c.session != "" && c.session != session
	c.session = session
}

// reopen replaces a session that has ended, unless another request has done so.
func (c *Client) reopen(ctx context.Context, ended string) (string, error) {
	var err error
	if c.currentSession() == ended {
		err = c.attempt(ctx, request{method: http.MethodGet, route: "/v1/session"}, "")
	}
	return c.currentSession(), err
}

func (c *Client) takeReopened() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	reopened := c.reopened
	c.reopened = false
	return reopened
}

func (c *Client) noteReceived(key string) {
	const most = 256 // the server drops the others when it needs the room
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.received) < most {
		c.received = append(c.received, key)
	}
}

func (c *Client) takeReceived() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	keys := strings.Join(c.received, " ")
	c.received = c.received[:0]
	return keys
}
