package mcpserver_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"example.com/loomtools/mcpserver"
	"example.com/loomtools/tool"
)

func TestSessionsThatNobodyEndsAreBounded(t *testing.T) {
	const most = 1024
	const initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18",` +
		`"capabilities":{"elicitation":{}},"clientInfo":{"name":"c","version":"1"}}}`
	handler := mcpserver.New(tool.NewRegistry(nil), nil).Handler()
	send := func(method, session string) *httptest.ResponseRecorder {
		req := httptest.NewRequestWithContext(t.Context(), method, "/", strings.NewReader(initialize))
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("Accept", "application/json, text/event-stream")
		req.Header.Set("Mcp-Session-Id", session)
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, req)
		return reply
	}
	for i := range most + 1 {
		reply := send(http.MethodPost, "")
		session := reply.Header().Get("Mcp-Session-Id")
		t.Cleanup(func() { send(http.MethodDelete, session) })
		if isKept := !strings.HasPrefix(session, "client-"); reply.Code != http.StatusOK || isKept != (i < most) {
			t.Fatalf("client %d got %d, and the session %q", i+1, reply.Code, session)
		}
	}
}
