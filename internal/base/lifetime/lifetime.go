// Package lifetime ties work to the time for which a workspace is open.
package lifetime

import (
	"context"
	"sync"

	"example.com/loomtools/internal/base/fault"
)

// Lifetime admits work until it ends. It is safe for concurrent use.
type Lifetime struct {
	ending context.Context
	cancel context.CancelFunc

	mu      sync.Mutex
	ended   bool
	working sync.WaitGroup
}

// Begin returns a lifetime that has not ended.
func Begin() *Lifetime {
	l := new(Lifetime)
	l.ending, l.cancel = context.WithCancel(context.Background())
	return l
}

// During runs do with a context that End cancels, and makes End wait for it.
// Any error is a *tool.Error.
func (l *Lifetime) During(ctx context.Context, do func(context.Context) error) error {
	if !l.admit() {
		return fault.New(fault.Unavailable, "The workspace is closed")
	}
	defer l.working.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.ending, cancel)()
	if err := do(ctx); err != nil {
		return fault.From(err)
	}
	return nil
}

func (l *Lifetime) admit() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.ended {
		l.working.Add(1)
	}
	return !l.ended
}

// End cancels the work in flight and waits for it. A later call returns false at once.
func (l *Lifetime) End() (first bool) {
	l.mu.Lock()
	first = !l.ended
	l.ended = true
	l.mu.Unlock()
	if first {
		l.cancel()
		l.working.Wait()
	}
	return first
}
