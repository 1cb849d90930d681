package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/responses"

	"example.com/loomtools/modelapi"
)

func TestOfficialSDKsRoundTripTheTrainedShapes(t *testing.T) {
	tools := open(t, nil)
	answer := func(format modelapi.Format, call any, want string) json.RawMessage {
		t.Helper()
		outcome := tools.Execute(t.Context(), format.Call(marshal(t, call)))
		data, err := format.Result(outcome)
		if err != nil || outcome.ID != "c1" || !strings.Contains(string(data), want) {
			t.Errorf("%T: want %q, got %s, %v", call, want, data, err)
		}
		return data
	}
	declared := func(format modelapi.Format) (entries []json.RawMessage) {
		data, err := format.Definitions(tools.Definitions())
		if err != nil || json.Unmarshal(data, &entries) != nil {
			t.Fatal(err)
		}
		return entries
	}

	format := modelapi.Anthropic.Trained()
	survives[anthropic.ToolBash20250124Param](t, declared(format)[0], nil)
	survives[anthropic.ToolTextEditor20250728Param](t, declared(format)[1], nil)
	survives[anthropic.ToolResultBlockParam](t, answer(format, anthropic.ToolUseBlockParam{
		ID: "c1", Name: "str_replace_based_edit_tool", Input: map[string]any{"command": "create", "path": "f", "file_text": "one\n"},
	}, "Created"), nil)
	survives[anthropic.ToolResultBlockParam](t, answer(format, anthropic.ToolUseBlockParam{
		ID: "c1", Name: "bash", Input: map[string]any{"command": "cat f"},
	}, "one"), nil)

	format = modelapi.OpenAIResponses.Trained()
	survives[responses.FunctionShellToolParam](t, declared(format)[0], nil)
	survives[responses.ApplyPatchToolParam](t, declared(format)[1], nil)
	survives[responses.ResponseInputItemApplyPatchCallOutputParam](t, answer(format, responses.ResponseInputItemApplyPatchCallParam{
		CallID: "c1",
		Operation: responses.ResponseInputItemApplyPatchCallOperationUnionParam{
			OfUpdateFile: &responses.ResponseInputItemApplyPatchCallOperationUpdateFileParam{Path: "f", Diff: "@@\n-one\n+two\n"},
		},
	}, "completed"), nil)
	survives[responses.ResponseInputItemShellCallOutputParam](t, answer(format, responses.ResponseInputItemShellCallParam{
		CallID: "c1",
		Action: responses.ResponseInputItemShellCallActionParam{Commands: []string{"cat f", "false"}, MaxOutputLength: openai.Int(900)},
	}, "two"), nil)
	survives[responses.ResponseInputItemShellCallOutputParam](t, answer(format, responses.ResponseInputItemShellCallParam{
		CallID: "c1",
		Action: responses.ResponseInputItemShellCallActionParam{Commands: []string{"sleep 60"}, TimeoutMs: openai.Int(1)},
	}, `"timeout"`), nil)
	survives[responses.ResponseCustomToolCallOutputParam](t, answer(format, responses.ResponseCustomToolCallParam{
		CallID: "c1", Name: "bash", Input: "cat f",
	}, "two"), nil)
	local := answer(format, responses.ResponseInputItemLocalShellCallParam{
		ID: "item", CallID: "c1", Action: responses.ResponseInputItemLocalShellCallActionParam{Command: []string{"cat", "f"}},
	}, "two")
	// The call's id is given twice, and this SDK knows only one of the two fields.
	local = json.RawMessage(strings.Replace(string(local), `"call_id":"c1",`, "", 1))
	survives[responses.ResponseInputItemLocalShellCallOutputParam](t, local, nil)

	survives[openai.ChatCompletionToolMessageParam](t, answer(modelapi.OpenAI, openai.ChatCompletionMessageCustomToolCallParam{
		ID: "c1", Custom: openai.ChatCompletionMessageCustomToolCallCustomParam{Name: "bash", Input: "cat f"},
	}, "two"), nil)
}
