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
		if data, err := jsontext.Marshal(o.Result); err == nil && data[0] == '{' {
			result.Structured = data
		}
	}
	return result
}
