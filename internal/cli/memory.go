package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// paceCollector keeps a large heap from doubling before it is collected, as it
// would while a large file is edited. A small one keeps the usual, faster pace.
func paceCollector() {
	const large, usual, tight = 40 << 20, 100, 15
	if os.Getenv("GOGC") != "" {
		return
	}
	var afterCycle func(percent int)
	arm := func(percent int) { runtime.AddCleanup(new(*byte), afterCycle, percent) }
	afterCycle = func(percent int) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		want := usual
		if live[0].Value.Uint64() > large {
			want = tight
		}
		if want != percent {
			debug.SetGCPercent(want)
		}
		arm(want)
	}
	arm(usual)
}
