package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"example.com/loomtools"
	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/remote"
)

// remoteSettings are those of a workspace's client, and of its server.
type remoteSettings struct {
	remote          string
	idleTimeout     time.Duration
	tlsCert, tlsKey string
}

func (s *settings) defineRemoteFlags(f flagSet) {
	f.StringVar(&s.remote, "remote", "", "use the workspace at `URL`: http(s)://HOST:PORT or ssh://[USER@]HOST/DIR")
	f.onlyFor("remote", "call", "run", "mcp", "tools", "history", "diff", "undo", "review")
	f.DurationVar(&s.idleTimeout, "idle-timeout", remote.DefaultIdleTimeout,
		"end the jobs of a client that has been gone for `TIME`")
	f.onlyFor("idle-timeout", "serve")
	f.StringVar(&s.tlsCert, "tls-cert", "", "speak TLS, with the certificate chain in `FILE`")
	f.StringVar(&s.tlsKey, "tls-key", "", "the private key of --tls-cert, in `FILE`")
	for _, name := range []string{"tls-cert", "tls-key"} {
		f.takesPath(name)
		f.onlyFor(name, "serve")
	}
}

// withWorkspace opens the workspace for the time of do, here or with --remote elsewhere.
func (a *app) withWorkspace(ctx context.Context, do func(remote.Tools) error) error {
	if a.remote == "" && a.flags.Changed("remote") {
		return usagef("--remote is empty")
	}
	if a.remote == "" {
		return a.withTools(func(tools *loomtools.Toolset) error { return do(tools) })
	}
	if a.flags.Changed("workspace") {
		return usagef("-w names a directory on this machine, and --remote one on another: give only one")
	}
	policy, fromFile := a.policyFlags()
	if len(policy) > 0 && !strings.HasPrefix(a.remote, "ssh:") {
		hint := "The policy is the server's: give it to `loomtools serve` there."
		if fromFile {
			hint += " To leave out " + a.configFile.path + ", pass --config /dev/null."
		}
		refusal := fault.New(fault.Invalid, "%s cannot be applied to a workspace over HTTP", strings.Join(policy, " "))
		return usageError{refusal.WithHint("%s", hint)}
	}
	if len(a.options.Commands) > 0 {
		a.options.Logger.Warn("the [[tool]] tables of this machine's configuration are not offered with --remote")
	}
	client, err := remote.Dial(ctx, a.remote, &remote.Options{Flags: policy})
	if fault.Is(err, fault.Invalid) {
		return usageError{err}
	}
	if err != nil {
		return err
	}
	return cmp.Or(do(client), client.Close())
}

// policyFlags returns the settings that were given for the workspace, as flags.
// Any setting that every command takes counts, so that a new one cannot be missed.
func (s *settings) policyFlags() (policy []string, fromFile bool) {
	s.flags.VisitAll(func(f *pflag.Flag) {
		_, ofSomeCommands := f.Annotations[notedCommands]
		isLocal := ofSomeCommands || slices.Contains([]string{"workspace", "log-level"}, f.Name)
		isGiven := f.Changed || f.Value.String() != f.DefValue
		if isLocal || !isGiven {
			return
		}
		fromFile = fromFile || !f.Changed
		values := []string{f.Value.String()}
		if list, ok := f.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			policy = append(policy, "--"+f.Name+"="+value)
		}
	})
	return policy, fromFile
}
