package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// paceCollector keeps a heap of large buffers from doubling before it is
// collected, as it would while a large file is edited. Collecting those is cheap;
// any other heap keeps the usual pace.
func paceCollector() {
	if os.Getenv("GOGC") == "" {
		repaceAfterCycle(usualPercent)
	}
}

// The values of GOGC.
const (
	usualPercent = 100
	tightPercent = 15
)

// repaceAfterCycle chooses the pace anew after each collection, which it hears of
// through the cleanup of an object that nothing refers to.
func repaceAfterCycle(current int) {
	runtime.AddCleanup(new(*byte), func(current int) {
		want := usualPercent
		if heapIsLargeBuffers() {
			want = tightPercent
		}
		if want != current {
			debug.SetGCPercent(want)
		}
		repaceAfterCycle(want)
	}, current)
}

func heapIsLargeBuffers() bool {
	const large = 40 << 20
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(heap)
	live := heap[0].Value.Uint64()
	withPointers := heap[1].Value.Uint64()
	return live > large && withPointers < live/8
}
