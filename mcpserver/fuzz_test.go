package mcpserver_test

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"sync"
	"testing"

	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/mcpserver"
	"example.com/loomtools/tool"
)

// transcript keeps what a server writes.
type transcript struct {
	mu   sync.Mutex
	data []byte
}

func (w *transcript) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.data = append(w.data, p...)
	return len(p), nil
}

// Whatever a client sends, the server writes only lines of JSON, and still answers the next request.
func FuzzServe(f *testing.F) {
	const (
		initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-03-26",` +
			`"capabilities":{},"clientInfo":{"name":"c","version":"1"}}}` + "\n"
		call   = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"done","arguments":{},"_meta":{"progressToken":1}}}`
		cancel = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`
		lastID = `"the last request"`
	)
	f.Add(call + "\r\n" + call + "\n" + cancel)
	f.Add("[" + call + "," + cancel + `,7,{"jsonrpc":"2.0","id":"a","method":"tools/list"}]` + "\n[]")
	f.Add(`{"jsonrpc":"2.0","id":2,"result":{}}` + "\n" + `{"id":3,"method":"tools/call","params":` + strings.Repeat("[", 80))
	registry := tool.NewRegistry(nil)
	done := func(context.Context, *tool.Request, struct{}) (string, error) { return "done", nil }
	testkit.Must(f, registry.Register(tool.New("done", "Does nothing.", done)))
	server := mcpserver.New(registry, nil)
	f.Fuzz(func(t *testing.T, lines string) {
		stream := initialize + lines + "\n" + `{"jsonrpc":"2.0","id":` + lastID + `,"method":"ping"}` + "\n"
		var out transcript
		testkit.Must(t, server.Serve(t.Context(), strings.NewReader(stream), &out))
		out.mu.Lock()
		defer out.mu.Unlock()
		for line := range bytes.Lines(out.data) {
			if !json.Valid(line) {
				t.Errorf("wrote %q", line)
			}
		}
		testkit.Contains(t, string(out.data), lastID)
	})
}
