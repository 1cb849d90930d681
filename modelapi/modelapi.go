// Package modelapi writes tool definitions, reads tool calls and writes tool
// results in the JSON of each model provider. It imports no provider's SDK: their
// types all marshal to and from these forms.
package modelapi

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"example.com/loomtools/internal/base/jsontext"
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
)

// Formats lists them all.
func Formats() []Format {
	return []Format{Native, MCP, OpenAI, OpenAIStrict, OpenAIResponses, Anthropic, Gemini}
}

func (f Format) check() error {
	if slices.Contains(Formats(), f) {
		return nil
	}
	return &tool.Error{Kind: tool.InvalidArguments, Message: fmt.Sprintf("Unknown format %q", string(f)), Hint: fmt.Sprintf("The formats are %s.", Formats())}
}

type object = map[string]any

// Definitions returns the JSON array that goes in a request's "tools".
func (f Format) Definitions(definitions []tool.Definition) (json.RawMessage, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	entries := make([]any, len(definitions))
	for i, d := range definitions {
		entry := object{"name": d.Name, "description": d.Description}
		switch entries[i] = entry; f {
		case Native, Anthropic:
			entries[i] = d
		case MCP:
			entry["inputSchema"] = d.InputSchema
			entry["annotations"] = object{"readOnlyHint": d.ReadOnly, "destructiveHint": !d.ReadOnly, "openWorldHint": d.OpenWorld}
		case OpenAI:
			entry["parameters"], entries[i] = d.InputSchema, object{"type": "function", "function": entry}
		case OpenAIStrict:
			entry["parameters"], entry["strict"] = strictSchema(d.InputSchema)
			entries[i] = object{"type": "function", "function": entry}
		case OpenAIResponses: // which tries strict unless told not to
			entry["type"], entry["parameters"], entry["strict"] = "function", d.InputSchema, false
		case Gemini:
			entry["parametersJsonSchema"] = d.InputSchema
		}
	}
	if f == Gemini && len(entries) > 0 {
		entries = []any{object{"functionDeclarations": entries}}
	}
	return jsontext.Marshal(entries)
}

// wireCall has the fields of every provider's calls.
type wireCall struct {
	ID           string
	CallID       string `json:"call_id"`
	Name         string
	Arguments    json.RawMessage
	Input        json.RawMessage
	Args         json.RawMessage
	Function     *wireCall
	FunctionCall *wireCall
}

// Call reads one tool call: an entry of OpenAI's tool_calls, a function_call
// item, a tool_use block or a functionCall part. If it is not one, the call's Err
// is set, and executing it gives the model that error.
func (f Format) Call(data []byte) (call tool.Call) {
	var w wireCall
	err := f.check()
	switch {
	case err != nil:
		return tool.Call{Err: err}
	case len(data) > jsontext.MaxCall:
		return refuse(data, jsonl.TooLarge())
	case f == Native || f == MCP:
		err = call.UnmarshalJSON(data)
	default:
		err = json.Unmarshal(data, &w)
	}
	switch {
	case (f == OpenAI || f == OpenAIStrict) && w.Function != nil:
		call = tool.Call{ID: w.ID, Name: w.Function.Name, Arguments: w.Function.Arguments}
	case f == OpenAIResponses:
		call = tool.Call{ID: w.CallID, Name: w.Name, Arguments: w.Arguments}
	case f == Anthropic && w.Arguments == nil:
		call = tool.Call{ID: w.ID, Name: w.Name, Arguments: w.Input}
	case f == Gemini && w.FunctionCall != nil:
		call = tool.Call{ID: w.FunctionCall.ID, Name: w.FunctionCall.Name, Arguments: w.FunctionCall.Args}
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%q has the wrong type", mismatch.Field)
		if mismatch.Field == "" {
			err = errors.New("it is not an object")
		}
	}
	switch {
	case err == nil && call.Name != "":
		return call
	case err == nil:
		err = errors.New("it names no tool")
	case jsonl.IsTooDeep(data):
		return refuse(data, jsonl.TooDeep())
	}
	return refuse(data, &tool.Error{Kind: tool.Serialization, Message: "Not a tool call: " + err.Error(), Hint: "A call looks like " + f.example()})
}

func (f Format) example() string {
	switch f { //nolint:exhaustive // the rest are alike
	case OpenAI, OpenAIStrict:
		return `{"id":"c1","function":{"name":"list_files","arguments":"{}"}}`
	case OpenAIResponses:
		return `{"call_id":"c1","name":"list_files","arguments":"{}"}`
	case Anthropic:
		return `{"id":"c1","name":"list_files","input":{}}`
	case Gemini:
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
	if salvaged, marshalErr := json.Marshal(object{"id": id, "name": jsonl.Salvage(data, "name")}); marshalErr == nil {
		_ = call.UnmarshalJSON(salvaged) // the error stands without them
	}
	call.Err = err
	return call
}

// Result returns the message, item, block or part that answers a call.
func (f Format) Result(o tool.Outcome) (json.RawMessage, error) {
	var result object
	switch f {
	case Native:
		return o.MarshalJSON()
	case MCP:
		result = object{"isError": !o.OK(), "content": withImages(object{"type": "text", "text": o.Text}, o, func(i tool.Image) object {
			return object{"type": "image", "mimeType": i.MIMEType, "data": i.Data}
		})}
	case OpenAI, OpenAIStrict:
		if len(o.Images) > 0 {
			o.Text += "\n[The image itself cannot be shown in this conversation.]"
		}
		return jsontext.Marshal(struct {
			Role    string `json:"role"`
			ID      string `json:"tool_call_id"`
			Content string `json:"content"`
		}{"tool", o.ID, o.Text})
	case OpenAIResponses:
		if result = (object{"type": "function_call_output", "call_id": o.ID, "output": o.Text}); len(o.Images) > 0 {
			result["output"] = withImages(object{"type": "input_text", "text": o.Text}, o, func(i tool.Image) object {
				return object{"type": "input_image", "image_url": "data:" + i.MIMEType + ";base64," + base64.StdEncoding.EncodeToString(i.Data)}
			})
		}
	case Anthropic:
		if result = (object{"type": "tool_result", "tool_use_id": o.ID, "is_error": !o.OK(), "content": o.Text}); len(o.Images) > 0 {
			result["content"] = withImages(object{"type": "text", "text": o.Text}, o, func(i tool.Image) object {
				return object{"type": "image", "source": object{"type": "base64", "media_type": i.MIMEType, "data": i.Data}}
			})
		}
	case Gemini:
		result = object{"functionResponse": geminiResponse(o)}
	default:
		return nil, f.check()
	}
	return jsontext.Marshal(result)
}

func geminiResponse(o tool.Outcome) object {
	response := object{"name": o.Name, "response": object{"output": o.Text}}
	if !o.OK() {
		response["response"] = object{"error": o.Text}
	}
	if o.ID != "" {
		response["id"] = o.ID
	}
	if len(o.Images) > 0 {
		response["parts"] = withImages(nil, o, func(i tool.Image) object {
			return object{"inlineData": object{"mimeType": i.MIMEType, "data": i.Data}}
		})[1:]
	}
	return response
}

func withImages(text object, o tool.Outcome, form func(tool.Image) object) []object {
	parts := []object{text}
	for _, image := range o.Images {
		parts = append(parts, form(image))
	}
	return parts
}
