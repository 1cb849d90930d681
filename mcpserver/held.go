package mcpserver

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/loomtools/internal/confine/grants"
	"example.com/loomtools/tool"
)

// From 2026-07-28 a server cannot send a request. It replies to a call with a
// question, and the client sends the call again with the answer. Each such request
// is a round. The call itself is held meanwhile, and runs only once.

const (
	// mostRounds is below the ten after which the official clients give up.
	mostRounds = 8
	// heldFor outlasts a question's two minutes and a command's five.
	heldFor = 10 * time.Minute
	// jobWaits is how long a job's question waits for some call to carry it.
	jobWaits = time.Minute
	// questionKey names the one question of a round.
	questionKey = "grant"
)

var (
	errNoRound  = errors.New("no call could carry the question to the client")
	errNoAnswer = errors.New("the client called again without an answer")
)

// heldCall is a call that may outlast the request that began it.
type heldCall struct {
	name      string
	cancel    context.CancelFunc
	questions chan *question
	progress  atomic.Pointer[progress] // the current round's
	finished  chan struct{}
	outcome   tool.Outcome  // set before finished is closed
	exhausted chan struct{} // closed in the last round

	// These belong to the round in progress, or to heldCalls between rounds.
	rounds  int
	pending *question
	expiry  *time.Timer
}

type question struct {
	grants.Question
	answer chan *mcp.ElicitResult // gets nil if there is none
}

// heldCalls are those between two rounds. The limit on questions keeps them few.
type heldCalls struct {
	// fromJobs carries the questions of jobs, whose own calls have been answered.
	fromJobs chan *question

	mu      sync.Mutex
	byState map[string]*heldCall
}

func newHeldCalls() *heldCalls {
	return &heldCalls{fromJobs: make(chan *question), byState: make(map[string]*heldCall)}
}

// park keeps a call for the client's next round, and returns the state that finds it.
func (h *heldCalls) park(c *heldCall) (state string) {
	state = rand.Text()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.byState[state] = c
	c.expiry = time.AfterFunc(heldFor, func() {
		if abandoned := h.take(state, c.name); abandoned != nil {
			abandoned.cancel()
		}
	})
	return state
}

// take returns a parked call, once.
func (h *heldCalls) take(state, name string) *heldCall {
	h.mu.Lock()
	defer h.mu.Unlock()
	c := h.byState[state]
	if c == nil || c.name != name {
		return nil
	}
	delete(h.byState, state)
	c.expiry.Stop()
	return c
}

// callInRounds serves one round of a call.
func (s *Server) callInRounds(ctx context.Context, req *mcp.CallToolRequest) (mcp.Result, error) {
	p := &progress{ctx: ctx, req: req}
	defer p.stop()
	c := s.findOrStart(ctx, req, p)
	if c == nil {
		const lost = "The call that this answer belongs to is no longer held. It may have run, and was not run again"
		err := &tool.Error{Kind: tool.Conflict, Message: lost, Hint: "Check what it did before you repeat it."}
		return s.reply(req, tool.Outcome{Err: err, Text: "Error: " + err.Message + ".\n" + err.Hint})
	}
	own, fromJobs := c.questions, s.held.fromJobs
	c.rounds++
	if c.rounds == mostRounds {
		own, fromJobs = nil, nil
		close(c.exhausted)
	}
	select {
	case c.pending = <-own:
	case c.pending = <-fromJobs:
	case <-c.finished:
		return s.reply(req, c.outcome)
	case <-ctx.Done():
		c.cancel()
		<-c.finished
		return s.reply(req, c.outcome)
	}
	requests := mcp.InputRequestMap{questionKey: elicitation(c.pending.Question)}
	return &mcp.CallToolResult{InputRequests: requests, RequestState: s.held.park(c)}, nil
}

// findOrStart returns nil if the request continues a call that is not held.
func (s *Server) findOrStart(ctx context.Context, req *mcp.CallToolRequest, p *progress) *heldCall {
	if state := req.Params.RequestState; state != "" {
		c := s.held.take(state, req.Params.Name)
		if c != nil {
			c.progress.Store(p)
			answer, _ := req.Params.InputResponses[questionKey].(*mcp.ElicitResult)
			c.pending.answer <- answer
		}
		return c
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	c := &heldCall{
		name:      req.Params.Name,
		cancel:    cancel,
		questions: make(chan *question),
		finished:  make(chan struct{}),
		exhausted: make(chan struct{}),
	}
	c.progress.Store(p)
	if req.Params.GetProgressToken() != nil {
		ctx = tool.WithProgress(ctx, func(update tool.Progress) { c.progress.Load().report(update) })
	}
	ctx = grants.WithAsker(ctx, s.held.askerFor(c))
	go func() {
		defer cancel()
		c.outcome = s.execute(ctx, req)
		close(c.finished)
	}()
	return c
}

func (h *heldCalls) askerFor(c *heldCall) grants.Asker {
	return func(ctx context.Context, asked grants.Question) (grants.Answer, error) {
		q := &question{Question: asked, answer: make(chan *mcp.ElicitResult, 1)}
		if err := h.deliver(ctx, c, q); err != nil {
			return grants.No, err
		}
		select {
		case result := <-q.answer:
			if result == nil {
				return grants.No, errNoAnswer
			}
			return answerOf(result), nil
		case <-ctx.Done():
			return grants.No, ctx.Err()
		}
	}
}

// deliver hands a question to a round of its own call or, once that has finished, of any.
func (h *heldCalls) deliver(ctx context.Context, c *heldCall, q *question) error {
	select {
	case c.questions <- q:
		return nil
	case <-c.exhausted:
		return errNoRound
	case <-ctx.Done():
		return ctx.Err()
	case <-c.finished:
	}
	select {
	case h.fromJobs <- q:
		return nil
	case <-time.After(jobWaits):
		return errNoRound
	case <-ctx.Done():
		return ctx.Err()
	}
}
