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
	const large, usual, tight = 40 << 20, 100, 15
	if os.Getenv("GOGC") != "" {
		return
	}
	var afterCycle func(percent int)
	arm := func(percent int) { runtime.AddCleanup(new(*byte), afterCycle, percent) }
	afterCycle = func(percent int) {
		heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
		metrics.Read(heap)
		want := usual
		if live := heap[0].Value.Uint64(); live > large && heap[1].Value.Uint64() < live/8 {
			want = tight
		}
		if want != percent {
			debug.SetGCPercent(want)
		}
		arm(want)
	}
	arm(usual)
}
