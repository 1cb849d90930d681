package caches

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/policy"
	"example.com/loomtools/internal/files/gitdir"
)

// Variables returns the NAME=value pairs that move each cache which commands
// cannot write. notOverlaid lists the plan's overlays that could not be mounted.
func (d *Dir) Variables(p *plan.Plan, notOverlaid []string) (pairs []string) {
	writable := slices.Clone(p.Write)
	for _, m := range p.Mounts {
		if m.Kind == plan.Overlay && !slices.Contains(notOverlaid, m.Target) {
			writable = append(writable, m.Target)
		}
	}
	for _, c := range known(d.policy.Env) {
		usable := c.dir != "" && hostpath.WithinAny(hostpath.Real(c.dir), writable)
		if c.variable != "" && !usable {
			pairs = append(pairs, d.redirect(c, p.Cache)...)
		}
	}
	return append(pairs, d.npmRegistries(p.Cache)...)
}

// redirect returns the variables that move a cache to the private directory,
// keeping what has been downloaded within reach.
func (d *Dir) redirect(c cache, private string) []string {
	pairs := []string{c.variable + "=" + filepath.Join(private, strings.ToLower(c.variable))}
	downloads := func(below string) string {
		if dir := filepath.Join(c.dir, below); c.dir != "" && hostpath.Exists(dir) {
			return dir
		}
		return ""
	}
	// Commands can write there, so a link that they left must not be followed.
	root, err := os.OpenRoot(d.Private())
	if err != nil {
		return pairs
	}
	defer root.Close()
	_ = root.Mkdir(strings.ToLower(c.variable), 0o700) // it may be there already
	switch c.variable {
	case "GOMODCACHE":
		if dir := downloads("cache/download"); dir != "" {
			next := goSettings(d.policy.Env).Get("GOPROXY")
			if next == "" || d.policy.Withholds("GOPROXY="+next, policy.Auto) { // it may hold a password
				next = "https://proxy.golang.org,direct"
			}
			pairs = append(pairs, "GOPROXY=file://"+dir+","+next)
		}
	case "CARGO_HOME":
		if downloads("") != "" {
			return nil // cargo builds from a home that it cannot write
		}
	case "npm_config_cache":
		if dir := downloads("_cacache"); dir != "" {
			_ = root.Symlink(dir, c.variable+"/_cacache") // it may be there already
		}
	}
	return pairs
}

// npmRegistries gives npm the registries of an .npmrc that is hidden for its
// token. Its cache is keyed by their URLs, and is of no use without them.
func (d *Dir) npmRegistries(private string) (pairs []string) {
	env := d.policy.Env
	file := filepath.Join(hostpath.Real(env.Home()), ".npmrc")
	moved := env.Get("npm_config_userconfig")+env.Get("NPM_CONFIG_USERCONFIG") != ""
	if moved || !slices.Contains(d.policy.Credentials(), file) {
		return nil
	}
	var kept []byte
	for line := range strings.Lines(gitdir.ReadSmall(file)) {
		key, value, _ := strings.Cut(line, "=")
		key = strings.TrimSpace(key)
		isRegistry := key == "registry" || strings.HasSuffix(key, ":registry")
		if isRegistry && !strings.ContainsAny(value, "@?") {
			kept = append(kept, line...)
		}
	}
	root, err := os.OpenRoot(d.Private())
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
