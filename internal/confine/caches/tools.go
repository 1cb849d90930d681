package caches

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/secret"
	"example.com/loomtools/internal/confine/toolchain"
	"example.com/loomtools/internal/files/gitdir"
)

// Without a layer, a cache is either read in place or replaced by an empty one that
// can grow. Where a tool cannot have both, it gets the empty one only if it can
// download what it needs.

func (a *adapter) userCache(c cache) {
	if a.canWrite(c) {
		return
	}
	a.move(c)
	for _, browsers := range []string{"ms-playwright", "Cypress"} {
		a.link(c, browsers)
	}
	a.linkUnlessItGrows(c, "node/corepack", toolchain.Npm)
}

func (a *adapter) linkUnlessItGrows(c cache, name string, tool toolchain.Tool) {
	if a.has(c, name) && a.canDownload(tool) {
		a.unlink(c, name)
	} else {
		a.link(c, name)
	}
}

// goModules has go take what was downloaded as its first proxy.
func (a *adapter) goModules(c cache) {
	const downloads = "cache/download"
	if a.canWrite(c) {
		return
	}
	a.move(c)
	var proxies []string
	if a.has(c, downloads) {
		proxies = append(proxies, "file://"+filepath.Join(c.dir, downloads))
	}
	if a.beside != "" {
		proxies = append(proxies, "file://"+filepath.Join(a.beside, c.name(downloads)))
	}
	if len(proxies) == 0 {
		return
	}
	next := cmp.Or(a.env.Get("GOPROXY"), secret.WithoutLogins(toolchain.GoEnv(a.policy.Env).Get("GOPROXY")))
	if next == "" {
		next = cmp.Or(a.policy.Toolchains.GoProxy(), "direct")
	}
	a.set("GOPROXY=" + strings.Join(append(proxies, next), ","))
}

func (a *adapter) npm(c cache) {
	if !a.canWrite(c) {
		a.move(c)
		a.linkUnlessItGrows(c, "_cacache", toolchain.Npm)
	}
	// npm's cache is keyed by the registries' URLs, and is of no use without them.
	file := toolchain.Npmrc(a.policy.Env)
	if !a.hides(file) {
		return
	}
	var kept strings.Builder
	for line := range strings.Lines(gitdir.ReadSmall(file)) {
		key, value, _ := strings.Cut(line, "=")
		if toolchain.IsNpmRegistry(key) && !strings.ContainsAny(value, "@?") {
			kept.WriteString(line)
		}
	}
	a.write("npmrc", kept.String(), 0o600)
	a.set("npm_config_userconfig="+a.path("npmrc"), "NPM_CONFIG_USERCONFIG="+a.path("npmrc"))
}

// pnpm names the store. Left to itself, pnpm would make one in the project, since
// it cannot link from there to the usual one.
func (a *adapter) pnpm(c cache) {
	if a.canWrite(c) {
		a.set(c.variable + "=" + c.dir)
	} else {
		a.move(c)
	}
	// Before version 11 it reads npm's variables, and npm warns of any that it does
	// not know. So those are set for pnpm alone.
	program := a.policy.Toolchains.Find("pnpm")
	if program == "" {
		return
	}
	quoted := "'" + strings.ReplaceAll(hostpath.Real(filepath.Dir(program)), "'", `'\''`) + "/pnpm'"
	const stateDir = `[ -z "$pnpm_config_state_dir" ] || export npm_config_state_dir="$pnpm_config_state_dir"` + "\n"
	a.write("bin/pnpm", "#!/bin/sh\n"+stateDir+"npm_config_store_dir=$"+c.variable+" exec "+quoted+" \"$@\"\n", 0o700)
	a.set("PATH=" + a.path("bin") + ":" + a.env.Get("PATH"))
}

func (a *adapter) uv(c cache) {
	if !a.canWrite(c) {
		a.move(c)
	}
	if a.env.Get("UV_LINK_MODE") == "" {
		a.set("UV_LINK_MODE=copy") // it would warn that it cannot link across mounts
	}
}

// cargo builds from a home that it cannot write.
func (a *adapter) cargo(c cache) {
	if a.canWrite(c) || a.has(c, "") && !a.canDownload(toolchain.Cargo) {
		return
	}
	a.move(c)
	for _, name := range []string{"config.toml", "config", "bin"} {
		a.link(c, name)
	}
}

func (a *adapter) gradle(c cache) {
	if a.canWrite(c) {
		a.set(c.variable + "=" + c.dir) // Java's idea of the home directory may differ
		return
	}
	a.move(c)
	for _, name := range []string{"init.d", "init.gradle", "init.gradle.kts", "gradle.properties"} {
		if a.hides(filepath.Join(c.dir, name)) {
			a.unlink(c, name)
		} else {
			a.link(c, name)
		}
	}
	a.linkDistributions(c)
	if a.has(c, "caches/modules-2") && a.env.Get("GRADLE_RO_DEP_CACHE") == "" {
		a.set("GRADLE_RO_DEP_CACHE=" + filepath.Join(c.dir, "caches"))
	}
}

// linkDistributions shows what gradlew or mvnw has downloaded, in directories
// where they can make their lock files.
func (a *adapter) linkDistributions(c cache) {
	const levels = 3 // the version, a hash, and its contents
	names := []string{"wrapper/dists"}
	for range levels {
		var below []string
		for _, name := range names {
			dir := filepath.Join(c.dir, name)
			if !a.seen.Contents(dir) {
				continue
			}
			entries, _ := os.ReadDir(dir)
			for _, entry := range entries {
				below = append(below, filepath.Join(name, entry.Name()))
			}
		}
		names = below
	}
	for _, name := range names {
		if suffix := filepath.Ext(name); suffix != ".lck" && suffix != ".part" {
			a.link(c, name)
		}
	}
}

func (a *adapter) mavenHome(c cache) {
	if !a.canWrite(c) {
		a.move(c)
		a.linkDistributions(c)
	}
	// Maven stops at settings that are empty or unreadable, and a proxy that they
	// name is out of reach. Only its home directory says where else to look.
	file := mavenSettingsFile(a.policy.Env)
	text := gitdir.ReadSmall(file)
	if !a.hides(file) && !toolchain.ParseMavenSettings(text, a.policy.Env).HasProxy {
		return
	}
	const home = "maven-home"
	a.write(home+"/.m2/settings.xml", toolchain.PublicMavenSettings(text), 0o600)
	if a.has(c, "toolchains.xml") {
		_ = a.root.Symlink(filepath.Join(c.dir, "toolchains.xml"), home+"/.m2/toolchains.xml") // it may be there already
	}
	a.set(a.env.Extended("MAVEN_OPTS", "-Duser.home="+a.path(home)))
}

func (a *adapter) mavenRepository(c cache) {
	const option = "-Dmaven.repo.local="
	private := option + a.path(c.name())
	var options string
	switch {
	case a.canWrite(c):
		options = option + c.dir
	case !a.has(c, ""):
		options = private
	case a.mavenChainsRepositories() || a.canDownload(toolchain.Maven):
		options = private + " -Dmaven.repo.local.tail=" + c.dir
	default:
		options = option + c.dir
	}
	a.set(a.env.Extended("MAVEN_OPTS", options))
}

// mavenChainsRepositories reports whether Maven can read one local repository
// behind another. That came with version 3.9, as did the variable looked for here.
func (a *adapter) mavenChainsRepositories() bool {
	return strings.Contains(gitdir.ReadSmall(a.policy.Toolchains.Find("mvn")), "MAVEN_ARGS")
}
