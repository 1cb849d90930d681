// Package oracle asks a second model, directly or through the loomtools server.
package oracle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	return answer, c.endpoint.Call(ctx, nil, q, answer)
}

const instructions = "You give a second opinion to a coding agent. You cannot run anything, and see only the files below. " +
	"Be concrete, and say what you are unsure of."

func (c *Client) askModel(ctx context.Context, q Question) (*Answer, error) {
	var prompt strings.Builder
	prompt.WriteString(instructions + "\n\n")
	for _, f := range q.Files {
		fmt.Fprintf(&prompt, "<file path=%q>\n%s\n</file>\n\n", f.Path, f.Contents)
	}
	prompt.WriteString(q.Query)
	// One user message and no token limit is what every such endpoint takes.
	request := map[string]any{
		"model":    c.model,
		"messages": []map[string]string{{"role": "user", "content": prompt.String()}},
	}
	var reply struct {
		Model   string
		Choices []struct {
			Message      struct{ Content string }
			FinishReason string `json:"finish_reason"`
		}
	}
	if err := c.endpoint.Call(ctx, nil, request, &reply); err != nil || len(reply.Choices) == 0 {
		return &Answer{}, err
	}
	choice := reply.Choices[0]
	return &Answer{
		Answer:    choice.Message.Content,
		Model:     cmp.Or(reply.Model, c.model),
		Truncated: choice.FinishReason == "length",
	}, nil
}
