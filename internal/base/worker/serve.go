package worker

import (
	"encoding/gob"
	"io"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"syscall"
	"time"
)

// A worker finds the name of its task in taskVariable, and its data on stdin.
const (
	taskVariable = "LOOM_WORKER_TASK"
	requestsFD   = 3
	repliesFD    = 4
)

// The exit statuses of a worker. A panic gives 2.
const (
	statusDone      = 0
	statusAbandoned = 1
	statusMemory    = 3
)

// Serve does nothing unless this process was started as a worker for the task.
// Then it does the work, and never returns.
func (t *Task[In, Out]) Serve() {
	if os.Getenv(taskVariable) != t.name {
		return
	}
	requests := os.NewFile(requestsFD, "requests")
	var request In
	if gob.NewDecoder(requests).Decode(&request) != nil {
		syscall.Exit(statusAbandoned)
	}
	go exitWithCaller(requests)
	go exitAbove(t.limits.Memory)
	reply := t.work(request, os.Stdin)
	if gob.NewEncoder(os.NewFile(repliesFD, "replies")).Encode(reply) != nil {
		syscall.Exit(statusAbandoned)
	}
	syscall.Exit(statusDone)
}

// exitWithCaller waits for the pipe to close, as it does even if the caller is killed.
func exitWithCaller(requests io.Reader) {
	_, _ = io.Copy(io.Discard, requests) // an error means the same
	syscall.Exit(statusAbandoned)
}

// exitAbove watches the runtime's memory. A resource limit would do that on Linux
// alone, and not under the race detector.
func exitAbove(limit int64) {
	const every = 5 * time.Millisecond
	debug.SetMemoryLimit(limit * 3 / 4) // so that garbage alone does not reach the limit
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	for range time.Tick(every) {
		metrics.Read(samples)
		held := samples[0].Value.Uint64() - samples[1].Value.Uint64()
		if held > uint64(limit) {
			syscall.Exit(statusMemory)
		}
	}
}
