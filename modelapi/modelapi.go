// Package modelapi writes tool definitions, reads tool calls and writes tool
// results in the JSON of each model provider. It imports no provider's SDK: their
// types all marshal to and from these forms.
package modelapi

import (
	"encoding/json"
	"errors"
	"slices"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/internal/call/dialect"
	"example.com/loomtools/internal/content/jsonl"
	"example.com/loomtools/tool"
)

// Format is a provider's way of writing tools. Its zero value is not one.
type Format string

// The formats.
const (
	// Native is loomtools' own: the JSON of [tool.Call] and [tool.Outcome].
	Native Format = "native"
	// MCP is the params and the result of tools/call.
	MCP Format = "mcp"
	// OpenAI is Chat Completions, which most local servers speak too.
	OpenAI Format = "openai"
	// OpenAIStrict is Chat Completions with strict schemas.
	OpenAIStrict    Format = "openai-strict"
	OpenAIResponses Format = "openai-responses"
	Anthropic       Format = "anthropic"
	Gemini          Format = "gemini"
	// Gemini25 is for Gemini 2.5, which refuses an image inside a function's response.
	// Its result is an array of parts: the response, and then any images.
	Gemini25 Format = "gemini-2.5"
)

// Formats lists them all.
func Formats() []Format {
	return []Format{Native, MCP, OpenAI, OpenAIStrict, OpenAIResponses, Anthropic, Gemini, Gemini25}
}

func (f Format) check() error {
	if slices.Contains(Formats(), f.plain()) {
		return nil
	}
	return fault.New(fault.Invalid, "Unknown format %q", string(f)).WithHint("The formats are %s.", Formats())
}

type object = map[string]any

// Definitions returns the JSON array that goes in a request's "tools".
func (f Format) Definitions(definitions []tool.Definition) (json.RawMessage, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	trained, definitions := f.declareTrained(definitions)
	entries := append([]any{}, trained...)
	for _, d := range definitions {
		entries = append(entries, f.plain().definition(d))
	}
	if (f == Gemini || f == Gemini25) && len(entries) > 0 {
		entries = []any{object{"functionDeclarations": entries}}
	}
	return jsontext.Marshal(entries)
}

func (f Format) definition(d tool.Definition) any {
	entry := object{"name": d.Name, "description": d.Description}
	switch f {
	case Native, Anthropic:
		return d
	case MCP:
		entry["inputSchema"] = d.InputSchema
		entry["annotations"] = object{
			"readOnlyHint":    d.ReadOnly,
			"destructiveHint": !d.ReadOnly,
			"openWorldHint":   d.OpenWorld,
		}
	case OpenAI:
		entry["parameters"] = d.InputSchema
		return object{"type": "function", "function": entry}
	case OpenAIStrict:
		entry["parameters"], entry["strict"] = strictSchema(d.InputSchema)
		return object{"type": "function", "function": entry}
	case OpenAIResponses:
		entry["type"] = "function"
		entry["parameters"] = d.InputSchema
		entry["strict"] = false // it tries strict unless told not to
	case Gemini, Gemini25:
		entry["parametersJsonSchema"] = d.InputSchema
	}
	return entry
}

// wireCall has the fields of every provider's calls.
type wireCall struct {
	ID           string
	Type         string
	CallID       string `json:"call_id"`
	Name         string
	Arguments    json.RawMessage
	Input        json.RawMessage
	Args         json.RawMessage
	Function     *wireCall
	FunctionCall *wireCall
	Custom       *wireCall
	Operation    json.RawMessage
	Action       map[string]json.RawMessage
}

// Call reads one tool call: an entry of OpenAI's tool_calls, a function_call
// item, a tool_use block or a functionCall part, or a call to one of the tools
// that [Format.Trained] names. If it is not one, the call's Err is set, and
// executing it gives the model that error.
func (f Format) Call(data []byte) (call tool.Call) {
	var w wireCall
	err := f.check()
	switch {
	case err != nil:
		return tool.Call{Err: err}
	case len(data) > jsontext.MaxCall:
		return refuse(data, jsonl.TooLarge())
	case jsontext.HasTooManyValues(data):
		return refuse(data, jsonl.TooManyValues())
	case f == Native || f == MCP:
		err = call.UnmarshalJSON(data)
	default:
		err = json.Unmarshal(data, &w)
		call = f.fromWire(&w)
	}
	switch {
	case err == nil && call.Name != "":
		return call
	case err == nil:
		err = errors.New("it names no tool")
	case jsonl.IsTooDeep(data):
		return refuse(data, jsonl.TooDeep())
	}
	return refuse(data, fault.New(fault.Serialization, "Not a tool call: %v", jsontext.Reworded(err)).
		WithHint("A call looks like %s", f.example()))
}

func (f Format) fromWire(w *wireCall) (call tool.Call) {
	isChat := f == OpenAI || f == OpenAIStrict
	switch {
	case isChat && w.Function != nil:
		call = tool.Call{ID: w.ID, Name: w.Function.Name, Arguments: w.Function.Arguments}
	case isChat && w.Custom != nil:
		call = customCall(w.ID, w.Custom)
	case f.plain() == OpenAIResponses:
		call = responsesCall(w)
	case f.plain() == Anthropic && w.Arguments == nil:
		call = tool.Call{ID: w.ID, Name: w.Name, Arguments: w.Input}
		if f != Anthropic && w.Name == "bash" {
			call.Form = dialect.LastingBash
		}
	case (f == Gemini || f == Gemini25) && w.FunctionCall != nil:
		call = tool.Call{ID: w.FunctionCall.ID, Name: w.FunctionCall.Name, Arguments: w.FunctionCall.Args}
	}
	return call
}

func (f Format) example() string {
	switch f.plain() { //nolint:exhaustive // the rest are alike
	case OpenAI, OpenAIStrict:
		return `{"id":"c1","function":{"name":"list_files","arguments":"{}"}}`
	case OpenAIResponses:
		return `{"call_id":"c1","name":"list_files","arguments":"{}"}`
	case Anthropic:
		return `{"id":"c1","name":"list_files","input":{}}`
	case Gemini, Gemini25:
		return `{"functionCall":{"name":"list_files","args":{}}}`
	}
	return `{"id":"c1","name":"list_files","arguments":{}}`
}

// refuse returns a call that fails with err, with whatever id and name the start
// and the end of data show.
func refuse(data []byte, err error) (call tool.Call) {
	id := jsonl.Salvage(data, "call_id")
	if id == nil {
		id = jsonl.Salvage(data, "id")
	}
	salvaged, marshalErr := json.Marshal(object{"id": id, "name": jsonl.Salvage(data, "name")})
	if marshalErr == nil {
		_ = call.UnmarshalJSON(salvaged) // the error stands without them
	}
	call.Err = err
	call.Form = salvageForm(data)
	return call
}
