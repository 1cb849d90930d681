package mcpserver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/internal/base/outlet"
	"example.com/loomtools/internal/content/jsonl"
	"example.com/loomtools/tool"
)

// grace is how long calls have to be answered after the input ends.
const grace = 5 * time.Second

// Serve speaks MCP on a pair of streams, such as stdin and stdout, until in ends
// or ctx does. When in ends, calls in flight get 5 s to be answered and are then
// cancelled. From then on, a client that reads nothing for a second is given up
// on. A malformed line gets an error and ends nothing.
func (s *Server) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	c := &connection{server: s, incoming: make(chan jsonrpc.Message), aside: make(chan struct{}, maxInFlight)}
	c.open, c.close = context.WithCancel(ctx)
	defer c.close()
	c.out = outlet.New(out, c.open.Done())
	c.flights = newFlights(func(request *jsonrpc.Request) { c.deliver(request) }, c.dropRequest)
	defer c.flights.abandon()
	go c.flights.drain(c.open)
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
	open     context.Context // ends when the connection is closed
	close    context.CancelFunc
	out      *outlet.Writer
	aside    chan struct{} // holds one for each line that writeAside has not finished

	flights *flights
	batches batches
}

func (c *connection) Connect(context.Context) (mcp.Connection, error) { return c, nil }

func (c *connection) SessionID() string { return "" }

func (c *connection) Close() error {
	c.close()
	return nil
}

func (c *connection) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case message := <-c.incoming:
		return message, nil
	case <-c.open.Done():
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
	cancelled, written := c.flights.land(response.ID)
	defer written()
	var reply []byte
	var err error
	if !cancelled {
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
	_, err := c.out.Write(append(data, '\n'))
	if err != nil {
		c.Close() // nobody can get an answer any more
	}
	return err
}

// writeAside writes a line for the reader of the input, which a client that has
// stopped reading must not hold up. For any other client the lines keep their order.
func (c *connection) writeAside(line []byte) {
	isStuck := len(c.aside) > 0
	select {
	case c.aside <- struct{}{}:
	case <-c.open.Done():
		return
	}
	done := make(chan struct{})
	go func() {
		_ = c.writeLine(line) // a failure closes the connection
		<-c.aside
		close(done)
	}()
	if !isStuck {
		select {
		case <-done:
		case <-time.After(time.Second):
		}
	}
}

// dropRequest ends a request that was cancelled before it started.
func (c *connection) dropRequest(id jsonrpc.ID) {
	_ = c.Write(c.open, &jsonrpc.Response{ID: id}) // at most the rest of its batch is written
}

func (c *connection) pump(lines *jsonl.Reader) {
	defer c.Close()
	for c.open.Err() == nil {
		line, err := lines.Next()
		if err != nil {
			c.flights.awaitAll(c.open, grace)
			return
		}
		for _, message := range c.decode(line) {
			c.route(line, message)
		}
	}
}

// route passes a message on: at once, unless it is a request that must wait its turn.
func (c *connection) route(line jsonl.Line, message jsonrpc.Message) {
	request, isRequest := message.(*jsonrpc.Request)
	if !isRequest {
		c.deliver(message)
		return
	}
	c.batches.noteVersion(request)
	switch {
	case request.Method == "notifications/cancelled":
		c.flights.cancel(request.Params)
		c.deliver(request)
	case !request.IsCall() || request.Method == "subscriptions/listen": // which never ends
		c.deliver(request)
	case c.flights.has(request.ID):
		// The error has no id, or it would pass for the answer to the earlier request.
		c.refuse(jsonl.Line{Number: line.Number}, jsonrpc.CodeInvalidRequest, errors.New("its id is in use"))
	default:
		c.flights.add(c.open, request)
	}
}

func (c *connection) deliver(message jsonrpc.Message) {
	select {
	case c.incoming <- message:
		// The next read blocks this thread, so the call would wait for another to wake.
		runtime.Gosched()
	case <-c.open.Done():
	}
}

// decode returns a line's message, or those of its batch. It answers any other line itself.
func (c *connection) decode(line jsonl.Line) []jsonrpc.Message {
	if line.TooLong {
		c.refuse(line, jsonrpc.CodeInvalidRequest, jsonl.TooLarge())
		return nil
	}
	if jsontext.HasTooManyValues(line.Data) {
		c.refuse(line, jsonrpc.CodeInvalidRequest, jsonl.TooManyValues())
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
	messages, reply, err := c.batches.open(line.Data, c.flights.has)
	if err != nil {
		c.refuse(line, jsonrpc.CodeInvalidRequest, err)
	} else if reply != nil {
		c.writeAside(reply)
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
		c.writeAside(data)
	}
}
