package mcpserver

import (
	"context"
	"strconv"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/loomtools/internal/call/budget"
	"example.com/loomtools/internal/call/dialect"
	"example.com/loomtools/internal/confine/grants"
	"example.com/loomtools/tool"
)

// statelessVersion is the first version of the protocol that has no handshake.
const statelessVersion = "2026-07-28"

func isStateless(req *mcp.CallToolRequest) bool {
	version, _ := req.Params.Meta[mcp.MetaKeyProtocolVersion].(string)
	return version >= statelessVersion
}

func (s *Server) call(ctx context.Context, req *mcp.CallToolRequest) (mcp.Result, error) {
	growStack(0)
	if !s.options.Structured {
		ctx = budget.WithTextOnly(ctx)
	}
	ctx, replied := budget.UntilReplied(ctx)
	// The SDK ends ctx once it has written the reply.
	defer func(ctx context.Context) { context.AfterFunc(ctx, replied) }(ctx)
	ctx, unbind := s.exchanges.bind(ctx, req)
	defer unbind()
	canAsk := canElicit(req.ClientCapabilities())
	if isStateless(req) && (canAsk || req.Params.RequestState != "") {
		return s.callInRounds(ctx, req)
	}
	if canAsk {
		ask, done := s.carry(ctx, req.Session)
		defer done()
		ctx = grants.WithAsker(ctx, ask)
	}
	if req.Params.GetProgressToken() != nil {
		p := &progress{ctx: ctx, req: req}
		defer p.stop()
		ctx = tool.WithProgress(ctx, p.report)
	}
	return s.reply(req, s.execute(ctx, req))
}

// growStack gives the SDK's new goroutine the stack that a call needs, in one step. Doubling
// it from deep in the call, three times over, was 2 to 3% of an edit or a short command.
//
//go:noinline
func growStack(zero int) byte {
	var frame [20 << 10]byte
	return frame[zero]
}

func (s *Server) execute(ctx context.Context, req *mcp.CallToolRequest) tool.Outcome {
	// The SDK does not tell the request's id, so the calls are numbered.
	id := "mcp-" + strconv.FormatInt(s.calls.Add(1), 10)
	return s.registry.Execute(ctx, tool.Call{ID: id, Name: req.Params.Name, Arguments: req.Params.Arguments})
}

// reply gives an unknown tool a protocol error, and every other outcome a result.
func (s *Server) reply(req *mcp.CallToolRequest, outcome tool.Outcome) (mcp.Result, error) {
	_, offered := s.registry.Lookup(req.Params.Name)
	notFound := !outcome.OK() && outcome.Err.Kind == tool.NotFound
	if notFound && !offered && !dialect.Knows(req.Params.Name) {
		message := outcome.Err.Message + ". " + outcome.Err.Hint
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: message}
	}
	result := s.result(outcome)
	if isStateless(req) {
		result.ResultType = "complete"
	}
	return result, nil
}

// progress sends a call's progress to the client, which must stop at the reply.
type progress struct {
	ctx context.Context
	req *mcp.CallToolRequest

	mu      sync.Mutex
	count   float64
	stopped bool
}

func (p *progress) report(update tool.Progress) {
	if update.Output != nil && update.Message == "" {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped || p.req.Params.GetProgressToken() == nil {
		return
	}
	p.count++
	// The call does not depend on a client that has stopped listening.
	_ = p.req.Session.NotifyProgress(p.ctx, &mcp.ProgressNotificationParams{
		ProgressToken: p.req.Params.GetProgressToken(),
		Progress:      p.count,
		Message:       update.Message,
	})
}

func (p *progress) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopped = true
}
