package modelapi

import (
	"encoding/base64"
	"encoding/json"

	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/internal/call/dialect"
	"example.com/loomtools/tool"
)

// Result returns the message, item, block or part that answers a call.
func (f Format) Result(o tool.Outcome) (json.RawMessage, error) {
	switch f.plain() {
	case Native:
		return o.MarshalJSON()
	case MCP:
		return jsontext.Marshal(mcpResult(o))
	case OpenAI, OpenAIStrict:
		return jsontext.Marshal(chatResult(o))
	case OpenAIResponses:
		return jsontext.Marshal(responsesResult(o))
	case Anthropic:
		return jsontext.Marshal(anthropicResult(o))
	case Gemini:
		return jsontext.Marshal(geminiResult(o))
	case Gemini25:
		return jsontext.Marshal(gemini25Result(o))
	default:
		return nil, f.check()
	}
}

func mcpResult(o tool.Outcome) object {
	content := []object{{"type": "text", "text": o.Text}}
	for _, image := range o.Images {
		content = append(content, object{"type": "image", "mimeType": image.MIMEType, "data": image.Data})
	}
	return object{"isError": !o.OK(), "content": content}
}

const imageNotShown = "\n[The image itself cannot be shown in this conversation.]"

type chatMessage struct {
	Role    string `json:"role"`
	ID      string `json:"tool_call_id"`
	Content string `json:"content"`
}

func chatResult(o tool.Outcome) chatMessage {
	if len(o.Images) > 0 {
		o.Text += imageNotShown
	}
	return chatMessage{Role: "tool", ID: o.ID, Content: o.Text}
}

func responsesResult(o tool.Outcome) object {
	if result := trainedResult(o); result != nil {
		return result
	}
	result := object{"type": "function_call_output", "call_id": o.ID, "output": o.Text}
	if o.Form == dialect.CustomCall {
		result["type"] = "custom_tool_call_output"
	}
	if len(o.Images) == 0 {
		return result
	}
	output := []object{{"type": "input_text", "text": o.Text}}
	for _, image := range o.Images {
		url := "data:" + image.MIMEType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
		output = append(output, object{"type": "input_image", "image_url": url})
	}
	result["output"] = output
	return result
}

func anthropicResult(o tool.Outcome) object {
	result := object{"type": "tool_result", "tool_use_id": o.ID, "is_error": !o.OK(), "content": o.Text}
	if len(o.Images) == 0 {
		return result
	}
	content := []object{{"type": "text", "text": o.Text}}
	for _, image := range o.Images {
		source := object{"type": "base64", "media_type": image.MIMEType, "data": image.Data}
		content = append(content, object{"type": "image", "source": source})
	}
	result["content"] = content
	return result
}
