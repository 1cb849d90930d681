// Package dialect turns calls to other agents' tools, and to the tools that providers
// train their models on, into calls to the built-in tools. It stands before the registry,
// so policy, approval and the audit file see only our own names.
package dialect

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"

	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/internal/call/args"
	"example.com/loomtools/internal/call/habit"
	"example.com/loomtools/tool"
)

// The values of tool.Call.Form. Those of OpenAI are the types of its items.
const (
	PatchCall      = "apply_patch_call"
	ShellCall      = "shell_call"
	LocalShellCall = "local_shell_call"
	CustomCall     = "custom_tool_call"
	// LastingBash is Anthropic's bash, whose directory and variables last.
	LastingBash = "bash_20250124"
)

// Translator runs calls on a toolset.
type Translator struct {
	// Run runs a call that has one of the toolset's own names.
	Run func(context.Context, tool.Call) tool.Outcome
	// Find returns the tool that has a name, on offer or not.
	Find func(name string) (tool.Definition, bool)
	// IsDir reports whether a path names a directory in the workspace.
	IsDir func(path string) bool
	// Shell holds the directory of LastingBash.
	Shell interface {
		Dir() string
		SetDir(string)
	}
	Root    string
	MaxText int
}

// Name returns the toolset's name for a tool: its own if it has such a tool, or else the
// built-in tool that it stands for. The editor keeps its name, since it stands for several.
func (t *Translator) Name(name string) string {
	ours, known := otherNames[name]
	if !known {
		return name
	}
	if _, isCustom := t.Find(name); isCustom {
		return name
	}
	return ours
}

// Execute runs a call. The outcome has the name that was called.
func (t *Translator) Execute(ctx context.Context, call tool.Call) tool.Outcome {
	asked := call.Name
	call.Name = t.Name(asked)
	outcome := t.route(ctx, call, asked)
	outcome.Name = asked
	return outcome
}

func (t *Translator) route(ctx context.Context, call tool.Call, asked string) tool.Outcome {
	if call.Err != nil {
		return t.Run(ctx, call)
	}
	if call.Form == CustomCall {
		call.Arguments = t.freeform(call)
	}
	switch {
	case t.isEditor(call.Name):
		call = t.editor(call)
	case call.Form == ShellCall:
		return t.commands(ctx, call)
	case call.Name == "bash":
		return t.bash(ctx, call)
	case call.Name == "job" && asked != call.Name:
		call = jobCall(call, asked)
	}
	return t.Run(ctx, call)
}

// freeform gives the text of a custom tool call to the one argument that the tool requires,
// unless the text is the arguments themselves.
func (t *Translator) freeform(call tool.Call) json.RawMessage {
	given, ok := fieldsOf(call)
	if !ok {
		return call.Arguments
	}
	if text := strings.TrimSpace(habit.Text(given["input"])); strings.HasPrefix(text, "{") && json.Valid([]byte(text)) {
		return given["input"]
	}
	definition, _ := t.Find(call.Name)
	var schema struct{ Required []string }
	if json.Unmarshal(definition.InputSchema, &schema) != nil || len(schema.Required) != 1 {
		return call.Arguments
	}
	return habit.JSON(fields{schema.Required[0]: given["input"]})
}

// fields are a call's arguments, each still as JSON.
type fields map[string]json.RawMessage

// fieldsOf reads a call's arguments, unless the registry would refuse them all.
func fieldsOf(call tool.Call) (given fields, ok bool) {
	if len(call.Arguments) > jsontext.MaxCall {
		return nil, false
	}
	object, err := args.Unwrap(bytes.TrimSpace(call.Arguments))
	return given, err == nil && json.Unmarshal(object, &given) == nil && given != nil
}

func (f fields) set(name string, value any) { f[name] = habit.JSON(value) }

// take removes the fields, and returns the first that was given.
func (f fields) take(names ...string) (value json.RawMessage) {
	for _, name := range names {
		if value == nil && args.Given(f[name]) {
			value = f[name]
		}
		delete(f, name)
	}
	return value
}

// to returns call with another name, and these arguments.
func (f fields) to(name string, call tool.Call) tool.Call {
	call.Name = name
	call.Arguments = habit.JSON(f)
	return call
}

// refused returns a call that reaches no tool. It still passes the log and the audit file.
func refused(call tool.Call, err error) tool.Call {
	call.Err = tool.AsError(err)
	return call
}
