// Package batch runs a sequence of calls: in order, but with adjacent reads side by side.
package batch

import (
	"context"
	"iter"
	"sync"
)

// Stream runs calls as they come, and yields an outcome for each, in their order. Adjacent
// calls that only read overlap; any other call waits for those before it, and those after
// it wait for it. Leaving the loop early cancels the calls that have begun.
func Stream[Call, Outcome any](
	ctx context.Context, calls iter.Seq[Call], onlyReads func(Call) bool, execute func(context.Context, Call) Outcome,
) iter.Seq[Outcome] {
	const ahead = 6
	return func(yield func(Outcome) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		queue := make(chan chan Outcome, ahead)
		left := make(chan struct{})
		defer close(left)
		go func() {
			defer close(queue)
			var reads sync.WaitGroup
			for call := range calls {
				slot := make(chan Outcome, 1)
				select {
				case queue <- slot:
				case <-left:
					return
				}
				if onlyReads(call) {
					reads.Go(func() { slot <- execute(ctx, call) })
				} else {
					reads.Wait()
					slot <- execute(ctx, call)
				}
			}
		}()
		for slot := range queue {
			if !yield(<-slot) {
				return
			}
		}
	}
}
