package remote_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/loomtools"
	"example.com/loomtools/internal/call/budget"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/modelapi"
	"example.com/loomtools/remote"
	"example.com/loomtools/tool"
)

func TestAClientAnswersAsALocalToolsetDoes(t *testing.T) {
	var picture bytes.Buffer
	testkit.Must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))))
	files := map[string]string{"a": "<one>\n", "p.png": picture.String(), ".env": "x"}
	f := serve(t, files, loomtools.Options{Only: []string{"read_file", "grep", "edit_file"}, Hide: []string{".env"}}, nil)
	local, client := f.local(), f.dial()
	calls := map[modelapi.Format][]string{
		modelapi.Native: {
			`{"id":7,"name":"read_file","arguments":{"path":"a"}}`,
			`{"id":"b","name":"read_file","arguments":{"path":"missing"}}`,
			`{"id":"c","name":"read_file","arguments":{"path":".env"}}`,
			`{"id":"d","name":"grep","arguments":{"pattern":"one","context":99999}}`,
			`{"id":"e","name":"bash","arguments":{"command":"true"}}`,
			`{"id":"f","name":"nonsense"}`,
			`{"id":"g","name":"Read","arguments":{"file_path":"a"}}`,
			"{\"id\":\"h\",\"name\":\"grep\",\"arguments\":{\"pattern\":\"\xff\"}}",
			`{"id":"i","name":"edit_file","arguments":{"path":"a","old_str":"one","new_str":"2","dry_run":true}}`,
			`not a call`,
		},
		modelapi.OpenAI:    {`{"id":"j","type":"function","function":{"name":"grep","arguments":"{\"pattern\":\"cut"}}`},
		modelapi.Anthropic: {`{"type":"tool_use","id":"k","name":"read_file","input":{"path":"p.png"}}`},
		modelapi.OpenAIResponses: {
			`{"type":"apply_patch_call","call_id":"l","operation":{"type":"delete_file","path":"a"}}`,
		},
	}
	for format, lines := range calls {
		for _, line := range lines {
			call := format.Call([]byte(line))
			here, there := local.Execute(t.Context(), call), client.Execute(t.Context(), call)
			want, _ := format.Result(here)
			got, err := format.Result(there)
			if err != nil || !bytes.Equal(got, want) || !reflect.DeepEqual(here.Notes, there.Notes) {
				t.Errorf("%s\n got %s, %v\nwant %s", line, got, err, want)
			}
		}
	}
	want, _ := json.Marshal([]any{local.Root(), local.Definitions(), local.Status()})
	got, _ := json.Marshal([]any{client.Root(), client.Definitions(), client.Status()})
	if !bytes.Equal(got, want) {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestTrainedShellCallsAreAnsweredInKind(t *testing.T) {
	f := serve(t, nil, loomtools.Options{}, nil)
	const line = `{"type":"shell_call","call_id":"c","action":{"commands":["echo one","exit 3"]}}`
	call := modelapi.OpenAIResponses.Call([]byte(line))
	want, _ := modelapi.OpenAIResponses.Result(f.local().Execute(t.Context(), call))
	got, _ := modelapi.OpenAIResponses.Result(f.dial().Execute(t.Context(), call))
	if !bytes.Equal(got, want) || !bytes.Contains(got, []byte(`"exit_code":3`)) {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestEachClientHasItsOwnJobsAndSeenFiles(t *testing.T) {
	f := serve(t, map[string]string{"a": "one\n"}, loomtools.Options{}, nil)
	one, two := f.dial(), f.dial()
	testkit.OK[any](t, one, "read_file", args{"path": "a"})
	testkit.Fails(t, two, tool.Conflict, "write_file", args{"path": "a", "content": "2"})
	testkit.OK[any](t, one, "write_file", args{"path": "a", "content": "1"})
	testkit.OK[any](t, one, "bash", args{"command": "sleep 60", "background": true})
	testkit.Fails(t, two, tool.NotFound, "job", args{"action": "output", "id": "1"})
	testkit.OK[any](t, one, "job", args{"action": "output", "id": "1"})
}

func TestProgressComesWhileTheCallRuns(t *testing.T) {
	f := serve(t, nil, loomtools.Options{}, nil)
	ctx := tool.WithProgress(t.Context(), func(p tool.Progress) {
		if bytes.Contains(p.Output, []byte("waiting")) {
			testkit.Write(t, f.root, map[string]string{"go": ""})
		}
	})
	outcome := testkit.Call(ctx, f.dial(), "bash", args{"command": "echo waiting; " + gated})
	testkit.Contains(t, outcome.Text, "finished")
}

func TestACallIsPickedUpAfterItsConnectionBreaks(t *testing.T) {
	f := serve(t, nil, loomtools.Options{}, nil)
	client := f.dial()
	done := make(chan tool.Outcome)
	go func() { done <- testkit.Call(t.Context(), client, "bash", args{"command": gated}) }()
	f.awaitFile("runs")
	for range 3 {
		testkit.Eventually(t, "it has connected again", func() bool { return f.relay.Cut() > 0 })
	}
	testkit.Write(t, f.root, map[string]string{"go": ""})
	testkit.Contains(t, (<-done).Text, "finished")
	if runs := f.contents("runs"); runs != "x\n" {
		t.Errorf("it ran %q", runs)
	}
}

func TestOnlyAReadIsMadeAnewWhenItsReplyIsGone(t *testing.T) {
	for name, options := range map[string][]tool.Option{"reads": {tool.ReadOnly()}, "writes": nil} {
		t.Run(name, func(t *testing.T) {
			var f *far
			var runs atomic.Int32
			losing := tool.New("losing", "Loses its first reply.", func(context.Context, *tool.Request, struct{}) (string, error) {
				if runs.Add(1) == 1 {
					f.relay.Aim("")
					f.relay.Cut()
				}
				return "here it is", nil
			}, options...)
			large := tool.New("large", "Says much.", func(context.Context, *tool.Request, struct{}) ([]byte, error) {
				return make([]byte, 13<<20), nil
			})
			f = serve(t, nil, loomtools.Options{Tools: []tool.Tool{losing, large}}, nil)
			client := f.dial()
			done := make(chan tool.Outcome)
			go func() { done <- testkit.Call(t.Context(), client, "losing", args{}) }()
			testkit.Eventually(t, "it has run", func() bool { return runs.Load() == 1 })
			for _, key := range []string{"a", "b", "c"} { // these leave no room for its reply
				f.send(http.MethodPost, "/v1/calls", `{"name":"large"}`, "Idempotency-Key", key)
			}
			f.relay.Aim(f.http.Listener.Addr().String())

			want, wantRuns := "no longer kept", int32(1)
			if name == "reads" {
				want, wantRuns = "here it is", 2
			}
			testkit.Contains(t, (<-done).Text, want)
			if runs.Load() != wantRuns {
				t.Errorf("it ran %d times", runs.Load())
			}
		})
	}
}

func TestRandomCutsLoseNoJobAndRepeatNoEdit(t *testing.T) {
	const cuts = 100
	f := serve(t, nil, loomtools.Options{}, nil)
	client := f.dial()
	testkit.OK[any](t, client, "bash", args{"command": gated, "background": true})
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		defer stop()
		random := rand.New(rand.NewPCG(1, 2))
		for made := 0; made < cuts && ctx.Err() == nil; made += f.relay.Cut() {
			time.Sleep(time.Duration(random.IntN(4000)) * time.Microsecond)
		}
	}()
	var want strings.Builder
	for i := 0; ctx.Err() == nil; i++ {
		line := fmt.Sprintln(i)
		want.WriteString(line)
		testkit.OK[any](t, client, "edit_file", args{"path": "log", "old_str": "", "new_str": line})
	}
	if got := f.contents("log"); got != want.String() {
		t.Errorf("the file holds %q", got)
	}
	testkit.Write(t, f.root, map[string]string{"go": ""})
	_, text := testkit.OK[any](t, client, "job", args{"action": "wait", "id": "1"})
	testkit.Contains(t, text, "finished")
}

func TestARestartedServerIsNeverAskedToRunACallAgain(t *testing.T) {
	f := serve(t, nil, loomtools.Options{}, nil)
	client := f.dial()
	done := make(chan tool.Outcome)
	go func() { done <- testkit.Call(t.Context(), client, "bash", args{"command": gated}) }()
	f.awaitFile("runs")
	f.restart()
	outcome := <-done
	if !errors.Is(outcome.Err, tool.Unavailable) || f.contents("runs") != "x\n" {
		t.Fatalf("%q, and it ran %q", outcome.Text, f.contents("runs"))
	}
	testkit.Contains(t, outcome.Text, "may or may not")
	_, text := testkit.OK[any](t, client, "list_files", nil)
	testkit.Contains(t, text, "runs", "opened anew")
	if _, text := testkit.OK[any](t, client, "list_files", nil); strings.Contains(text, "opened anew") {
		t.Error("it is said twice")
	}
	testkit.Must(t, client.Close()) // before the second server goes
}

func TestCancellingStopsTheCommandOnTheFarSide(t *testing.T) {
	f := serve(t, nil, loomtools.Options{}, nil)
	client := f.dial()
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan tool.Outcome)
	go func() { done <- testkit.Call(ctx, client, "bash", args{"command": "exec 9>held; flock 9; " + gated}) }()
	f.awaitFile("runs")
	cancel()
	if outcome := <-done; !errors.Is(outcome.Err, tool.Canceled) {
		t.Fatal(outcome.Text)
	}
	_, text := testkit.OK[any](t, client, "bash", args{"command": "flock -w 20 held echo free"})
	testkit.Contains(t, text, "free")
}

func TestClosingEndsTheJobs(t *testing.T) {
	f := serve(t, nil, loomtools.Options{}, nil)
	client := f.dial()
	testkit.OK[any](t, client, "bash", args{"command": "exec 9>held; flock 9; " + gated, "background": true})
	f.awaitFile("runs")
	testkit.Must(t, client.Close())
	testkit.Fails(t, client, tool.Unavailable, "list_files", nil)
	_, text := testkit.OK[any](t, f.dial(), "bash", args{"command": "flock -n held echo free"})
	testkit.Contains(t, text, "free")
}

func TestReadsOfABatchOverlapAndKeepTheirOrder(t *testing.T) {
	var both sync.WaitGroup
	both.Add(2)
	meet := tool.New("meet", "Waits for another.", func(context.Context, *tool.Request, struct{}) (string, error) {
		both.Done()
		both.Wait()
		return "met", nil
	}, tool.ReadOnly())
	client := serve(t, nil, loomtools.Options{Tools: []tool.Tool{meet}}, nil).dial()
	outcomes := client.ExecuteAll(t.Context(), []tool.Call{{ID: "1", Name: "meet"}, {ID: "2", Name: "meet"}})
	if got := fmt.Sprint(outcomes[0].ID, outcomes[0].Text, outcomes[1].ID, outcomes[1].Text); got != "1met2met" {
		t.Error(got)
	}
}

func TestDialSaysWhatIsWrong(t *testing.T) {
	f := serve(t, nil, loomtools.Options{}, nil)
	closed := testkit.Listen(t)
	closed.Close()
	page := testkit.NewMock(t, testkit.Reply{Status: 200, Body: "<html>"})
	for _, c := range []struct {
		address string
		options remote.Options
		want    string
	}{
		{f.http.URL, remote.Options{Token: "wrong"}, "LOOM_SERVER_TOKEN"},
		{f.http.URL, remote.Options{Token: token, Flags: []string{"--read-only"}}, "--read-only cannot be applied"},
		{testkit.Serve(t, http.NotFoundHandler()).URL, remote.Options{}, "serve -w"},
		{page.URL, remote.Options{}, "does not come from loomtools"},
		{"http://" + closed.Addr().String(), remote.Options{}, "Cannot reach"},
		{"devbox:/srv", remote.Options{}, "ssh://[USER@]HOST/DIR"},
		{"ssh://devbox", remote.Options{}, "names no directory"},
		{"ssh://-oProxyCommand=x/srv", remote.Options{}, "not a host"},
		{"ssh://me:secret@devbox/srv", remote.Options{}, "no password"},
	} {
		_, err := remote.Dial(t.Context(), c.address, &c.options)
		if e := tool.AsError(err); e == nil || !strings.Contains(e.Message+e.Hint, c.want) || strings.Contains(e.Message, "secret") {
			t.Errorf("%s: %#v", c.address, e)
		}
	}
}

func TestAClientThatShowsOnlyTextGetsNoLargeResult(t *testing.T) {
	f := serve(t, map[string]string{"a": strings.Repeat("line\n", 200_000)}, loomtools.Options{}, nil)
	outcome := testkit.Call(budget.WithTextOnly(t.Context()), f.dial(), "read_file", testkit.Args{"path": "a"})
	var result struct{ Contents string }
	testkit.Must(t, outcome.Decode(&result))
	if len(result.Contents) > 4*tool.DefaultMaxText {
		t.Errorf("%d bytes were sent", len(result.Contents))
	}
}

func TestLargeRepliesWaitWhileOthersHaveNotBeenPassedOn(t *testing.T) {
	client := serve(t, map[string]string{"a": strings.Repeat("line\n", 200_000)}, loomtools.Options{}, nil).dial()
	read := func(ctx context.Context, size int) tool.Outcome {
		return testkit.Call(ctx, client, "read_file", testkit.Args{"path": "a", "max_bytes": size})
	}
	var passedOn []func()
	for range 2 {
		ctx, replied := budget.UntilReplied(t.Context())
		defer replied()
		passedOn = append(passedOn, replied)
		if outcome := read(ctx, 1<<20); !outcome.OK() {
			t.Fatal(outcome.Text)
		}
	}
	third := make(chan tool.Outcome, 1)
	go func() { third <- read(t.Context(), 1<<20) }()
	if outcome := read(t.Context(), 1000); !outcome.OK() {
		t.Errorf("a small read: %s", outcome.Text)
	}
	patient, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	if outcome := testkit.Call(patient, client, "bash", args{"command": "seq 100000; seq 100000 >&2"}); !outcome.OK() {
		t.Errorf("a command with much output: %s", outcome.Text)
	}
	select {
	case <-third:
		t.Fatal("a third large reply was read")
	case <-time.After(300 * time.Millisecond):
	}
	passedOn[0]()
	if outcome := <-third; !outcome.OK() {
		t.Error(outcome.Text)
	}
}
