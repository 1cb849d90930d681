package caches

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/files/gitdir"
)

// cache is a directory that build tools write to, and the variable that moves it.
type cache struct{ dir, variable string }

// goSettings returns the go command's settings. Those made with "go env -w" yield to
// the environment.
func goSettings(env hostpath.Env) hostpath.Env {
	saved := gitdir.ReadSmall(filepath.Join(env.Dir("XDG_CONFIG_HOME", ".config"), "go", "env"))
	isEmpty := func(pair string) bool { return strings.HasSuffix(pair, "=") }
	return append(strings.Split(saved, "\n"), slices.DeleteFunc(slices.Clone(env), isEmpty)...)
}

func known(env hostpath.Env) []cache {
	goEnv := goSettings(env)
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
