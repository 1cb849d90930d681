package code

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sourcegraph/jsonrpc2"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/code/lsp"
	"example.com/loomtools/internal/testkit"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "serve" {
		serveFake(os.Args[2])
		return
	}
	m.Run()
}

// FakeCommand starts this executable as a language server with a manner: pull, push, versioned or nonsense.
func FakeCommand(t *testing.T, manner string) []string {
	self, err := os.Executable()
	testkit.Must(t, err)
	return []string{self, "serve", manner}
}

func fakeLanguage(t *testing.T, manner string) []Language {
	return []Language{{Name: "x", Extensions: []string{".x"}, Manifests: []string{"x.mod"}, Commands: [][]string{FakeCommand(t, manner)}}}
}

// fake finds an error on each line that starts with BAD, and obeys some other words.
type fake struct {
	manner string
	texts  map[string]string
	hoard  []byte
}

func serveFake(manner string) {
	if manner == "nonsense" {
		fmt.Println("Hello, I am no server.")
		_, _ = io.Copy(io.Discard, os.Stdin) // until it is stopped
		return
	}
	stdio := struct {
		io.Reader
		io.WriteCloser
	}{os.Stdin, os.Stdout}
	f := &fake{manner: manner, texts: make(map[string]string)}
	stream := jsonrpc2.NewBufferedStream(stdio, jsonrpc2.VSCodeObjectCodec{})
	<-jsonrpc2.NewConn(context.Background(), stream, jsonrpc2.HandlerWithError(f.handle)).DisconnectNotify()
}

func (f *fake) handle(ctx context.Context, conn *jsonrpc2.Conn, request *jsonrpc2.Request) (any, error) {
	var params struct {
		TextDocument struct {
			URI, Text string
			Version   int
		}
		ContentChanges []struct{ Text string }
	}
	if err := json.Unmarshal(*request.Params, &params); err != nil {
		return nil, err
	}
	document := params.TextDocument
	switch request.Method {
	case "initialize":
		capabilities := lsp.Object{"renameProvider": true}
		if f.manner == "pull" {
			capabilities["diagnosticProvider"] = lsp.Object{}
		}
		return lsp.Object{"capabilities": capabilities}, nil
	case "textDocument/didOpen", "textDocument/didChange":
		f.texts[document.URI] = document.Text
		for _, change := range params.ContentChanges {
			f.texts[document.URI] = change.Text
		}
		if f.manner != "pull" {
			news := lsp.Published{URI: document.URI, Diagnostics: f.diagnose(document.URI)}
			if f.manner == "versioned" {
				news.Version = &document.Version
			}
			return nil, conn.Notify(ctx, "textDocument/publishDiagnostics", news)
		}
	case "textDocument/diagnostic":
		return lsp.Object{"kind": "full", "items": f.diagnose(document.URI)}, nil
	case "textDocument/rename":
		wholeLine := lsp.TextEdit{Range: lsp.Range{End: lsp.Position{Line: 1}}, NewText: "something else\n"}
		return lsp.WorkspaceEdit{Changes: map[string][]lsp.TextEdit{document.URI: {wholeLine}}}, nil
	}
	return lsp.Object{}, nil
}

func (f *fake) diagnose(uri string) []lsp.Diagnostic {
	found := []lsp.Diagnostic{}
	for n, line := range strings.Split(f.texts[uri], "\n") {
		if message := f.obey(line); message != "" {
			found = append(found, lsp.Diagnostic{Range: lsp.Range{Start: lsp.Position{Line: n}}, Message: message})
		}
	}
	return found
}

func (f *fake) obey(line string) (message string) {
	word, operand, _ := strings.Cut(line, " ")
	switch word {
	case "BAD":
		return line
	case "AWAIT":
		for !hostpath.Exists(operand) {
			time.Sleep(5 * time.Millisecond)
		}
	case "CRASH":
		fmt.Fprintln(os.Stderr, "panic: as asked\nand a stack")
		os.Exit(3)
	case "HOARD":
		f.hoard = bytes.Repeat([]byte{1}, 300<<20)
		time.Sleep(time.Minute)
	case "WRITE":
		return fmt.Sprint("wrote: ", os.WriteFile(operand, nil, 0o600) == nil)
	case "READ":
		data, _ := os.ReadFile(operand) // what it cannot read is no error
		return string(data)
	case "DIAL":
		_, err := net.DialTimeout("tcp", operand, 5*time.Second)
		return fmt.Sprint("connected: ", err == nil)
	}
	return ""
}
