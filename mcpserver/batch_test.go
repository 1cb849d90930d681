package mcpserver_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/mcpserver"
)

// speak shakes hands in a version, and returns a function that sends lines and reads one.
func speak(t *testing.T, version string) func(lines ...string) string {
	in, out, _ := serve(t, mcpserver.New(open(t), nil))
	replies := bufio.NewReader(out)
	exchange := func(lines ...string) string {
		fmt.Fprintln(in, strings.Join(lines, "\n"))
		reply, err := replies.ReadString('\n')
		testkit.Must(t, err)
		return reply
	}
	exchange(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"` + version +
		`","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`)
	return exchange
}

func TestBatches(t *testing.T) {
	const (
		initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
		ping        = `{"jsonrpc":"2.0","id":"p","method":"ping"}`
		read        = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read_file","arguments":{"path":"a"}}}`
		sleep       = `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"bash","arguments":{"command":"sleep 200"}}}`
		cancel      = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}`
	)
	array := func(items ...string) string { return "[" + strings.Join(items, ",") + "]" }
	exchange := speak(t, "2025-03-26")
	for _, c := range []struct {
		lines   []string
		replies int
		says    []string
	}{
		// A batch of notifications has no answer, so the line that comes back is the next one's.
		{[]string{array(initialized), array(read, ping)}, 2, []string{"x < y", `"id":"p"`}},
		{[]string{array("7", `{"jsonrpc":"2.0","id":3,"method":"ping"}`, `{"jsonrpc":"2.0","id":3,"method":"ping"}`)}, 3,
			[]string{"Item 1 of the batch", "Item 3 of the batch", `"id":3`}},
		{[]string{array("7")}, 1, []string{"-32600"}},
		{[]string{array(sleep, `{"jsonrpc":"2.0","id":4,"method":"ping"}`), cancel}, 1, []string{`"id":4`}},
	} {
		reply := exchange(c.lines...)
		var items []json.RawMessage
		if json.Unmarshal([]byte(reply), &items) != nil || len(items) != c.replies {
			t.Fatalf("%s: want %d replies, got %s", c.lines, c.replies, reply)
		}
		testkit.Contains(t, reply, c.says...)
	}
	testkit.Contains(t, exchange("[]"), "from 1 to 256")
	testkit.Contains(t, exchange("["+strings.Repeat("1,", 256)+"1]"), "from 1 to 256")
	testkit.Contains(t, speak(t, "2025-06-18")(array(ping)), "one message a line")
}
