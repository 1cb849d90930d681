package proxy_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/proxy"
	"example.com/loomtools/search"
)

const query = `{"query":"private words"}`

func server(t *testing.T, options proxy.Options) *proxy.Server {
	t.Helper()
	options.Env = append([]string{}, options.Env...)
	s, err := proxy.New(&options)
	testkit.Must(t, err)
	return s
}

func send(s http.Handler, method, target, body string, header ...string) *httptest.ResponseRecorder {
	if strings.HasPrefix(target, "/") {
		target = "http://127.0.0.1:8080" + target
	}
	r, w := httptest.NewRequest(method, target, strings.NewReader(body)), httptest.NewRecorder()
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	s.ServeHTTP(w, r)
	return w
}

func padded(size int) string { return query + strings.Repeat(" ", size-len(query)) }

// The golden file is the record of the routes, which clients rely on.
func TestRoutes(t *testing.T) {
	google := testkit.NewMock(t, testkit.Reply{Status: 403, Body: `{"error":{"message":"made-up-google is closed"}}`})
	serper := testkit.NewMock(t, testkit.Reply{Status: 200, Body: `{"organic":[{"title":"<T>","link":"https://example.com/","snippet":"S"}]}`})
	model := testkit.NewMock(t, testkit.Reply{Status: 200, Body: `{"choices":[{"message":{"content":"yes"}}]}`})
	var log bytes.Buffer
	s := server(t, proxy.Options{MCP: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "MCP") }),
		Logger: slog.New(slog.NewJSONHandler(&log, nil)), Env: []string{"LOOM_SERVER_TOKEN=made-up-token",
			"GOOGLE_CSE_URL=" + google.URL, "GOOGLE_CSE_API_KEY=made-up-google", "GOOGLE_CSE_CX=cx",
			"SERPER_URL=" + serper.URL, "SERPER_API_KEY=made-up-serper", "ORACLE_URL=" + model.URL, "ORACLE_MODEL=m"}})
	var record strings.Builder
	try := func(note, method, path, body string, header ...string) {
		w := send(s, method, path, body, append([]string{"Authorization", "bearer made-up-token"}, header...)...)
		fmt.Fprintf(&record, "%s\n  %d %s", strings.TrimSpace(method+" "+path+" "+note), w.Code, w.Body)
	}
	for _, path := range []string{"/proxy/google", "/proxy/cse", "/proxy/serper", "/proxy/brave", "/proxy/searxng", "/proxy/oracle", "/mcp", "/other"} {
		try("", "POST", path, query)
	}
	try("", "GET", "/proxy/cse", "")
	try("without a token", "GET", "/healthz", "", "Authorization", "")
	try("without a token", "GET", "/health", "", "Authorization", "")
	for _, path := range []string{"/metrics", "/mcp", "/proxy/cse"} {
		try("with a wrong token", "POST", path, query, "Authorization", "Bearer made-up")
	}
	try("from another origin", "POST", "/mcp", query, "Origin", "https://example.com")
	try("from its own origin", "POST", "/mcp", query, "Origin", "http://127.0.0.1:8080")
	try("cut off", "POST", "/proxy/cse", "{")
	try("with no query", "POST", "/proxy/oracle", "{}")
	try("with max_results -1", "POST", "/proxy/cse", `{"query":"q","max_results":-1}`)
	try("of 64 KiB", "POST", "/proxy/cse", padded(64<<10))
	try("of a byte more", "POST", "/proxy/cse", padded(64<<10+1))
	try("of 4 MiB", "POST", "/proxy/oracle", padded(4<<20))
	try("of a byte more", "POST", "/proxy/oracle", padded(4<<20+1))
	testkit.Golden(t, "testdata/routes.txt", record.String())

	metrics := send(s, "GET", "/metrics", "", "Authorization", "Bearer made-up-token").Body.String()
	testkit.Contains(t, metrics+log.String(), `loomtools_requests_total{route="/proxy/google",status="502"} 1`, `loomtools_searches_total{provider="serper"} 3`, `"status":401`)
	if all := metrics + log.String() + record.String(); strings.Contains(all, "made-up") || strings.Contains(metrics+log.String(), "private words") {
		t.Errorf("a key or a query shows:\n%s", &log)
	}
	if len(google.Requests()) != 1 || len(serper.Requests()) != 1 {
		t.Errorf("%d and %d requests reached the providers", len(google.Requests()), len(serper.Requests()))
	}
}

func TestTheRateLimitAllowsABurst(t *testing.T) {
	s := server(t, proxy.Options{RateLimit: 0.001})
	for n := range 21 {
		if w := send(s, "POST", "/proxy/cse", query); (w.Code == 429) != (n == 20) || n == 20 && w.Header().Get("Retry-After") == "" {
			t.Fatalf("request %d: %d", n+1, w.Code)
		}
	}
	if w := send(s, "GET", "/healthz", ""); w.Code != 200 {
		t.Errorf("/healthz: %d", w.Code)
	}
}

// elsewhere is a listener that claims not to be on loopback.
type elsewhere struct{ net.Listener }

func (elsewhere) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero, Port: 8080} }
func (elsewhere) Close() error   { return nil }

func TestWithoutATokenItStaysLocal(t *testing.T) {
	s := server(t, proxy.Options{})
	if err := s.Serve(t.Context(), elsewhere{}); err == nil {
		t.Error("it listens on any address")
	}
	if rebound, local := send(s, "GET", "http://example.com/metrics", ""), send(s, "GET", "http://localhost:1/metrics", ""); rebound.Code != 403 || local.Code != 200 {
		t.Errorf("%d and %d", rebound.Code, local.Code)
	}
	if _, err := proxy.New(&proxy.Options{Env: []string{}, MCP: s}); err == nil {
		t.Error("it serves /mcp")
	}
}

type slow struct{ started, release chan struct{} }

func (slow) Name() string { return "slow" }

func (s slow) Search(context.Context, search.Query) (*search.Response, error) {
	close(s.started)
	<-s.release
	return &search.Response{}, nil
}

func TestStoppingDrainsRequests(t *testing.T) {
	listener := testkit.Listen(t)
	provider := slow{make(chan struct{}), make(chan struct{})}
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() {
		served <- server(t, proxy.Options{Providers: []search.Provider{provider}}).Serve(ctx, listener)
	}()
	go func() {
		<-provider.started
		stop()
		for conn, err := net.Dial("tcp", listener.Addr().String()); err == nil; conn, err = net.Dial("tcp", listener.Addr().String()) {
			conn.Close()
		}
		close(provider.release) // only once it has stopped listening
	}()
	resp, err := http.Post("http://"+listener.Addr().String()+"/proxy/slow", "", strings.NewReader(query))
	testkit.Must(t, err)
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	testkit.Contains(t, string(body), `"provider":"slow"`)
	testkit.Must(t, <-served)
}
