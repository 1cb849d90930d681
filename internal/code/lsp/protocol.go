package lsp

import (
	"cmp"
	"encoding/json"
	"net/url"
	"strings"
)

// Object is the parameters of a message.
type Object = map[string]any

// Position counts lines from 0, and characters in UTF-16 units from 0.
type Position struct {
	Line      int `json:"line"`
	Character int `json:"character"`
}

// Range excludes its end.
type Range struct {
	Start Position `json:"start"`
	End   Position `json:"end"`
}

// Location is a range of a document.
type Location struct {
	URI   string `json:"uri"`
	Range Range  `json:"range"`
}

// Locations decodes an answer that is one location, a list of them, or null.
type Locations []Location

// UnmarshalJSON implements json.Unmarshaler.
func (l *Locations) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		*l = make(Locations, 1)
		return json.Unmarshal(data, &(*l)[0])
	}
	return json.Unmarshal(data, (*[]Location)(l))
}

// The severities that matter. A diagnostic without one is an error.
const (
	SeverityError   = 1
	SeverityWarning = 2
)

// Diagnostic is a problem that a server has found.
type Diagnostic struct {
	Range    Range  `json:"range"`
	Severity int    `json:"severity"`
	Message  string `json:"message"`
}

// Published is the parameters of textDocument/publishDiagnostics.
type Published struct {
	URI         string       `json:"uri"`
	Version     *int         `json:"version"`
	Diagnostics []Diagnostic `json:"diagnostics"`
}

// Symbol is an entry of a document's outline, in the nested form or the flat one.
type Symbol struct {
	Name           string   `json:"name"`
	Kind           int      `json:"kind"`
	Range          Range    `json:"range"`
	SelectionRange Range    `json:"selectionRange"`
	Children       []Symbol `json:"children"`

	Location      *Location `json:"location"`
	ContainerName string    `json:"containerName"`
}

var kindNames = [...]string{
	"symbol", "file", "module", "namespace", "package", "class", "method", "property", "field", "constructor",
	"enum", "interface", "function", "variable", "constant", "string", "number", "boolean", "array", "object",
	"key", "null", "enum member", "struct", "event", "operator", "type parameter",
}

// KindName returns the word for the symbol's kind.
func (s Symbol) KindName() string {
	if s.Kind < 0 || s.Kind >= len(kindNames) {
		return kindNames[0]
	}
	return kindNames[s.Kind]
}

// Markup decodes the contents of a hover: a string, an object with a value, or a list of those.
type Markup string

// UnmarshalJSON implements json.Unmarshaler.
func (m *Markup) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '{':
		var content struct{ Value string }
		err := json.Unmarshal(data, &content)
		*m = Markup(content.Value)
		return err
	case '[':
		var parts []Markup
		err := json.Unmarshal(data, &parts)
		for _, part := range parts {
			*m += part + "\n"
		}
		return err
	}
	return json.Unmarshal(data, (*string)(m))
}

// TextEdit replaces a range.
type TextEdit struct {
	Range   Range  `json:"range"`
	NewText string `json:"newText"`
}

// WorkspaceEdit is the answer to a rename, in either of its forms.
type WorkspaceEdit struct {
	Changes         map[string][]TextEdit `json:"changes"`
	DocumentChanges []struct {
		Kind         string `json:"kind"` // set if a file is to be created, moved or deleted
		TextDocument struct {
			URI string `json:"uri"`
		} `json:"textDocument"`
		Edits []TextEdit `json:"edits"`
	} `json:"documentChanges"`
}

// ByURI returns the edits of each document, and false if files would have to be moved too.
func (w WorkspaceEdit) ByURI() (edits map[string][]TextEdit, onlyText bool) {
	if len(w.DocumentChanges) == 0 {
		return w.Changes, true
	}
	edits = make(map[string][]TextEdit)
	for _, change := range w.DocumentChanges {
		if change.Kind != "" {
			return nil, false
		}
		edits[change.TextDocument.URI] = append(edits[change.TextDocument.URI], change.Edits...)
	}
	return edits, true
}

// URI returns the name that the protocol has for an absolute path.
func URI(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }

// Path is the inverse of URI. It returns "" for anything but a file.
func Path(uri string) string {
	parsed, err := url.Parse(uri)
	if err != nil || parsed.Scheme != "file" || !strings.HasPrefix(parsed.Path, "/") {
		return ""
	}
	return parsed.Path
}

// Compare orders positions.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(p.Line, other.Line), cmp.Compare(p.Character, other.Character))
}
