package remote

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/internal/call/budget"
	"example.com/loomtools/internal/content/textfile"
	"example.com/loomtools/tool"
)

func (x *exchange) call() error {
	const envelope = 64 << 10
	body, err := x.readBody(jsontext.MaxCall + envelope)
	if err != nil {
		return err
	}
	call, err := decodeCall(bytes.TrimPrefix(body, []byte(textfile.BOM)))
	if err != nil {
		return fault.New(fault.Serialization, "Not a tool call: %w", err).
			WithHint(`A call looks like {"id":"1","name":"read_file","arguments":{"path":"README.md"}}`)
	}
	tools := x.session.tools
	textOnly := x.r.URL.Query().Get("text_only") == "true"
	return x.runOnce(body, func(ctx context.Context) ([]byte, error) {
		if textOnly {
			ctx = budget.WithTextOnly(ctx)
		}
		return encodeOutcome(tools.Execute(ctx, call))
	})
}

func (x *exchange) cancel() error {
	key := x.r.Header.Get(keyHeader)
	if key == "" {
		return fault.New(fault.Invalid, "No call is named").WithHint("Send its %s.", keyHeader)
	}
	x.session.keys.cancel(key)
	return x.noContent()
}

// runOnce does work, or joins it if the request's key has been seen, and sends the
// reply. Work with a key outlives its connection. Without one, hanging up cancels it.
func (x *exchange) runOnce(body []byte, work func(context.Context) ([]byte, error)) error {
	const updatesAhead = 64
	key := x.r.Header.Get(keyHeader)
	if len(key) > maxNameSize {
		return fault.New(fault.Invalid, "%s is longer than %d bytes", keyHeader, maxNameSize)
	}
	parent := x.r.Context()
	if key != "" {
		parent = context.WithoutCancel(parent)
	}
	ctx, cancel := context.WithCancel(parent)
	ctx, replied := budget.UntilReplied(ctx)
	defer replied()
	fresh := &task{cancel: cancel, done: make(chan struct{})}
	if x.wantsStream() && x.r.URL.Query().Get("progress") != "false" {
		fresh.updates = make(chan progress, updatesAhead)
		ctx = tool.WithProgress(ctx, (&reporter{updates: fresh.updates}).report)
	}
	if key != "" {
		fresh.request = digestOf(body)
		joined, err := x.session.keys.join(key, fresh)
		if joined != fresh {
			cancel()
			if err != nil {
				return err
			}
			return x.await(joined, func() []byte { return x.replies.get(joined) })
		}
	}
	var reply []byte
	x.sessions.hold(x.session)
	go func() {
		defer x.sessions.leave(x.session)
		defer close(fresh.done)
		defer cancel()
		var err error
		reply, err = work(ctx)
		if err != nil {
			fresh.failure = failureOf(err)
		}
		if key != "" {
			x.replies.keep(fresh, reply)
			x.session.keys.finish(key, fresh)
		}
	}()
	return x.await(fresh, func() []byte { return reply })
}

func (x *exchange) wantsStream() bool { return strings.Contains(x.r.Header.Get("Accept"), linesType) }

// await sends a task's progress, if the client asked for it, and then its reply.
func (x *exchange) await(t *task, reply func() []byte) error {
	result := func() ([]byte, *failure) {
		data := reply()
		if data == nil && t.failure == nil {
			return nil, failureOf(errReplyGone)
		}
		return data, t.failure
	}
	if x.wantsStream() {
		x.stream(t, result)
		return nil
	}
	select {
	case <-t.done:
	case <-x.r.Context().Done():
		return x.r.Context().Err()
	}
	data, failed := result()
	if failed != nil {
		return failed.err()
	}
	send(x.w, http.StatusOK, data)
	return nil
}

// stream ignores the errors of its writes: a client that has gone ends the request's context.
func (x *exchange) stream(t *task, result func() ([]byte, *failure)) {
	x.w.Header().Set("Content-Type", linesType)
	x.w.Header().Set("X-Accel-Buffering", "no") // or nginx holds the lines back
	control := http.NewResponseController(x.w)
	write := func(l line) {
		data, _ := jsontext.Marshal(l) // strings and bytes always marshal
		_, _ = x.w.Write(append(data, '\n'))
	}
	quiet := time.NewTicker(keepAlive)
	defer quiet.Stop()
	for {
		select {
		case <-x.r.Context().Done():
			return
		case <-quiet.C:
			_, _ = io.WriteString(x.w, "\n")
		case update := <-t.updates:
			write(line{Progress: &update})
		case <-t.done:
			for update := range drained(t.updates) {
				write(line{Progress: &update})
			}
			data, failed := result()
			if failed != nil {
				write(line{Failure: failed})
				return
			}
			// The reply is JSON already, and may be large: encoding would scan it again.
			_, _ = io.WriteString(x.w, `{"reply":`)
			_, _ = x.w.Write(data)
			_, _ = io.WriteString(x.w, "}\n")
			return
		}
		_ = control.Flush()
	}
}
