package remote

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/internal/call/batch"
	"example.com/loomtools/internal/call/budget"
	"example.com/loomtools/internal/content/jsonl"
	"example.com/loomtools/tool"
)

// errForward marks a call for the local registry, which then checks nothing. That
// registry has no tools: it only supplies the caller's progress function, and the
// parts of an outcome that repeat the call.
var errForward = errors.New("the call is for the far side")

// Execute runs one call. Its Result is a json.RawMessage.
func (c *Client) Execute(ctx context.Context, call tool.Call) tool.Outcome {
	if call.Err == nil {
		call.Err = errForward
	}
	outcome := c.calls.Execute(ctx, call)
	if far, ok := outcome.Result.(*tool.Outcome); ok {
		outcome.Result, outcome.Err = far.Result, far.Err
		outcome.Text, outcome.Notes = far.Text, far.Notes
		outcome.Images = far.Images
	}
	return outcome
}

// ExecuteAll runs a batch, as [tool.Registry.ExecuteAll] does.
func (c *Client) ExecuteAll(ctx context.Context, calls []tool.Call) []tool.Outcome {
	return slices.Collect(c.Stream(ctx, slices.Values(calls)))
}

// Stream runs calls as they come, as [tool.Registry.Stream] does.
func (c *Client) Stream(ctx context.Context, calls iter.Seq[tool.Call]) iter.Seq[tool.Outcome] {
	return batch.Stream(ctx, calls, c.onlyReads, c.Execute)
}

// onlyReads leaves out bash, whose calls depend on their order even if nothing lasts.
func (c *Client) onlyReads(call tool.Call) bool {
	found, offered := c.Lookup(call.Name)
	return offered && found.Definition().ReadOnly && call.Name != "bash"
}

func (c *Client) forwarding(next tool.Handler) tool.Handler {
	return func(ctx context.Context, req *tool.Request) (*tool.Result, error) {
		if !errors.Is(req.Call.Err, errForward) {
			return next(ctx, req)
		}
		if len(req.Call.Arguments) > jsontext.MaxCall {
			return nil, jsonl.TooLarge()
		}
		var report func(tool.Progress)
		if req.WantsProgress() {
			report = req.Report
		}
		reply, err := c.runCall(ctx, req.Call, report)
		if err != nil {
			return nil, err
		}
		outcome, err := decodeOutcome(reply)
		if err != nil {
			return nil, fault.New(fault.Serialization, "The reply of %s is not an outcome: %w", c.shown, err)
		}
		if c.takeReopened() {
			const note = "The workspace was opened anew: earlier jobs have ended, and files must be read again before write_file."
			outcome.Text += "\n[" + note + "]"
			outcome.Notes = append(outcome.Notes, note)
		}
		return &tool.Result{Value: &outcome, Text: "forwarded"}, nil
	}
}

// runCall makes a call. If its reply was lost on the way and is no longer kept, one that
// only reads is made anew, which does no harm.
func (c *Client) runCall(ctx context.Context, call tool.Call, report func(tool.Progress)) ([]byte, error) {
	const tries = 3
	work := keyed{route: "/v1/calls", body: encodeCall(call), report: report, onlyReads: c.onlyReads(call)}
	for try := 1; ; try++ {
		reply, err := c.runOnce(ctx, work)
		if !isReplyGone(err) || !work.onlyReads || try == tries {
			return reply, err
		}
	}
}

func isReplyGone(err error) bool {
	far, isFault := errors.AsType[*tool.Error](err)
	return isFault && far.Kind == errReplyGone.Kind && far.Message == errReplyGone.Message
}

// keyed is work that the server does once.
type keyed struct {
	route  string
	body   []byte
	report func(tool.Progress)
	// onlyReads lets a large reply wait for memory. Any other must get through even
	// if the caller gives up, since it tells what has changed.
	onlyReads bool
}

// runOnce sends a request under a new key until its reply has come.
func (c *Client) runOnce(ctx context.Context, work keyed) ([]byte, error) {
	var reply []byte
	r := request{method: http.MethodPost, route: work.route, key: rand.Text(), body: work.body, lines: true}
	r.query = url.Values{}
	if work.report == nil {
		r.query.Set("progress", "false")
	}
	if budget.TextOnly(ctx) {
		r.query.Set("text_only", "true")
	}
	r.read = func(stream io.Reader) (err error) {
		reply, err = readStream(ctx, stream, work)
		return err
	}
	err := c.life.During(ctx, func(ctx context.Context) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		// A cancelled call is stopped on the far side, which then says how far it got.
		waiting, giveUp := context.WithCancel(context.WithoutCancel(ctx))
		defer giveUp()
		defer context.AfterFunc(ctx, func() { c.cancelCall(waiting, giveUp, r.key) })()
		err := c.do(waiting, r)
		if err != nil && waiting.Err() != nil {
			return fault.From(ctx.Err()).WithHint("%s did not confirm that it stopped.", c.shown)
		}
		return err
	})
	if err == nil {
		c.noteReceived(r.key)
	}
	return reply, err
}

// cancelCall asks the server to stop a call, and gives up on its reply soon after.
func (c *Client) cancelCall(waiting context.Context, giveUp context.CancelFunc, key string) {
	const forTheReply, forTheRequest = 3 * time.Second, 10 * time.Second
	timer := time.AfterFunc(forTheReply, giveUp)
	context.AfterFunc(waiting, func() { timer.Stop() })
	ctx, cancel := context.WithTimeout(context.Background(), forTheRequest)
	defer cancel()
	// If this fails, the call ends by its own time-out, or with the session.
	_ = c.do(ctx, request{method: http.MethodDelete, route: "/v1/calls", key: key})
}

var lineReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, usualReply) }}

func readStream(ctx context.Context, stream io.Reader, work keyed) ([]byte, error) {
	lines := lineReaders.Get().(*bufio.Reader)
	lines.Reset(stream)
	defer lineReaders.Put(lines)
	for {
		data, err := readLine(ctx, lines, work.onlyReads)
		if err != nil {
			return nil, err
		}
		// This is how the server writes it. Parsing would scan a large reply once more.
		if reply, ok := bytes.CutPrefix(data, []byte(`{"reply":`)); ok {
			_, _ = io.CopyN(io.Discard, lines, 1) // the end of the body frees the connection
			return bytes.TrimSuffix(reply, []byte("}")), nil
		}
		if len(data) == 0 {
			continue
		}
		var l line
		switch err := json.Unmarshal(data, &l); {
		case err != nil:
			return nil, fault.New(fault.Serialization, "The server's reply is not JSON Lines: %w", err)
		case l.Failure != nil:
			return nil, l.Failure.err()
		case l.Progress != nil && work.report != nil:
			work.report(tool.Progress{Message: l.Progress.Message, Output: l.Progress.Output})
		}
	}
}

// readLine returns a whole line. One that the end of the stream cuts short is an error.
// A long one may wait for memory, which a front end keeps until it has passed the reply on.
func readLine(ctx context.Context, lines *bufio.Reader, mayWait bool) (data []byte, err error) {
	const share = 64 << 20 // for the copies of the largest read, since the size is not known yet
	for {
		if mayWait && !budget.Received.IsFree(int64(len(data))) {
			giveBack, err := budget.Received.Take(ctx, share)
			if err != nil {
				return nil, err
			}
			defer giveBack()
			mayWait = false
		}
		piece, err := lines.ReadSlice('\n')
		data = append(data, piece...)
		switch {
		case len(data) > maxReply:
			return nil, errReplyTooLarge
		case err == nil:
			return bytes.TrimSpace(data), nil
		case errors.Is(err, io.EOF):
			return nil, &brokenError{error: io.ErrUnexpectedEOF, answered: true}
		case !errors.Is(err, bufio.ErrBufferFull):
			return nil, err
		}
	}
}
