package loomtools

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"example.com/loomtools/internal/builtin"
	"example.com/loomtools/internal/call/batch"
	"example.com/loomtools/internal/call/dialect"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/tool"
)

// The registry is not exposed, since a tool registered there would escape policy.

// Definitions returns those of the tools on offer, sorted by name.
func (t *Toolset) Definitions() []tool.Definition { return t.registry.Definitions() }

// Lookup returns a tool that is on offer. Invoking it directly skips the checks
// of its arguments, approval and the audit file.
func (t *Toolset) Lookup(name string) (tool.Tool, bool) {
	found, offered := t.registry.Lookup(name)
	if t.options.Approve == nil || !t.isWriter(name) {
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

// Execute runs one call. The name of another agent's tool, such as Read, is taken as the
// built-in tool that does the same, unless a custom tool has it. Middleware and policy
// see our name, and the outcome has the one that was called.
func (t *Toolset) Execute(ctx context.Context, call tool.Call) tool.Outcome {
	return t.dialect.Execute(ctx, call)
}

// ExecuteAll runs a batch, as [tool.Registry.ExecuteAll] does.
func (t *Toolset) ExecuteAll(ctx context.Context, calls []tool.Call) []tool.Outcome {
	return slices.Collect(t.Stream(ctx, slices.Values(calls)))
}

// Stream runs calls as they come, as [tool.Registry.Stream] does.
func (t *Toolset) Stream(ctx context.Context, calls iter.Seq[tool.Call]) iter.Seq[tool.Outcome] {
	return batch.Stream(ctx, calls, t.onlyReads, t.Execute)
}

func (t *Toolset) onlyReads(call tool.Call) bool {
	definition, _ := t.find(t.dialect.Name(call.Name))
	return isPlainRead(definition)
}

// isPlainRead leaves out bash, which is marked read-only when the sandbox keeps it from
// changing anything that lasts. Its calls still depend on their order, and read widely.
func isPlainRead(d tool.Definition) bool { return d.ReadOnly && d.Name != "bash" }

// find returns the definition of a tool, whether it is on offer or not.
func (t *Toolset) find(name string) (tool.Definition, bool) {
	if offered, ok := t.registry.Lookup(name); ok {
		return offered.Definition(), true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	w, ok := t.withheld[name]
	return w.Definition, ok
}

func (t *Toolset) newTranslator() *dialect.Translator {
	return &dialect.Translator{
		Run:  t.registry.Execute,
		Find: t.find,
		IsDir: func(name string) bool {
			path, err := t.engines.Workspace.Resolve(name)
			return err == nil && path.Kind == workspace.Dir
		},
		Shell:   &t.engines.Session,
		Root:    t.Root(),
		MaxText: cmp.Or(t.options.MaxText, tool.DefaultMaxText),
	}
}
