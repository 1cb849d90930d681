package mcpserver

import (
	"context"
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/loomtools/internal/confine/grants"
)

// canElicit reports whether a client can put a form to its user. One that names no
// mode of elicitation has forms.
func canElicit(capabilities *mcp.ClientCapabilities) bool {
	if capabilities == nil || capabilities.Elicitation == nil {
		return false
	}
	return capabilities.Elicitation.Form != nil || capabilities.Elicitation.URL == nil
}

// grantForm requires nothing, so that accepting it as it stands is a plain yes.
const grantForm = `{"type":"object","properties":{"always":{"type":"boolean","default":false,` +
	`"title":"Always allow it in this workspace","description":"Otherwise it lasts until loomtools closes."}}}`

func elicitation(q grants.Question) *mcp.ElicitParams {
	return &mcp.ElicitParams{Message: q.Text(), RequestedSchema: json.RawMessage(grantForm)}
}

// answerOf takes a form that was dismissed for a no, as one that was declined.
func answerOf(result *mcp.ElicitResult) grants.Answer {
	switch {
	case result.Action != "accept":
		return grants.No
	case result.Content["always"] == true:
		return grants.YesAlways
	}
	return grants.Yes
}

// askThrough asks by a request of the server's own, as the protocol does before
// 2026-07-28. call is the context of the client's request.
func askThrough(call context.Context, session *mcp.ServerSession) grants.Asker {
	return func(ctx context.Context, q grants.Question) (grants.Answer, error) {
		if call.Err() != nil {
			// A job asks. The SDK would tie the question to the call that has been answered.
			detached, cancel := context.WithCancel(context.Background())
			defer cancel()
			defer context.AfterFunc(ctx, cancel)()
			ctx = detached
		}
		result, err := session.Elicit(ctx, elicitation(q))
		if err != nil {
			return grants.No, err
		}
		return answerOf(result), nil
	}
}
