package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/loomtools/proxy"
	"example.com/loomtools/tool"
)

// defineFlags defines every setting. Each becomes a flag of every command, unless
// onlyFor says otherwise, and a key of the configuration file.
func (s *settings) defineFlags() {
	s.flags = flagSet{pflag.NewFlagSet("settings", pflag.ContinueOnError)}
	s.defineWorkspaceFlags(s.flags)
	s.defineSandboxFlags(s.flags)
	s.defineRecordFlags(s.flags)
	s.defineServerFlags(s.flags)
	s.defineRemoteFlags(s.flags)
}

func (s *settings) defineWorkspaceFlags(f flagSet) {
	o := &s.options
	f.StringVarP(&s.workspace, "workspace", "w", "", "the root `DIR` (default: the current directory)")
	f.takesPath("workspace")
	f.BoolVar(&o.ReadOnly, "read-only", false, "offer no tool that writes, and keep commands from writing")
	f.StringSliceVar(&o.Only, "tools", nil, "offer only these tools, as `a,b`")
	f.StringArrayVar(&o.Hide, "hide", nil, "keep every tool from what matches `GLOB` (repeatable)")
	f.StringArrayVar(&o.AddDirs, "add-dir", nil, "make `DIR` a further root, for every tool (repeatable)")
	f.takesPath("add-dir")
	s.ask = choice{"auto", []string{"auto", "never"}}
	f.Var(&s.ask, "ask", "`WHEN` to ask for a grant that a call lacks: auto (if the MCP client can) or never")
	f.IntVar(&o.MaxText, "max-text", tool.DefaultMaxText, "give the model at most `N` characters a call")
	s.diagnostics = choice{"auto", []string{"auto", "syntax", "off"}}
	f.Var(&s.diagnostics, "diagnostics", "check each change by `MODE`: auto (with language servers), syntax or off")
}

func (s *settings) defineSandboxFlags(f flagSet) {
	p := &s.options.Sandbox
	s.mode = choice{"auto", []string{"auto", "namespaces", "landlock", "seatbelt", "off"}}
	f.Var(&s.mode, "sandbox", "the sandbox's `MODE`: auto, namespaces, landlock or off")
	f.StringSliceVar(&p.AllowNet, "allow-net", nil, "let commands and web_fetch reach `HOST[:PORT]`, or @packages (repeatable)")
	f.StringArrayVar(&p.AllowRead, "allow-read", nil, "let commands and the file tools read `PATH`, or @deps (repeatable)")
	f.takesPath("allow-read")
	f.StringArrayVar(&p.AllowWrite, "allow-write", nil, "let commands and the file tools write `PATH` (repeatable)")
	f.takesPath("allow-write")
	f.StringSliceVar(&p.PassEnv, "pass-env", nil, "pass the variable `NAME` although it looks like a secret (repeatable)")
	f.IntSliceVar(&p.Publish, "publish", nil, "make `PORT` inside the sandbox reachable on loopback (repeatable)")
	f.Var((*size)(&p.MaxMemory), "max-memory", "stop a command that takes more memory than `SIZE`, such as 4G")
	f.IntVar(&p.MaxProcs, "max-procs", 0, "stop a command that has more than `N` processes and threads")
	f.Var((*size)(&p.MaxTmp), "max-tmp", "stop a command that takes the temporary files past `SIZE`")
	f.Var((*size)(&p.MaxCache), "max-cache", "keep at most `SIZE` in the workspace's private caches (default 2G)")
	f.StringVar(&s.options.Shell, "shell", "", "run commands with the shell at `PATH` (default: bash, or sh)")
	f.takesProgram("shell")
}

// defineRecordFlags defines the settings of the history, the audit file and the log.
func (s *settings) defineRecordFlags(f flagSet) {
	o := &s.options
	f.BoolVar(&o.NoHistory, "no-history", false, "track no changes, and offer no undo")
	f.BoolVar(&o.NoIndex, "no-index", false, "keep no search index in memory")
	f.StringVar(&o.Audit, "audit", "", "append a line of JSON for each call to `FILE`")
	f.takesPath("audit")
	s.logLevel = choice{"warn", []string{"debug", "info", "warn", "error"}}
	f.Var(&s.logLevel, "log-level", "log to stderr from `LEVEL` up: debug, info, warn or error")
}

func (s *settings) defineServerFlags(f flagSet) {
	f.BoolVar(&s.structured, "structured", false, "add structuredContent and output schemas to MCP")
	f.onlyFor("structured", "mcp", "serve")
	f.BoolVar(&s.trained, "trained", false, "use the provider's own tools in place of ours, where --format has some")
	f.onlyFor("trained", "tools", "run")
	f.StringVar(&s.listen, "listen", "127.0.0.1:8080", "listen on `ADDR`")
	f.onlyFor("listen", "serve")
	f.Float64Var(&s.rateLimit, "rate-limit", proxy.DefaultRateLimit,
		"take `N` requests a second on /proxy routes; 0 for no limit")
	f.onlyFor("rate-limit", "serve")
}

// flagSet holds the settings, and what is noted about each.
type flagSet struct{ *pflag.FlagSet }

// The keys of a flag's annotations.
const (
	notedPath     = "path"
	notedProgram  = "program"
	notedCommands = "commands"
)

// takesPath notes that a relative value in the configuration file is relative to that file.
func (f flagSet) takesPath(name string) { f.note(name, notedPath) }

// takesProgram is takesPath for a value that is looked up in $PATH unless it has a slash.
func (f flagSet) takesProgram(name string) { f.note(name, notedProgram) }

// onlyFor makes a setting a flag of some commands alone.
func (f flagSet) onlyFor(name string, commands ...string) { f.note(name, notedCommands, commands...) }

func (f flagSet) note(name, key string, values ...string) {
	if err := f.SetAnnotation(name, key, values); err != nil {
		panic(err) // the name is misspelt
	}
}

// isPath reports whether a value of the flag names a file.
func isPath(flag *pflag.Flag, value string) bool {
	_, path := flag.Annotations[notedPath]
	_, program := flag.Annotations[notedProgram]
	isPreset := flag.Name == "allow-read" && value == "@deps"
	return path && !isPreset || program && strings.Contains(value, "/")
}

// addFlags gives a command the settings that mean something to it.
func (s *settings) addFlags(cmd *cobra.Command) {
	s.flags.VisitAll(func(f *pflag.Flag) {
		commands, restricted := f.Annotations[notedCommands]
		if !restricted || slices.Contains(commands, cmd.Name()) {
			cmd.Flags().AddFlag(f)
		}
	})
	cmd.Flags().StringVar(&s.config, "config", "", "read settings from `FILE` (default: ~/.config/loomtools/config.toml)")
}

// withShortHelp is for a command that takes every setting, although few matter to
// it. Its help shows only --workspace and those that are named.
func (s *settings) withShortHelp(cmd *cobra.Command, shown ...string) *cobra.Command {
	cmd.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		s.flags.VisitAll(func(f *pflag.Flag) {
			f.Hidden = f.Name != "workspace" && !slices.Contains(shown, f.Name)
		})
		cmd.Root().HelpFunc()(cmd, args)
	})
	return cmd
}

// choice is a flag that takes one of some words.
type choice struct {
	value   string
	allowed []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return "string" }

func (c *choice) Set(value string) error {
	value = strings.ToLower(value)
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("use one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = value
	return nil
}
