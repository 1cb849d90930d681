package tool_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/tool"
)

type none struct{}

func returning[Out any](name string, run func(context.Context) (Out, error), options ...tool.Option) tool.Tool {
	return tool.New(name, "A tool.", func(ctx context.Context, _ *tool.Request, _ none) (Out, error) { return run(ctx) }, options...)
}

func registry(t *testing.T, options *tool.Options, tools ...tool.Tool) *tool.Registry {
	t.Helper()
	r := tool.NewRegistry(options)
	for _, each := range tools {
		testkit.Must(t, r.Register(each))
	}
	return r
}

func TestRegisterRefusesBadNames(t *testing.T) {
	named := func(name string) tool.Tool {
		return returning(name, func(context.Context) (int, error) { return 1, nil })
	}
	r := registry(t, nil, named("b"), named("a-1"), named(strings.Repeat("c", 64)))
	for _, name := range []string{"", "b", "two words", "a.b", "1st", "é", strings.Repeat("c", 65)} {
		if r.Register(named(name)) == nil {
			t.Errorf("%q was accepted", name)
		}
	}
	if d := r.Definitions(); len(d) != 3 || d[0].Name != "a-1" || d[1].Name != "b" {
		t.Errorf("definitions: %v", d)
	}
	testkit.Contains(t, testkit.Fails(t, r, tool.NotFound, "a-2", nil), "Did you mean a-1?")
}

func TestErrorsGetTheirKinds(t *testing.T) {
	for kind, err := range map[tool.Kind]error{
		tool.IO:           errors.New("plain"),
		tool.FileNotFound: fmt.Errorf("open: %w", fs.ErrNotExist),
		tool.Denied:       fs.ErrPermission,
		tool.Timeout:      context.DeadlineExceeded,
		tool.Conflict:     fmt.Errorf("busy: %w", tool.Conflict),
		tool.TooLarge:     fmt.Errorf("wrapped: %w", &tool.Error{Kind: tool.TooLarge, Message: "big", Hint: "less"}),
	} {
		r := registry(t, nil, returning("t", func(context.Context) (int, error) { return 0, err }))
		o := r.Execute(t.Context(), tool.Call{Name: "t"})
		if !errors.Is(o.Err, kind) || errors.Is(o.Err, tool.Internal) || !strings.HasPrefix(o.Text, "Error: ") {
			t.Errorf("%v: %+v", err, o)
		}
		if !errors.Is(o.Err, err) {
			t.Errorf("%v is lost", err)
		}
	}
}

func TestPanicsAndBadResultsAreOutcomes(t *testing.T) {
	r := registry(t, nil,
		returning("panics", func(context.Context) (int, error) { panic("oops") }),
		returning("channel", func(context.Context) (chan int, error) { return make(chan int), nil }))
	var seen []error
	r.Use(func(next tool.Handler) tool.Handler {
		return func(ctx context.Context, req *tool.Request) (*tool.Result, error) {
			result, err := next(ctx, req)
			seen = append(seen, err)
			return result, err
		}
	})
	testkit.Contains(t, testkit.Fails(t, r, tool.Internal, "panics", nil), "oops")
	testkit.Fails(t, r, tool.Serialization, "channel", nil)
	testkit.Fails(t, r, tool.InvalidArguments, "panics", testkit.Args{"x": 1})
	if !errors.Is(seen[0], tool.Internal) || !errors.Is(seen[2], tool.InvalidArguments) {
		t.Errorf("the middleware saw %v", seen)
	}
	data, err := tool.Outcome{ID: "1", Result: func() {}, Text: "fine"}.MarshalJSON()
	testkit.Must(t, err)
	testkit.Contains(t, string(data), `"ok":false`, `"kind":"serialization"`)
}

func TestTextIsPlainAndWithinTheBudget(t *testing.T) {
	r := registry(t, &tool.Options{MaxText: 300},
		returning("object", func(context.Context) (map[string]any, error) { return map[string]any{"a": "x < y\n&", "n": 1}, nil }),
		returning("long", func(context.Context) (string, error) { return "start" + strings.Repeat("日", 5000) + "end", nil }))
	o := r.Execute(t.Context(), tool.Call{Name: "object"})
	data, _ := o.MarshalJSON()
	if o.Text != "a: x < y\n&\nn: 1" || !bytes.Contains(data, []byte("x < y")) {
		t.Errorf("%q, %s", o.Text, data)
	}
	_, text := testkit.OK[string](t, r, "long", nil)
	testkit.Contains(t, text, "start", "characters omitted", "end")
	if !utf8.ValidString(text) || utf8.RuneCountInString(text) > 300 {
		t.Errorf("%d characters", utf8.RuneCountInString(text))
	}
}

func TestMiddlewareRunsInOrderAndCallsAreLogged(t *testing.T) {
	var log bytes.Buffer
	var order []string
	r := registry(t, &tool.Options{Logger: slog.New(slog.NewJSONHandler(&log, nil))},
		tool.New("run", "Runs.", func(_ context.Context, req *tool.Request, _ struct {
			Command string `json:"command"`
		}) (int, error) {
			req.Report(tool.Progress{Message: "tool"})
			return 0, nil
		}))
	for _, name := range []string{"first", "second"} {
		r.Use(func(next tool.Handler) tool.Handler {
			return func(ctx context.Context, req *tool.Request) (*tool.Result, error) {
				order = append(order, name+string(req.Arguments))
				return next(ctx, req)
			}
		})
	}
	ctx := tool.WithProgress(t.Context(), func(p tool.Progress) { order = append(order, p.Message) })
	testkit.Call(ctx, r, "run", testkit.Args{"cmd": "private", "description": "why"})
	if want := []string{`first{"command":"private"}`, `second{"command":"private"}`, "tool"}; !reflect.DeepEqual(order, want) {
		t.Errorf("order: %q", order)
	}
	if testkit.Contains(t, log.String(), `"name":"run"`, `"ok":true`, `"description":"why"`); strings.Contains(log.String(), "private") {
		t.Errorf("the log has the arguments: %s", &log)
	}
}

func TestReadsOverlapAndWritesDoNot(t *testing.T) {
	var running atomic.Int32
	var meet sync.WaitGroup
	meet.Add(3)
	r := registry(t, nil,
		returning("read", func(context.Context) (int32, error) {
			running.Add(1)
			defer running.Add(-1)
			meet.Done()
			meet.Wait() // returns only if all three run at once
			return 0, nil
		}, tool.ReadOnly()),
		returning("write", func(context.Context) (int32, error) {
			defer running.Add(-1)
			return running.Add(1), nil
		}))
	var calls []tool.Call
	for i, name := range []string{"write", "read", "read", "read", "write", "nothing", "write"} {
		calls = append(calls, tool.Call{ID: fmt.Sprint(i), Name: name})
	}
	outcomes := r.ExecuteAll(t.Context(), calls)
	for i, o := range outcomes {
		if o.ID != calls[i].ID || o.Name == "write" && o.Result != int32(1) {
			t.Errorf("outcome %d: %+v", i, o)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if cancelled := r.ExecuteAll(ctx, calls[:2]); len(outcomes) != len(calls) || len(cancelled) != 2 || cancelled[1].Err.Kind != tool.Canceled {
		t.Errorf("%d outcomes; cancelled: %+v", len(outcomes), cancelled)
	}
}

func TestANumericIDComesBackAsANumber(t *testing.T) {
	var call tool.Call
	testkit.Must(t, json.Unmarshal([]byte(`{"id":7,"name":"x"}`), &call))
	data, _ := tool.NewRegistry(nil).Execute(t.Context(), call).MarshalJSON()
	testkit.Contains(t, string(data), `{"id":7,`)
	var outcome tool.Outcome
	if testkit.Must(t, json.Unmarshal(data, &outcome)); outcome.OK() || outcome.ID != "7" || !errors.Is(outcome.Err, tool.NotFound) {
		t.Errorf("it reads back as %+v", outcome)
	}
}
