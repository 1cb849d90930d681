package loomtools

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"slices"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/builtin"
	"example.com/loomtools/internal/confine/box"
	"example.com/loomtools/internal/confine/grants"
	"example.com/loomtools/internal/confine/policy"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/tool"
)

func stateDir(env hostpath.Env, options *Options) string {
	return hostpath.Real(cmp.Or(env.Expand(options.StateDir), env.StateDir()))
}

func (t *Toolset) logger() *slog.Logger {
	return cmp.Or(t.options.Logger, slog.New(slog.DiscardHandler))
}

// openGrants makes the set from the options, and has the sandbox and the audit file follow it.
func (t *Toolset) openGrants() error {
	flags, err := t.flagGrants()
	if err != nil {
		return err
	}
	config := grants.Config{
		Store:    grants.NewStore(t.options.StateDir, t.Root()),
		Flags:    flags,
		NeverAsk: t.options.NeverAsk,
		Logger:   t.logger(),
	}
	if ask := t.options.Ask; ask != nil {
		config.Ask = func(ctx context.Context, q grants.Question) (grants.Answer, error) {
			answer, err := ask(ctx, publicQuestion(q))
			return grants.Answer(answer), err
		}
	}
	t.engines.Grants = grants.Open(config)
	(*box.Box)(t.engines.Sandbox).AskWith(t.engines.AskForHost)
	t.engines.Grants.Observe(t.followGrants)
	return t.updateSandbox()
}

// flagGrants returns the grants of the options. The sandbox has checked its own.
func (t *Toolset) flagGrants() (flags []grants.Grant, err error) {
	for _, dir := range t.options.AddDirs {
		if err := (grants.Grant{Kind: grants.Dir, Value: dir}).Check(t.env(), t.Root()); err != nil {
			return nil, fault.Prefix("--add-dir", err)
		}
	}
	add := func(kind grants.Kind, values []string) {
		for _, value := range values {
			flags = append(flags, grants.Grant{Kind: kind, Value: value}.Spelled(t.env()))
		}
	}
	add(grants.Net, t.options.Sandbox.AllowNet)
	add(grants.Read, t.options.Sandbox.AllowRead)
	add(grants.Write, t.options.Sandbox.AllowWrite)
	add(grants.Dir, t.options.AddDirs)
	add(grants.Env, t.options.Sandbox.PassEnv)
	return flags, nil
}

func (t *Toolset) followGrants(orders []grants.Order) {
	for _, order := range orders {
		t.logger().Info("grant", "action", order.Action, "grant", order.Grant.String())
		if t.audit != nil {
			t.audit.RecordGrant(string(order.Action), string(order.Grant.Kind), order.Grant.Value, string(order.Source))
		}
	}
	if err := t.updateSandbox(); err != nil {
		t.logger().Warn("a grant is not applied in full", "error", err)
	}
}

func (t *Toolset) updateSandbox() error {
	values := t.engines.Grants.Values()
	return (*box.Box)(t.engines.Sandbox).Update(policy.Allowed{
		Net:   values[grants.Net],
		Read:  withoutDeps(values[grants.Read]),
		Write: values[grants.Write],
		Dirs:  values[grants.Dir],
		Env:   values[grants.Env],
	})
}

// withoutDeps leaves out what only the file tools need: commands can read it anyway.
func withoutDeps(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return path == grants.Deps })
}

// reach returns what commands may do at the start, with the grants that are kept for always.
func (t *Toolset) reach() builtin.Reach {
	values := t.engines.Grants.Values()
	r := builtin.Reach{Policy: t.options.Sandbox, ReadOnly: t.options.ReadOnly, NoHistory: t.options.NoHistory}
	r.AllowNet = values[grants.Net]
	r.AllowWrite = values[grants.Write]
	if !r.ReadOnly {
		r.AllowWrite = slices.Concat(values[grants.Dir], r.AllowWrite)
	}
	return r
}

// naming tells a question which call it is for.
func (t *Toolset) naming(next tool.Handler) tool.Handler {
	return func(ctx context.Context, req *tool.Request) (*tool.Result, error) {
		if !req.Definition.ReadOnly { // a custom tool may leave a process in the sandbox
			t.engines.Grants.Poll()
		}
		ctx = grants.WithCall(ctx, req.Call.ID, req.Definition.Name, func() string { return subject(req.Arguments) })
		return next(ctx, req)
	}
}

// subject returns the command, the URL or the path among a call's arguments, or else all of them.
func subject(arguments json.RawMessage) string {
	var known struct{ Command, URL, Path string }
	_ = json.Unmarshal(arguments, &known) // a custom tool's may be of other types
	return cmp.Or(known.Command, known.URL, known.Path, string(arguments))
}

// access shows the grants to the file tools. The workspace is opened before the
// sandbox and the grants, and asks nothing until they are.
type access struct{ t *Toolset }

func (a access) values() grants.Values { return a.t.engines.Grants.Values() }
func (a access) box() *box.Box         { return (*box.Box)(a.t.engines.Sandbox) }

func (a access) Dirs() []string     { return a.values()[grants.Dir] }
func (a access) Writable() []string { return a.values()[grants.Write] }
func (a access) Closed() []string   { return a.box().Policy().ClosedPaths() }

func (a access) Readable() []string {
	paths := a.values()[grants.Read]
	if !slices.Contains(paths, grants.Deps) {
		return paths
	}
	paths = append(withoutDeps(paths), a.box().Sources()...)
	for _, dir := range a.t.serverCaches() {
		paths = append(paths, dir.Seen)
	}
	return paths
}

func (a access) Private() []workspace.Private {
	dirs := slices.Concat(a.box().PrivateDirs(), a.t.serverCaches())
	return convert(dirs, func(dir box.PrivateDir) workspace.Private {
		return workspace.Private{Seen: dir.Seen, Host: dir.Host, Open: dir.IsTemp}
	})
}
