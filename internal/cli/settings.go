package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/loomtools"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/proxy"
	"example.com/loomtools/sandbox"
	"example.com/loomtools/tool"
)

// settings are the flags that are also keys of the configuration file.
type settings struct {
	workspace, config string
	options           loomtools.Options
	mode, logLevel    choice
	structured        bool
	listen            string
	rateLimit         float64

	flags *pflag.FlagSet
	// configRead is the configuration file that was read, if any.
	configRead string
	configText configFile
}

// choice is a flag that takes one of some words.
type choice struct {
	value   string
	allowed []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return "string" }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.allowed, strings.ToLower(value)) {
		return fmt.Errorf("use one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = strings.ToLower(value)
	return nil
}

func (s *settings) defineFlags() {
	f, o := pflag.NewFlagSet("settings", pflag.ContinueOnError), &s.options
	s.flags = f
	s.mode = choice{"auto", []string{"auto", "namespaces", "landlock", "seatbelt", "off"}}
	s.logLevel = choice{"warn", []string{"debug", "info", "warn", "error"}}
	f.StringVarP(&s.workspace, "workspace", "w", "", "the root `DIR` (default: the current directory)")
	f.BoolVar(&o.ReadOnly, "read-only", false, "offer no tool that writes, and keep commands from writing")
	f.StringSliceVar(&o.Only, "tools", nil, "offer only these tools, as `a,b`")
	f.StringArrayVar(&o.Hide, "hide", nil, "keep every tool from what matches `GLOB` (repeatable)")
	f.StringSliceVar(&o.Sandbox.AllowNet, "allow-net", nil, "let commands and web_fetch reach `HOST[:PORT]` (repeatable)")
	f.StringArrayVar(&o.Sandbox.AllowRead, "allow-read", nil, "let commands read a masked `PATH` (repeatable)")
	f.StringArrayVar(&o.Sandbox.AllowWrite, "allow-write", nil, "let commands write `PATH` (repeatable)")
	f.StringSliceVar(&o.Sandbox.PassEnv, "pass-env", nil, "pass the variable `NAME` although it looks like a secret (repeatable)")
	f.IntSliceVar(&o.Sandbox.Publish, "publish", nil, "make `PORT` inside the sandbox reachable on loopback (repeatable)")
	f.Var(&s.mode, "sandbox", "the sandbox's `MODE`: auto, namespaces, landlock or off")
	f.StringVar(&o.Shell, "shell", "", "run commands with the shell at `PATH` (default: bash, or sh)")
	f.StringVar(&o.Audit, "audit", "", "append a line of JSON for each call to `FILE`")
	f.Var(&s.logLevel, "log-level", "log to stderr from `LEVEL` up: debug, info, warn or error")
	f.BoolVar(&o.NoHistory, "no-history", false, "track no changes, and offer no undo")
	f.IntVar(&o.MaxText, "max-text", tool.DefaultMaxText, "give the model at most `N` characters a call")
	f.BoolVar(&s.structured, "structured", false, "add structuredContent and output schemas to MCP")
	f.StringVar(&s.listen, "listen", "127.0.0.1:8080", "listen on `ADDR`")
	f.Float64Var(&s.rateLimit, "rate-limit", proxy.DefaultRateLimit, "take `N` requests a second on /proxy routes; 0 for no limit")
}

// addFlags gives a command the settings that mean something to it.
func (s *settings) addFlags(cmd *cobra.Command) {
	if s.flags == nil {
		s.defineFlags()
	}
	only := map[string][]string{"structured": {"mcp", "serve"}, "listen": {"serve"}, "rate-limit": {"serve"}}
	s.flags.VisitAll(func(f *pflag.Flag) {
		if commands, restricted := only[f.Name]; !restricted || slices.Contains(commands, cmd.Name()) {
			cmd.Flags().AddFlag(f)
		}
	})
	if cmd.Name() == "history" || cmd.Name() == "undo" { // they take every flag, but few matter to them
		cmd.SetHelpFunc(func(cmd *cobra.Command, args []string) {
			s.flags.VisitAll(func(f *pflag.Flag) { f.Hidden = f.Name != "workspace" })
			cmd.Root().HelpFunc()(cmd, args)
		})
	}
	cmd.Flags().StringVar(&s.config, "config", "", "read settings from `FILE` (default: ~/.config/loomtools/config.toml)")
}

// configure completes the settings from the configuration file.
func (a *app) configure(cmd *cobra.Command) error {
	env := hostpath.Env(os.Environ())
	path := env.Expand(a.config)
	if path == "" && env.ConfigDir() != "" {
		if path = filepath.Join(env.ConfigDir(), "config.toml"); !hostpath.Exists(path) {
			path = ""
		}
	}
	named := a.workspace
	if path != "" {
		if err := a.readConfig(path); err != nil {
			return err
		}
		a.configRead, _ = filepath.Abs(path)
	}
	if cmd.Name() == "serve" {
		a.workspace = named // /mcp is never opened by a file alone
	}
	var level slog.Level
	if err := level.UnmarshalText([]byte(a.logLevel.value)); err != nil {
		return err
	}
	a.options.Logger = slog.New(slog.NewJSONHandler(a.stderr, &slog.HandlerOptions{Level: level}))
	a.options.Sandbox.Mode = sandbox.Mode(a.mode.value)
	for i, name := range a.options.Only {
		a.options.Only[i] = strings.TrimSpace(name)
	}
	if a.flags.Changed("tools") && len(a.options.Only) == 0 {
		return errors.New("--tools names no tool")
	}
	return nil
}

// errNoWorkspace means that the current directory is too much to hand over.
var errNoWorkspace = errors.New("the current directory is / or your home, which is not made the workspace unless it is named: pass -w DIR")

// root returns the workspace.
func (a *app) root() (string, error) {
	env := hostpath.Env(os.Environ())
	if a.workspace == "" && a.flags.Changed("workspace") {
		return "", errors.New("-w is empty")
	}
	root := hostpath.Real(env.Expand(cmp.Or(a.workspace, ".")))
	if a.workspace == "" && (root == "/" || env.Home() != "" && root == hostpath.Real(env.Home())) {
		return "", errNoWorkspace
	}
	if path := a.configRead; path != "" && (hostpath.Within(hostpath.Real(path), root) || hostpath.Within(hostpath.Real(filepath.Dir(path)), root)) {
		return "", fmt.Errorf("the configuration file %s lies in the workspace, where the model could rewrite it: move it out", path)
	}
	return root, nil
}

// withTools opens the workspace for the time of do.
func (a *app) withTools(do func(*loomtools.Toolset) error) error {
	root, err := a.root()
	if err != nil {
		return usageError{err}
	}
	tools, err := loomtools.Open(root, &a.options)
	if err != nil {
		return usageError{a.configText.blame(err)}
	}
	if o := a.options; a.mode.value == "off" && (o.ReadOnly || len(o.Hide) > 0) {
		o.Logger.Warn("with --sandbox off, commands are not held to --read-only or --hide")
	}
	return cmp.Or(do(tools), tools.Close())
}

// withAnyTools is withTools for commands that do not need a real workspace.
func (a *app) withAnyTools(do func(*loomtools.Toolset) error) error {
	if _, err := a.root(); errors.Is(err, errNoWorkspace) {
		if a.workspace, err = os.MkdirTemp("", "loomtools"); err != nil {
			return err
		}
		defer os.RemoveAll(a.workspace)
	}
	return a.withTools(do)
}
