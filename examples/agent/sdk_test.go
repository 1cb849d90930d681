package main

import (
	"bytes"
	"encoding/json"
	"image"
	"image/png"
	"reflect"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/responses"
	"google.golang.org/genai"

	"example.com/loomtools/modelapi"
)

// survives checks that an SDK's type reads our JSON and writes all of it again.
func survives[T any](t *testing.T, ours json.RawMessage, err error) {
	t.Helper()
	var typed T
	if err == nil {
		err = json.Unmarshal(ours, &typed)
	}
	if err != nil {
		t.Fatal(err)
	}
	theirs, err := json.Marshal(typed)
	var want, got any
	if err != nil || json.Unmarshal(ours, &want) != nil || json.Unmarshal(theirs, &got) != nil {
		t.Fatal(err)
	}
	// Anthropic's SDK writes a plain string as the one block that it stands for.
	if block, ok := want.(map[string]any); ok && block["type"] == "tool_result" {
		if text, ok := block["content"].(string); ok {
			block["content"] = []any{map[string]any{"type": "text", "text": text}}
		}
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%T turned\n%.1500s\ninto\n%.1500s", typed, ours, theirs)
	}
}

func marshal(t *testing.T, v any) []byte {
	t.Helper()
	data, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestOfficialSDKsTakeOurDefinitionsAndResults(t *testing.T) {
	var picture bytes.Buffer
	if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))); err != nil {
		t.Fatal(err)
	}
	tools := open(t, map[string]string{"a.txt": "hello", "a.png": picture.String()})
	definitions := tools.Definitions()

	data, err := modelapi.OpenAI.Definitions(definitions)
	survives[[]openai.ChatCompletionToolUnionParam](t, data, err)
	data, err = modelapi.OpenAIStrict.Definitions(definitions)
	survives[[]openai.ChatCompletionToolUnionParam](t, data, err)
	data, err = modelapi.OpenAIResponses.Definitions(definitions)
	survives[[]responses.ToolUnionParam](t, data, err)
	data, err = modelapi.Anthropic.Definitions(definitions)
	survives[[]anthropic.ToolParam](t, data, err)
	data, err = modelapi.Gemini.Definitions(definitions)
	survives[[]*genai.Tool](t, data, err)

	for path, want := range map[string]string{"a.txt": "hello", "a.png": "2x2", "missing": "File not found"} {
		arguments := map[string]any{"path": path}
		answer := func(format modelapi.Format, call any) (json.RawMessage, error) {
			outcome := tools.Execute(t.Context(), format.Call(marshal(t, call)))
			if outcome.ID != "c1" || !strings.Contains(outcome.Text, want) {
				t.Errorf("%s: %+v", format, outcome)
			}
			return format.Result(outcome)
		}
		data, err = answer(modelapi.OpenAI, openai.ChatCompletionMessageFunctionToolCallParam{ID: "c1",
			Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: "read_file", Arguments: string(marshal(t, arguments))}})
		survives[openai.ChatCompletionToolMessageParam](t, data, err)
		data, err = answer(modelapi.OpenAIResponses, responses.ResponseFunctionToolCallParam{CallID: "c1", Name: "read_file", Arguments: string(marshal(t, arguments))})
		survives[responses.ResponseInputItemFunctionCallOutputParam](t, data, err)
		data, err = answer(modelapi.Anthropic, anthropic.ToolUseBlockParam{ID: "c1", Name: "read_file", Input: arguments})
		survives[anthropic.ToolResultBlockParam](t, data, err)
		data, err = answer(modelapi.Gemini, genai.Part{FunctionCall: &genai.FunctionCall{ID: "c1", Name: "read_file", Args: arguments}})
		survives[genai.Part](t, data, err)
	}
}
