package plan

import (
	"path/filepath"
	"slices"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/policy"
)

// RuntimeDirs returns the directories in which commands see none of the host's
// files, and in which version managers such as fnm put an entry of PATH.
func RuntimeDirs(env hostpath.Env) []string {
	dirs := []string{hostpath.Real("/tmp"), "/run"}
	if dir := env.Get("XDG_RUNTIME_DIR"); filepath.IsAbs(dir) {
		dirs = append(dirs, hostpath.Real(dir))
	}
	return dirs
}

// runtimePrograms returns the entries of PATH that really lie in a runtime
// directory. One that is only a link there is resolved in the commands' PATH.
func runtimePrograms(pol *policy.Policy) (dirs []string) {
	runtime := RuntimeDirs(pol.Env)
	for _, entry := range filepath.SplitList(pol.Env.Get("PATH")) {
		// An entry that is the directory itself would show every socket in it, and
		// one that a command can redirect would show whatever that command chose.
		if !hostpath.WithinAny(entry, runtime) || !pol.Toolchains.Trusts(entry) {
			continue
		}
		dir := hostpath.Real(entry)
		if hostpath.WithinAny(dir, runtime) && !slices.Contains(runtime, dir) && hostpath.Exists(dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}
