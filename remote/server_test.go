package remote_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"example.com/loomtools"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/remote"
	"example.com/loomtools/tool"
)

func bashCall(command string) string {
	return fmt.Sprintf(`{"id":"c","name":"bash","arguments":{"command":%q}}`, command)
}

func (f *far) want(got reply, status int, parts ...string) {
	f.t.Helper()
	if got.status != status {
		f.t.Errorf("status %d: %s", got.status, got.body)
	}
	testkit.Contains(f.t, got.body, parts...)
}

func TestAKeyRunsOnce(t *testing.T) {
	f := serve(t, nil, loomtools.Options{}, nil)
	post := func(body string, header ...string) reply {
		return f.send(http.MethodPost, "/v1/calls", body, append([]string{"Idempotency-Key", "k"}, header...)...)
	}
	replies := make(chan reply)
	for range 5 {
		go func() { replies <- post(bashCall(gated)) }()
	}
	f.awaitFile("runs")
	f.want(post(bashCall("true")), http.StatusBadRequest, "another request")
	testkit.Write(t, f.root, map[string]string{"go": ""})
	first := <-replies
	f.want(first, http.StatusOK, `"ok":true`, "finished")
	for range 4 {
		f.want(<-replies, http.StatusOK, first.body)
	}
	f.want(post(bashCall(gated)), http.StatusOK, first.body)
	f.want(post(bashCall(gated), "Loom-Received", "other k"), http.StatusConflict, "not run again")
	if runs := f.contents("runs"); runs != "x\n" {
		t.Errorf("it ran %q", runs)
	}
	// Another client's keys are its own.
	f.want(post(bashCall("echo mine"), "Loom-Client", "other"), http.StatusOK, "mine")
}

func TestAReplyThatWasDroppedForRoomIsNotRunAgain(t *testing.T) {
	runs := 0
	large := tool.New("large", "Says much.", func(context.Context, *tool.Request, struct{}) ([]byte, error) {
		runs++
		return make([]byte, 13<<20), nil
	})
	f := serve(t, nil, loomtools.Options{Tools: []tool.Tool{large}}, nil)
	post := func(key string) reply {
		return f.send(http.MethodPost, "/v1/calls", `{"name":"large"}`, "Idempotency-Key", key)
	}
	if statuses := fmt.Sprint(post("a").status, post("b").status, post("b").status, post("a").status); statuses != "200 200 200 409" || runs != 2 {
		t.Errorf("%s after %d runs", statuses, runs)
	}
}

func TestCancellingByKey(t *testing.T) {
	f := serve(t, nil, loomtools.Options{}, nil)
	cancel := func(key string, header ...string) {
		got := f.send(http.MethodDelete, "/v1/calls", "", append([]string{"Idempotency-Key", key}, header...)...)
		f.want(got, http.StatusNoContent)
	}
	cancel("early")
	f.want(f.send(http.MethodPost, "/v1/calls", bashCall(gated), "Idempotency-Key", "early"), http.StatusConflict)

	replies := make(chan reply)
	for _, key := range []string{"stays", "goes"} {
		go func() {
			replies <- f.send(http.MethodPost, "/v1/calls", bashCall("echo > "+key+"; "+gated), "Idempotency-Key", key)
		}()
		f.awaitFile(key)
	}
	cancel("stays", "Loom-Client", "someone else")
	cancel("goes")
	f.want(<-replies, http.StatusOK, `"kind":"canceled"`)
	testkit.Write(t, f.root, map[string]string{"go": ""})
	f.want(<-replies, http.StatusOK, `"ok":true`, "finished")
}

func TestHangingUpCancelsACallWithNoKey(t *testing.T) {
	f := serve(t, nil, loomtools.Options{}, nil)
	ctx, hangUp := context.WithCancel(t.Context())
	req := f.request(http.MethodPost, "/v1/calls", bashCall("exec 9>held; flock 9; "+gated)).WithContext(ctx)
	go func() {
		if resp, err := f.http.Client().Do(req); err == nil {
			resp.Body.Close()
		}
	}()
	f.awaitFile("runs")
	hangUp()
	f.want(f.send(http.MethodPost, "/v1/calls", bashCall("flock -w 20 held echo free")), http.StatusOK, `"stdout":"free\n"`)
}

func TestASessionExpiresUnlessItsClientLives(t *testing.T) {
	f := serve(t, nil, loomtools.Options{}, &remote.ServerOptions{IdleTimeout: 2 * time.Second})
	alive := f.dial()
	testkit.OK[any](t, alive, "bash", args{"command": "sleep 60", "background": true})
	const job = `{"name":"bash","arguments":{"command":"exec 9>held; flock 9; echo > runs; sleep 60","background":true}}`
	session := f.send(http.MethodPost, "/v1/calls", job, "Loom-Client", "gone").header.Get("Loom-Session")
	f.awaitFile("runs")

	_, text := testkit.OK[any](t, f.local(), "bash", args{"command": "flock -w 30 held echo free"})
	testkit.Contains(t, text, "free")
	f.want(f.send(http.MethodGet, "/v1/session", "", "Loom-Client", "gone", "Loom-Session", session), http.StatusGone)
	_, text = testkit.OK[any](t, alive, "job", args{"action": "list"})
	testkit.Contains(t, text, "running")
}

func TestBadRequests(t *testing.T) {
	f := serve(t, nil, loomtools.Options{}, nil)
	long := strings.Repeat("x", 300)
	f.want(f.send(http.MethodPost, "/v1/calls", bashCall("true"), "Authorization", "Bearer no"), http.StatusUnauthorized)
	f.want(f.send(http.MethodPost, "/v1/calls", bashCall("true"), "Origin", "https://other.example"), http.StatusForbidden)
	f.want(f.send(http.MethodPost, "/v1/calls", `{"name":`), http.StatusBadRequest, "A call looks like")
	f.want(f.send(http.MethodPost, "/v1/calls", `{}`), http.StatusBadRequest, "no name")
	f.want(f.send(http.MethodPost, "/v1/calls", `[]`), http.StatusBadRequest, "it is not an object")
	f.want(f.send(http.MethodPost, "/v1/calls", bashCall("true"), "Idempotency-Key", long), http.StatusBadRequest)
	f.want(f.send(http.MethodGet, "/v1/tools", "", "Loom-Client", long), http.StatusBadRequest)
	f.want(f.send(http.MethodGet, "/v1/calls", ""), http.StatusMethodNotAllowed, "DELETE or POST")
	f.want(f.send(http.MethodGet, "/v1/nothing", ""), http.StatusNotFound)
	f.want(f.send(http.MethodGet, "/v1/files?path=src", ""), http.StatusBadRequest, "Unknown parameter: path")
	f.want(f.send(http.MethodPost, "/v1/calls", "\ufeff"+bashCall("echo hi")+"\r\n"), http.StatusOK, `"stdout":"hi\n"`)
}
