package mcpserver_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/mcpserver"
	"example.com/loomtools/tool"
)

// sleepers is a server with one tool, which sleeps until its time is up or it is cancelled.
type sleepers struct {
	*mcpserver.Server
	began, running atomic.Int64
}

func newSleepers(t *testing.T) *sleepers {
	s := &sleepers{}
	type input struct {
		Seconds int `json:"seconds"`
	}
	registry := tool.NewRegistry(nil)
	testkit.Must(t, registry.Register(tool.New("sleep", "Sleeps.", func(ctx context.Context, req *tool.Request, in input) (string, error) {
		s.began.Add(1)
		s.running.Add(1)
		defer s.running.Add(-1)
		req.Report(tool.Progress{Message: "asleep"})
		select {
		case <-time.After(time.Duration(in.Seconds) * time.Second):
			return "awake", nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	})))
	s.Server = mcpserver.New(registry, nil)
	return s
}

const oldHandshake = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18",` +
	`"capabilities":{},"clientInfo":{"name":"t","version":"1"}}}` + "\n"

func sleepCalls(count, seconds int) string {
	const call = `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"sleep","arguments":{"seconds":%d},"_meta":{"progressToken":1}}}`
	var lines strings.Builder
	for id := 1; id <= count; id++ {
		fmt.Fprintf(&lines, call+"\n", id, seconds)
	}
	return lines.String()
}

func cancelling(id int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`+"\n", id)
}

// These run on a fake clock.
func TestTheEndOfInput(t *testing.T) {
	for name, c := range map[string]struct {
		input           string
		reads           bool
		began, answered int
	}{
		"behind more calls than may be in flight": {sleepCalls(1030, 3600), true, 1024, 0},
		"while a long backlog still moves":        {sleepCalls(3500, 3), true, 3500, 3500},
		"after a waiting call is cancelled":       {sleepCalls(1030, 3) + cancelling(1030), true, 1029, 1029},
		"from a client that reads nothing":        {sleepCalls(3, 3600) + "not JSON\nnor this\n", false, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newSleepers(t)
				replies, out := io.Pipe()
				var answered atomic.Int64
				go func() {
					for lines := bufio.NewScanner(replies); lines.Scan() && c.reads; {
						if strings.Contains(lines.Text(), "awake") {
							answered.Add(1)
						}
					}
				}()
				start := time.Now()
				_ = s.Serve(t.Context(), strings.NewReader(oldHandshake+c.input), out) // it may report the client
				took := time.Since(start)
				replies.Close()
				synctest.Wait()
				allBegan := !c.reads || s.began.Load() == int64(c.began)
				if took > 15*time.Second || s.running.Load() > 0 || !allBegan || answered.Load() != int64(c.answered) {
					t.Errorf("after %v: %d began, %d run, %d answered", took, s.began.Load(), s.running.Load(), answered.Load())
				}
			})
		})
	}
}

func TestCancellingOverHTTPBeforeTheStatelessProtocol(t *testing.T) {
	s := newSleepers(t)
	url := testkit.Serve(t, s.Handler()).URL
	post := func(ctx context.Context, session, body string) string {
		req, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("Accept", "application/json, text/event-stream")
		if session != "" {
			req.Header.Set("Mcp-Session-Id", session)
		}
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			return ""
		}
		defer resp.Body.Close()
		_, _ = io.Copy(io.Discard, resp.Body)
		return resp.Header.Get("Mcp-Session-Id")
	}
	running := func(n int64) {
		t.Helper()
		testkit.Eventually(t, fmt.Sprint(n, " calls run"), func() bool { return s.running.Load() == n })
	}
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	first, second := post(ctx, "", oldHandshake), post(ctx, "", oldHandshake)
	asking := post(ctx, "", strings.Replace(oldHandshake, `{}`, `{"elicitation":{}}`, 1))
	for _, session := range []string{first, second, asking, ""} {
		go post(ctx, session, sleepCalls(1, 60))
	}
	running(4)
	post(ctx, "", cancelling(1))
	post(ctx, first, cancelling(2))
	post(ctx, first, cancelling(1))
	running(3)
	post(ctx, second, cancelling(1))
	running(2)
	hangUp()
	running(0)
}

func TestARealClientGoesOnAfterCancellingOverHTTP(t *testing.T) {
	s := newSleepers(t)
	transport := &mcp.StreamableClientTransport{Endpoint: testkit.Serve(t, s.Handler()).URL}
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil)
	session, err := client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: "2025-06-18"})
	testkit.Must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	go session.CallTool(ctx, &mcp.CallToolParams{Name: "sleep", Arguments: map[string]int{"seconds": 60}}) //nolint:errcheck // it is cancelled
	testkit.Eventually(t, "the call runs", func() bool { return s.running.Load() == 1 })
	cancel()
	testkit.Eventually(t, "the call ends", func() bool { return s.running.Load() == 0 })
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "sleep", Arguments: map[string]int{"seconds": 0}})
	testkit.Must(t, err)
	testkit.Contains(t, text(result), "awake")
	testkit.Must(t, session.Close())
}
