// Package mcpserver serves a registry's tools over the Model Context Protocol,
// on a pair of streams or over Streamable HTTP. It is built on the official SDK.
package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/internal/base/version"
	"example.com/loomtools/tool"
)

// Options configure a server.
type Options struct {
	// Structured adds structuredContent and output schemas. Some clients then show
	// the model only that, and drop the text with its hints.
	Structured bool
	// Logger gets the SDK's messages. nil logs nothing.
	Logger *slog.Logger
}

// Tools is a *loomtools.Toolset or a *[tool.Registry].
type Tools interface {
	Definitions() []tool.Definition
	Lookup(name string) (tool.Tool, bool)
	Execute(ctx context.Context, call tool.Call) tool.Outcome
}

// Server serves the tools that were on offer when it was made.
type Server struct {
	registry Tools
	options  Options
	sdk      *mcp.Server
	calls    atomic.Int64
}

// New returns a server. options may be nil.
func New(registry Tools, options *Options) *Server {
	s := &Server{registry: registry}
	if options != nil {
		s.options = *options
	}
	s.sdk = mcp.NewServer(&mcp.Implementation{Name: "loomtools", Version: version.String()},
		&mcp.ServerOptions{Logger: s.options.Logger, Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}})
	for _, d := range registry.Definitions() {
		described := &mcp.Tool{Name: d.Name, Description: d.Description, InputSchema: d.InputSchema,
			Annotations: &mcp.ToolAnnotations{ReadOnlyHint: d.ReadOnly, DestructiveHint: new(!d.ReadOnly), OpenWorldHint: new(d.OpenWorld)}}
		t, _ := registry.Lookup(d.Name)
		if typed, ok := t.(interface{ OutputSchema() json.RawMessage }); ok && s.options.Structured {
			if schema := typed.OutputSchema(); schema != nil {
				described.OutputSchema = schema
			}
		}
		s.sdk.AddTool(described, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return nil, errors.ErrUnsupported // the middleware below answers first
		})
	}
	// Every call goes to the registry, which knows why a tool is not on offer.
	s.sdk.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			if call, ok := req.(*mcp.CallToolRequest); ok && call.Params != nil {
				return s.call(ctx, call)
			}
			return next(ctx, method, req)
		}
	})
	return s
}

func (s *Server) call(ctx context.Context, req *mcp.CallToolRequest) (mcp.Result, error) {
	if token := req.Params.GetProgressToken(); token != nil {
		var mu sync.Mutex
		var count float64
		done := false
		defer func() { // progress must stop at the reply
			mu.Lock()
			done = true
			mu.Unlock()
		}()
		inner := ctx
		ctx = tool.WithProgress(ctx, func(p tool.Progress) {
			if p.Output != nil && p.Message == "" {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			if count++; !done {
				// The call does not depend on a client that has stopped listening.
				_ = req.Session.NotifyProgress(inner, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: count, Message: p.Message})
			}
		})
	}
	// The SDK does not tell the request's id, so the calls are numbered.
	id := "mcp-" + strconv.FormatInt(s.calls.Add(1), 10)
	outcome := s.registry.Execute(ctx, tool.Call{ID: id, Name: req.Params.Name, Arguments: req.Params.Arguments})
	if _, offered := s.registry.Lookup(req.Params.Name); !offered && !outcome.OK() && outcome.Err.Kind == tool.NotFound {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: outcome.Err.Message + ". " + outcome.Err.Hint}
	}
	result := s.result(outcome)
	if version, _ := req.Params.Meta[mcp.MetaKeyProtocolVersion].(string); version >= "2026-07-28" {
		result.ResultType = "complete"
	}
	return result, nil
}

// callResult is mcp.CallToolResult without its nested marshallers, each of which
// makes encoding/json scan the whole text again.
type callResult struct {
	mcp.ResultBase
	Content    []any           `json:"content"`
	Structured json.RawMessage `json:"structuredContent,omitempty"`
	IsError    bool            `json:"isError,omitempty"`
	ResultType string          `json:"resultType,omitempty"`
}

type textContent struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func (s *Server) result(o tool.Outcome) *callResult {
	result := &callResult{IsError: !o.OK(), Content: []any{textContent{"text", o.Text}}}
	for _, image := range o.Images {
		result.Content = append(result.Content, &mcp.ImageContent{MIMEType: image.MIMEType, Data: image.Data})
	}
	if s.options.Structured && o.OK() {
		if data, err := jsontext.Marshal(o.Result); err == nil && data[0] == '{' {
			result.Structured = data
		}
	}
	return result
}

// Handler returns the server over Streamable HTTP, for every protocol version
// that the SDK has. It keeps no sessions, and refuses requests from other
// origins. It does not authenticate: package proxy puts a token in front of it.
func (s *Server) Handler() http.Handler {
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.sdk }, &mcp.StreamableHTTPOptions{
		Stateless: true, PropagateRequestCancellation: true, MaxRequestBodyBytes: jsontext.MaxCall, Logger: s.options.Logger})
	return http.NewCrossOriginProtection().Handler(handler)
}
