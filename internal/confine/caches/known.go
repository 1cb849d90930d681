package caches

import (
	"cmp"
	"path/filepath"
	"strings"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/toolchain"
	"example.com/loomtools/internal/files/gitdir"
)

// cache is a directory that a build tool writes to.
type cache struct {
	// dir is "" if the user has no home.
	dir string
	// variable moves it. It also names the private directory.
	variable string
	// adapt sets the tool up. If it is nil, a cache that cannot be written is moved.
	adapt func(*adapter, cache)
}

// known lists the caches, each before those that lie inside it.
func known(env hostpath.Env) []cache {
	goEnv := toolchain.GoEnv(env)
	goPath, _, _ := strings.Cut(goEnv.Get("GOPATH"), ":")
	goPackages := filepath.Join(goEnv.With("GOPATH="+goPath).Dir("GOPATH", "go"), "pkg")
	userCache := env.Dir("XDG_CACHE_HOME", ".cache")
	userData := env.Dir("XDG_DATA_HOME", ".local/share")
	at := func(variable string, usual ...string) string {
		return cmp.Or(env.Get(variable), filepath.Join(usual...))
	}
	pnpmHome := at("PNPM_HOME", userData, "pnpm")
	caches := []cache{
		{userCache, "XDG_CACHE_HOME", (*adapter).userCache},
		{cmp.Or(goEnv.Get("GOCACHE"), filepath.Join(userCache, "go-build")), "GOCACHE", nil},
		{goPackages, "GOPATH", nil},
		{cmp.Or(goEnv.Get("GOMODCACHE"), filepath.Join(goPackages, "mod")), "GOMODCACHE", (*adapter).goModules},
		{cmp.Or(env.Get("NPM_CONFIG_CACHE"), env.Dir("npm_config_cache", ".npm")), "npm_config_cache", (*adapter).npm},
		{pnpmHome, "PNPM_HOME", nil},
		{at("pnpm_config_state_dir", env.Dir("XDG_STATE_HOME", ".local/state"), "pnpm"), "pnpm_config_state_dir", nil},
		{cmp.Or(pnpmStore(env), filepath.Join(pnpmHome, "store")), "pnpm_config_store_dir", (*adapter).pnpm},
		{env.Dir("YARN_GLOBAL_FOLDER", ".yarn/berry"), "YARN_GLOBAL_FOLDER", (*adapter).moveIfMissing},
		{env.Dir("BUN_INSTALL_CACHE_DIR", ".bun/install/cache"), "BUN_INSTALL_CACHE_DIR", nil},
		{at("PIP_CACHE_DIR", userCache, "pip"), "PIP_CACHE_DIR", nil},
		{at("UV_CACHE_DIR", userCache, "uv"), "UV_CACHE_DIR", (*adapter).uv},
		{at("UV_TOOL_DIR", userData, "uv/tools"), "UV_TOOL_DIR", nil},
		{at("UV_PYTHON_INSTALL_DIR", userData, "uv/python"), "UV_PYTHON_INSTALL_DIR", (*adapter).moveIfMissing},
		{env.Dir("CARGO_HOME", ".cargo"), "CARGO_HOME", (*adapter).cargo},
		{toolchain.GradleHome(env), "GRADLE_USER_HOME", (*adapter).gradle},
		{toolchain.MavenHome(env), "MAVEN_USER_HOME", (*adapter).mavenHome},
		{mavenRepository(env), "MAVEN_REPOSITORY", (*adapter).mavenRepository},
		{env.Dir("CCACHE_DIR", ".ccache"), "CCACHE_DIR", (*adapter).moveIfPresent},
	}
	for i := range caches {
		if !filepath.IsAbs(caches[i].dir) {
			caches[i].dir = ""
		}
	}
	return caches
}

// pnpmStore returns the store that the user's settings name, or "".
func pnpmStore(env hostpath.Env) (store string) {
	rc := filepath.Join(env.Dir("XDG_CONFIG_HOME", ".config"), "pnpm/rc")
	for line := range strings.Lines(gitdir.ReadSmall(rc) + "\n" + gitdir.ReadSmall(toolchain.Npmrc(env))) {
		if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(key) == "store-dir" {
			store = strings.TrimSpace(value)
		}
	}
	return env.Expand(cmp.Or(env.Get("pnpm_config_store_dir"), env.Get("npm_config_store_dir"), store))
}

func mavenSettingsFile(env hostpath.Env) string {
	return filepath.Join(toolchain.MavenHome(env), "settings.xml")
}

func mavenRepository(env hostpath.Env) string {
	settings := toolchain.ParseMavenSettings(gitdir.ReadSmall(mavenSettingsFile(env)), env)
	return cmp.Or(
		toolchain.MavenOption(env, "maven.repo.local"),
		settings.LocalRepository,
		filepath.Join(toolchain.MavenHome(env), "repository"))
}
