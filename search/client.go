package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/web/service"
)

const (
	// The budget for providers is under that for the server, so that a server's
	// own verdict reaches its client.
	budget        = 27 * time.Second
	serverBudget  = 29500 * time.Millisecond
	attemptBudget = 10 * time.Second

	restFor   = 5 * time.Minute
	cachedFor = 24 * time.Hour
	cacheSize = 2048
	// Longer queries are not cached, which bounds the cache's memory.
	maxCached = 2 << 10
	maxQuery  = 64 << 10
)

// Client asks providers in order until one answers. Transient failures are
// retried for up to 30 s, and a provider that has failed for good rests for five
// minutes. Equal queries share one request and a cache that keeps them a day.
// It is safe for concurrent use.
type Client struct {
	providers []*tracked
	*shared
}

type shared struct {
	cache   *lru.Cache[string, cached]
	flights singleflight.Group
}

type cached struct {
	response *Response
	at       time.Time
}

// tracked is a provider, and until when it must be left alone.
type tracked struct {
	Provider
	mu    sync.Mutex
	until time.Time
	why   *service.Failure
}

// NewClient returns a client of the providers.
func NewClient(providers ...Provider) *Client {
	c := &Client{shared: &shared{}}
	c.cache, _ = lru.New[string, cached](cacheSize) // fails only on a bad size
	for _, p := range providers {
		c.providers = append(c.providers, &tracked{Provider: p})
	}
	return c
}

// Only returns a client that asks just the named provider, and shares c's cache.
func (c *Client) Only(name string) *Client {
	isOther := func(p *tracked) bool { return p.Name() != name }
	return &Client{providers: slices.DeleteFunc(slices.Clone(c.providers), isOther), shared: c.shared}
}

// Search searches. The response belongs to the caller. If the providers fail, the
// error is [tool.Unavailable] to errors.Is, and wraps theirs.
func (c *Client) Search(ctx context.Context, q Query) (*Response, error) {
	response, err := c.answer(ctx, q)
	return response, fault.Spell(err)
}

func (c *Client) answer(ctx context.Context, q Query) (*Response, error) {
	q.Text = strings.TrimSpace(q.Text)
	q.MaxResults = min(cmp.Or(q.MaxResults, 5), 10)
	switch {
	case q.Text == "":
		return nil, fault.New(fault.Invalid, "query is empty")
	case q.MaxResults < 0:
		return nil, fault.New(fault.Invalid, "max_results is negative")
	case len(q.Text) > maxQuery:
		return nil, fault.New(fault.TooLarge, "query is longer than %s", words.Size(maxQuery)).
			WithHint("Use a few key words.")
	case len(c.providers) == 0:
		return nil, fault.New(fault.Unavailable, "No search provider is configured")
	}
	response, err := c.search(ctx, q)
	if err != nil && ctx.Err() == nil {
		return nil, fault.New(fault.Unavailable, "The search failed: %w", err).
			WithHint("Go on without it, or tell the user.")
	}
	if err != nil {
		return nil, err
	}
	own := *response
	own.Results = slices.Clone(own.Results)
	return &own, nil
}

func key(p *tracked, q Query) string {
	return p.Name() + " " + strconv.Itoa(q.MaxResults) + " " + q.Text
}

func (c *Client) cached(key string) *Response {
	if hit, ok := c.cache.Get(key); ok && time.Since(hit.at) < cachedFor {
		return hit.response
	}
	return nil
}

func (c *Client) search(ctx context.Context, q Query) (*Response, error) {
	for _, p := range c.providers {
		if response := c.cached(key(p, q)); response != nil {
			return response, nil
		}
	}
	total := budget
	if isServer(c.providers[0]) {
		total = serverBudget
	}
	// Each round tries every provider that is still worth it, so that one that is
	// down costs no waiting while another works.
	failures := make([]*service.Failure, len(c.providers))
	return service.Retry(ctx, total, func(ctx context.Context) (*Response, error) {
		for i, p := range c.providers {
			failedForGood := failures[i] != nil && !failures[i].Transient
			if failedForGood || ctx.Err() != nil {
				continue
			}
			response, err := c.ask(ctx, p, q)
			if err == nil {
				return response, nil
			}
			failures[i] = service.AsFailure(err)
		}
		return nil, c.combine(failures)
	})
}

func (c *Client) combine(failures []*service.Failure) *service.Failure {
	all := &service.Failure{TimedOut: true}
	var causes []string
	var errs []error
	for i, f := range failures {
		if f == nil {
			continue
		}
		errs = append(errs, f.Cause)
		causes = append(causes, c.providers[i].Name()+": "+f.Message)
		all.TimedOut = all.TimedOut && f.TimedOut
		if f.Transient && (!all.Transient || f.RetryAfter < all.RetryAfter) {
			all.Transient = true
			all.RetryAfter = f.RetryAfter
		}
	}
	all.Message = strings.Join(causes, "; ")
	all.Cause = errors.Join(errs...)
	return all
}

func (c *Client) ask(ctx context.Context, p *tracked, q Query) (*Response, error) {
	if isServer(p) { // it does all the rest itself
		return attempt(ctx, p, q)
	}
	if why := p.resting(); why != nil {
		return nil, why
	}
	key := key(p, q)
	flight := c.flights.DoChan(key, func() (any, error) {
		if response := c.cached(key); response != nil {
			return response, nil
		}
		// Others may wait for this request, so its first caller cannot cancel it.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), attemptBudget)
		defer cancel()
		response, err := attempt(ctx, p, q)
		if err != nil {
			p.note(service.AsFailure(err))
			return nil, err
		}
		if len(response.Results) > 0 && len(q.Text) <= maxCached { // none may be a provider's bad moment
			c.cache.Add(key, cached{response, time.Now()})
		}
		return response, nil
	})
	select {
	case <-ctx.Done():
		return nil, &service.Failure{Message: "no reply in time", TimedOut: true}
	case shared := <-flight:
		response, _ := shared.Val.(*Response)
		return response, shared.Err
	}
}

// attempt asks once, and tidies and bounds the answer.
func attempt(ctx context.Context, p Provider, q Query) (response *Response, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it panicked: %v", cause)
		}
	}()
	raw, err := p.Search(ctx, q)
	if err != nil {
		return nil, err
	}
	response = &Response{Query: q.Text, Provider: words.Shorten(cmp.Or(raw.Provider, p.Name()), 64), Results: []Result{}}
	response.Note = oneLine(raw.Note, 300)
	for _, r := range raw.Results {
		u, err := url.Parse(r.URL)
		if err != nil || u.Host == "" || len(r.URL) > 2048 || len(response.Results) == q.MaxResults {
			continue
		}
		response.Results = append(response.Results, Result{
			Title:       oneLine(r.Title, 300),
			URL:         r.URL,
			Snippet:     oneLine(r.Snippet, 800),
			DisplayLink: oneLine(cmp.Or(r.DisplayLink, u.Hostname()), 300),
			Rank:        len(response.Results) + 1,
		})
	}
	return response, nil
}

// oneLine returns a copy, so that the cache holds on to no more than it shows.
func oneLine(text string, limit int) string {
	isBlank := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	fields := strings.FieldsFunc(words.Head(text, 4*limit), isBlank)
	return strings.Clone(words.Shorten(strings.Join(fields, " "), limit))
}

// note rests a provider that refuses the key, or honours its Retry-After.
func (p *tracked) note(f *service.Failure) {
	p.mu.Lock()
	defer p.mu.Unlock()
	builtin, isBuiltin := p.Provider.(*adapter)
	switch {
	case f.Transient && f.RetryAfter > 0:
		p.until = time.Now().Add(min(f.RetryAfter, time.Hour))
		p.why = f
	case isBuiltin && !f.Transient && builtin.isLasting(f):
		p.until = time.Now().Add(restFor)
		p.why = f
	}
}

func (p *tracked) resting() *service.Failure {
	p.mu.Lock()
	defer p.mu.Unlock()
	left := time.Until(p.until)
	if left <= 0 {
		return nil
	}
	why := *p.why
	why.RetryAfter = left
	if !why.Transient {
		why.Message += fmt.Sprintf(" (it is not asked again for %v)", left.Round(time.Second))
	}
	return &why
}
