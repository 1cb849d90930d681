package mcpserver

import (
	"context"
	"crypto/rand"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Before 2026-07-28 the SDK lets a call go on when its client hangs up. Without a
// session it also ignores notifications/cancelled, which comes in another POST.

// exchangeHeader leads from a call to its POST, which the SDK keeps from it otherwise.
const exchangeHeader = "Loomtools-Exchange"

// exchange is one POST that carries calls.
type exchange struct {
	ctx    context.Context
	cancel context.CancelFunc
	wanted int // calls that have not been cancelled; more than one only in a batch
}

// callKey names a call. Clients choose their ids, so each has only its own.
type callKey struct{ client, id string }

// exchanges are the POSTs in progress.
type exchanges struct {
	mu     sync.Mutex
	byName map[string]*exchange
	byCall map[callKey]*exchange
}

func newExchanges() *exchanges {
	return &exchanges{byName: make(map[string]*exchange), byCall: make(map[callKey]*exchange)}
}

// begin notes a POST with the given calls. If client is empty, only a hang-up cancels them.
func (e *exchanges) begin(r *http.Request, client string, ids []string) (_ *http.Request, end func()) {
	ctx, cancel := context.WithCancel(r.Context())
	begun := &exchange{ctx: ctx, cancel: cancel, wanted: len(ids)}
	name := rand.Text()
	r = r.WithContext(ctx)
	r.Header.Set(exchangeHeader, name)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.byName[name] = begun
	if client != "" {
		for _, id := range ids {
			e.byCall[callKey{client, id}] = begun
		}
	}
	return r, func() {
		cancel()
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.byName, name)
		for _, id := range ids {
			if key := (callKey{client, id}); e.byCall[key] == begun {
				delete(e.byCall, key)
			}
		}
	}
}

// cancel ends the POST of a client's call, unless other calls in it are still wanted.
func (e *exchanges) cancel(client, id string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	key := callKey{client, id}
	found := e.byCall[key]
	if found == nil {
		return
	}
	delete(e.byCall, key)
	found.wanted--
	if found.wanted == 0 {
		found.cancel()
	}
}

// bind returns a context for a call that ends with its POST, if it came in one.
func (e *exchanges) bind(ctx context.Context, req *mcp.CallToolRequest) (context.Context, context.CancelFunc) {
	if req.Extra == nil || req.Extra.Header.Get(exchangeHeader) == "" {
		return ctx, func() {}
	}
	e.mu.Lock()
	found := e.byName[req.Extra.Header.Get(exchangeHeader)]
	e.mu.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	if found == nil {
		cancel() // the client has hung up already
		return ctx, cancel
	}
	stop := context.AfterFunc(found.ctx, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}
