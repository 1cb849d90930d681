package remote

import (
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/loomtools/internal/base/jsontext"
)

// The functions here ignore the errors of their writes: a client that has gone ends
// the request's context.

func (x *exchange) wantsStream() bool { return strings.Contains(x.r.Header.Get("Accept"), linesType) }

// streamDuring sends a task's progress and signs of life, if the client asked for a stream.
// Call end once the task or the request is over, and before anything else is written.
func (x *exchange) streamDuring(t *task) (end func()) {
	if !x.wantsStream() {
		return func() {}
	}
	x.w.Header().Set("Content-Type", linesType)
	x.w.Header().Set("X-Accel-Buffering", "no") // or nginx holds the lines back
	// Most calls are over long before they must show that they live, and are spared a goroutine.
	delay := time.Second
	if t.updates != nil {
		delay = 0
	}
	ended := make(chan struct{})
	timer := time.AfterFunc(delay, func() {
		defer close(ended)
		x.stream(t)
	})
	return func() {
		if !timer.Stop() {
			<-ended
		}
	}
}

func (x *exchange) stream(t *task) {
	control := http.NewResponseController(x.w)
	quiet := time.NewTicker(keepAlive)
	defer quiet.Stop()
	for {
		select {
		case <-x.r.Context().Done():
			return
		case <-t.done:
			return
		case <-quiet.C:
			_, _ = io.WriteString(x.w, "\n")
		case update := <-t.updates:
			x.writeLine(line{Progress: &update})
		}
		_ = control.Flush()
	}
}

// endWith sends the last lines of a stream.
func (x *exchange) endWith(t *task, reply []byte, failed *failure) {
	isOnlyLine := true
	for update := range drained(t.updates) {
		x.writeLine(line{Progress: &update})
		isOnlyLine = false
	}
	if failed != nil {
		x.writeLine(line{Failure: failed})
		return
	}
	// The reply is JSON already, and may be large: encoding would scan it again.
	pieces := [][]byte{[]byte(`{"reply":`), reply, []byte("}\n")}
	if isOnlyLine && len(reply) <= usualReply {
		// In one piece of known length, it wakes the client less often.
		pieces = [][]byte{slices.Concat(pieces...)}
		x.w.Header().Set("Content-Length", strconv.Itoa(len(pieces[0]))) // to no effect if the stream has begun
	}
	for _, piece := range pieces {
		_, _ = x.w.Write(piece)
	}
}

func (x *exchange) writeLine(l line) {
	data, _ := jsontext.Marshal(l) // strings and bytes always marshal
	_, _ = x.w.Write(append(data, '\n'))
}
