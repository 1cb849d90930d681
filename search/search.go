// Package search searches the web, with failover, retries and a cache.
//
// A [Provider] is one service. A [Client] asks several in turn, and [NewTool]
// offers a client to a model.
package search

import (
	"context"
	"fmt"
	"strings"
	"time"

	"example.com/loomtools/internal/web/service"
	"example.com/loomtools/tool"
)

// Provider is a search service. Search may be called concurrently.
type Provider interface {
	// Name is a short word, such as "brave".
	Name() string
	// Search makes one attempt. It need fill in only the Title, URL and Snippet
	// of each result. An error is final unless it comes from [Transient], and
	// must hold no key, since the model reads it.
	Search(ctx context.Context, q Query) (*Response, error)
}

// Query is a search.
type Query struct {
	Text string `json:"query"`
	// MaxResults is 5 if zero, and at most 10.
	MaxResults int `json:"max_results"`
}

// Response is the answer to a query.
type Response struct {
	Query    string   `json:"query"`
	Provider string   `json:"provider"`
	Results  []Result `json:"results"`
}

// Result is one page that was found.
type Result struct {
	Title       string `json:"title"`
	URL         string `json:"url"`
	Snippet     string `json:"snippet"`
	DisplayLink string `json:"display_link"`
	// Rank counts from 1.
	Rank int `json:"rank"`
}

// Transient marks a provider's error as worth another try, after at least wait.
func Transient(err error, wait time.Duration) error {
	return &service.Failure{Message: err.Error(), Transient: true, RetryAfter: wait, Cause: err}
}

// Text lists the results for a model.
func (r *Response) Text() string {
	if len(r.Results) == 0 {
		return "No results. Try fewer or other words."
	}
	var text strings.Builder
	for _, result := range r.Results {
		fmt.Fprintf(&text, "%d. %s\n%s\n%s\n\n", result.Rank, result.Title, result.URL, result.Snippet)
	}
	return strings.TrimSpace(text.String())
}

type input struct {
	Text       string `json:"query"`
	MaxResults int    `json:"max_results,omitempty" min:"0" default:"5" max:"10" jsonschema:"Default 5, at most 10"`
}

// NewTool returns a tool with the arguments of web_search. Its result is a
// *[Response], whose URLs a toolset's web_fetch may then fetch.
func NewTool(name, description string, client *Client) tool.Tool {
	return tool.New(name, description, func(ctx context.Context, _ *tool.Request, in input) (*Response, error) {
		return client.answer(ctx, Query(in))
	}, tool.ReadOnly(), tool.OpenWorld())
}
