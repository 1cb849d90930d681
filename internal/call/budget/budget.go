// Package budget bounds the memory of all the calls in the process together, and
// tells a tool when nobody will look at its result.
//
// A call takes its share once, before it builds anything large, and waits if
// others have the rest. A small share is free, so an ordinary read never waits.
// Commands take none: their number and their buffers are bounded already.
package budget

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Pool is an amount of memory, in bytes.
type Pool struct {
	size, free int64
	taken      *semaphore.Weighted
	// reserve is for shares of up to modest bytes, which then never queue behind large ones.
	reserve *semaphore.Weighted
	modest  int64
}

// The budget has two parts. A call holds its share of the first while it waits
// for the second, so with only one they could all wait for each other.
var (
	// Requests is for calls as they came, which are copied several times as they are decoded.
	Requests = newPool(64<<20, 16<<10)
	// Results is for what tools build, until the reply has been written.
	Results = newPool(128<<20, 512<<10).withReserve(32<<20, 4<<20)
)

// Received is Results for the client of a remote workspace. It is a pool of its own,
// since a server in the same process holds its share until the client has read the reply.
var Received = newPool(128<<20, 512<<10)

func newPool(size, free int64) *Pool {
	return &Pool{size: size, free: free, taken: semaphore.NewWeighted(size)}
}

func (p *Pool) withReserve(size, modest int64) *Pool {
	p.reserve = semaphore.NewWeighted(size)
	p.modest = modest
	return p
}

// IsFree reports whether a share is so small that it is not counted.
func (p *Pool) IsFree(bytes int64) bool { return bytes <= p.free }

// Take waits for a share. One larger than the pool gets all of it. giveBack must be
// called, but under [UntilReplied] it leaves the share with the front end.
func (p *Pool) Take(ctx context.Context, bytes int64) (giveBack func(), err error) {
	giveBack, _, err = p.take(ctx, bytes)
	return giveBack, err
}

// take also returns a function that makes the share smaller, which may be called once,
// before giveBack.
func (p *Pool) take(ctx context.Context, bytes int64) (giveBack func(), keepOnly func(int64), err error) {
	if p.IsFree(bytes) {
		return func() {}, func(int64) {}, nil
	}
	r, kept := ctx.Value(replyKey{}).(*reply)
	if kept {
		r.swap(nil) // a call that is tried again must not wait for its own earlier share
	}
	bytes = min(bytes, p.size)
	source, err := p.acquire(ctx, bytes)
	if err != nil {
		return nil, nil, err
	}
	keepOnly = func(needed int64) {
		spare := max(bytes-needed, 0)
		bytes -= spare
		source.Release(spare)
	}
	release := sync.OnceFunc(func() { source.Release(bytes) })
	if kept {
		return func() { r.swap(release) }, keepOnly, nil
	}
	return release, keepOnly, nil
}

// acquire waits for bytes, and returns where they came from.
func (p *Pool) acquire(ctx context.Context, bytes int64) (*semaphore.Weighted, error) {
	if bytes > p.modest {
		return p.taken, p.taken.Acquire(ctx, bytes)
	}
	if p.taken.TryAcquire(bytes) {
		return p.taken, nil
	}
	return p.reserve, p.reserve.Acquire(ctx, bytes)
}

type replyKey struct{}

// reply holds the share of a call whose result has not been written yet.
type reply struct {
	mu       sync.Mutex
	giveBack func()
	written  bool
}

// UntilReplied makes the share of a call under ctx last until replied is called.
// It is for a front end in which any number of results can wait for a slow client.
func UntilReplied(ctx context.Context) (_ context.Context, replied func()) {
	r := &reply{}
	return context.WithValue(ctx, replyKey{}, r), func() {
		r.mu.Lock()
		r.written = true
		r.mu.Unlock()
		r.swap(nil)
	}
}

// swap gives back the share that it holds, and takes over another, if any.
func (r *reply) swap(giveBack func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.giveBack != nil {
		r.giveBack()
	}
	r.giveBack = giveBack
	if r.written && giveBack != nil {
		giveBack()
	}
}

type textOnlyKey struct{}

// WithTextOnly tells the tools that only the text and the images of their outcomes
// will be used. They then keep a result to about what the text shows.
func WithTextOnly(ctx context.Context) context.Context {
	return context.WithValue(ctx, textOnlyKey{}, true)
}

// TextOnly reports whether ctx came from [WithTextOnly].
func TextOnly(ctx context.Context) bool { return ctx.Value(textOnlyKey{}) != nil }
