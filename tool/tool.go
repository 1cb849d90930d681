// Package tool defines what a tool is, and runs calls to tools.
//
// A [Registry] checks and repairs a call's arguments, passes it through its
// [Middleware] to the [Tool], and gives exactly one [Outcome]. [New] makes a tool
// from a typed function. The package does no I/O of its own.
package tool

import (
	"context"
	"encoding/json"

	"example.com/loomtools/internal/call/args"
)

// Tool is something that a model can call. Its methods may be called
// concurrently.
//
// A tool that also has the method OutputSchema() json.RawMessage describes its
// result with it, as those made by [New] do.
type Tool interface {
	// Definition returns the same value every time.
	Definition() Definition
	// Invoke runs a call whose arguments fit the schema. It returns soon after ctx
	// ends. If it fails it should have changed nothing; an [*Error] says why.
	Invoke(ctx context.Context, req *Request) (*Result, error)
}

// Definition describes a tool to a model.
type Definition struct {
	// Name has up to 64 letters, digits, _ and -, and starts with a letter or _.
	Name        string `json:"name"`
	Description string `json:"description"`
	// InputSchema is a JSON Schema of an object. A default in it replaces an
	// absent argument, and a maximum clamps one.
	InputSchema json.RawMessage `json:"input_schema"`
	// ReadOnly tools change nothing, so their calls may overlap.
	ReadOnly bool `json:"-"`
	// OpenWorld tools talk to services outside the workspace.
	OpenWorld bool `json:"-"`

	// rules holds the keywords that some providers refuse to be shown.
	rules *args.Schema
}

// Context is the setting in which a registry's tools work.
type Context struct {
	// Root is the workspace's absolute path.
	Root string
	// Env is the environment, in the form of os.Environ, secrets included.
	Env []string
}

// Request is a call on its way to a tool.
type Request struct {
	// Call is the call as it came. If Call.Err is set, it has been refused: it
	// passes through middleware so as to be logged, and reaches no tool.
	Call Call
	// Definition is the tool's, or empty if there is no such tool.
	Definition Definition
	// Arguments is a JSON object, checked and repaired.
	Arguments json.RawMessage
	Context   Context
	// MaxText is how many characters the result's text may have.
	MaxText int

	progress func(Progress)
}

// Progress is news of a call that is still running. Either field may be empty.
type Progress struct {
	// Message is one line on the current state.
	Message string
	// Output is what a command has just printed. It must not be retained.
	Output []byte
}

// WantsProgress reports whether anyone listens to [Request.Report].
func (r *Request) WantsProgress() bool { return r.progress != nil }

// Report passes progress to the caller, if it asked for any.
func (r *Request) Report(p Progress) {
	if r.progress != nil {
		r.progress(p)
	}
}

type progressKey struct{}

// WithProgress makes calls under ctx report their progress. The function may be
// called concurrently, and holds the call up while it runs.
func WithProgress(ctx context.Context, report func(Progress)) context.Context {
	return context.WithValue(ctx, progressKey{}, report)
}

// Result is what a tool returns.
type Result struct {
	// Value is for programs. It must marshal to JSON, preferably an object.
	Value any
	// Text is for the model. If it is empty, it is made from Value.
	Text   string
	Images []Image
	// Notes repeats the remarks in Text, for a front end that shows Value instead.
	Notes []string
}

// Image is a picture for the model.
type Image struct {
	MIMEType string `json:"mime_type"`
	Data     []byte `json:"data"`
}

// Handler runs a request.
type Handler func(ctx context.Context, req *Request) (*Result, error)

// Middleware wraps every call of a registry.
type Middleware func(next Handler) Handler
