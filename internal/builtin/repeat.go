package builtin

import (
	"hash/maphash"
	"slices"
	"sync"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/edit/match"
	"example.com/loomtools/tool"
)

// repeats remembers what the last few calls made of their files. Package match knows a
// change that is sent twice by its new text, but a deletion leaves none to know it by.
type repeats struct {
	mu     sync.Mutex
	recent [64]uint64
	next   int
}

var repeatSeed = maphash.MakeSeed()

// callKey stands for a call's arguments.
func callKey(req *tool.Request) uint64 { return maphash.Bytes(repeatSeed, req.Arguments) }

func fingerprint(call uint64, path string, contents []byte) uint64 {
	parts := [3]uint64{call, maphash.String(repeatSeed, path), maphash.Bytes(repeatSeed, contents)}
	return maphash.Comparable(repeatSeed, parts)
}

// check refuses a change that needed forgiving if the same call left the file as it is.
func (r *repeats) check(call uint64, path string, before, after []byte, loosest match.Rung) error {
	left := fingerprint(call, path, after)
	var found uint64
	if loosest > match.LineEndings {
		found = fingerprint(call, path, before)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if found != 0 && found != left && slices.Contains(r.recent[:], found) {
		return fault.New(fault.Invalid, "this call was applied already, and now matches only with %s forgiven", loosest).
			WithHint("To change the similar text too, copy it exactly.")
	}
	r.recent[r.next] = left
	r.next = (r.next + 1) % len(r.recent)
	return nil
}
