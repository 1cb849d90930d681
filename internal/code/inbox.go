package code

import (
	"encoding/json"
	"maps"
	"strings"
	"sync"

	"example.com/loomtools/internal/code/lsp"
)

// inbox answers a server's requests, and keeps what it says unasked.
type inbox struct {
	settings map[string]any
	folders  []lsp.Object

	mu      sync.Mutex
	changed chan error // closed, and replaced, at each piece of news
	// published holds the latest diagnostics of each file that has some, by absolute path.
	published map[string][]lsp.Diagnostic
	// owed holds the version of each document that the server has not yet published for.
	owed map[string]int
	// versioned means that the server says which version its diagnostics are about.
	versioned bool
	pulls     bool
	loading   bool
	// loadFailure is why gopls cannot read the project, for as long as it cannot.
	loadFailure, loadFailureToken string
}

func newInbox(settings map[string]any, folders []lsp.Object) *inbox {
	return &inbox{
		settings:  settings,
		folders:   folders,
		changed:   make(chan error),
		published: make(map[string][]lsp.Diagnostic),
		owed:      make(map[string]int),
	}
}

// handle implements lsp.Handler. A message that cannot be decoded is passed over.
func (b *inbox) handle(method string, params json.RawMessage) any {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch method {
	case "workspace/configuration":
		return b.configuration(params)
	case "workspace/workspaceFolders":
		return b.folders
	case "workspace/applyEdit":
		return lsp.Object{"applied": false}
	case "client/registerCapability":
		b.register(params)
	case "textDocument/publishDiagnostics":
		b.publish(params)
	case "$/progress":
		b.progress(params)
	case "experimental/serverStatus":
		var status struct{ Quiescent bool }
		b.loading = json.Unmarshal(params, &status) == nil && !status.Quiescent
	default:
		return nil
	}
	close(b.changed)
	b.changed = make(chan error)
	return nil
}

func (b *inbox) configuration(params json.RawMessage) []any {
	var request struct{ Items []struct{ Section string } }
	_ = json.Unmarshal(params, &request) // then there is nothing to answer
	answers := make([]any, len(request.Items))
	for i, item := range request.Items {
		var value any = b.settings
		for _, key := range strings.FieldsFunc(item.Section, func(r rune) bool { return r == '.' }) {
			table, _ := value.(map[string]any)
			value = table[key]
		}
		answers[i] = value
	}
	return answers
}

func (b *inbox) register(params json.RawMessage) {
	var request struct{ Registrations []struct{ Method string } }
	_ = json.Unmarshal(params, &request) // then there is nothing to register
	for _, registration := range request.Registrations {
		b.pulls = b.pulls || registration.Method == "textDocument/diagnostic"
	}
}

func (b *inbox) publish(params json.RawMessage) {
	const mostFiles = 20_000
	var news lsp.Published
	if json.Unmarshal(params, &news) != nil {
		return
	}
	file := lsp.Path(news.URI)
	delete(b.published, file)
	version, isOwed := b.owed[file]
	if len(news.Diagnostics) > 0 && (isOwed || len(b.published) < mostFiles) {
		b.published[file] = news.Diagnostics
	}
	b.versioned = b.versioned || news.Version != nil
	if !b.versioned || news.Version != nil && *news.Version >= version {
		delete(b.owed, file)
	}
}

func (b *inbox) progress(params json.RawMessage) {
	var news struct {
		Token json.RawMessage
		Value struct{ Kind, Title, Message string }
	}
	if json.Unmarshal(params, &news) != nil {
		return
	}
	if news.Value.Title == "Error loading workspace" {
		b.loadFailureToken = string(news.Token)
	}
	if string(news.Token) != b.loadFailureToken {
		return
	}
	b.loadFailure = news.Value.Message
	if news.Value.Kind == "end" {
		b.loadFailure = ""
	}
}

// news returns a channel that is closed when the server next says something of note.
func (b *inbox) news() <-chan error { return read(b, func() chan error { return b.changed }) }

// read runs get with the inbox locked.
func read[T any](b *inbox, get func() T) T {
	b.mu.Lock()
	defer b.mu.Unlock()
	return get()
}

func (b *inbox) isReady() bool     { return read(b, func() bool { return !b.loading }) }
func (b *inbox) takesPulls() bool  { return read(b, func() bool { return b.pulls }) }
func (b *inbox) isVersioned() bool { return read(b, func() bool { return b.versioned }) }
func (b *inbox) failure() string   { return read(b, func() string { return b.loadFailure }) }

func (b *inbox) owes(file string) bool { return read(b, func() bool { return b.owed[file] != 0 }) }

func (b *inbox) latest() map[string][]lsp.Diagnostic {
	return read(b, func() map[string][]lsp.Diagnostic { return maps.Clone(b.published) })
}

// expect notes the version of a document that is about to be sent, or 0 if it is closed.
func (b *inbox) expect(file string, version int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.owed[file] = version
	if version == 0 {
		delete(b.owed, file)
	}
}

func (b *inbox) setLoading(loading bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.loading = loading
}
