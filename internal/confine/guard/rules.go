package guard

import (
	"os"
	"path/filepath"
	"slices"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/writes"
	"example.com/loomtools/internal/files/gitconfig"
	"example.com/loomtools/internal/files/gitdir"
)

// GitRules are the repositories' guards, for the supervisor to apply: it explains
// them where mounts enforce them, and stands in for the mounts where there are none.
// They never change once made.
type GitRules struct {
	readOnly, pinned []string
	// configs are those of readOnly that take harmless settings.
	configs []string
}

func (r *GitRules) take(entries []entry) {
	for _, e := range entries {
		if e.kind == plan.Pinned {
			r.pinned = append(r.pinned, e.path)
		} else {
			r.readOnly = append(r.readOnly, e.path)
		}
	}
}

// ReplacesConfig reports whether renaming one path to another would put a new
// configuration in place, as git does with config.lock.
func (r *GitRules) ReplacesConfig(from, to string) bool {
	return slices.Contains(r.configs, to) && filepath.Dir(from) == filepath.Dir(to) && r.Guard(writes.Remove, from) == ""
}

// ProbesConfig reports whether a chmod is the one with which git init finds out
// whether files have an execute bit. Were it refused, git would set core.fileMode
// to false, and overlook changes of mode from then on.
func (r *GitRules) ProbesConfig(path string, mode uint32) bool {
	const ownerExecutes = 0o100
	if !slices.Contains(r.configs, path) {
		return false
	}
	info, err := os.Lstat(path)
	return err == nil && uint32(info.Mode().Perm())^mode == ownerExecutes
}

// Guard returns the guarded path that keeps an operation from a path, or "".
func (r *GitRules) Guard(op writes.Op, path string) string {
	for _, guarded := range r.readOnly {
		if hostpath.Within(path, guarded) {
			return guarded
		}
	}
	if op != writes.Metadata && slices.Contains(r.pinned, path) {
		return path
	}
	return ""
}

// watchedConfig is a configuration that no mount protects, as it was last seen.
type watchedConfig struct {
	stamp stamp
	text  string
}

// watchConfig remembers a configuration, unless it does already.
func (g *Git) watchConfig(path string, now stamp) {
	if g.configs == nil {
		g.configs = make(map[string]watchedConfig)
	}
	// With no command running, a change since the last look was the user's.
	if last, known := g.configs[path]; !known || !g.running && last.stamp != now {
		g.configs[path] = watchedConfig{now, gitdir.ReadSmall(path)}
	}
}

// checkConfigs reports a setting that has got past the supervisor. It is left in
// place, because the user may have made it.
func (g *Git) checkConfigs() {
	for path, last := range g.configs {
		now := lstat(path)
		if now.stamp == last.stamp {
			continue
		}
		text := gitdir.ReadSmall(path)
		g.configs[path] = watchedConfig{now.stamp, text}
		if name, _ := gitconfig.Objection([]byte(last.text), []byte(text)); name != "" {
			g.Note("The git setting " + name + " in " + path + " changed while commands ran, and may make git run code " +
				"outside the sandbox. Unless the user changed it, they must check it before running git.")
		}
	}
}
