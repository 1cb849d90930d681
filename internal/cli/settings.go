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
	"sync"

	"github.com/spf13/cobra"

	"example.com/loomtools"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/box"
	"example.com/loomtools/sandbox"
)

// settings are the flags that are also keys of the configuration file.
type settings struct {
	workspace, config string
	options           loomtools.Options
	mode, logLevel    choice
	ask               choice
	diagnostics       choice
	structured        bool
	trained           bool
	listen            string
	rateLimit         float64

	// runsCommands says that the user should hear at once if the sandbox falls short.
	runsCommands bool
	// servesSSH says that this is the far side of --remote ssh://.
	servesSSH bool

	remoteSettings

	flags flagSet
	// configFile is the file that was read. Its path is empty if none was.
	configFile configFile
}

// configure completes the settings from the configuration file.
func (a *app) configure(cmd *cobra.Command) error {
	isBashCall := cmd.Name() == "call" && cmd.Flags().Arg(0) == "bash"
	a.runsCommands = isBashCall || slices.Contains([]string{"run", "mcp", "serve", "exec"}, cmd.Name())
	a.servesSSH = cmd.Flags().Changed("attach")
	named := a.workspace
	if path := a.configPath(); path != "" {
		if err := a.readConfig(path); err != nil {
			return err
		}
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
	a.options.Diagnostics = loomtools.Diagnostics(a.diagnostics.value)
	a.options.NeverAsk = a.ask.value == "never"
	for i, name := range a.options.Only {
		a.options.Only[i] = strings.TrimSpace(name)
	}
	if a.flags.Changed("tools") && len(a.options.Only) == 0 {
		return errors.New("--tools names no tool")
	}
	return nil
}

// configPath returns the file that --config names, or the usual one if it exists.
func (s *settings) configPath() string {
	env := hostpath.Env(os.Environ())
	if s.config != "" {
		return env.Expand(s.config)
	}
	usual := filepath.Join(env.ConfigDir(), "config.toml")
	if env.ConfigDir() == "" || !hostpath.Exists(usual) {
		return ""
	}
	return usual
}

// errNoWorkspace means that the current directory is too much to hand over.
var errNoWorkspace = errors.New(
	"the current directory is / or your home, which is not made the workspace unless it is named: pass -w DIR")

// root returns the workspace.
func (a *app) root() (string, error) {
	env := hostpath.Env(os.Environ())
	if a.workspace == "" && a.flags.Changed("workspace") {
		return "", errors.New("-w is empty")
	}
	root := hostpath.Real(env.Expand(cmp.Or(a.workspace, ".")))
	isHome := env.Home() != "" && root == hostpath.Real(env.Home())
	if a.workspace == "" && (root == "/" || isHome) {
		return "", errNoWorkspace
	}
	holdsConfig := func(dir string) bool { return a.configFile.liesIn(hostpath.Real(env.Expand(dir))) }
	if holdsConfig(root) || slices.ContainsFunc(a.options.AddDirs, holdsConfig) {
		path, _ := filepath.Abs(a.configFile.path)
		return "", fmt.Errorf(
			"the configuration file %s lies in the workspace, where the model could rewrite it: move it out", path)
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
		return usageError{a.configFile.blame(err)}
	}
	var forecasting sync.WaitGroup
	if _, offered := tools.Lookup("bash"); offered && a.runsCommands {
		forecasting.Go((*box.Box)(tools.Sandbox()).Forecast)
	}
	err = do(tools)
	forecasting.Wait()
	return cmp.Or(err, tools.Close())
}

// withAnyTools is withTools for commands that do not need a real workspace.
func (a *app) withAnyTools(do func(*loomtools.Toolset) error) error {
	if _, err := a.root(); errors.Is(err, errNoWorkspace) {
		scratch, err := os.MkdirTemp("", "loomtools")
		if err != nil {
			return err
		}
		defer os.RemoveAll(scratch)
		a.workspace = scratch
	}
	return a.withTools(do)
}
