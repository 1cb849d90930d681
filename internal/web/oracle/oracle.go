// Package oracle asks a second model, directly or through the loomtools server.
package oracle

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/web/service"
)

const (
	// MaxRequest is the size of the largest Question, as JSON.
	MaxRequest = 4 << 20
	// Timeout allows for a model that thinks at length.
	Timeout = 5 * time.Minute
)

// Question is also the body of POST /proxy/oracle.
type Question struct {
	Query string `json:"query"`
	Files []File `json:"files,omitempty"`

	SystemPrompt string   `json:"system_prompt,omitempty"`
	MaxTokens    int      `json:"max_tokens,omitempty"`
	Temperature  *float64 `json:"temperature,omitempty"`
}

// File is shown to the model with the question.
type File struct {
	Path     string `json:"path"`
	Contents string `json:"contents"`
}

// Answer is also the reply of POST /proxy/oracle.
type Answer struct {
	Answer    string `json:"answer"`
	Model     string `json:"model"`
	Truncated bool   `json:"truncated,omitempty"`
	// Warnings say why the answer may be worth less than it seems.
	Warnings []string `json:"warnings,omitempty"`
}

// Client asks one endpoint.
type Client struct {
	endpoint *service.Endpoint
	model    string
}

// Direct returns a client of ORACLE_URL, or nil if that is not configured.
func Direct(env hostpath.Env) *Client {
	base := service.Setting(env, "ORACLE_URL")
	model := service.Setting(env, "ORACLE_MODEL")
	key := service.Setting(env, "ORACLE_API_KEY")
	if base == "" || model == "" {
		return nil
	}
	url := service.Join(base, "/chat/completions")
	return &Client{&service.Endpoint{URL: url, Header: service.Bearer(key), Secrets: []string{key}}, model}
}

// FromEnv returns a direct client, or else one of the server, or else nil.
func FromEnv(env hostpath.Env) *Client {
	server := service.Server(env, "/proxy/oracle")
	direct := Direct(env)
	if direct == nil && server != nil {
		return &Client{endpoint: server}
	}
	return direct
}

// TooLarge is the error for a question over MaxRequest.
func TooLarge() error {
	return fault.New(fault.TooLarge, "The question and its files are larger than %s", words.Size(MaxRequest)).
		WithHint("Name fewer files.")
}

// Ask asks. A failure of the service wraps a *service.Failure.
func (c *Client) Ask(ctx context.Context, q Question) (*Answer, error) {
	if strings.TrimSpace(q.Query) == "" {
		return nil, fault.New(fault.Invalid, "query is empty")
	}
	if body, _ := jsontext.Marshal(q); len(body) > MaxRequest { // strings always marshal
		return nil, TooLarge()
	}
	budget := Timeout
	try := c.askModel
	if c.endpoint.IsServer {
		budget += 10 * time.Second // so that the server's own verdict arrives
		try = c.askServer
	}
	answer, err := service.Retry(ctx, budget, func(ctx context.Context) (*Answer, error) {
		answer, err := try(ctx, q)
		if err == nil && strings.TrimSpace(answer.Answer) == "" {
			err = errors.New("the reply holds no answer")
		}
		return answer, err
	})
	if err != nil && ctx.Err() == nil {
		return nil, fault.New(fault.Unavailable, "The oracle failed: %w", err).
			WithHint("Go on without it, or tell the user.")
	}
	if err != nil {
		return nil, err
	}
	redact := c.endpoint.Redactor()
	answer.Answer = redact.Replace(answer.Answer)
	answer.Model = redact.Replace(answer.Model)
	return answer, nil
}

func (c *Client) askServer(ctx context.Context, q Question) (*Answer, error) {
	answer := new(Answer)
	err := c.endpoint.Call(ctx, nil, q, answer)
	if failure, ok := errors.AsType[*service.Failure](err); ok && failure.Status == http.StatusNotFound {
		failure.Message += " (the server at LOOM_SERVER_URL has no oracle; set ORACLE_URL and ORACLE_MODEL)"
	}
	return answer, err
}
