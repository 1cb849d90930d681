package lsp

import (
	"encoding/json"
	"io"
	"strings"
	"testing"
	"time"
)

func TestPositionsCountUTF16(t *testing.T) {
	text := NewText("a\r\né😀\xffb\nlast")
	at := strings.Index(text.Content, "b")
	position := text.Position(at)
	if position != (Position{1, 4}) || text.Offset(position) != at || text.Column(position) != 4 {
		t.Fatalf("b is at %+v, in column %d", position, text.Column(position))
	}
	if text.Offset(Position{0, 99}) != 1 || text.Offset(Position{99, 0}) != len(text.Content) || text.Column(Position{-1, -1}) != 1 {
		t.Fatal("a position outside the text is not moved to its edge")
	}
}

func TestALoneCREndsOnlyTheServersLine(t *testing.T) {
	text := NewTextWithCR("a\r\nb\rcd\ne\r")
	at := strings.Index(text.Content, "d")
	position := text.Position(at)
	if position != (Position{2, 1}) || text.Offset(position) != at || text.Line(1) != "b" {
		t.Fatalf("for the server, d is at %+v, after the line %q", position, text.Line(1))
	}
	if text.LineNumber(position) != 2 || text.Column(position) != 4 || text.LineNumber(Position{99, 0}) != 3 {
		t.Fatalf("d is shown at %d:%d", text.LineNumber(position), text.Column(position))
	}
}

func TestURIsKeepOddNames(t *testing.T) {
	const name = "/a b/é#?%20.go"
	if Path(URI(name)) != name || Path("file:///a/%40b") != "/a/@b" || Path("untitled:a") != "" {
		t.Fatal(URI(name))
	}
}

type script struct {
	io.Reader
	io.Writer
}

func (script) Close() error { return nil }

// Whatever a server says, a call ends.
func FuzzConn(f *testing.F) {
	for _, said := range []string{
		"", "hello\n", "Content-Length: 99999999999\r\n\r\n", "Content-Length: -1\r\n\r\n", "Content-Length: 2\r\n\r\n{}",
		"Content-Length: 4\r\n\r\nnull", "Content-Length: 2\r\n\r\n[]", strings.Repeat("x", 10_000),
		"Content-Length: 21\r\n\r\n{\"id\":1,\"result\":[1]}", "Content-Length: 21\r\n\r\n{\"id\":1,\"method\":\"a\"}",
	} {
		f.Add(said)
	}
	f.Fuzz(func(t *testing.T, said string) {
		conn := Connect(script{strings.NewReader(said), io.Discard}, time.Minute, func(string, json.RawMessage) any { return nil })
		defer conn.Close(ErrEnded)
		var locations Locations
		for conn.Err() == nil {
			if err := conn.Call(t.Context(), "a", Object{}, &locations); err != nil && strings.Contains(err.Error(), "no answer in") {
				t.Fatal(err)
			}
		}
	})
}
