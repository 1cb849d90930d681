// Package fetch gets web pages from the places that are allowed, as text.
package fetch

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/netrule"
	"example.com/loomtools/internal/base/upstream"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/call/budget"
	"example.com/loomtools/internal/web/service"
)

const (
	// MaxPage is the size of the largest page, after decompression.
	MaxPage      = 10 << 20
	timeout      = 30 * time.Second
	maxRedirects = 10
	maxURL       = 64 << 10
)

// Page is a fetched page.
type Page struct {
	URL        string // after redirects
	Redirected bool
	Status     int
	Content
}

// Content is what a page says.
type Content struct {
	Title, Text string
	// Plain means that an HTML page was too much to convert, and has lost its links and layout.
	Plain bool
}

// Fetcher is safe for concurrent use.
type Fetcher struct {
	rules     func() netrule.Rules
	transport *upstream.Transport
	found     *lru.Cache[string, struct{}]
	recent    *lru.Cache[string, *Page]
}

// New returns a fetcher for the hosts that the rules allow.
func New(rules func() netrule.Rules, upstream *upstream.Upstream) *Fetcher {
	f := &Fetcher{rules: rules, transport: upstream.Transport(rules, &http.Transport{
		ForceAttemptHTTP2:      true,
		DisableKeepAlives:      true,
		MaxResponseHeaderBytes: 256 << 10,
	})}
	f.found, _ = lru.New[string, struct{}](10_000) // these fail only on a bad size
	f.recent, _ = lru.New[string, *Page](2)
	return f
}

// Allow lets a URL that a search returned be fetched.
func (f *Fetcher) Allow(address string) {
	if u, err := url.Parse(address); err == nil {
		f.found.Add(identity(u), struct{}{})
	}
}

func identity(u *url.URL) string {
	return u.Scheme + "://" + u.User.String() + "@" + strings.ToLower(u.Host) + u.RequestURI()
}

// check allows a listed host, a search result, or a redirect within a result's site.
func (f *Fetcher) check(u, first *url.URL) error {
	site := func(u *url.URL) string { return strings.TrimPrefix(strings.ToLower(u.Host), "www.") }
	if u.Scheme != "http" && u.Scheme != "https" {
		return fault.New(fault.Denied, "Only http and https URLs are fetched, not %s", words.Shorten(u.Redacted(), 200))
	}
	if f.found.Contains(identity(u)) || f.found.Contains(identity(first)) && site(u) == site(first) {
		return nil
	}
	return f.rules().Check(netrule.Address(u))
}

// Fetch gets a page. If continued, the copy that was last fetched will do, so
// that offsets into it stay true.
func (f *Fetcher) Fetch(ctx context.Context, address string, continued bool) (*Page, error) {
	if len(address) > maxURL {
		return nil, fault.New(fault.TooLarge, "url is longer than %s", words.Size(maxURL))
	}
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Scheme == "" || u.Host == "" && strings.HasPrefix(u.Scheme, "http") {
		return nil, fault.New(fault.Invalid, "url is not a whole URL: %s", words.Shorten(address, 200)).
			WithHint("Start it with https://.")
	}
	if page, ok := f.recent.Get(identity(u)); ok && continued {
		return page, nil
	}
	inTime, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	page, err := f.get(inTime, u)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	denied, isDenied := errors.AsType[*netrule.Denied](err)
	_, classified := errors.AsType[*fault.Error](err)
	switch {
	case err == nil:
		f.recent.Add(identity(u), page)
		return page, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case isDenied:
		return nil, fault.New(fault.Denied, "Not fetched: %w", denied).
			WithHint("Ask the user, or fetch a URL exactly as web_search gave it.")
	case classified:
		return nil, err
	case inTime.Err() != nil:
		return nil, fault.New(fault.Timeout, "%s was not read within %v", u.Host, timeout).
			WithHint("Try again later, or another page.")
	}
	return nil, fault.New(fault.Unavailable, "Cannot fetch from %s: %w", u.Host, err).
		WithHint("Try again later, or another page.")
}

func (f *Fetcher) get(ctx context.Context, u *url.URL) (*Page, error) {
	if err := f.check(u, u); err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), http.NoBody)
	if err != nil {
		return nil, err
	}
	req.Header.Set("User-Agent", service.UserAgent)
	req.Header.Set("Accept", "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5")
	client := http.Client{Transport: f.transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects {
			return errors.New("too many redirects")
		}
		return f.check(next.URL, u)
	}}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	tooLarge := fault.New(fault.TooLarge, "The page is larger than %s", words.Size(MaxPage)).
		WithHint("Look for a smaller one.")
	if resp.ContentLength > MaxPage {
		return nil, tooLarge
	}
	const copies = 4 // as read, as UTF-8, and twice as it comes back converted
	body, giveBack, err := budget.Results.ReadAll(ctx, resp.Body, resp.ContentLength, MaxPage+1, copies)
	defer giveBack()
	if err != nil {
		return nil, err
	}
	if len(body) > MaxPage {
		return nil, tooLarge
	}
	final := resp.Request.URL
	page := &Page{URL: final.Redacted(), Redirected: identity(final) != identity(u), Status: resp.StatusCode}
	page.Content, err = convert(ctx, body, resp.Header.Get("Content-Type"), final)
	return page, err
}
