package mcpserver

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/loomtools/internal/base/jsontext"
)

const (
	sessionHeader = "Mcp-Session-Id"
	// sessionIdle is how long a session is kept without a request.
	sessionIdle = 24 * time.Hour
)

// Handler returns the server over Streamable HTTP, for every protocol version
// that the SDK has. It refuses requests from other origins. It does not
// authenticate: package proxy puts a token in front of it.
//
// It keeps a session only for a client before 2026-07-28 that offers elicitation,
// since such a client can be asked in no other way.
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
	withoutSessions, withSessions := handler(true), handler(false)
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// GET would open a stream that never ends, and is refused as the protocol allows.
		if r.Method != http.MethodGet && (r.Header.Get(sessionHeader) != "" || beginsWithElicitation(r)) {
			withSessions.ServeHTTP(w, r)
		} else {
			withoutSessions.ServeHTTP(w, r)
		}
	}))
}

// beginsWithElicitation reports whether a request is the handshake of a client that
// can ask its user. It leaves the body as it was.
func beginsWithElicitation(r *http.Request) bool {
	const longestHandshake = 64 << 10
	if r.Method != http.MethodPost || r.ContentLength > longestHandshake {
		return false
	}
	head, _ := io.ReadAll(io.LimitReader(r.Body, longestHandshake)) // the SDK meets the same error
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(head), r.Body), r.Body}
	var request struct {
		Method string
		Params mcp.InitializeParams
	}
	if !bytes.Contains(head, []byte(`"initialize"`)) || json.Unmarshal(head, &request) != nil {
		return false
	}
	return request.Method == "initialize" && canElicit(request.Params.Capabilities)
}
