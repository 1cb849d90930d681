package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/secret"
	"example.com/loomtools/internal/files/gitdir"
)

// commandEnv returns what commands get. failed lists the caches with no overlay.
func (s *Sandbox) commandEnv(plan *setup, failed []string) hostpath.Env {
	env := slices.DeleteFunc(slices.Clone(s.env), func(pair string) bool { return s.withholds(pair, plan.Mode) })
	if plan.Mode == Off {
		return env
	}
	env = env.With("TMPDIR=" + plan.Temp)
	usable := func(dir string) bool {
		dir = hostpath.Real(dir)
		return hostpath.WithinAny(dir, plan.Write) || slices.ContainsFunc(plan.Mounts, func(m mount) bool {
			return m.Kind == overlay && hostpath.Within(dir, m.Target) && !slices.Contains(failed, m.Target)
		})
	}
	for _, c := range s.knownCaches() {
		if c.variable != "" && (c.dir == "" || !usable(c.dir)) {
			env = env.With(s.redirect(c, plan.Cache)...)
		}
	}
	return env.With(s.npmRegistries(plan.Cache)...)
}

// npmRegistries gives npm the registries of an .npmrc that is hidden for its
// token. Its cache is keyed by their URLs, and is of no use without them.
func (s *Sandbox) npmRegistries(private string) (pairs []string) {
	file := filepath.Join(hostpath.Real(s.env.Home()), ".npmrc")
	if s.env.Get("npm_config_userconfig")+s.env.Get("NPM_CONFIG_USERCONFIG") != "" || !slices.Contains(s.credentials(), file) {
		return nil
	}
	var kept []byte
	for line := range strings.Lines(gitdir.ReadSmall(file)) {
		key, value, _ := strings.Cut(line, "=")
		if key = strings.TrimSpace(key); (key == "registry" || strings.HasSuffix(key, ":registry")) && !strings.ContainsAny(value, "@?") {
			kept = append(kept, line...)
		}
	}
	root, err := os.OpenRoot(s.caches.private())
	if err != nil {
		return nil
	}
	defer root.Close()
	// A command may have left a FIFO there.
	if root.RemoveAll("npmrc") != nil || root.WriteFile("npmrc", kept, 0o600) != nil {
		return nil
	}
	return []string{"npm_config_userconfig=" + filepath.Join(private, "npmrc")}
}

func (s *Sandbox) withholds(pair string, mode Mode) bool {
	name, value, _ := strings.Cut(pair, "=")
	return !slices.Contains(s.config.PassEnv, name) &&
		(secret.IsSetting(name) || mode != Off && (secret.IsName(name) || secret.InURL(value) != "" || leadsOutside(name)))
}

// leadsOutside reports whether a variable points at a service of the host.
func leadsOutside(name string) bool {
	return slices.Contains([]string{"SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR",
		"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"}, strings.ToUpper(name))
}
