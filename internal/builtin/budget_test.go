package builtin_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/internal/call/budget"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/tool"
)

var largeCalls = map[string]args{
	"read_file": {"path": "f", "max_bytes": 16 << 20},
	"grep":      {"pattern": "line", "limit": 100_000},
}

func TestAResultThatNobodyReadsIsNotBuilt(t *testing.T) {
	tools := open(t, map[string]string{"f": strings.Repeat("a line\n", 200_000)}, nil)
	for name, arguments := range largeCalls {
		whole := testkit.Call(t.Context(), tools, name, arguments)
		lean := testkit.Call(budget.WithTextOnly(t.Context()), tools, name, arguments)
		wholeJSON, _ := jsontext.Marshal(whole.Result)
		leanJSON, _ := jsontext.Marshal(lean.Result)
		if !lean.OK() || lean.Text != whole.Text || len(leanJSON) > len(wholeJSON)/5 {
			t.Errorf("%s: %d bytes of %d, and the text ends %q", name, len(leanJSON), len(wholeJSON), lean.Text[len(lean.Text)/10*9:])
		}
	}
}

func TestOnlyLargeCallsWaitForMemory(t *testing.T) {
	tools := open(t, map[string]string{"f": strings.Repeat("a line\n", 200_000), "small": "x"}, nil)
	giveBack, err := budget.Results.Take(t.Context(), 1<<40)
	testkit.Must(t, err)
	defer giveBack()
	testkit.OK[args](t, tools, "read_file", args{"path": "small"})
	for name, arguments := range largeCalls {
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		if outcome := testkit.Call(ctx, tools, name, arguments); outcome.OK() || !errors.Is(outcome.Err, tool.Timeout) {
			t.Errorf("%s did not wait: %v", name, outcome.Err)
		}
		cancel()
	}
}
