package loomtools

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/internal/builtin"
	"example.com/loomtools/search"
	"example.com/loomtools/tool"
)

// withheld is a tool that is known but not on offer.
type withheld struct {
	Status
	kind tool.Kind
}

func (t *Toolset) registerAll() error {
	for _, entry := range builtin.All(&t.engines, t.approver()) {
		entry.Tool = builtin.Asking(&t.engines, entry)
		if err := t.register(entry); err != nil {
			return err
		}
		_, offered := t.Lookup(entry.Definition().Name) // else a custom tool may take the name
		t.writers[entry.Definition().Name] = entry.Writes && offered
		t.yielding[entry.Definition().Name] = entry.Yields
	}
	custom := slices.Clone(t.options.Tools)
	for _, c := range t.options.Commands {
		if len(c.Args) == 0 || c.Args[0] == "" {
			return fault.New(fault.Invalid, "The tool %q has no command", c.Name)
		}
		args := slices.Clone(c.Args)
		for i := range args {
			args[i] = hostpath.Env(t.options.Env).Expand(args[i])
		}
		timeout := cmp.Or(c.Timeout, time.Minute)
		custom = append(custom, &builtin.Command{Engines: &t.engines, Def: c.Definition, Args: args, Timeout: timeout})
	}
	for _, c := range custom {
		if err := t.Register(c); err != nil {
			return err
		}
	}
	var names []string
	for _, s := range t.Status() {
		names = append(names, s.Name)
	}
	for _, name := range t.options.Only {
		if !slices.Contains(names, name) {
			return fault.New(fault.Invalid, "--tools: there is no tool %q", name).
				WithHint("The tools are %s.", strings.Join(names, ", "))
		}
	}
	return nil
}

// Register adds a tool under the toolset's policy: it is not offered if
// [Options.Only] leaves it out, or if it writes and the toolset is read-only. It
// may take the name of a built-in tool that is not configured, or of code or rename.
func (t *Toolset) Register(custom tool.Tool) error {
	name := custom.Definition().Name
	t.yield(name)
	_, isCommand := custom.(*builtin.Command)
	t.mu.Lock()
	w, taken := t.withheld[name]
	t.mu.Unlock()
	if taken && (isCommand || w.kind != tool.Unavailable) {
		return fault.New(fault.Conflict, "%w", fault.TakenName(name)).WithHint("Choose another.")
	}
	return t.register(builtin.Entry{Tool: custom})
}

func (t *Toolset) register(entry builtin.Entry) error {
	w := withheld{Status{Definition: entry.Definition()}, tool.Denied}
	_, offered := t.Lookup(w.Name)
	switch {
	case offered: // the registry refuses it
	case len(t.options.Only) > 0 && !slices.Contains(t.options.Only, w.Name):
		w.Reason = "left out by --tools"
	case t.options.ReadOnly && !w.ReadOnly && !entry.RunsCommands:
		w.Reason = "left out by --read-only"
	case entry.Needs != "":
		w.Reason = "needs " + entry.Needs
		w.kind = tool.Unavailable
	}
	registry := t.registry
	if w.Reason != "" {
		registry = tool.NewRegistry(nil) // so that it is checked all the same
	}
	if err := registry.Register(entry.Tool); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.withheld, w.Name)
	if w.Reason != "" {
		t.withheld[w.Name] = w
	}
	return nil
}

func (t *Toolset) middleware() []tool.Middleware {
	all := []tool.Middleware{t.untilClosed}
	if t.audit != nil {
		all = append(all, t.auditing)
	}
	all = append(all, t.explainWithheld, t.naming, builtin.Accounting)
	if t.options.Approve != nil {
		all = append(all, t.approving)
	}
	if t.engines.Fetcher != nil {
		all = append(all, t.allowingFound)
	}
	all = append(all, t.engines.LateDiagnostics)
	return all
}

func (t *Toolset) untilClosed(next tool.Handler) tool.Handler {
	return func(ctx context.Context, req *tool.Request) (result *tool.Result, err error) {
		err = t.whileOpen(ctx, func(ctx context.Context) error {
			result, err = next(ctx, req)
			return err
		})
		return result, err
	}
}

// auditing runs no call while the audit file cannot be written.
func (t *Toolset) auditing(next tool.Handler) tool.Handler {
	return func(ctx context.Context, req *tool.Request) (result *tool.Result, err error) {
		entry, err := t.audit.Begin(req.Call, req.Call.Err != nil || isPlainRead(req.Definition))
		if err == nil {
			result, err = next(ctx, req)
		}
		entry.End(errorKind(err))
		return result, err
	}
}

// audited is whileOpen for an act of a person's, which passes no middleware and is
// recorded like a call all the same.
func (t *Toolset) audited(ctx context.Context, name string, arguments any, act func(context.Context) error) error {
	return t.whileOpen(ctx, func(ctx context.Context) error {
		if t.audit == nil {
			return act(ctx)
		}
		encoded, _ := jsontext.Marshal(arguments) // they are all text, numbers and flags
		entry, err := t.audit.Begin(tool.Call{Name: name, Arguments: encoded}, false)
		if err == nil {
			err = act(ctx)
		}
		entry.End(errorKind(err))
		return err
	})
}

// errorKind is empty for no error.
func errorKind(err error) string {
	if err == nil {
		return ""
	}
	return string(tool.AsError(err).Kind)
}

func (t *Toolset) explainWithheld(next tool.Handler) tool.Handler {
	return func(ctx context.Context, req *tool.Request) (*tool.Result, error) {
		if req.Definition.Name == "" && errors.Is(req.Call.Err, tool.NotFound) {
			t.mu.Lock()
			if w, ok := t.withheld[req.Call.Name]; ok {
				req.Call.Err = fault.New(w.kind, "%s is not on offer: %s", w.Name, w.Reason).
					WithHint("Go on without it, or tell the user.")
			}
			t.mu.Unlock()
		}
		return next(ctx, req)
	}
}

// allowingFound lets web_fetch follow the results of any search tool.
func (t *Toolset) allowingFound(next tool.Handler) tool.Handler {
	return func(ctx context.Context, req *tool.Request) (*tool.Result, error) {
		result, err := next(ctx, req)
		if err != nil {
			return nil, err
		}
		if response, ok := result.Value.(*search.Response); ok && response != nil {
			for _, found := range response.Results {
				t.engines.Fetcher.Allow(found.URL)
			}
		}
		return result, nil
	}
}
