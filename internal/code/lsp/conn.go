// Package lsp is the client's side of the Language Server Protocol: a connection
// that survives a misbehaving server, the few messages that loomtools uses, and
// the protocol's way of counting columns.
package lsp

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"sync/atomic"
	"time"

	"github.com/sourcegraph/jsonrpc2"

	"example.com/loomtools/internal/base/words"
)

// ErrEnded means that the server closed its output.
var ErrEnded = errors.New("it has exited")

// Refusal is a server's own answer that it cannot do what was asked. The connection goes on.
type Refusal struct {
	Message string
	// Unknown means that the server does not have the method.
	Unknown bool
}

func (r *Refusal) Error() string { return r.Message }

// Handler is given a server's notifications and requests in their order, and
// returns the answer to a request. It must not wait for the server.
type Handler func(method string, params json.RawMessage) any

// Conn is a connection to one server. It is safe for concurrent use.
type Conn struct {
	rpc      *jsonrpc2.Conn
	patience time.Duration
	alive    context.Context // its cause says what broke the connection
	fail     context.CancelCauseFunc
	lastID   atomic.Uint64
	heardAt  atomic.Pointer[time.Time]
}

// Connect talks to a server over pipes, which it closes in the end. A server that owes
// an answer and says nothing at all for as long as patience is given up.
func Connect(pipes io.ReadWriteCloser, patience time.Duration, handle Handler) *Conn {
	c := &Conn{patience: patience}
	c.alive, c.fail = context.WithCancelCause(context.Background())
	s := &stream{
		pipes:  pipes,
		reader: bufio.NewReader(pipes),
		queue:  make(chan []byte, maxQueued),
		closed: make(chan struct{}),
		heard:  func() { c.heardAt.Store(new(time.Now())) },
		broke:  c.fail,
	}
	s.heard()
	go s.writeQueued()
	answer := func(_ context.Context, _ *jsonrpc2.Conn, request *jsonrpc2.Request) (any, error) {
		if request.Params == nil {
			return handle(request.Method, nil), nil
		}
		return handle(request.Method, *request.Params), nil
	}
	c.rpc = jsonrpc2.NewConn(c.alive, s, jsonrpc2.HandlerWithError(answer), jsonrpc2.SetLogger(log.New(io.Discard, "", 0)))
	return c
}

// Err returns what broke the connection, or nil while it works.
func (c *Conn) Err() error { return context.Cause(c.alive) }

// Close ends the connection. Unless it had broken already, cause becomes its Err.
func (c *Conn) Close(cause error) { c.fail(cause) }

// Notify sends a notification. If it cannot, the next call fails.
func (c *Conn) Notify(method string, params any) { _ = c.rpc.Notify(c.alive, method, params) }

// Call sends a request, and decodes the answer into result. The error is the context's,
// a *Refusal, or that of the connection, which is then broken.
func (c *Conn) Call(ctx context.Context, method string, params, result any) error {
	const attempts = 20
	var err error
	for attempt := range attempts {
		err = c.callOnce(ctx, method, params, result)
		refused, isRefusal := errors.AsType[*jsonrpc2.Error](err)
		if !isRefusal {
			return err
		}
		err = &Refusal{words.Shorten(refused.Message, 500), refused.Code == jsonrpc2.CodeMethodNotFound}
		if !asksToRepeat(refused.Code) {
			break
		}
		select {
		case <-time.After(time.Duration(attempt) * 10 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}

// asksToRepeat reports whether a server dropped a request because its own state changed meanwhile.
func asksToRepeat(code int64) bool {
	const requestCancelled, contentModified, serverCancelled = -32800, -32801, -32802
	return code == requestCancelled || code == contentModified || code == serverCancelled
}

func (c *Conn) callOnce(ctx context.Context, method string, params, result any) error {
	id := c.lastID.Add(1)
	var answer json.RawMessage
	done := make(chan error, 1)
	go func() { done <- c.rpc.Call(ctx, method, params, &answer, jsonrpc2.PickID(jsonrpc2.ID{Num: id})) }()
	err := c.Await(ctx, done)
	_, isRefusal := errors.AsType[*jsonrpc2.Error](err)
	switch {
	case ctx.Err() != nil:
		c.Notify("$/cancelRequest", Object{"id": id})
		return ctx.Err()
	case isRefusal:
		return err
	case err != nil:
		c.fail(err)
		return c.Err()
	case result != nil && json.Unmarshal(answer, result) != nil:
		c.fail(nonsense(answer))
		return c.Err()
	}
	return nil
}

// Await waits for something that the server owes, for as long as it shows signs of life.
func (c *Conn) Await(ctx context.Context, done <-chan error) error {
	const mostRounds = 10 // a server can also chatter for ever
	began := time.Now()
	timer := time.NewTimer(c.patience)
	defer timer.Stop()
	for {
		select {
		case err := <-done:
			return err
		case <-ctx.Done():
			return ctx.Err()
		case <-c.alive.Done():
			return c.Err()
		case <-timer.C:
		}
		silence := time.Since(*c.heardAt.Load())
		if silence >= c.patience || time.Since(began) >= mostRounds*c.patience {
			c.fail(fmt.Errorf("it gave no answer in %v", time.Since(began).Round(time.Second)))
			return c.Err()
		}
		timer.Reset(c.patience - silence)
	}
}
