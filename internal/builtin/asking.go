package builtin

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/netrule"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/confine/box"
	"example.com/loomtools/internal/confine/diagnose"
	"example.com/loomtools/internal/confine/grants"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/tool"
)

// Asking returns a built-in tool that asks for the grant that it lacks, and then
// runs again. That is safe, since a call that was refused has changed nothing.
func Asking(e *Engines, entry Entry) tool.Tool { return asking{entry, e} }

type asking struct {
	Entry
	engines *Engines
}

// OutputSchema is the tool's own.
func (a asking) OutputSchema() json.RawMessage {
	if typed, ok := a.Tool.(interface{ OutputSchema() json.RawMessage }); ok {
		return typed.OutputSchema()
	}
	return nil
}

func (a asking) Invoke(ctx context.Context, req *tool.Request) (*tool.Result, error) {
	if a.RunsCommands { // a job makes no calls, and must hear of a revoke all the same
		a.engines.Grants.Poll()
	}
	granted := make(map[grants.Grant]bool)
	for {
		result, err := a.Tool.Invoke(ctx, req)
		if err == nil {
			return result, nil
		}
		need, ok := a.needOf(err)
		if !ok || granted[need.Grant] {
			return nil, err
		}
		verdict := a.engines.Grants.Request(ctx, need)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if verdict != grants.Granted {
			refusal := *fault.From(err)
			refusal.Hint = strings.TrimSpace(refusal.Hint + " " + words.OneLine(a.engines.Grants.Advice(ctx, need.Grant, verdict)))
			return nil, &refusal
		}
		granted[need.Grant] = true
	}
}

// needOf returns the grant that would lift an error, if one would.
func (a asking) needOf(err error) (need grants.Need, ok bool) {
	if denied, isDenied := errors.AsType[*netrule.Denied](err); isDenied {
		return grants.HostNeed(denied.Target)
	}
	beyond, isBeyond := errors.AsType[*workspace.Beyond](err)
	if !isBeyond {
		return grants.Need{}, false
	}
	kind := grants.Read
	if a.Writes || a.RunsCommands { // a command lacks its cwd
		kind = grants.Dir
	}
	return a.engines.places().PathNeed(kind, beyond.Path)
}

func (e *Engines) places() grants.Places {
	pol := (*box.Box)(e.Sandbox).Policy()
	return grants.Places{Root: pol.Root, Home: pol.RealHome(), Closed: append(pol.ClosedPaths(), pol.Protect...)}
}

// explainAndAsk says what a command was refused, asks for it, and says what came of that.
// The command is not run again: it may have done a part of its work.
func (e *Engines) explainAndAsk(ctx context.Context, refusals []diagnose.Refusal) []string {
	const most = 4
	notes := diagnose.Lines(refusals)
	settled := make(map[grants.Grant]bool)
	for _, refusal := range refusals {
		need, ok := e.needOfRefusal(refusal)
		if !ok || settled[need.Grant] || len(settled) == most {
			continue
		}
		settled[need.Grant] = true
		if verdict := e.Grants.Request(ctx, need); verdict == grants.Granted {
			notes = append(notes, "The user has now allowed "+need.Grant.String()+". Run the command again.")
		} else {
			notes = append(notes, e.Grants.Advice(ctx, need.Grant, verdict))
		}
	}
	return notes
}

func (e *Engines) needOfRefusal(refusal diagnose.Refusal) (need grants.Need, ok bool) {
	if refusal.Grant == "" {
		return grants.Need{}, false
	}
	kinds := map[diagnose.Kind]grants.Kind{diagnose.Write: grants.Write, diagnose.Read: grants.Read, diagnose.Env: grants.Env}
	switch refusal.Kind { //nolint:exhaustive // the rest are never asked about
	case diagnose.Net:
		return grants.HostNeed(refusal.Grant)
	case diagnose.Write:
		need, ok := e.places().PathNeed(grants.Write, refusal.Target)
		if ok && need.Askable && !e.Reach.ReadOnly {
			return need, true
		}
	}
	kind, ok := kinds[refusal.Kind]
	return grants.Need{Grant: grants.Grant{Kind: kind, Value: refusal.Grant}}, ok
}

// AskForHost is the sandbox's box.HostAsker.
func (e *Engines) AskForHost(ctx context.Context, target string) (granted bool, advice string) {
	need, ok := grants.HostNeed(target)
	if !ok {
		return false, ""
	}
	verdict := e.Grants.Request(ctx, need)
	return verdict == grants.Granted, e.Grants.Advice(ctx, need.Grant, verdict)
}
