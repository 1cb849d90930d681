package loomtools

import (
	"context"
	"iter"

	"example.com/loomtools/internal/builtin"
	"example.com/loomtools/tool"
)

// The registry is not exposed, since a tool registered there would escape policy.

// Definitions returns those of the tools on offer, sorted by name.
func (t *Toolset) Definitions() []tool.Definition { return t.registry.Definitions() }

// Lookup returns a tool that is on offer. Invoking it directly skips the checks
// of its arguments, approval and the audit file.
func (t *Toolset) Lookup(name string) (tool.Tool, bool) {
	found, offered := t.registry.Lookup(name)
	if t.options.Approve == nil || !t.writers[name] {
		return found, offered
	}
	// The registry's own one asks for approval itself.
	for _, entry := range builtin.All(&t.engines, nil) {
		if entry.Definition().Name == name {
			return entry.Tool, true
		}
	}
	return found, offered
}

// Use adds middleware. It sees a call after the audit file and [Options.Approve]
// have, so what it changes is neither recorded nor approved. The exception is a
// write to files, which is approved last, as it is about to be made.
func (t *Toolset) Use(middleware ...tool.Middleware) { t.registry.Use(middleware...) }

// Execute runs one call.
func (t *Toolset) Execute(ctx context.Context, call tool.Call) tool.Outcome {
	return t.registry.Execute(ctx, call)
}

// ExecuteAll runs a batch, as [tool.Registry.ExecuteAll] does.
func (t *Toolset) ExecuteAll(ctx context.Context, calls []tool.Call) []tool.Outcome {
	return t.registry.ExecuteAll(ctx, calls)
}

// Stream runs calls as they come, as [tool.Registry.Stream] does.
func (t *Toolset) Stream(ctx context.Context, calls iter.Seq[tool.Call]) iter.Seq[tool.Outcome] {
	return t.registry.Stream(ctx, calls)
}
