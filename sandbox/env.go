package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/loomtools/internal/gitdir"
	"example.com/loomtools/internal/hostpath"
	"example.com/loomtools/internal/secret"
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
	return env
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

// cache is a directory that build tools write to, and the variable that moves it.
type cache struct{ dir, variable string }

func (s *Sandbox) knownCaches() []cache {
	env := s.env
	// Settings made with "go env -w" yield to the environment.
	goEnv := append(hostpath.Env(strings.Split(gitdir.ReadSmall(filepath.Join(env.Dir("XDG_CONFIG_HOME", ".config"), "go", "env")), "\n")),
		slices.DeleteFunc(slices.Clone(env), func(pair string) bool { return strings.HasSuffix(pair, "=") })...)
	goPath, _, _ := strings.Cut(goEnv.Get("GOPATH"), ":")
	goPackages := filepath.Join(goEnv.With("GOPATH="+goPath).Dir("GOPATH", "go"), "pkg")
	userCache := env.Dir("XDG_CACHE_HOME", ".cache")
	caches := []cache{
		{userCache, "XDG_CACHE_HOME"},
		{cmp.Or(goEnv.Get("GOCACHE"), filepath.Join(userCache, "go-build")), "GOCACHE"},
		{goPackages, "GOPATH"},
		{cmp.Or(goEnv.Get("GOMODCACHE"), filepath.Join(goPackages, "mod")), "GOMODCACHE"},
		{cmp.Or(env.Get("NPM_CONFIG_CACHE"), env.Dir("npm_config_cache", ".npm")), "npm_config_cache"},
		{env.Dir("CARGO_HOME", ".cargo"), "CARGO_HOME"},
		{env.Dir("GRADLE_USER_HOME", ".gradle"), "GRADLE_USER_HOME"},
	}
	for _, name := range []string{".m2", ".ccache", ".yarn/berry", ".bun/install/cache", ".local/share/pnpm/store"} {
		caches = append(caches, cache{dir: env.Dir("", name)})
	}
	for i := range caches {
		if !filepath.IsAbs(caches[i].dir) {
			caches[i].dir = ""
		}
	}
	return caches
}

// overlays gives each cache that exists a private layer, so that builds stay warm
// and the real cache stays as it is.
func (s *Sandbox) overlays(taken []string) (mounts []mount) {
	for _, c := range s.knownCaches() {
		dir := hostpath.Real(c.dir)
		if info, err := os.Stat(c.dir); err != nil || !info.IsDir() || hostpath.WithinAny(dir, taken) || hostpath.Within(s.env.Home(), dir) {
			continue
		}
		layers := filepath.Join(s.caches.path, "layers", hostpath.Key(dir))
		// A volatile overlay refuses a work directory that has been used.
		if hostpath.RemoveAll(filepath.Join(layers, "work")) == nil &&
			os.MkdirAll(filepath.Join(layers, "work"), 0o700) == nil && os.MkdirAll(filepath.Join(layers, "upper"), 0o700) == nil {
			mounts, taken = append(mounts, mount{overlay, dir, layers}), append(taken, dir)
		}
	}
	return mounts
}

// redirect returns the variables that move a cache to the private directory,
// keeping what has been downloaded within reach.
func (s *Sandbox) redirect(c cache, private string) []string {
	pairs := []string{c.variable + "=" + filepath.Join(private, strings.ToLower(c.variable))}
	downloads := func(below string) string {
		if dir := filepath.Join(c.dir, below); c.dir != "" && hostpath.Exists(dir) {
			return dir
		}
		return ""
	}
	switch c.variable {
	case "GOMODCACHE":
		if dir := downloads("cache/download"); dir != "" {
			pairs = append(pairs, "GOPROXY=file://"+dir+","+cmp.Or(s.env.Get("GOPROXY"), "https://proxy.golang.org,direct"))
		}
	case "CARGO_HOME":
		if downloads("") != "" {
			return nil // cargo builds from a home that it cannot write
		}
	case "npm_config_cache":
		// Commands can write there, so a link that they left must not be followed.
		if root, err := os.OpenRoot(s.caches.private()); err == nil {
			if dir := downloads("_cacache"); dir != "" && root.MkdirAll(c.variable, 0o700) == nil {
				_ = root.Symlink(dir, c.variable+"/_cacache") // it may be there already
			}
			root.Close()
		}
	}
	return pairs
}

// cacheDir holds what commands add to caches. It is kept for the workspace's
// next sandbox, unless another is using it.
type cacheDir struct {
	path string
	lock *os.File
}

func openCacheDir(stateDir, root, spare string) *cacheDir {
	const keptFor = 14 * 24 * time.Hour
	c := &cacheDir{path: filepath.Join(spare, "cache")}
	if dir, err := hostpath.Private(stateDir, "cache", hostpath.Key(root)); err == nil {
		if c.lock, err = hostpath.TryLock(dir); err == nil {
			c.path = hostpath.Real(dir)
			_ = os.Chtimes(dir, time.Time{}, time.Now()) // at worst it is swept early
			hostpath.Sweep(filepath.Dir(dir), keptFor)
		}
	}
	_ = os.MkdirAll(c.private(), 0o700) // the init reports it if it is missing
	return c
}

func (c *cacheDir) private() string { return filepath.Join(c.path, "private") }

func (c *cacheDir) close() error {
	if c.lock == nil {
		return nil
	}
	return c.lock.Close()
}
