package loomtools_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/loomtools"
	"example.com/loomtools/internal/call/budget"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/tool"
)

func TestWritesThatWaitForApprovalShareOneBudget(t *testing.T) {
	const size, writes = 1 << 20, 8
	// With this owed, the old and new contents of the third file overdraw the budget.
	_, others := budget.Writes.Open(t.Context())
	others.Owe(128<<20 - 5*size)
	defer others.Owe(0)

	var asking atomic.Int64
	answer := make(chan struct{})
	tools := open(t, loomtools.Options{NoHistory: true, Approve: func(_ context.Context, a loomtools.Approval) error {
		if a.Name == "edit_file" {
			asking.Add(1)
			<-answer
		}
		return nil
	}})
	var calls sync.WaitGroup
	for i := range writes {
		name := fmt.Sprint(i)
		testkit.Write(t, tools.Root(), map[string]string{name: strings.Repeat("x", size)})
		calls.Go(func() {
			if outcome := testkit.Call(t.Context(), tools, "edit_file", args{"path": name, "old_str": "", "new_str": "y"}); !outcome.OK() {
				t.Error(outcome.Text)
			}
		})
	}
	testkit.Eventually(t, "three writes ask", func() bool { return asking.Load() >= 3 })
	testkit.OK[args](t, tools, "read_file", args{"path": "a"})
	impatient, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	waited := testkit.Call(impatient, tools, "write_file", args{"path": "b", "content": "b"})
	if waited.OK() || waited.Err.Kind != tool.Timeout || asking.Load() != 3 {
		t.Errorf("%d writes are planned, and one more said: %s", asking.Load(), waited.Text)
	}
	close(answer)
	calls.Wait()
	others.Owe(128 << 20)
	if budget.Writes.Overdrawn() != nil {
		t.Error("a call that has ended still owes")
	}
}
