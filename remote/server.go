package remote

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"example.com/loomtools"
	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/call/budget"
)

// DefaultIdleTimeout is how long a session outlives the last word from its client.
const DefaultIdleTimeout = 30 * time.Minute

// ServerOptions configure a server.
type ServerOptions struct {
	// IdleTimeout replaces DefaultIdleTimeout.
	IdleTimeout time.Duration
}

// Server is an http.Handler for the routes below /v1/. It does not authenticate:
// package proxy puts a token in front of it.
type Server struct {
	sessions *sessions
	replies  *replies
	// bulky holds one for each request that has whole files in memory.
	bulky chan struct{}
}

// NewServer returns a server that calls open once for each client, and closes what
// that returns when the session ends. options may be nil. The caller must Close it.
func NewServer(open func() (*loomtools.Toolset, error), options *ServerOptions) *Server {
	idle := cmp.Or(options, &ServerOptions{}).IdleTimeout
	if idle <= 0 {
		idle = DefaultIdleTimeout
	}
	return &Server{
		sessions: &sessions{open: open, idle: idle, byClient: make(map[string]*session)},
		replies:  &replies{budget: keptReplyBytes},
		bulky:    make(chan struct{}, maxBulky),
	}
}

// Close ends every session, with its calls and its jobs.
func (s *Server) Close() error { return s.sessions.closeAll() }

// exchange is one request of a session.
type exchange struct {
	*Server
	session *session
	w       http.ResponseWriter
	r       *http.Request
	// giveBack returns the memory of the request's body to the budget.
	giveBack func()
}

// routes has a handler for each path and method. An error becomes the reply.
var routes = map[string]map[string]func(*exchange) error{
	"/v1/tools":        {http.MethodGet: (*exchange).describe},
	"/v1/calls":        {http.MethodPost: (*exchange).call, http.MethodDelete: (*exchange).cancel},
	"/v1/session":      {http.MethodGet: (*exchange).noContent, http.MethodDelete: (*exchange).endSession},
	"/v1/history":      {http.MethodGet: (*exchange).history},
	"/v1/history/diff": {http.MethodGet: inTurn((*exchange).entryDiff)},
	"/v1/diff":         {http.MethodGet: inTurn((*exchange).netDiff)},
	"/v1/changes":      {http.MethodGet: inTurn((*exchange).compare)},
	"/v1/undo":         {http.MethodPost: (*exchange).undo},
	"/v1/files":        {http.MethodGet: (*exchange).download, http.MethodPut: (*exchange).upload},
}

// maxBulky is how many diffs are worked out at once, for all clients together.
const maxBulky = 2

// inTurn makes a handler wait until there is memory for it.
func inTurn(handle func(*exchange) error) func(*exchange) error {
	return func(x *exchange) error {
		select {
		case x.bulky <- struct{}{}:
			defer func() { <-x.bulky }()
			return handle(x)
		case <-x.r.Context().Done():
			return x.r.Context().Err()
		}
	}
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	methods, known := routes[r.URL.Path]
	if !known {
		sendFailure(w, http.StatusNotFound, &failure{Message: "No such route"})
		return
	}
	handle := methods[r.Method]
	if handle == nil {
		var allowed []string
		for method := range methods {
			allowed = append(allowed, method)
		}
		slices.Sort(allowed)
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		sendFailure(w, http.StatusMethodNotAllowed, &failure{Message: "Use " + strings.Join(allowed, " or ")})
		return
	}
	err := s.sessions.use(r.Header.Get(clientHeader), r.Header.Get(sessionHeader), func(current *session) error {
		w.Header().Set(sessionHeader, current.id)
		current.keys.forgetReplies(s.replies, strings.Fields(r.Header.Get(receivedHeader)))
		x := &exchange{Server: s, session: current, w: patientWriter{w}, r: r, giveBack: func() {}}
		defer func() { x.giveBack() }()
		return handle(x)
	})
	switch {
	case errors.Is(err, errSessionGone):
		sendFailure(w, http.StatusGone, failureOf(err))
	case err != nil:
		f := failureOf(err)
		sendFailure(patientWriter{w}, f.status(), f)
	}
}

func sendFailure(w http.ResponseWriter, status int, f *failure) {
	data, _ := jsontext.Marshal(f) // strings always marshal
	send(w, status, data)
}

func send(w http.ResponseWriter, status int, data []byte) {
	w.Header().Set("Content-Type", jsonType)
	w.WriteHeader(status)
	// A client that has gone needs no answer.
	_, _ = w.Write(data)
	_, _ = io.WriteString(w, "\n")
}

func (x *exchange) sendJSON(value any) error {
	data, err := jsontext.Marshal(value)
	if err == nil {
		send(x.w, http.StatusOK, data)
	}
	return err
}

func (x *exchange) readBody(limit int64) ([]byte, error) {
	body, giveBack, err := budget.Requests.ReadAll(x.r.Context(), x.body(), x.r.ContentLength, limit+1, 1)
	x.giveBack = giveBack
	if int64(len(body)) > limit {
		return nil, fault.New(fault.TooLarge, "The request is larger than %s", words.Size(limit)).
			WithHint("Send it in parts.")
	}
	return body, err
}

func (x *exchange) body() io.Reader {
	return patientReader{x.r.Body, http.NewResponseController(x.w)}
}

func (x *exchange) noContent() error {
	x.w.WriteHeader(http.StatusNoContent)
	return nil
}

func (x *exchange) endSession() error {
	if err := x.sessions.end(x.session); err != nil {
		return err
	}
	return x.noContent()
}

func (x *exchange) describe() error {
	tools := x.session.tools
	all := description{Root: tools.Root(), IdleSecs: x.sessions.idle.Seconds()}
	for _, s := range tools.Status() {
		described := describedTool{
			Name:        s.Name,
			Description: s.Description,
			InputSchema: s.InputSchema,
			ReadOnly:    s.ReadOnly,
			OpenWorld:   s.OpenWorld,
			Reason:      s.Reason,
		}
		offered, _ := tools.Lookup(s.Name)
		if typed, ok := offered.(interface{ OutputSchema() json.RawMessage }); ok {
			described.OutputSchema = typed.OutputSchema()
		}
		all.Tools = append(all.Tools, described)
	}
	return x.sendJSON(all)
}

// patientWriter and patientReader replace the HTTP server's limits on a whole
// request, which a long command or a large archive would pass, by one on silence.
type patientWriter struct{ http.ResponseWriter }

func (w patientWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w patientWriter) Write(p []byte) (written int, err error) {
	const piece = 256 << 10
	control := http.NewResponseController(w.ResponseWriter)
	for part := range slices.Chunk(p, piece) {
		_ = control.SetWriteDeadline(time.Now().Add(silence)) // a test's recorder has none
		n, err := w.ResponseWriter.Write(part)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

type patientReader struct {
	io.Reader
	control *http.ResponseController
}

func (r patientReader) Read(p []byte) (int, error) {
	_ = r.control.SetReadDeadline(time.Now().Add(silence)) // a test's recorder has none
	n, err := r.Reader.Read(p)
	if errors.Is(err, io.EOF) { // the work may now take any time
		_ = r.control.SetReadDeadline(time.Time{})
		_ = r.control.SetWriteDeadline(time.Time{})
	}
	return n, err
}
