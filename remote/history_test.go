package remote_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"testing"

	"example.com/loomtools"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/remote"
	"example.com/loomtools/tool"
)

func TestEachClientUndoesOnlyItsOwnCalls(t *testing.T) {
	f := serve(t, nil, loomtools.Options{}, nil)
	one, two := f.dial(), f.dial()
	testkit.OK[any](t, one, "bash", args{"command": "echo 1 > one"})
	testkit.OK[any](t, two, "write_file", args{"path": "two", "content": "2"})
	f.relay.Cut()
	testkit.OK[any](t, one, "undo", nil)
	testkit.Fails(t, one, tool.NotFound, "undo", nil)
	if got := listing(t, one, loomtools.DownloadOptions{}); got != "two" {
		t.Errorf("%s is left", got)
	}
	// A person may take back anyone's.
	_, err := one.Undo(t.Context(), loomtools.UndoOptions{})
	if err != nil || f.contents("two") != "" {
		t.Errorf("two is still there: %v", err)
	}
}

func TestTheHistoryReadsTheSameFromAfar(t *testing.T) {
	f := serve(t, map[string]string{"a": "one\n", ".gitignore": "ignored\n"}, loomtools.Options{}, nil)
	client := f.dial()
	testkit.OK[any](t, client, "bash", args{"command": `printf 'tw\351\n' >> a; printf '\0' > binary; echo x > ignored`})
	testkit.OK[any](t, client, "write_file", args{"path": "b", "content": "b\n"})
	view := func(tools remote.Tools) string {
		var out bytes.Buffer
		entries, err := tools.History(t.Context())
		testkit.Must(t, err)
		page, err := tools.HistoryPage(t.Context(), loomtools.HistoryQuery{Limit: 1})
		testkit.Must(t, err)
		testkit.Must(t, tools.WriteDiff(t.Context(), &out, entries[0]))
		net, err := tools.WriteNetDiff(t.Context(), &out, loomtools.DiffOptions{})
		testkit.Must(t, err)
		preview, err := tools.Undo(t.Context(), loomtools.UndoOptions{ID: entries[0].ID, Path: "a", DryRun: true})
		testkit.Must(t, err)
		compared, err := tools.Compare(t.Context(), loomtools.CompareOptions{Ignored: true})
		testkit.Must(t, err)
		testkit.Must(t, json.NewEncoder(&out).Encode([]any{entries, page, net, preview, compared}))
		return out.String()
	}
	got, want := view(client), view(f.local())
	if got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
	testkit.Contains(t, got, "GIT binary patch", "+b\n")
	if _, err := client.Undo(t.Context(), loomtools.UndoOptions{ID: 99}); !errors.Is(err, tool.NotFound) {
		t.Errorf("an unknown entry gives %v", err)
	}
	f.want(f.send(http.MethodPost, "/v1/undo", `{"dryrun":true}`), http.StatusBadRequest, "dryrun")
}
