package guard

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/writes"
	"example.com/loomtools/internal/files/gitconfig"
	"example.com/loomtools/internal/files/gitdir"
)

// worktreeConfig holds the settings of one work tree. Few repositories have it.
const worktreeConfig = "config.worktree"

// GitRules are the repositories' guards, for the supervisor to apply: it explains
// them where mounts enforce them, and stands in for the mounts where there are none.
// They never change once made.
type GitRules struct {
	// Both map a folded path to the path itself.
	readOnly, pinned map[string]string
	// configs are those of readOnly that take harmless settings.
	configs []string
	// submodules are the repositories of those, whose work trees lie in the roots.
	submodules, roots []string
}

func newGitRules(roots []string) *GitRules {
	return &GitRules{roots: roots, readOnly: make(map[string]string), pinned: make(map[string]string)}
}

// fold spells alike the paths that differ only in case. In a container on macOS or
// Windows, .GIT/config is the same file as .git/config.
func fold(path string) string {
	for i := range len(path) {
		if path[i] >= utf8.RuneSelf { // some letters have two lower cases
			return strings.ToLower(strings.ToUpper(path))
		}
	}
	return strings.ToLower(path)
}

func (r *GitRules) take(entries []entry) {
	for _, e := range entries {
		if e.kind == plan.Pinned {
			r.pinned[fold(e.path)] = e.path
		} else {
			r.readOnly[fold(e.path)] = e.path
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
	folded := fold(path)
	for above := folded; above != ""; above = above[:max(0, strings.LastIndexByte(above, '/'))] {
		if guarded, found := r.readOnly[above]; found {
			return guarded
		}
	}
	if op == writes.Metadata {
		return ""
	}
	return r.pinned[folded]
}

// GuardOfInode returns the guarded file that a write to a hard link would change, or "".
func (r *GitRules) GuardOfInode(op writes.Op, inode uint64) string {
	if op != writes.Write || inode == 0 {
		return ""
	}
	for _, guarded := range r.readOnly {
		if lstat(guarded).inode == inode {
			return guarded
		}
	}
	return ""
}

// Objection is gitconfig.Objection for one of the configurations that take harmless
// settings. Two settings are harmless or not by what lies around the file.
func (r *GitRules) Objection(config string, before, after []byte) (name string, err error) {
	dir := filepath.Dir(config)
	return gitconfig.Objection(before, after, func(name, value string) bool {
		switch name {
		case "core.worktree": // git sets and unsets it as a submodule is checked out, moved and removed
			workTree := filepath.Join(dir, value)
			isOrdinary := !filepath.IsAbs(value) && !strings.Contains(strings.ToLower(workTree)+"/", "/.git/")
			return slices.Contains(r.submodules, dir) && isOrdinary && hostpath.WithinAny(hostpath.Real(workTree), r.roots)
		case "extensions.worktreeconfig": // git sparse-checkout sets it, and git then reads these files
			wasUnset := !bytes.Contains(bytes.ToLower(before), []byte("worktreeconfig"))
			return wasUnset && filepath.Base(config) != worktreeConfig && r.worktreeConfigsAreHarmless(dir)
		}
		return false
	})
}

func (r *GitRules) worktreeConfigsAreHarmless(repository string) bool {
	for _, dir := range append(gitdir.Subdirectories(filepath.Join(repository, "worktrees")), repository) {
		if !r.isHarmless(filepath.Join(dir, worktreeConfig)) {
			return false
		}
	}
	return true
}

// isHarmless reports whether a configuration is absent, or has only harmless settings.
func (r *GitRules) isHarmless(config string) bool {
	const largest = 1 << 20
	info, err := os.Lstat(config)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	if !info.Mode().IsRegular() || info.Size() > largest {
		return false
	}
	text := gitdir.ReadSmall(config)
	name, err := r.Objection(config, nil, []byte(text))
	return int64(len(text)) == info.Size() && name == "" && err == nil
}
