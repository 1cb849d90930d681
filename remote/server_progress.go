package remote

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"sync"

	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/tool"
)

// reporter passes progress on without ever holding the call up. What a slow or
// absent client misses is counted, and is still in the call's outcome or its log.
type reporter struct {
	updates chan<- progress

	mu     sync.Mutex
	missed int64
}

func (r *reporter) report(p tool.Progress) {
	const piece = 16 << 10
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.missed > 0 {
		gap := fmt.Sprintf("%s of output came faster than it could be shown.", words.Size(r.missed))
		if r.offer(gap, nil) {
			r.missed = 0
		}
	}
	if p.Message != "" {
		r.offer(p.Message, nil)
	}
	for part := range slices.Chunk(p.Output, piece) {
		if !r.offer("", part) {
			r.missed += int64(len(part))
		}
	}
}

// offer cannot block, since the mutex makes this the only sender.
func (r *reporter) offer(message string, output []byte) bool {
	if len(r.updates) == cap(r.updates) {
		return false
	}
	r.updates <- progress{Message: message, Output: bytes.Clone(output)}
	return true
}

// drained yields what a channel holds now.
func drained(updates <-chan progress) iter.Seq[progress] {
	return func(yield func(progress) bool) {
		for {
			select {
			case update := <-updates:
				if !yield(update) {
					return
				}
			default:
				return
			}
		}
	}
}
