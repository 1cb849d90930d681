package mcpserver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/internal/content/jsonl"
	"example.com/loomtools/tool"
)

const (
	// grace is how long calls have to be answered after the input ends.
	grace = 5 * time.Second
	// maxInFlight bounds the requests that are being answered.
	maxInFlight = 1024
)

// Serve speaks MCP on a pair of streams, such as stdin and stdout, until in ends
// or ctx does. When in ends, calls in flight get 5 s to be answered and are then
// cancelled. A malformed line gets an error and ends nothing.
func (s *Server) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	c := &connection{
		server:   s,
		out:      out,
		incoming: make(chan jsonrpc.Message),
		closed:   make(chan struct{}),
		inFlight: make(map[jsonrpc.ID]bool),
		answered: make(chan struct{}, 1),
	}
	stop := context.AfterFunc(ctx, func() { c.Close() })
	defer stop()
	go c.pump(jsonl.NewReader(in))
	session, err := s.sdk.Connect(ctx, c, nil)
	if err != nil {
		return err
	}
	err = session.Wait()
	if errors.Is(err, io.EOF) || ctx.Err() != nil {
		return nil
	}
	return err
}

// connection replaces the SDK's stream transport, which ends at the first bad
// line and drops the calls in flight at the end of input.
type connection struct {
	server   *Server
	incoming chan jsonrpc.Message
	closed   chan struct{}
	once     sync.Once

	writing sync.Mutex
	out     io.Writer

	mu       sync.Mutex
	inFlight map[jsonrpc.ID]bool // true once cancelled
	answered chan struct{}

	batches batches
}

func (c *connection) Connect(context.Context) (mcp.Connection, error) { return c, nil }

func (c *connection) SessionID() string { return "" }

func (c *connection) Close() error {
	c.once.Do(func() { close(c.closed) })
	return nil
}

func (c *connection) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case message := <-c.incoming:
		return message, nil
	case <-c.closed:
		return nil, io.EOF
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *connection) Write(_ context.Context, message jsonrpc.Message) error {
	response, isResponse := message.(*jsonrpc.Response)
	if !isResponse {
		data, err := jsonrpc.EncodeMessage(message)
		if err != nil {
			return err
		}
		return c.writeLine(data)
	}
	defer c.settle(response.ID)
	var reply []byte
	var err error
	if !c.wasCancelled(response.ID) {
		reply, err = encodeResponse(response)
	}
	if line := c.batches.answer(response.ID, reply); line != nil {
		return c.writeLine(line)
	}
	return err
}

// encodeResponse skips the SDK's encoder for a result, which it would scan again
// although it is compact JSON already.
func encodeResponse(response *jsonrpc.Response) ([]byte, error) {
	const frame = `{"jsonrpc":"2.0","id":%s,"result":%s}`
	if response.Error != nil || response.Result == nil {
		return jsonrpc.EncodeMessage(response)
	}
	id, err := json.Marshal(response.ID.Raw())
	if err != nil {
		return nil, err
	}
	line := make([]byte, 0, len(frame)+len(id)+len(response.Result))
	return fmt.Appendf(line, frame, id, []byte(response.Result)), nil
}

func (c *connection) writeLine(data []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	_, err := c.out.Write(append(data, '\n'))
	if err != nil {
		c.Close() // nobody can get an answer any more
	}
	return err
}

func (c *connection) wasCancelled(id jsonrpc.ID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.inFlight[id]
}

func (c *connection) isInFlight(id jsonrpc.ID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, known := c.inFlight[id]
	return known
}

func (c *connection) settle(id jsonrpc.ID) {
	c.mu.Lock()
	delete(c.inFlight, id)
	c.mu.Unlock()
	select {
	case c.answered <- struct{}{}:
	default:
	}
}

// awaitFewer waits until at most limit requests are in flight.
func (c *connection) awaitFewer(limit int, giveUp <-chan time.Time) {
	for {
		c.mu.Lock()
		count := len(c.inFlight)
		c.mu.Unlock()
		if count <= limit {
			return
		}
		select {
		case <-c.answered:
		case <-giveUp:
			return
		case <-c.closed:
			return
		}
	}
}

func (c *connection) pump(lines *jsonl.Reader) {
	defer c.Close()
	for {
		line, err := lines.Next()
		if err != nil {
			c.awaitFewer(0, time.After(grace))
			return
		}
		for _, message := range c.decode(line) {
			if request, ok := message.(*jsonrpc.Request); ok {
				c.batches.noteVersion(request)
				c.track(request)
			}
			select {
			case c.incoming <- message:
				// The next read blocks this thread, so the call would wait for another to wake.
				runtime.Gosched()
			case <-c.closed:
				return
			}
		}
	}
}

func (c *connection) track(request *jsonrpc.Request) {
	switch {
	case request.Method == "notifications/cancelled":
		c.markCancelled(request.Params)
	case request.IsCall() && request.Method != "subscriptions/listen": // which never ends
		c.awaitFewer(maxInFlight-1, nil)
		c.mu.Lock()
		c.inFlight[request.ID] = false
		c.mu.Unlock()
	}
}

// markCancelled notes that a request must get no reply.
func (c *connection) markCancelled(rawParams json.RawMessage) {
	var params struct{ RequestID any }
	if json.Unmarshal(rawParams, &params) != nil {
		return
	}
	id, err := jsonrpc.MakeID(params.RequestID)
	if err != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, known := c.inFlight[id]; known {
		c.inFlight[id] = true
	}
}

// decode returns a line's message, or those of its batch. It answers any other line itself.
func (c *connection) decode(line jsonl.Line) []jsonrpc.Message {
	if line.TooLong {
		c.refuse(line, jsonrpc.CodeInvalidRequest, jsonl.TooLarge())
		return nil
	}
	message, err := jsonrpc.DecodeMessage(line.Data)
	switch {
	case err == nil:
		return []jsonrpc.Message{message}
	case jsonl.IsTooDeep(line.Data):
		c.refuse(line, jsonrpc.CodeInvalidRequest, jsonl.TooDeep())
	case !json.Valid(line.Data):
		c.refuse(line, jsonrpc.CodeParseError, err)
	case line.Data[0] == '[':
		return c.decodeBatch(line)
	default:
		c.refuse(line, jsonrpc.CodeInvalidRequest, err)
	}
	return nil
}

func (c *connection) decodeBatch(line jsonl.Line) []jsonrpc.Message {
	messages, reply, err := c.batches.open(line.Data, c.isInFlight)
	if err != nil {
		c.refuse(line, jsonrpc.CodeInvalidRequest, err)
	} else if reply != nil {
		_ = c.writeLine(reply) // a failure closes the connection
	}
	return messages
}

// refuse answers a line with an error. A call that is only too large or too deep
// fails as a call does, so that the model reads why.
func (c *connection) refuse(line jsonl.Line, code int, cause error) {
	reply := map[string]any{"jsonrpc": "2.0", "id": nil}
	id := jsonl.Salvage(line.Data, "id")
	if code != jsonrpc.CodeParseError && bytes.HasPrefix(line.Data, []byte("{")) {
		reply["id"] = id
	}
	refusal := tool.AsError(cause)
	overLimit := refusal.Kind != tool.IO
	isCall := id != nil && string(jsonl.Salvage(line.Data, "method")) == `"tools/call"`
	if overLimit && isCall {
		call := tool.Call{Err: refusal}
		_ = json.Unmarshal(jsonl.Salvage(line.Data, "name"), &call.Name) // it is only for the log
		reply["result"] = c.server.result(c.server.registry.Execute(context.Background(), call))
	} else {
		message := fmt.Sprintf("Line %d: %.200s", line.Number, refusal.Message)
		reply["error"] = map[string]any{"code": code, "message": message}
	}
	if data, err := jsontext.Marshal(reply); err == nil {
		_ = c.writeLine(data) // a failure closes the connection
	}
}
