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

// carrier is a call in progress of a client before 2026-07-28, which is asked by a
// request of the server's own. Over HTTP that travels on the reply to a call.
type carrier struct {
	ctx     context.Context
	session *mcp.ServerSession
}

// carry returns the asker for a call, and for the jobs that it starts.
func (s *Server) carry(call context.Context, session *mcp.ServerSession) (ask grants.Asker, done func()) {
	own := &carrier{call, session}
	s.carriers.Store(own, nil)
	ask = func(asking context.Context, q grants.Question) (grants.Answer, error) {
		ctx, cancel := context.WithCancel(context.WithoutCancel(s.carrierFor(own)))
		defer cancel()
		stop := context.AfterFunc(asking, cancel)
		defer stop()
		result, err := session.Elicit(ctx, elicitation(q))
		if err != nil {
			return grants.No, err
		}
		return answerOf(result), nil
	}
	return ask, func() { s.carriers.Delete(own) }
}

// carrierFor returns the context of a call, or once that is answered of another in
// its session. The SDK ties a request to the call whose context it has.
func (s *Server) carrierFor(own *carrier) context.Context {
	if _, inProgress := s.carriers.Load(own); inProgress {
		return own.ctx
	}
	for key := range s.carriers.Range {
		if other := key.(*carrier); other.session == own.session {
			return other.ctx
		}
	}
	return context.Background()
}
