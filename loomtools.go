// Package loomtools gives an AI coding agent its tools: reading, searching and
// editing a repository, running confined commands, undoing, and the web.
//
// [Open] returns them as a [Toolset]. Package modelapi translates to and
// from each model provider's format, and package mcpserver serves MCP.
package loomtools

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/lifetime"
	"example.com/loomtools/internal/builtin"
	"example.com/loomtools/internal/call/audit"
	"example.com/loomtools/internal/call/dialect"
	"example.com/loomtools/internal/confine/box"
	"example.com/loomtools/sandbox"
	"example.com/loomtools/tool"
)

// Options configure a toolset. The zero value is the default, and each flag of
// the command line has its field.
type Options struct {
	// ReadOnly offers no tool that writes, and keeps commands from writing.
	ReadOnly bool
	// Only, unless empty, names the tools to offer.
	Only []string
	// Hide lists globs, from the root, that no tool reads or changes.
	Hide []string
	// AddDirs are further roots, for every tool and under the same rules.
	AddDirs []string
	// Sandbox says what commands may do. Its AllowNet holds for web_fetch too, and
	// its AllowRead and AllowWrite for the file tools. [Toolset.Permissions] changes them.
	Sandbox sandbox.Policy
	// Shell runs commands. The default is bash, or sh if there is none.
	Shell string
	// NoHistory turns off changed_files and undo.
	NoHistory bool
	// Diagnostics is [DiagnosticsAuto] if empty.
	Diagnostics Diagnostics
	// Languages add language servers, or replace the built-in ones.
	Languages []Language
	// NoIndex makes every search read the files, however often a large tree is searched.
	NoIndex bool
	// MaxText replaces [tool.DefaultMaxText]. It is at least 200.
	MaxText int

	// Tools and Commands are offered beside the built-in tools.
	Tools    []tool.Tool
	Commands []Command

	// Approve is asked before each call takes effect. An error refuses the call,
	// and the model reads it. It may be called concurrently.
	Approve func(context.Context, Approval) error
	// Ask gets the question when a call lacks a grant, and the call waits for it. It is
	// asked one question at a time, and its context ends when the question is withdrawn
	// or has waited two minutes, which means No. An error leaves the call refused, and
	// is not remembered. If Ask is nil, an MCP client that can ask its user is asked.
	Ask func(context.Context, Question) (Answer, error)
	// NeverAsk turns questions off, so that what is not granted is refused at once.
	NeverAsk bool
	// Audit names a file that gets a line of JSON for each call, and for each change of the grants.
	Audit string
	// Logger gets a record of each call. nil logs nothing.
	Logger *slog.Logger

	// Env holds the settings of the web tools, and is the commands' environment
	// before secrets are taken out. nil means os.Environ.
	Env []string
	// StateDir replaces $XDG_STATE_HOME/loomtools.
	StateDir string
}

// Command is a custom tool that is a program. It runs in the sandbox, in the
// root, with the checked arguments as JSON on stdin. A JSON object on stdout is
// the result; other output becomes {"output": …}.
type Command struct {
	tool.Definition
	// Args holds the program and its arguments. No shell sees them.
	Args []string
	// Timeout is a minute if zero.
	Timeout time.Duration
}

// Toolset is the tools of one open workspace. It is safe for concurrent use.
type Toolset struct {
	registry *tool.Registry
	dialect  *dialect.Translator
	options  Options
	engines  builtin.Engines
	audit    *audit.Log
	// serverBox is the language servers' sandbox, once one has been needed.
	serverBox atomic.Pointer[box.Box]
	life      *lifetime.Lifetime

	mu       sync.Mutex
	withheld map[string]withheld
	writers  map[string]bool // the tools that write through a transaction
	yielding map[string]bool // the built-in tools whose names a custom tool may take
}

// Open opens the directory root as a workspace. options may be nil. It starts no
// process and reads no tree until a call needs it. The caller must Close it.
//
// The sandbox starts the running executable again; see package [sandbox].
func Open(root string, options *Options) (_ *Toolset, err error) {
	t := &Toolset{withheld: make(map[string]withheld), writers: make(map[string]bool)}
	t.yielding = make(map[string]bool)
	if options != nil {
		t.options = *options
	}
	t.life = lifetime.Begin()
	defer func() {
		if err != nil {
			err = tool.AsError(err)
			_ = t.Close() // the first error is the one to tell
		}
	}()
	if root == "" {
		return nil, fault.New(fault.Invalid, "No workspace is named").WithHint(`Give a directory, such as ".".`)
	}
	if n := t.options.MaxText; n != 0 && n < 200 {
		return nil, fault.New(fault.Invalid, "--max-text must be at least 200")
	}
	if err := t.openEngines(root); err != nil {
		return nil, err
	}
	t.registry = tool.NewRegistry(&tool.Options{
		Context: tool.Context{Root: t.Root(), Env: t.options.Env},
		MaxText: t.options.MaxText,
		Logger:  t.options.Logger,
	})
	t.dialect = t.newTranslator()
	t.Use(t.middleware()...)
	if err := t.registerAll(); err != nil {
		return nil, err
	}
	return t, nil
}

// Root returns the workspace's absolute path, with symlinks resolved.
func (t *Toolset) Root() string { return t.engines.Workspace.Root() }

// Sandbox returns the sandbox that bash uses, for tools that run programs.
// The toolset closes it.
func (t *Toolset) Sandbox() *sandbox.Sandbox { return t.engines.Sandbox }

// whileOpen runs do with a context that Close cancels, and makes Close wait for
// it. Any error is a *tool.Error.
func (t *Toolset) whileOpen(ctx context.Context, do func(context.Context) error) error {
	return t.life.During(ctx, func(ctx context.Context) error {
		t.engines.Grants.Sync()
		return do(ctx)
	})
}

// Close cancels the calls in flight and waits for them, ends every job, and
// removes the logs and the private /tmp. The history stays.
func (t *Toolset) Close() error {
	if !t.life.End() {
		return nil
	}
	return t.closeEngines()
}

// Status says whether a tool is on offer.
type Status struct {
	tool.Definition
	// Reason is empty if it is, and otherwise says why not.
	Reason string
}

// Status lists all the tools by name, those that are not on offer too.
func (t *Toolset) Status() (all []Status) {
	for _, d := range t.Definitions() {
		all = append(all, Status{Definition: d})
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, w := range t.withheld {
		all = append(all, w.Status)
	}
	slices.SortFunc(all, func(a, b Status) int { return strings.Compare(a.Name, b.Name) })
	return all
}
