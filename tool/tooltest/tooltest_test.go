package tooltest_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/tool"
	"example.com/loomtools/tool/tooltest"
)

type custom struct {
	schema string
	invoke func(ctx context.Context, text string) *tool.Result
}

func (c custom) Definition() tool.Definition {
	return tool.Definition{Name: "custom", Description: "A tool.", InputSchema: json.RawMessage(c.schema)}
}

func (c custom) Invoke(ctx context.Context, req *tool.Request) (*tool.Result, error) {
	var in struct{ Text string }
	if err := json.Unmarshal(req.Arguments, &in); err != nil {
		return nil, err
	}
	return c.invoke(ctx, in.Text), nil
}

func TestCheckFindsEachKindOfFault(t *testing.T) {
	const schema = `{"type":"object","properties":{"text":{"type":"string"}}}`
	fine := func(context.Context, string) *tool.Result { return &tool.Result{Value: 1} }
	testkit.Must(t, tooltest.Check(t.Context(), custom{schema, fine}, tool.Context{}, `{"text":"a"}`))

	release := make(chan struct{})
	defer close(release)
	for want, faulty := range map[string]custom{
		"anyOf":         {`{"type":"object","properties":{"text":{"anyOf":[{"type":"string"}]}}}`, fine},
		"without items": {`{"type":"object","properties":{"text":{"type":"string"},"list":{"type":"array"}}}`, fine},
		"out of range":  {schema, func(_ context.Context, text string) *tool.Result { return &tool.Result{Value: text[0]} }},
		"marshalled":    {schema, func(context.Context, string) *tool.Result { return &tool.Result{Value: func() {}, Text: "ok"} }},
		"MaxText":       {schema, func(context.Context, string) *tool.Result { return &tool.Result{Text: strings.Repeat("x", 40_000)} }},
		"cancelled": {schema, func(ctx context.Context, _ string) *tool.Result {
			if ctx.Err() != nil {
				<-release
			}
			return nil
		}},
	} {
		if err := tooltest.Check(t.Context(), faulty, tool.Context{}, `{"text":"a"}`); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
