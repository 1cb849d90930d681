package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/files/gitdir"
)

// cache is a directory that build tools write to, and the variable that moves it.
type cache struct{ dir, variable string }

// goEnv returns the go command's settings. Those made with "go env -w" yield to
// the environment.
func (s *Sandbox) goEnv() hostpath.Env {
	saved := gitdir.ReadSmall(filepath.Join(s.env.Dir("XDG_CONFIG_HOME", ".config"), "go", "env"))
	return append(strings.Split(saved, "\n"), slices.DeleteFunc(slices.Clone(s.env), func(pair string) bool { return strings.HasSuffix(pair, "=") })...)
}

func (s *Sandbox) knownCaches() []cache {
	env, goEnv := s.env, s.goEnv()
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
	// Commands can write there, so a link that they left must not be followed.
	root, err := os.OpenRoot(s.caches.private())
	if err != nil {
		return pairs
	}
	defer root.Close()
	_ = root.Mkdir(strings.ToLower(c.variable), 0o700) // it may be there already
	switch c.variable {
	case "GOMODCACHE":
		if dir := downloads("cache/download"); dir != "" {
			next := s.goEnv().Get("GOPROXY")
			if next == "" || s.withholds("GOPROXY="+next, Auto) { // it may hold a password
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
	_ = os.Chmod(c.private(), 0o700)    // a command may have closed it
	return c
}

func (c *cacheDir) private() string { return filepath.Join(c.path, "private") }

func (c *cacheDir) close() error {
	if c.lock == nil {
		return nil
	}
	return c.lock.Close()
}
