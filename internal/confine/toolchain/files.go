package toolchain

import (
	"cmp"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/files/gitdir"
)

// These functions know where toolchains keep their settings. They run nothing.

// Npmrc returns the path of npm's settings for the user.
func Npmrc(env hostpath.Env) string {
	named := cmp.Or(env.Get("npm_config_userconfig"), env.Get("NPM_CONFIG_USERCONFIG"))
	return cmp.Or(env.Expand(named), env.Dir("", ".npmrc"))
}

func goEnvFile(env hostpath.Env) string {
	config := env.Dir("XDG_CONFIG_HOME", ".config")
	if runtime.GOOS == "darwin" {
		config = env.Dir("", "Library/Application Support")
	}
	return cmp.Or(env.Get("GOENV"), filepath.Join(config, "go", "env"))
}

// GoEnv returns the go command's settings, without its defaults. Those made with
// "go env -w" yield to the environment.
func GoEnv(env hostpath.Env) hostpath.Env {
	saved := strings.Split(gitdir.ReadSmall(goEnvFile(env)), "\n")
	isEmpty := func(pair string) bool { return strings.HasSuffix(pair, "=") }
	return append(saved, slices.DeleteFunc(slices.Clone(env), isEmpty)...)
}

// PipSettings returns the paths at which pip looks for the user's settings.
func PipSettings(env hostpath.Env) []string {
	files := []string{
		env.Dir("", ".pip/pip.conf"),
		filepath.Join(env.Dir("XDG_CONFIG_HOME", ".config"), "pip/pip.conf"),
		env.Dir("", "Library/Application Support/pip/pip.conf"),
		env.Get("PIP_CONFIG_FILE"),
	}
	return slices.DeleteFunc(files, func(file string) bool { return !filepath.IsAbs(file) })
}

// MavenOption returns the value of a -D option that the environment gives Maven.
func MavenOption(env hostpath.Env, name string) (value string) {
	for option := range strings.FieldsSeq(env.Get("JAVA_TOOL_OPTIONS") + " " + env.Get("MAVEN_OPTS")) {
		if given, ok := strings.CutPrefix(option, "-D"+name+"="); ok {
			value = given
		}
	}
	return value
}

// MavenHome returns the user's .m2 directory, or "".
func MavenHome(env hostpath.Env) string {
	if home := MavenOption(env, "user.home"); filepath.IsAbs(home) {
		return filepath.Join(home, ".m2")
	}
	return env.Dir("", ".m2")
}
