package search

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/web/service"
)

// adapter is a built-in provider.
type adapter struct {
	name string
	service.Endpoint
	search func(context.Context, *service.Endpoint, Query) (*Response, error)
	// exhausted tells, by the provider's reason, a 429 that waiting will not end.
	exhausted func(reason string) bool
}

func mentions(phrase string) func(string) bool {
	return func(reason string) bool { return strings.Contains(reason, phrase) }
}

// Providers returns the built-in providers that an environment configures, in
// the order google, serper, brave, searxng. docs/server.md lists the variables.
// A nil env means os.Environ.
func Providers(env []string) (providers []Provider) {
	env = hostpath.OrEnviron(env)
	get := func(name string) string { return service.Setting(env, name) }
	add := func(a *adapter, key, url, header string) {
		a.URL = url
		a.Secrets = []string{key}
		if header != "" {
			a.Header = map[string]string{header: key}
		}
		providers = append(providers, a)
	}
	orLooms := func(name string) string { return cmp.Or(get(name), get("LOOM_SERVER_"+name)) }
	if key, cx := orLooms("GOOGLE_CSE_API_KEY"), orLooms("GOOGLE_CSE_CX"); key != "" && cx != "" {
		add(&adapter{name: "google", search: google(key, cx), exhausted: mentions("per day")},
			key, cmp.Or(get("GOOGLE_CSE_URL"), "https://www.googleapis.com/customsearch/v1"), "")
	}
	if key := get("SERPER_API_KEY"); key != "" {
		add(&adapter{name: "serper", search: serper},
			key, cmp.Or(get("SERPER_URL"), "https://google.serper.dev/search"), "X-API-KEY")
	}
	if key := get("BRAVE_API_KEY"); key != "" {
		add(&adapter{name: "brave", search: brave, exhausted: mentions("QUOTA_LIMITED")},
			key, cmp.Or(get("BRAVE_URL"), "https://api.search.brave.com/res/v1/web/search"), "X-Subscription-Token")
	}
	if base := get("SEARXNG_URL"); base != "" {
		always := func(string) bool { return true } // its limiter counts by the hour
		a := &adapter{name: "searxng", search: searxng, exhausted: always}
		// The limiter takes a client without these for a bot, and searx fails on the language "*".
		a.Header = map[string]string{"Accept": "application/json, text/html;q=0.1", "Accept-Language": "en"}
		add(a, "", service.Join(base, "/search"), "")
	}
	return providers
}

// FromEnv returns the client that web_search uses: of the server at
// LOOM_SERVER_URL or else of [Providers], pinned by LOOM_SEARCH_PROVIDER. It
// returns nil if none is configured. A nil env means os.Environ.
func FromEnv(env []string) (*Client, error) {
	env = hostpath.OrEnviron(env)
	pinned := strings.ToLower(service.Setting(env, "LOOM_SEARCH_PROVIDER"))
	if pinned == "cse" { // the route that picks a provider itself
		pinned = ""
	}
	if pinned != "" && !slices.Contains(service.SearchProviders(), pinned) {
		return nil, fault.Spell(fault.New(fault.Invalid, "LOOM_SEARCH_PROVIDER is %q", pinned).
			WithHint("Use one of %s, or unset it.", strings.Join(service.SearchProviders(), ", ")))
	}
	if endpoint := service.Server(env, "/proxy/"+cmp.Or(pinned, "cse")); endpoint != nil {
		return NewClient(&adapter{name: "server", Endpoint: *endpoint, search: server}), nil
	}
	providers := slices.DeleteFunc(Providers(env), func(p Provider) bool { return pinned != "" && p.Name() != pinned })
	if len(providers) == 0 {
		return nil, nil //nolint:nilnil // not being configured is no error
	}
	return NewClient(providers...), nil
}

func isServer(p *tracked) bool {
	a, ok := p.Provider.(*adapter)
	return ok && a.IsServer
}

func (a *adapter) Name() string { return a.name }

func (a *adapter) Search(ctx context.Context, q Query) (*Response, error) {
	response, err := a.search(ctx, &a.Endpoint, q)
	if err != nil {
		f := service.AsFailure(err)
		limitedWithoutEnd := f.Status == http.StatusTooManyRequests && f.RetryAfter == 0
		if limitedWithoutEnd && a.exhausted != nil && a.exhausted(f.Reason) {
			f.Transient = false
		}
		if f.Status == http.StatusForbidden && a.name == "searxng" {
			f.Message += " (add json to search.formats in its settings.yml)"
		}
		return nil, f
	}
	redact := a.Redactor()
	for i := range response.Results {
		r := &response.Results[i]
		for _, field := range []*string{&r.Title, &r.URL, &r.Snippet, &r.DisplayLink} {
			*field = redact.Replace(*field)
		}
	}
	return response, nil
}

// isLasting tells a refusal of the account from one of a single query.
func (a *adapter) isLasting(f *service.Failure) bool {
	switch f.Status {
	case http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusForbidden,
		http.StatusNotFound, http.StatusTooManyRequests:
		return true
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		reason := strings.ToLower(f.Reason)
		return slices.ContainsFunc([]string{"key", "cx", "credits", "token"}, func(word string) bool {
			return strings.Contains(reason, word)
		})
	}
	return false
}

// hit has the fields of every provider's results.
type hit struct {
	Title, Link, URL, Snippet, Description, Content, DisplayLink string
}

func respond(hits []hit, clean func(string) string) *Response {
	response := &Response{}
	for _, h := range hits[:min(len(hits), 50)] {
		response.Results = append(response.Results, Result{
			Title:       clean(h.Title),
			URL:         cmp.Or(h.Link, h.URL),
			Snippet:     clean(cmp.Or(h.Snippet, h.Description, h.Content)),
			DisplayLink: h.DisplayLink,
		})
	}
	return response
}

// stripHTML is for fields that hold HTML.
func stripHTML(text string) string {
	var plain strings.Builder
	for tokens := html.NewTokenizer(strings.NewReader(text)); tokens.Next() != html.ErrorToken; {
		if token := tokens.Token(); token.Type == html.TextToken {
			plain.WriteString(token.Data)
		}
	}
	return plain.String()
}

// asIs is for fields that are plain text, in which <a> and &region= mean just that.
func asIs(text string) string { return text }

func google(key, cx string) func(context.Context, *service.Endpoint, Query) (*Response, error) {
	return func(ctx context.Context, e *service.Endpoint, q Query) (*Response, error) {
		var reply struct{ Items []hit }
		query := url.Values{"key": {key}, "cx": {cx}, "q": {q.Text}, "num": {strconv.Itoa(q.MaxResults)}}
		err := e.Call(ctx, query, nil, &reply)
		return respond(reply.Items, asIs), err
	}
}

func serper(ctx context.Context, e *service.Endpoint, q Query) (*Response, error) {
	var reply struct{ Organic []hit }
	err := e.Call(ctx, nil, map[string]any{"q": q.Text, "num": q.MaxResults}, &reply)
	return respond(reply.Organic, asIs), err
}

func brave(ctx context.Context, e *service.Endpoint, q Query) (*Response, error) {
	if len([]rune(q.Text)) > 400 || len(strings.Fields(q.Text)) > 50 {
		return nil, &service.Failure{Message: "it takes at most 400 characters and 50 words; shorten the query"}
	}
	var reply struct{ Web struct{ Results []hit } }
	query := url.Values{"q": {q.Text}, "count": {strconv.Itoa(q.MaxResults)}, "text_decorations": {"false"}}
	err := e.Call(ctx, query, nil, &reply)
	return respond(reply.Web.Results, stripHTML), err
}

func searxng(ctx context.Context, e *service.Endpoint, q Query) (*Response, error) {
	var reply struct {
		Results      []hit
		Unresponsive []any `json:"unresponsive_engines"`
	}
	err := e.Call(ctx, url.Values{"q": {q.Text}, "format": {"json"}}, nil, &reply)
	response := respond(reply.Results, asIs)
	// A suspended engine is listed on every query for days, so asking again would not help.
	if len(reply.Results) == 0 && len(reply.Unresponsive) > 0 {
		response.Note = fmt.Sprintf("%d of SearXNG's engines did not answer, so there may be more.", len(reply.Unresponsive))
	}
	return response, err
}

func server(ctx context.Context, e *service.Endpoint, q Query) (*Response, error) {
	reply := new(Response)
	err := e.Call(ctx, nil, q, reply)
	if err == nil && reply.Results == nil {
		err = &service.Failure{Message: "the reply is malformed: it has no results"}
	}
	return reply, err
}
