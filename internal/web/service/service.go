// Package service calls JSON services over HTTP: with bounds on time and size,
// with retries, and without letting a key into an error.
package service

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/net/http/httpguts"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/internal/base/secret"
	"example.com/loomtools/internal/base/words"
)

// Failure is a request that did not succeed. Its message holds no key.
type Failure struct {
	Message string
	Status  int // 0 if there was no reply
	// Reason is what the service itself gave as the cause of its refusal.
	Reason string
	// Transient failures are worth another try, after at least RetryAfter.
	Transient  bool
	RetryAfter time.Duration
	TimedOut   bool
	// Cause is set only for the errors of users' own providers.
	Cause error
}

func (f *Failure) Unwrap() error { return f.Cause }

func (f *Failure) Error() string { return f.Message }

// AsFailure returns err as a Failure. Any other error is a permanent one.
func AsFailure(err error) *Failure {
	if f, ok := errors.AsType[*Failure](err); ok {
		return f
	}
	return &Failure{Message: err.Error(), TimedOut: errors.Is(err, context.DeadlineExceeded), Cause: err}
}

// Endpoint is a service, and how to be let in.
type Endpoint struct {
	URL    string
	Header map[string]string
	// Secrets are kept out of all that comes back.
	Secrets []string
	// IsServer means that it is a loomtools server, whose 500 is not transient.
	IsServer bool
}

// Server returns a route of the loomtools server, or nil if none is configured.
func Server(env hostpath.Env, route string) *Endpoint {
	base, token := Setting(env, "LOOM_SERVER_URL"), Setting(env, "LOOM_SERVER_TOKEN")
	if base == "" {
		return nil
	}
	return &Endpoint{URL: Join(base, route), Header: Bearer(token), Secrets: []string{token}, IsServer: true}
}

// SearchProviders names the built-in ones. Each has a route on the server.
func SearchProviders() []string { return []string{"google", "serper", "brave", "searxng"} }

// Join puts a route after a base URL, which may have a query or the route already.
func Join(base, route string) string {
	path, query, hasQuery := strings.Cut(base, "?")
	path = strings.TrimSuffix(strings.TrimRight(path, "/"), route) + route
	if hasQuery {
		path += "?" + query
	}
	return path
}

// Setting returns a variable less the spaces or the CR of a pasted value.
func Setting(env hostpath.Env, name string) string { return strings.TrimSpace(env.Get(name)) }

// Bearer returns the header for a token, or none for no token.
func Bearer(token string) map[string]string {
	if token == "" {
		return nil
	}
	return map[string]string{"Authorization": "Bearer " + token}
}

// UserAgent names loomtools to servers. SearXNG's limiter refuses Go's default.
const UserAgent = "Mozilla/5.0 (compatible; loomtools)"

const maxReply = 4 << 20

var client = sync.OnceValue(func() *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			ForceAttemptHTTP2:   true,
			MaxIdleConnsPerHost: 32,
			IdleConnTimeout:     time.Minute,
			TLSHandshakeTimeout: 10 * time.Second,
		},
		// A redirect would carry the key to wherever it points.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
})

// Call sends one request, a POST if there is a body, and decodes the reply's
// JSON object. Any error is a *Failure, or that of a cancelled ctx.
func (e *Endpoint) Call(ctx context.Context, query url.Values, body, reply any) error {
	redact := secret.Redactor(append([]string{secret.InURL(e.URL)}, e.Secrets...)...)
	req, err := e.request(ctx, query, body)
	if err != nil {
		return &Failure{Message: redact.Replace(err.Error())}
	}
	var data []byte
	resp, err := client().Do(req)
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(resp.Body, maxReply+1))
		resp.Body.Close()
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return ctx.Err()
	case err != nil && ctx.Err() != nil:
		return &Failure{Message: "no reply in time", Transient: true, TimedOut: true}
	case err != nil:
		return &Failure{Message: words.Shorten(redact.Replace(err.Error()), 300), Transient: !isPermanent(err)}
	case resp.StatusCode != http.StatusOK:
		return e.refusal(resp, data, redact)
	case len(data) > maxReply:
		return &Failure{Status: resp.StatusCode, Message: "the reply is larger than " + words.Size(maxReply)}
	}
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(unlisted(data), &fields) // anything else leaves it empty
	if fields["error"] != nil && string(fields["error"]) != "null" {
		return e.refusal(resp, data, redact)
	}
	if len(fields) == 0 || json.Unmarshal(data, reply) != nil {
		start := words.Shorten(redact.Replace(string(data)), 80)
		return &Failure{Status: resp.StatusCode, Message: fmt.Sprintf("the reply is empty or malformed: %q", start)}
	}
	return nil
}

// unlisted returns the first item if data is a list, in which Gemini sends its errors.
func unlisted(data []byte) []byte {
	var items []json.RawMessage
	if json.Unmarshal(data, &items) == nil && len(items) > 0 {
		return items[0]
	}
	return data
}

// isPermanent reports whether a failure to get any reply would only repeat: the
// host has no such name, or the two sides cannot agree on TLS.
func isPermanent(err error) bool {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return dns.IsNotFound
	}
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	op, isOp := errors.AsType[*net.OpError](err)
	isAlert := isOp && (op.Op == "remote error" || op.Op == "local error") // crypto/tls's two operations
	return badCertificate || notTLS || isAlert
}

// Redactor keeps the endpoint's keys out of an answer that it sent.
func (e *Endpoint) Redactor() *strings.Replacer {
	tooShort := func(key string) bool { return !secret.IsDistinctive(key) }
	return secret.Redactor(slices.DeleteFunc(slices.Clone(e.Secrets), tooShort)...)
}

func (e *Endpoint) request(ctx context.Context, query url.Values, body any) (*http.Request, error) {
	target, err := url.Parse(e.URL)
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, errors.New("its URL must start with http:// or https:// and a host")
	}
	merged := target.Query()
	for key, values := range query {
		merged[key] = values
	}
	target.RawQuery = merged.Encode()
	method := http.MethodGet
	var payload []byte
	if body != nil {
		method = http.MethodPost
		if payload, err = jsontext.Marshal(body); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", UserAgent)
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	for name, value := range e.Header {
		if !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("invalid header field value for %q", http.CanonicalHeaderKey(name))
		}
		req.Header.Set(name, value)
	}
	return req, nil
}

// refusal reads the error shapes of all the services that are used.
func (e *Endpoint) refusal(resp *http.Response, data []byte, redact *strings.Replacer) *Failure {
	var reply struct {
		Error     any
		Message   string
		Retryable *bool
	}
	_ = json.Unmarshal(unlisted(data), &reply) // it may be a page of HTML
	cause := reply.Message
	quotaUsedUp := false
	switch inner := reply.Error.(type) {
	case string:
		cause = inner
	case map[string]any:
		// OpenAI sends this with the status of a rate limit, but waiting does not end it.
		quotaUsedUp = inner["code"] == "insufficient_quota" || inner["type"] == "insufficient_quota"
		for _, key := range []string{"code", "message", "detail"} {
			if text, ok := inner[key].(string); ok {
				cause += " " + text
			}
		}
	}
	cause = cmp.Or(strings.Join(strings.Fields(redact.Replace(cause)), " "), http.StatusText(resp.StatusCode))
	cause = words.Shorten(cause, 600)
	forbidsRetry := reply.Retryable != nil && !*reply.Retryable
	return &Failure{
		Message:    fmt.Sprintf("HTTP %d: %s", resp.StatusCode, cause),
		Status:     resp.StatusCode,
		Reason:     cause,
		Transient:  e.isTransient(resp.StatusCode) && !forbidsRetry && !quotaUsedUp,
		RetryAfter: parseRetryAfter(resp.Header.Get("Retry-After")),
	}
}

func (e *Endpoint) isTransient(status int) bool {
	switch status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return status >= 500 && status != http.StatusNotImplemented && !e.IsServer
}

func parseRetryAfter(value string) time.Duration {
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, 1e6) * float64(time.Second))
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}

// Retry calls try until it succeeds, fails for good, or the next wait would not
// fit the budget. The waits grow exponentially, with jitter.
func Retry[T any](ctx context.Context, budget time.Duration, try func(context.Context) (T, error)) (T, error) {
	const tries = 5
	inTime, cancel := context.WithTimeout(ctx, budget)
	defer cancel()
	waits := backoff.NewExponentialBackOff()
	waits.InitialInterval = 250 * time.Millisecond
	waits.Multiplier = 2
	waits.RandomizationFactor = 0.3
	var last *Failure
	result, err := backoff.Retry(inTime, func() (T, error) {
		result, err := try(inTime)
		if err == nil {
			return result, nil
		}
		last = AsFailure(err)
		switch {
		case !last.Transient:
			return result, backoff.Permanent(err)
		case last.RetryAfter > 0:
			return result, &backoff.RetryAfterError{Duration: last.RetryAfter}
		}
		return result, err
	}, backoff.WithBackOff(waits), backoff.WithMaxTries(tries), backoff.WithMaxElapsedTime(budget))
	switch {
	case err == nil:
		return result, nil
	case ctx.Err() != nil:
		return result, ctx.Err()
	case last.Transient && last.RetryAfter >= time.Second:
		told := *last
		told.Message += fmt.Sprintf(" (it asks for a wait of %v)", last.RetryAfter.Round(time.Second))
		return result, &told
	}
	return result, last
}
