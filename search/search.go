// Package search searches the web, with failover, retries and a cache.
//
// A [Provider] is one service. A [Client] asks several in turn, and [NewTool]
// offers a client to a model.
package search

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"example.com/loomtools/internal/call/args"
	"example.com/loomtools/internal/call/habit"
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
	// Note says why the results may be incomplete.
	Note string `json:"note,omitempty"`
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
	var text strings.Builder
	if len(r.Results) == 0 {
		text.WriteString("No results. Try fewer or other words.\n")
	}
	for _, result := range r.Results {
		fmt.Fprintf(&text, "%d. %s\n%s\n%s\n\n", result.Rank, result.Title, result.URL, result.Snippet)
	}
	if r.Note != "" {
		text.WriteString("[" + r.Note + "]")
	}
	return strings.TrimSpace(text.String())
}

type input struct {
	Text       string `json:"query"`
	MaxResults int    `json:"max_results,omitempty" min:"0" default:"5" max:"10" jsonschema:"Default 5, at most 10"`
}

func (input) Habits() []args.Habit {
	return []args.Habit{
		habit.Rename(habit.Of("max_results", "num_results", "numResults", "count")),
		habit.On("allowed_domains", asOperators("site:", " OR ")),
		habit.On("blocked_domains", asOperators("-site:", " ")),
	}
}

// asOperators adds a list of domains to the query, in the words that every provider takes.
func asOperators(operator, separator string) func(*args.Object, json.RawMessage) error {
	return func(o *args.Object, value json.RawMessage) error {
		domains, ok := habit.Strings(value)
		if !ok {
			return args.Refuse("The domains must be a list of strings")
		}
		if query := habit.Text(o.Fields["query"]); query != "" && len(domains) > 0 {
			o.Fields["query"] = habit.JSON(query + " " + operator + strings.Join(domains, separator+operator))
		}
		return nil
	}
}

// NewTool returns a tool with the arguments of web_search. Its result is a
// *[Response], whose URLs a toolset's web_fetch may then fetch.
func NewTool(name, description string, client *Client) tool.Tool {
	return tool.New(name, description, func(ctx context.Context, _ *tool.Request, in input) (*Response, error) {
		return client.answer(ctx, Query(in))
	}, tool.ReadOnly(), tool.OpenWorld())
}
