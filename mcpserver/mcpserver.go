// Package mcpserver serves a registry's tools over the Model Context Protocol,
// on a pair of streams or over Streamable HTTP. It is built on the official SDK.
//
// When a toolset's call lacks a grant, a client that offers elicitation is asked for it.
package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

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
	registry  Tools
	options   Options
	sdk       *mcp.Server
	calls     atomic.Int64
	exchanges *exchanges
	held      *heldCalls
	carriers  *sync.Map // of *carrier
}

// New returns a server. options may be nil.
func New(registry Tools, options *Options) *Server {
	s := &Server{exchanges: newExchanges(), registry: registry, held: newHeldCalls(), carriers: new(sync.Map)}
	if options != nil {
		s.options = *options
	}
	identity := &mcp.Implementation{Name: "loomtools", Version: version.String()}
	s.sdk = mcp.NewServer(identity, &mcp.ServerOptions{
		Instructions: instructions(registry),
		Logger:       s.options.Logger,
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	for _, d := range registry.Definitions() {
		s.sdk.AddTool(s.describe(d), func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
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

func (s *Server) describe(d tool.Definition) *mcp.Tool {
	described := &mcp.Tool{
		Name:        d.Name,
		Description: d.Description,
		InputSchema: d.InputSchema,
		Annotations: &mcp.ToolAnnotations{
			ReadOnlyHint:    d.ReadOnly,
			DestructiveHint: new(!d.ReadOnly),
			OpenWorldHint:   new(d.OpenWorld),
		},
	}
	t, _ := s.registry.Lookup(d.Name)
	if typed, ok := t.(interface{ OutputSchema() json.RawMessage }); ok && s.options.Structured {
		if schema := typed.OutputSchema(); schema != nil {
			described.OutputSchema = schema
		}
	}
	return described
}
