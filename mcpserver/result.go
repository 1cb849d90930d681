package mcpserver

import (
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/tool"
)

// callResult is mcp.CallToolResult without its nested marshallers, each of which
// makes encoding/json scan the whole text again.
type callResult struct {
	mcp.ResultBase
	Content    []any           `json:"content"`
	Structured json.RawMessage `json:"structuredContent,omitempty"`
	IsError    bool            `json:"isError,omitempty"`
	ResultType string          `json:"resultType,omitempty"`
}

type textContent struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func (s *Server) result(o tool.Outcome) *callResult {
	result := &callResult{IsError: !o.OK(), Content: []any{textContent{"text", o.Text}}}
	for _, image := range o.Images {
		result.Content = append(result.Content, &mcp.ImageContent{MIMEType: image.MIMEType, Data: image.Data})
	}
	if s.options.Structured && o.OK() {
		result.Structured = structured(o)
	}
	return result
}

// structured returns a result with its notes, which a client that shows the model nothing
// else would lose. It returns nil if the result is not an object.
func structured(o tool.Outcome) json.RawMessage {
	data, err := jsontext.Marshal(o.Result)
	if err != nil || data[0] != '{' {
		return nil
	}
	if len(o.Notes) == 0 {
		return data
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(data, &fields) != nil {
		return data
	}
	// A tool's own field of that name stays as it is.
	name := "notes"
	for fields[name] != nil {
		name = "_" + name
	}
	notes, _ := jsontext.Marshal(map[string][]string{name: o.Notes}) // strings always marshal
	if len(fields) == 0 {
		return notes
	}
	return append(append(data[:len(data)-1], ','), notes[1:]...)
}
