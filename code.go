package loomtools

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/code"
	"example.com/loomtools/internal/confine/box"
	"example.com/loomtools/internal/confine/grants"
	"example.com/loomtools/internal/confine/policy"
)

// Diagnostics says how the tools that write check what they have changed.
type Diagnostics string

// The ways to check.
const (
	// DiagnosticsAuto asks a language server where one is installed, and otherwise checks the syntax.
	DiagnosticsAuto Diagnostics = "auto"
	// DiagnosticsSyntax checks the syntax, and starts no language server for any tool.
	DiagnosticsSyntax Diagnostics = "syntax"
	// DiagnosticsOff checks nothing unasked, and starts no language server for any tool.
	DiagnosticsOff Diagnostics = "off"
)

// Language names the language server of some files. One that has the name of a built-in
// language (go, typescript, python, rust or c) changes only the fields that it sets.
type Language struct {
	// Name is also the languageId that the server is told.
	Name string
	// Extensions are those of its files, such as ".rb".
	Extensions []string
	// Args holds the program and its arguments. It speaks the protocol on stdin and stdout.
	Args []string
	// RootMarkers are the names of files that mark a project's root, such as "Gemfile".
	// A file with none above it belongs to the workspace's root.
	RootMarkers []string
	// Settings answer the server's workspace/configuration requests.
	Settings map[string]any
	// InitializationOptions are sent when it starts.
	InitializationOptions map[string]any
}

// serverMemory is the most that a language server may use, unless --max-memory says otherwise.
const serverMemory = 4 << 30

func (t *Toolset) openCode() error {
	mode := cmp.Or(t.options.Diagnostics, DiagnosticsAuto)
	if !slices.Contains([]Diagnostics{DiagnosticsAuto, DiagnosticsSyntax, DiagnosticsOff}, mode) {
		return fault.New(fault.Invalid, "--diagnostics: unknown mode %q", mode).WithHint("Use auto, syntax or off.")
	}
	options := code.Options{Mode: code.Mode(mode), LocalServers: t.selects("bash")}
	for _, l := range t.options.Languages {
		if err := l.Validate(); err != nil {
			return fault.New(fault.Invalid, "The language %q: %w", l.Name, err)
		}
		if slices.ContainsFunc(options.Languages, func(other code.Language) bool { return other.Name == l.Name }) {
			return fault.New(fault.Invalid, "The language %q is configured twice", l.Name)
		}
		options.Languages = append(options.Languages, l.forEngine(t.env()))
	}
	// A server runs what the workspace tells it to, such as a build script.
	if t.selects("bash") || t.selects("code") && !t.hasCustom("code") {
		options.OpenSandbox = t.openServerSandbox
		options.Allowed = func() policy.Allowed { return t.allowedToServers(options.Languages) }
	}
	t.engines.Code = code.New(t.engines.Workspace, options)
	t.engines.OffersCode = func() bool { return t.selects("code") && t.isYielding("code") }
	return nil
}

// selects reports whether [Options.Only] leaves a tool in.
func (t *Toolset) selects(name string) bool {
	return len(t.options.Only) == 0 || slices.Contains(t.options.Only, name)
}

func (t *Toolset) hasCustom(name string) bool {
	for _, custom := range t.options.Tools {
		if custom.Definition().Name == name {
			return true
		}
	}
	return slices.ContainsFunc(t.options.Commands, func(c Command) bool { return c.Name == name })
}

// Validate says what is wrong with a language, as Open would.
func (l Language) Validate() error { return l.forEngine([]string{"HOME=/home"}).Check() }

func (l Language) forEngine(env hostpath.Env) code.Language {
	language := code.Language{
		Name:           l.Name,
		Manifests:      l.RootMarkers,
		Settings:       l.Settings,
		Initialization: l.InitializationOptions,
	}
	for _, extension := range l.Extensions {
		language.Extensions = append(language.Extensions, "."+strings.TrimLeft(extension, "*."))
	}
	if len(l.Args) > 0 {
		args := slices.Clone(l.Args)
		for i := range args {
			args[i] = env.Expand(args[i])
		}
		language.Commands = [][]string{args}
	}
	return language
}

// allowedToServers returns the grants of commands, less their network and their right to write.
func (t *Toolset) allowedToServers(languages []code.Language) policy.Allowed {
	granted := t.engines.Grants.Values()
	readable := withoutDeps(granted[grants.Read])
	for _, language := range languages {
		for _, arg := range slices.Concat(language.Commands...) {
			if filepath.IsAbs(arg) && hostpath.Exists(arg) && !hostpath.Within(hostpath.Real(arg), t.Root()) {
				readable = append(readable, hostpath.Real(arg)) // it may lie in /tmp, which is masked
			}
		}
	}
	return policy.Allowed{Read: readable, Dirs: granted[grants.Dir], Env: granted[grants.Env]}
}

// openServerSandbox returns a sandbox that is as strict as that of commands, and read-only.
func (t *Toolset) openServerSandbox() (*box.Box, error) {
	opened, err := box.New(policy.Config{
		Mode:      policy.Mode(t.options.Sandbox.Mode),
		Root:      t.Root(),
		ReadOnly:  true,
		Hide:      t.options.Hide,
		Protect:   t.ownFiles(),
		Env:       t.env(),
		StateDir:  t.options.StateDir,
		Beside:    true,
		MaxMemory: cmp.Or(t.options.Sandbox.MaxMemory, serverMemory),
		MaxTmp:    t.options.Sandbox.MaxTmp,
		MaxCache:  t.options.Sandbox.MaxCache,
	})
	t.serverBox.Store(opened)
	return opened, err
}

// serverCaches lists the language servers' own copies of the caches, into which a
// dependency's definition can lead.
func (t *Toolset) serverCaches() []box.PrivateDir {
	opened := t.serverBox.Load()
	if opened == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(opened.PrivateDirs()), func(dir box.PrivateDir) bool { return !dir.IsCache })
}

// isYielding reports whether a name is that of a built-in tool which would give it up.
func (t *Toolset) isYielding(name string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.yielding[name]
}

// yield removes a built-in tool that is newer than the first release, so that a custom
// tool keeps the name that it has always had.
func (t *Toolset) yield(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.yielding[name] {
		t.registry.Unregister(name)
		delete(t.yielding, name)
		delete(t.withheld, name)
		delete(t.writers, name)
	}
}

// LanguageServer says whether a language has a server that works.
type LanguageServer struct {
	Language string `json:"language"`
	// Program is the server that answered. If none did, Problem says why, and how to install one.
	Program string `json:"program,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// TryLanguageServers starts the server of each language in the sandbox, and stops it again.
func (t *Toolset) TryLanguageServers(ctx context.Context) (servers []LanguageServer, err error) {
	err = t.whileOpen(ctx, func(ctx context.Context) error {
		for _, status := range t.engines.Code.Probe(ctx) {
			servers = append(servers, LanguageServer(status))
		}
		return ctx.Err()
	})
	return servers, err
}

// isWriter reports whether a name is that of a built-in tool that writes through a transaction.
func (t *Toolset) isWriter(name string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.writers[name]
}
