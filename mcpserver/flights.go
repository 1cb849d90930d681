package mcpserver

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"golang.org/x/sync/semaphore"

	"example.com/loomtools/internal/call/budget"
)

const (
	// maxInFlight bounds the requests that are being answered.
	maxInFlight = 1024
	// Further requests wait in a backlog, so that reading goes on: a cancellation,
	// or the end of input, may lie behind them.
	backlogBytes = 32 << 20
	leastSize    = 2 << 10 // that a request counts as
)

// flight is a request that has been read and not yet answered.
type flight struct {
	request   *jsonrpc.Request
	size      int64
	cancelled bool
	giveBack  func() // its share of memory; nil until it is started
}

// flights lets requests start, in order, as there is room for them.
type flights struct {
	// start hands a request to the SDK, and drop ends one that was cancelled before that.
	start func(*jsonrpc.Request)
	drop  func(jsonrpc.ID)

	slots       chan struct{}
	backlog     chan *flight
	backlogRoom *semaphore.Weighted
	waiting     atomic.Int64
	started     atomic.Int64  // from the backlog
	landed      chan struct{} // signals that one was answered

	// starting is held while a request is handed over, so that its cancellation cannot overtake it.
	starting sync.Mutex
	mu       sync.Mutex
	byID     map[jsonrpc.ID]*flight
}

func newFlights(start func(*jsonrpc.Request), drop func(jsonrpc.ID)) *flights {
	return &flights{
		start:       start,
		drop:        drop,
		slots:       make(chan struct{}, maxInFlight),
		backlog:     make(chan *flight, backlogBytes/leastSize),
		backlogRoom: semaphore.NewWeighted(backlogBytes),
		landed:      make(chan struct{}, 1),
		byID:        make(map[jsonrpc.ID]*flight),
	}
}

func (f *flights) has(id jsonrpc.ID) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.byID[id] != nil
}

// add starts a request or puts it in the backlog. It waits only while that is full.
func (f *flights) add(ctx context.Context, request *jsonrpc.Request) {
	next := &flight{request: request, size: int64(len(request.Params))}
	f.mu.Lock()
	f.byID[request.ID] = next
	f.mu.Unlock()
	if f.waiting.Load() == 0 && budget.Requests.IsFree(next.size) {
		select {
		case f.slots <- struct{}{}:
			f.launch(next, func() {})
			return
		default:
		}
	}
	if f.backlogRoom.Acquire(ctx, next.backlogSize()) != nil {
		return
	}
	f.waiting.Add(1)
	f.backlog <- next
	// The next line may be as large, so it is not read until there is some room.
	if f.backlogRoom.Acquire(ctx, leastSize) == nil {
		f.backlogRoom.Release(leastSize)
	}
}

func (f *flight) backlogSize() int64 { return min(max(f.size, leastSize), backlogBytes) }

// drain starts the requests of the backlog until ctx ends.
func (f *flights) drain(ctx context.Context) {
	for {
		var next *flight
		select {
		case next = <-f.backlog:
		case <-ctx.Done():
			return
		}
		select {
		case f.slots <- struct{}{}:
		case <-ctx.Done():
			return
		}
		giveBack, err := budget.Requests.Take(ctx, next.size)
		if err != nil {
			return
		}
		f.backlogRoom.Release(next.backlogSize())
		f.launch(next, giveBack)
		f.started.Add(1)
		f.waiting.Add(-1)
		f.signal()
	}
}

func (f *flights) launch(next *flight, giveBack func()) {
	f.starting.Lock()
	f.mu.Lock()
	next.giveBack = giveBack
	cancelled := next.cancelled
	f.mu.Unlock()
	if !cancelled {
		f.start(next.request)
	}
	f.starting.Unlock()
	if cancelled {
		f.drop(next.request.ID)
	}
}

// cancel notes that the request which a notification names must not start, and gets no reply.
func (f *flights) cancel(notification json.RawMessage) {
	var params struct{ RequestID any }
	if json.Unmarshal(notification, &params) != nil {
		return
	}
	id, err := jsonrpc.MakeID(params.RequestID)
	if err != nil {
		return
	}
	f.starting.Lock()
	defer f.starting.Unlock()
	f.mu.Lock()
	defer f.mu.Unlock()
	if known := f.byID[id]; known != nil {
		known.cancelled = true
	}
}

// land frees a request's id, which the client may use again as soon as it has the
// reply. Its room is freed by written.
func (f *flights) land(id jsonrpc.ID) (cancelled bool, written func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	known := f.byID[id]
	if known == nil || known.giveBack == nil {
		return false, func() {}
	}
	delete(f.byID, id)
	return known.cancelled, func() {
		known.giveBack()
		<-f.slots
		f.signal()
	}
}

func (f *flights) signal() {
	select {
	case f.landed <- struct{}{}:
	default:
	}
}

// awaitAll waits until every request is answered, or none has started for as long as patience.
func (f *flights) awaitAll(ctx context.Context, patience time.Duration) {
	giveUp := time.NewTimer(patience)
	defer giveUp.Stop()
	started := f.started.Load()
	for f.waiting.Load() > 0 || len(f.slots) > 0 {
		select {
		case <-f.landed:
		case <-giveUp.C:
			return
		case <-ctx.Done():
			return
		}
		if now := f.started.Load(); now != started {
			started = now
			giveUp.Reset(patience)
		}
	}
}

// abandon gives back the shares of the requests that will never be answered.
func (f *flights) abandon() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, unanswered := range f.byID {
		if unanswered.giveBack != nil {
			unanswered.giveBack()
		}
	}
}
