// Package toolchain asks the user's own toolchains how they are set up.
//
// They run outside the sandbox, and their answers decide what it opens. So nothing
// that a command could have written takes part: no program, no settings file and
// no current directory.
package toolchain

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/files/gitdir"
)

// Asker runs toolchains and reads their settings. It is safe for concurrent use.
type Asker struct {
	untrusted []string
	// env is the user's environment, less all that leads to an untrusted place.
	env func() hostpath.Env

	findSources sync.Once
	sources     []string

	mu      sync.Mutex
	answers map[string]func() string
}

// New returns an asker for a user's environment. untrusted lists the real paths
// that commands can write. Nothing is run or read until it is asked for.
func New(env hostpath.Env, untrusted []string) *Asker {
	a := &Asker{untrusted: untrusted, answers: make(map[string]func() string)}
	a.env = sync.OnceValue(func() hostpath.Env { return a.trustedEnv(env) })
	return a
}

// Trusts reports whether no command can have chosen what an absolute path leads
// to: neither the file nor any link on the way to it lies in an untrusted place.
func (a *Asker) Trusts(path string) bool {
	const mostLinks = 40
	if !filepath.IsAbs(path) {
		return false
	}
	at := "/"
	rest := strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(at, rest[0])
		rest = rest[1:]
		if hostpath.WithinAny(next, a.untrusted) || links > mostLinks {
			return false
		}
		target, err := os.Readlink(next)
		if err != nil {
			at = next
			continue
		}
		links++
		rest = append(strings.Split(target, "/"), rest...)
		if filepath.IsAbs(target) {
			at = "/"
		}
	}
	return true
}

// nowhere is a path at which no file can ever be.
const nowhere = "/dev/null/none"

func (a *Asker) trustedEnv(user hostpath.Env) hostpath.Env {
	var env hostpath.Env
	for _, pair := range user {
		name, value, _ := strings.Cut(pair, "=")
		switch {
		case name == "PATH":
			dirs := slices.DeleteFunc(filepath.SplitList(value), func(dir string) bool { return !a.Trusts(dir) })
			env = append(env, "PATH="+strings.Join(dirs, ":"))
		case !a.mentionsUntrusted(value) && !isFromAnEnclosingNpm(user, name):
			env = append(env, pair)
		}
	}
	if env.Home() == "" {
		env = env.With("HOME=" + nowhere) // or the account's home would be used
	}
	if !a.Trusts(Npmrc(env)) {
		env = env.With("NPM_CONFIG_USERCONFIG="+nowhere, "npm_config_userconfig="+nowhere)
	}
	if !a.Trusts(goEnvFile(env)) {
		env = env.With("GOENV=off")
	}
	if slices.ContainsFunc(PipSettings(env), func(file string) bool { return !a.Trusts(file) }) {
		env = env.With("PIP_CONFIG_FILE=" + os.DevNull)
	}
	// A question must download nothing, and leave no log.
	return env.With("GOTOOLCHAIN=local", "GOWORK=off", "GOFLAGS=", "NODE_OPTIONS=",
		"npm_config_update_notifier=false", "npm_config_cache="+nowhere)
}

// mentionsUntrusted reports whether a value, which may be a list or hold options,
// names an untrusted path.
func (a *Asker) mentionsUntrusted(value string) bool {
	separates := func(r rune) bool { return strings.ContainsRune(":= \"'", r) }
	parts := append(strings.FieldsFunc(value, separates), filepath.SplitList(value)...)
	return slices.ContainsFunc(parts, func(part string) bool {
		isRestOfURL := strings.HasPrefix(part, "//")
		return filepath.IsAbs(part) && !isRestOfURL && !a.Trusts(part)
	})
}

// isFromAnEnclosingNpm reports whether a variable may come from a project's .npmrc:
// npm and pnpm export their settings, in lower case, to the programs that they run.
func isFromAnEnclosingNpm(env hostpath.Env, name string) bool {
	return env.Get("npm_execpath") != "" && strings.HasPrefix(name, "npm_config_")
}

// Find returns the path of a program on the user's PATH, or "".
func (a *Asker) Find(program string) string {
	for _, dir := range filepath.SplitList(a.env().Get("PATH")) {
		path, err := exec.LookPath(filepath.Join(dir, program))
		if err == nil && a.Trusts(path) {
			return path
		}
	}
	return ""
}

// Output returns what a program prints, or "" if it is missing, fails or takes
// too long. Each question is asked once.
func (a *Asker) Output(program string, args ...string) string {
	question := strings.Join(append([]string{program}, args...), "\x00")
	a.mu.Lock()
	answer, asked := a.answers[question]
	if !asked {
		answer = sync.OnceValue(func() string { return a.run(program, args) })
		a.answers[question] = answer
	}
	a.mu.Unlock()
	return answer()
}

func (a *Asker) run(program string, args []string) string {
	const patience = 20 * time.Second
	path := a.Find(program)
	if path == "" {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir = "/" // toolchains look for settings in every directory above
	cmd.Env = a.env()
	cmd.WaitDelay = time.Second
	output, err := cmd.Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(output))
}

// read returns a settings file, or "" if it is missing or untrusted.
func (a *Asker) read(path string) string {
	if !a.Trusts(path) {
		return ""
	}
	return gitdir.ReadSmall(path)
}

// NodeMajor returns the major version of the user's node, or "". It is needed for the
// first command, so node is run only if its headers do not lie beside it.
func (a *Asker) NodeMajor() string {
	node := a.Find("node")
	if node == "" {
		return ""
	}
	header := a.read(filepath.Join(hostpath.Real(node), "../../include/node/node_version.h"))
	if _, rest, found := strings.Cut(header, "#define NODE_MAJOR_VERSION "); found {
		major, _, _ := strings.Cut(rest, "\n")
		return major
	}
	major, _, _ := strings.Cut(strings.TrimPrefix(a.Output("node", "--version"), "v"), ".")
	return major
}
