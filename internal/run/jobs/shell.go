package jobs

import (
	"os/exec"
	"path/filepath"
	"strings"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/words"
)

// FindShell returns the shell to use: the one named, or bash, or sh.
func FindShell(named string, env hostpath.Env) (string, error) {
	names := []string{"bash", "sh"}
	if named != "" {
		names = []string{env.Expand(named)}
	}
	for _, name := range names {
		candidates := []string{name}
		if !strings.Contains(name, "/") {
			candidates = nil
			for _, dir := range append(filepath.SplitList(env.Get("PATH")), "/usr/bin", "/bin") {
				if filepath.IsAbs(dir) {
					candidates = append(candidates, filepath.Join(dir, name))
				}
			}
		}
		for _, candidate := range candidates {
			if path, err := exec.LookPath(candidate); err == nil {
				return filepath.Abs(path)
			}
		}
	}
	return "", fault.New(fault.Unavailable, "No shell was found: tried %s", strings.Join(names, " and ")).
		WithHint("Name one with --shell PATH.")
}

// ShellArgs returns the arguments that make a shell run a script.
func ShellArgs(shell, script string) ([]string, error) {
	// Linux takes 128 KiB an argument, and commonly 2 MiB in all.
	const piece, most = 120 << 10, 1 << 20
	if len(script) <= piece {
		return []string{shell, "-c", script}, nil
	}
	if len(script) > most {
		return nil, fault.New(fault.TooLarge, "The command is longer than %s", words.Size(most)).
			WithHint("Put it in a file with write_file, and run that.")
	}
	args := []string{shell, "-c", `IFS=; set -- "$*"; unset IFS; eval "shift; $1"`, shell}
	for ; script != ""; script = script[min(piece, len(script)):] {
		args = append(args, script[:min(piece, len(script))])
	}
	return args, nil
}
