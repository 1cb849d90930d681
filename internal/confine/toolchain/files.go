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
	return inJavaHome(env, ".m2")
}

// inJavaHome finds a directory of a Java program, which goes by the account's home
// and not by $HOME. The two seldom differ, and then the one that has it is meant.
func inJavaHome(env hostpath.Env, name string) string {
	dir := env.Dir("", name)
	if account := hostpath.AccountHome(); account != "" && !hostpath.Exists(dir) {
		if other := filepath.Join(account, name); hostpath.Exists(other) {
			return other
		}
	}
	return dir
}

// GradleHome returns Gradle's directory for the user, or "".
func GradleHome(env hostpath.Env) string {
	return cmp.Or(env.Get("GRADLE_USER_HOME"), inJavaHome(env, ".gradle"))
}

// SettingsFiles returns the paths of those settings that an environment can move,
// and that may hold a password.
func SettingsFiles(env hostpath.Env) []string {
	return append(PipSettings(env),
		Npmrc(env),
		filepath.Join(MavenHome(env), "settings.xml"),
		filepath.Join(GradleHome(env), "gradle.properties"))
}

// SSHValues returns the arguments of each line of ssh's settings that has a keyword.
func SSHValues(settings, keyword string) (values []string) {
	for line := range strings.Lines(settings) {
		line = strings.TrimSpace(line)
		end := strings.IndexAny(line, " \t=")
		if end < 0 || !strings.EqualFold(line[:end], keyword) {
			continue
		}
		for i, part := range strings.Split(strings.TrimLeft(line[end:], " \t="), `"`) {
			if isQuoted := i%2 == 1; isQuoted {
				values = append(values, part)
			} else {
				values = append(values, strings.Fields(part)...)
			}
		}
	}
	return values
}
