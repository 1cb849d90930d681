package tool

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/call/args"
	"example.com/loomtools/internal/call/batch"
	"example.com/loomtools/internal/call/habit"
)

// DefaultMaxText is how many characters an outcome's text has at most.
const DefaultMaxText = 30_000

// Options configure a registry.
type Options struct {
	Context Context
	// MaxText replaces DefaultMaxText.
	MaxText int
	// Logger gets a record of each call at level Info, without its arguments.
	Logger *slog.Logger
}

// Registry holds tools, and runs calls to them. It is safe for concurrent use.
type Registry struct {
	options Options

	mu         sync.RWMutex
	tools      map[string]registered
	middleware []Middleware
	handler    Handler
}

type registered struct {
	Tool
	definition Definition
}

// NewRegistry returns a registry with no tools. options may be nil.
func NewRegistry(options *Options) *Registry {
	r := &Registry{tools: make(map[string]registered)}
	if options != nil {
		r.options = *options
	}
	r.options.MaxText = cmp.Or(max(r.options.MaxText, 0), DefaultMaxText)
	r.options.Logger = cmp.Or(r.options.Logger, slog.New(slog.DiscardHandler))
	r.Use()
	return r
}

// Register adds a tool. It refuses a name that is taken or that providers would
// refuse, and a schema that is not one of an object.
func (r *Registry) Register(t Tool) error {
	d := t.Definition()
	if !isPortableName(d.Name) {
		message := fmt.Sprintf("The tool name %q is one that providers refuse", d.Name)
		const hint = "Use up to 64 letters, digits, _ and -, starting with a letter."
		return &Error{Kind: InvalidArguments, Message: message, Hint: hint}
	}
	if d.rules == nil || !bytes.Equal(d.rules.Shown, d.InputSchema) {
		rules, err := args.Parse(d.InputSchema, habit.Common()...)
		if err != nil {
			message := fmt.Sprintf("The input_schema of the tool %q: %v", d.Name, err)
			return &Error{Kind: InvalidArguments, Message: message, cause: err}
		}
		d.rules = rules
		d.InputSchema = d.rules.Shown
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, taken := r.tools[d.Name]; taken {
		return &Error{Kind: Conflict, Message: args.TakenName(d.Name).Error(), Hint: "Choose another.",
			cause: args.TakenName(d.Name)}
	}
	r.tools[d.Name] = registered{t, d}
	return nil
}

// Unregister removes the tool with a name, if there is one.
func (r *Registry) Unregister(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.tools, name)
}

func isPortableName(name string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
	if name == "" || len(name) > 64 {
		return false
	}
	return strings.Contains(letters, name[:1]) && strings.Trim(name, letters+"0123456789-") == ""
}

// Lookup returns the tool with a name.
func (r *Registry) Lookup(name string) (Tool, bool) {
	t, ok := r.lookup(name)
	return t.Tool, ok
}

func (r *Registry) lookup(name string) (registered, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	t, ok := r.tools[name]
	return t, ok
}

// Definitions returns those of all the tools, sorted by name.
func (r *Registry) Definitions() []Definition {
	r.mu.RLock()
	defer r.mu.RUnlock()
	definitions := make([]Definition, 0, len(r.tools))
	for _, name := range slices.Sorted(maps.Keys(r.tools)) {
		definitions = append(definitions, r.tools[name].definition)
	}
	return definitions
}

// Use adds middleware. What was added first sees a call first.
func (r *Registry) Use(middleware ...Middleware) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.middleware = append(r.middleware, middleware...)
	r.handler = r.recovering(r.invoke)
	for _, wrap := range slices.Backward(r.middleware) {
		r.handler = r.recovering(wrap(r.handler))
	}
}

func (r *Registry) invoke(ctx context.Context, req *Request) (*Result, error) {
	if err := cmp.Or(req.Call.Err, ctx.Err()); err != nil {
		return nil, err
	}
	t, ok := r.lookup(req.Definition.Name)
	if !ok {
		return nil, &Error{Kind: NotFound, Message: fmt.Sprintf("The tool %q has been removed", req.Definition.Name)}
	}
	return t.Invoke(ctx, req)
}

// recovering gives the next layer out an *Error or a result, whatever happens.
func (r *Registry) recovering(next Handler) Handler {
	return func(ctx context.Context, req *Request) (result *Result, err error) {
		defer func() {
			if p := recover(); p != nil {
				r.options.Logger.ErrorContext(ctx, "tool panicked",
					"name", req.Call.Name, "panic", p, "stack", string(debug.Stack()))
				message := fmt.Sprintf("%s failed unexpectedly: %v", req.Call.Name, p)
				result = nil
				err = &Error{Kind: Internal, Message: message, Hint: "This is a bug in the tool. Try another way."}
			}
		}()
		result, err = next(ctx, req)
		if err != nil {
			return nil, AsError(err)
		}
		return cmp.Or(result, &Result{}), nil
	}
}

// Execute runs one call.
func (r *Registry) Execute(ctx context.Context, call Call) Outcome {
	start := time.Now()
	req := &Request{Call: call, Context: r.options.Context, MaxText: r.options.MaxText}
	req.progress, _ = ctx.Value(progressKey{}).(func(Progress))
	checked := r.check(req)
	notes := ""
	for _, note := range checked.Notes {
		notes += "\n[" + note + "]"
	}
	req.MaxText = max(req.MaxText-len(notes), req.MaxText/2)

	r.mu.RLock()
	handler := r.handler
	r.mu.RUnlock()
	result, err := handler(ctx, req)
	if err == nil && result.Text == "" {
		described := *result
		described.Text, err = describe(result.Value)
		if err != nil {
			err = unserializable(err)
		}
		result = &described
	}
	outcome := Outcome{ID: call.ID, Name: call.Name, Err: AsError(err), Form: call.Form, numericID: call.numericID}
	if err == nil {
		outcome.Result, outcome.Text, outcome.Images = result.Value, result.Text, result.Images
		outcome.Notes = result.Notes
	} else {
		outcome.Text = errorText(outcome.Err)
	}
	if notes != "" {
		outcome.Text = strings.TrimSuffix(outcome.Text, "\n") + notes
		outcome.Notes = slices.Concat(outcome.Notes, checked.Notes)
	}
	outcome.Text = fit(outcome.Text, r.options.MaxText)
	r.log(ctx, &outcome, checked.Description, time.Since(start))
	return outcome
}

// check fills in the request's tool and arguments, or why the call is refused.
func (r *Registry) check(req *Request) (checked args.Checked) {
	t, known := r.lookup(req.Call.Name)
	req.Definition = t.definition
	switch {
	case req.Call.Err != nil:
	case !known:
		var names []string
		for _, d := range r.Definitions() {
			names = append(names, d.Name)
		}
		hint := "The tools are " + words.List(names, 40) + "."
		if nearest := words.Nearest(req.Call.Name, names); nearest != "" {
			hint = "Did you mean " + nearest + "?"
		}
		message := "No such tool: " + words.Name(words.Shorten(req.Call.Name, 100))
		req.Call.Err = &Error{Kind: NotFound, Message: message, Hint: hint}
	default:
		var err error
		checked, err = t.definition.rules.Check(req.Call.Arguments)
		if err != nil {
			req.Call.Err = AsError(err)
		}
		req.Arguments = checked.Arguments
	}
	return checked
}

func (r *Registry) log(ctx context.Context, o *Outcome, description string, took time.Duration) {
	if !r.options.Logger.Enabled(ctx, slog.LevelInfo) {
		return
	}
	attrs := []slog.Attr{
		slog.String("id", words.Shorten(o.ID, 100)),
		slog.String("name", words.Shorten(o.Name, 100)),
		slog.Bool("ok", o.OK()),
		slog.Duration("duration", took),
	}
	if o.Err != nil {
		attrs = append(attrs, slog.String("error_kind", string(o.Err.Kind)))
	}
	if description != "" {
		attrs = append(attrs, slog.String("description", words.Shorten(description, 500)))
	}
	r.options.Logger.LogAttrs(ctx, slog.LevelInfo, "tool call", attrs...)
}

// ExecuteAll runs a batch as [Registry.Stream] does, and returns all the outcomes.
func (r *Registry) ExecuteAll(ctx context.Context, calls []Call) []Outcome {
	return slices.Collect(r.Stream(ctx, slices.Values(calls)))
}

// Stream runs calls as they come, and yields an outcome for each, in their order.
// Adjacent calls to read-only tools overlap; any other call waits for those
// before it, and those after it wait for it. Leaving the loop early cancels the
// calls that have begun.
func (r *Registry) Stream(ctx context.Context, calls iter.Seq[Call]) iter.Seq[Outcome] {
	onlyReads := func(call Call) bool {
		t, _ := r.lookup(call.Name)
		return t.definition.ReadOnly
	}
	return batch.Stream(ctx, calls, onlyReads, r.Execute)
}
