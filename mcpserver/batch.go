package mcpserver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	// unbatchedVersion is the first version of the protocol that has no batches.
	unbatchedVersion = "2025-06-18"
	// maxBatch bounds the replies that are held until the last of them is ready.
	maxBatch = 256
)

// batches gathers the replies to requests that came in one array, which go back in one.
type batches struct {
	mu      sync.Mutex
	allowed bool
	waiting map[jsonrpc.ID]*batch
}

type batch struct {
	replies [][]byte
	left    int
}

// noteVersion learns from the handshake whether the client may send batches.
func (b *batches) noteVersion(request *jsonrpc.Request) {
	var params struct{ ProtocolVersion string }
	if request.Method != "initialize" || json.Unmarshal(request.Params, &params) != nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.allowed = params.ProtocolVersion != "" && params.ProtocolVersion < unbatchedVersion
}

// open returns the messages of a JSON array. reply is set if there is an answer to it
// already, since it has mistakes and no request. isTaken tells the ids that are in flight.
func (b *batches) open(array []byte, isTaken func(jsonrpc.ID) bool) (messages []jsonrpc.Message, reply []byte, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.allowed {
		return nil, nil, fmt.Errorf("batches need a protocol version before %s: send one message a line", unbatchedVersion)
	}
	items := firstItems(array, maxBatch+1)
	if len(items) == 0 || len(items) > maxBatch {
		return nil, nil, fmt.Errorf("batches must have from 1 to %d messages", maxBatch)
	}
	if b.waiting == nil {
		b.waiting = make(map[jsonrpc.ID]*batch)
	}
	opened := &batch{}
	for i, item := range items {
		message, err := jsonrpc.DecodeMessage(item)
		request, isRequest := message.(*jsonrpc.Request)
		isCall := isRequest && request.IsCall()
		switch {
		case err != nil:
			opened.refuse(i, "is not a JSON-RPC message")
			continue
		case isCall && (b.waiting[request.ID] != nil || isTaken(request.ID)):
			opened.refuse(i, "has an id that is in use")
			continue
		case isCall && request.Method == "subscriptions/listen":
			opened.refuse(i, "would never be answered")
			continue
		case isCall:
			b.waiting[request.ID] = opened
			opened.left++
		}
		messages = append(messages, message)
	}
	return messages, opened.whole(), nil
}

func firstItems(array []byte, most int) (items []json.RawMessage) {
	decoder := json.NewDecoder(bytes.NewReader(array))
	_, _ = decoder.Token() // the caller has checked that it is an array
	for decoder.More() && len(items) < most {
		var item json.RawMessage
		_ = decoder.Decode(&item)
		items = append(items, item)
	}
	return items
}

func (b *batch) refuse(index int, why string) {
	const frame = `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":"Item %d of the batch %s"}}`
	b.replies = append(b.replies, fmt.Appendf(nil, frame, jsonrpc.CodeInvalidRequest, index+1, why))
}

// whole returns the array of replies once all are there, unless it would be empty.
func (b *batch) whole() []byte {
	if b.left > 0 || len(b.replies) == 0 {
		return nil
	}
	return fmt.Appendf(nil, "[%s]", bytes.Join(b.replies, []byte(",")))
}

// answer takes the reply to a request, or nil if it gets none, and returns the line to
// write now, if any: the reply itself, or all those of its batch.
func (b *batches) answer(id jsonrpc.ID, reply []byte) []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	its := b.waiting[id]
	if its == nil {
		return reply
	}
	delete(b.waiting, id)
	its.left--
	if reply != nil {
		its.replies = append(its.replies, reply)
	}
	return its.whole()
}
