package remote

import (
	"bytes"
	"context"
	"net/http"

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
		return fault.New(fault.Serialization, "Not a tool call: %w", jsontext.Reworded(err)).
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
			return x.await(joined)
		}
	}
	// The work runs on the connection's goroutine, whose stack has grown already.
	endStream := x.streamDuring(fresh)
	reply, err := work(ctx)
	cancel()
	if err != nil {
		fresh.failure = failureOf(err)
	}
	if key != "" {
		x.replies.keep(fresh, reply)
		x.session.keys.finish(key, fresh)
	}
	close(fresh.done)
	endStream()
	return x.answer(fresh, reply)
}

// await answers a request that has joined another's task.
func (x *exchange) await(t *task) error {
	endStream := x.streamDuring(t)
	select {
	case <-t.done:
	case <-x.r.Context().Done():
	}
	endStream()
	if err := x.r.Context().Err(); err != nil {
		return err
	}
	return x.answer(t, x.replies.get(t))
}

// answer sends the reply of a finished task.
func (x *exchange) answer(t *task, reply []byte) error {
	failed := t.failure
	if reply == nil && failed == nil {
		failed = failureOf(errReplyGone)
	}
	switch {
	case x.wantsStream():
		x.endWith(t, reply, failed)
	case failed != nil:
		return failed.err()
	default:
		send(x.w, http.StatusOK, reply)
	}
	return nil
}
