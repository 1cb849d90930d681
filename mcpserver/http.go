package mcpserver

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/internal/call/budget"
	"example.com/loomtools/internal/content/jsonl"
)

const (
	sessionHeader = "Mcp-Session-Id"
	// statelessPrefix starts the id of a client that has no session.
	statelessPrefix = "client-"
	// sessionIdle is how long a session is kept without a request.
	sessionIdle = 24 * time.Hour
	// maxSessions bounds the sessions of clients that left without ending theirs.
	maxSessions = 1024
)

// Handler returns the server over Streamable HTTP, for every protocol version
// that the SDK has. It refuses requests from other origins. It does not
// authenticate: package proxy puts a token in front of it.
//
// It keeps a session only for a client before 2026-07-28 that offers elicitation,
// since such a client can be asked in no other way. Any other such client gets a
// session id that stands for no state, so that it can cancel its own calls and
// nobody else's. A call is also cancelled when its client hangs up. While there are
// 1,024 sessions, a new client gets none, and so is not asked.
func (s *Server) Handler() http.Handler {
	handler := func(stateless bool) http.Handler {
		return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.sdk }, &mcp.StreamableHTTPOptions{
			Stateless:                    stateless,
			SessionTimeout:               sessionIdle,
			PropagateRequestCancellation: true,
			MaxRequestBodyBytes:          jsontext.MaxCall,
			Logger:                       s.options.Logger,
		})
	}
	h := &httpHandler{sdk: s.sdk, exchanges: s.exchanges, withoutSessions: handler(true), withSessions: handler(false)}
	return http.NewCrossOriginProtection().Handler(h)
}

type httpHandler struct {
	sdk                           *mcp.Server
	exchanges                     *exchanges
	withoutSessions, withSessions http.Handler
}

func (h *httpHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r = r.Clone(r.Context()) // its headers are changed
	client := r.Header.Get(sessionHeader)
	hasSession := client != "" && !strings.HasPrefix(client, statelessPrefix)
	if !hasSession {
		r.Header.Del(sessionHeader)
	}
	if r.Method == http.MethodPost {
		body, giveBack := readBody(r)
		defer giveBack()
		if r.Context().Err() != nil {
			return // the client has gone
		}
		if jsontext.HasTooManyValues(body) {
			http.Error(w, fault.Text(jsonl.TooManyValues()), http.StatusRequestEntityTooLarge)
			return
		}
		var calls []string
		for _, m := range outline(body) {
			switch {
			case m.Method == "initialize" && !hasSession && beginsWithElicitation(body) && h.hasRoom():
				hasSession = true
			case m.Method == "initialize" && !hasSession:
				w.Header().Set(sessionHeader, statelessPrefix+rand.Text())
			case m.Method == "notifications/cancelled" && !hasSession:
				h.exchanges.cancel(client, string(m.Params.RequestID))
			case m.Method != "" && m.ID != nil:
				calls = append(calls, string(m.ID))
			}
		}
		var end func()
		r, end = h.exchanges.begin(r, client, calls)
		defer end()
	}
	// GET would open a stream that never ends, and is refused as the protocol allows.
	if hasSession && r.Method != http.MethodGet {
		h.withSessions.ServeHTTP(w, r)
	} else {
		h.withoutSessions.ServeHTTP(w, r)
	}
}

func (h *httpHandler) hasRoom() bool { return len(slices.Collect(h.sdk.Sessions())) < maxSessions }

// readBody reads a request's body once there is memory for it, and leaves it to be
// read again. The SDK then meets any error in it, or that it is too large.
func readBody(r *http.Request) (body []byte, giveBack func()) {
	body, giveBack, _ = budget.Requests.ReadAll(r.Context(), r.Body, r.ContentLength, jsontext.MaxCall, 1)
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(body), r.Body), r.Body}
	return body, giveBack
}

// messageOutline is as much of a message as is needed to cancel calls.
type messageOutline struct {
	ID     json.RawMessage
	Method string
	Params struct{ RequestID json.RawMessage }
}

// outline returns the message in a body, or those of its batch. It ignores mistakes,
// which are for the SDK to answer.
func outline(body []byte) []messageOutline {
	items := []json.RawMessage{body}
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) && json.Valid(body) {
		items = firstItems(body, maxInFlight)
	}
	messages := make([]messageOutline, len(items))
	for i, item := range items {
		_ = json.Unmarshal(item, &messages[i])
	}
	return messages
}

// beginsWithElicitation reports whether a handshake is that of a client that can ask its user.
func beginsWithElicitation(handshake []byte) bool {
	var request struct{ Params mcp.InitializeParams }
	return json.Unmarshal(handshake, &request) == nil && canElicit(request.Params.Capabilities)
}
