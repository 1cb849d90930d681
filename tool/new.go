package tool

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"example.com/loomtools/internal/call/args"
	"example.com/loomtools/internal/call/habit"
)

// Option sets a property of a tool made by [New].
type Option func(*Definition)

// ReadOnly declares that a tool changes nothing.
func ReadOnly() Option { return func(d *Definition) { d.ReadOnly = true } }

// OpenWorld declares that a tool talks to services outside the workspace.
func OpenWorld() Option { return func(d *Definition) { d.OpenWorld = true } }

// New makes a tool of a function. The schema comes from the struct In, where a
// field is required unless its json tag says omitempty or omitzero. Other tags:
//
//	jsonschema:"text"  the description
//	enum:"a,b"         the strings that are allowed
//	default:"5"        the value if it is absent, "" or 0
//	min:"0"            a smaller number is refused
//	max:"10"           a larger number is clamped
//
// The last three are enforced but not shown to the model, since some providers
// refuse them: say in the description what it should know.
//
// Out becomes the result. If it has the method Text() string, that is the text
// for the model; if it has Images() []Image, those are shown too; and
// Notes() []string gives [Result.Notes].
//
// New panics if In cannot be described, which is a mistake in the program.
func New[In, Out any](
	name, description string, run func(context.Context, *Request, In) (Out, error), options ...Option,
) Tool {
	rules, err := args.For(reflect.TypeFor[In](), habit.Common()...)
	if err != nil {
		panic(fmt.Sprintf("tool.New(%q): %v", name, err))
	}
	t := &typed[In, Out]{run: run}
	t.definition = Definition{Name: name, Description: description, InputSchema: rules.Shown, rules: rules}
	for _, option := range options {
		option(&t.definition)
	}
	return t
}

type typed[In, Out any] struct {
	definition Definition
	run        func(context.Context, *Request, In) (Out, error)
}

func (t *typed[In, Out]) Definition() Definition { return t.definition }

func (t *typed[In, Out]) OutputSchema() json.RawMessage { return args.Describe(reflect.TypeFor[Out]()) }

func (t *typed[In, Out]) Invoke(ctx context.Context, req *Request) (*Result, error) {
	var in In
	if err := json.Unmarshal(req.Arguments, &in); err != nil && len(req.Arguments) > 0 {
		return nil, &Error{Kind: InvalidArguments, Message: "Bad arguments: " + err.Error(), cause: err}
	}
	out, err := t.run(ctx, req, in)
	if err != nil {
		return nil, err
	}
	result := &Result{Value: out}
	if v, ok := result.Value.(interface{ Text() string }); ok {
		result.Text = v.Text()
	}
	if v, ok := result.Value.(interface{ Images() []Image }); ok {
		result.Images = v.Images()
	}
	if v, ok := result.Value.(interface{ Notes() []string }); ok {
		result.Notes = v.Notes()
	}
	return result, nil
}
