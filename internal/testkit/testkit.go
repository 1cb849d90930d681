// Package testkit holds what the tests of several packages share.
package testkit

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/jsontext"
	_ "example.com/loomtools/internal/testkit/seed" // for every test that uses this package
	"example.com/loomtools/tool"
)

// T is what testing.T and rapid.T have in common.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Must fails the test on an error.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Write creates files below root. A name that ends in a slash is a directory.
func Write(t T, root string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		Must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name+"x")), 0o755))
		if !strings.HasSuffix(name, "/") {
			Must(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o644))
		}
	}
}

// Dir returns a new directory that holds the files, by its real path.
func Dir(t testing.TB, files map[string]string) string {
	t.Helper()
	root := hostpath.Real(t.TempDir())
	Write(t, root, files)
	return root
}

// Env returns an environment with an empty home, and none of the user's settings.
func Env(t testing.TB, pairs ...string) []string {
	return append([]string{"HOME=" + Dir(t, nil), "PATH=" + os.Getenv("PATH"), "LC_ALL=C.UTF-8"}, pairs...)
}

// Need ends the test, as Lacks does, unless the programs are installed.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Lacks(t, "%s is not installed", program)
		}
	}
}

// Contains fails the test unless text has each part.
func Contains(t T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("no %q in:\n%.3000s", part, text)
		}
	}
}

// Eventually waits for a condition.
func Eventually(t T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

// Golden compares got with a file. UPDATE_GOLDEN=1 rewrites the file instead.
func Golden(t testing.TB, path, got string) {
	t.Helper()
	if os.Getenv("UPDATE_GOLDEN") != "" {
		Write(t, ".", map[string]string{path: got})
	}
	want, err := os.ReadFile(path)
	if Must(t, err); got != string(want) {
		t.Fatalf("%s is out of date. If the change breaks nobody, rerun with UPDATE_GOLDEN=1. Got:\n%.3000s", path, got)
	}
}

// Args are a call's arguments.
type Args = map[string]any

// Executor is a registry or a toolset.
type Executor interface {
	Execute(context.Context, tool.Call) tool.Outcome
}

// Call makes a call.
func Call(ctx context.Context, tools Executor, name string, args Args) tool.Outcome {
	data, err := jsontext.Marshal(args)
	return tools.Execute(ctx, tool.Call{ID: "test", Name: name, Arguments: data, Err: err})
}

// OK makes a call that must succeed, and returns its result and text.
func OK[Result any](t T, tools Executor, name string, args Args) (result Result, text string) {
	t.Helper()
	outcome := Call(context.Background(), tools, name, args)
	if err := outcome.Decode(&result); err != nil {
		t.Fatalf("%s %.300v: %v\n%s", name, args, err, outcome.Text)
	}
	return result, outcome.Text
}

// Fails makes a call that must fail with a kind, and returns its text.
func Fails(t T, tools Executor, kind tool.Kind, name string, args Args) string {
	t.Helper()
	outcome := Call(context.Background(), tools, name, args)
	if outcome.OK() || outcome.Err.Kind != kind {
		t.Fatalf("%s %.300v should fail with %s: %+.300v", name, args, kind, outcome)
	}
	return outcome.Text
}

// Reply is a mock's answer. Header holds pairs of a name and a value.
type Reply struct {
	Status int
	Body   string
	Header []string
}

// Request is what a mock was sent.
type Request struct {
	*http.Request
	Text string
	At   time.Time
}

// Mock is a server on loopback that gives its replies in turn, repeating the last.
type Mock struct {
	*httptest.Server
	mu       sync.Mutex
	requests []Request
}

// Listen returns a listener on loopback, or skips the test if there is none.
func Listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		Lacks(t, "there is no loopback: %v", err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

// Serve serves on loopback until the test ends.
func Serve(t testing.TB, handler http.Handler) *httptest.Server {
	server := &httptest.Server{Listener: Listen(t), Config: &http.Server{Handler: handler}}
	server.Start()
	t.Cleanup(server.Close)
	return server
}

// NewMock starts a mock.
func NewMock(t testing.TB, replies ...Reply) *Mock {
	m := &Mock{}
	m.Server = Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short body fails the test's own checks
		m.mu.Lock()
		reply := replies[min(len(m.requests), len(replies)-1)]
		m.requests = append(m.requests, Request{r, string(body), time.Now()})
		m.mu.Unlock()
		if reply.Status == 0 {
			panic(http.ErrAbortHandler) // drops the connection
		}
		for i := 0; i < len(reply.Header); i += 2 {
			w.Header().Set(reply.Header[i], reply.Header[i+1])
		}
		w.WriteHeader(reply.Status)
		_, _ = io.WriteString(w, reply.Body) // the client may have had enough
	}))
	return m
}

// Host returns the mock's host:port.
func (m *Mock) Host() string { return m.Listener.Addr().String() }

// Requests returns what the mock has been sent.
func (m *Mock) Requests() []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.requests
}
