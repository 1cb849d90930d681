package builtin

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/netrule"
	"example.com/loomtools/internal/confine/box"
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
			refusal.Hint = strings.TrimSpace(refusal.Hint + " " + a.engines.Grants.Advice(need.Grant, verdict))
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
	return grants.Places{Root: pol.Root, Home: pol.RealHome(), Closed: pol.ClosedPaths()}
}
