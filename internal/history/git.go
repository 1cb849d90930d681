package history

import (
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/loomtools/internal/files/gitdir"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/history/gitloss"
)

// roots returns the workspace and its further roots.
func (h *History) roots() []*workspace.Workspace {
	return append([]*workspace.Workspace{h.ws}, h.ws.Dirs()...)
}

// addedDirs returns the paths of the further roots.
func (h *History) addedDirs() (dirs []name) {
	for _, dir := range h.ws.Dirs() {
		dirs = append(dirs, name(dir.Root()))
	}
	return dirs
}

// distantRepos returns the git directories of the roots that are linked worktrees
// or submodules, where those lie outside every root.
func (h *History) distantRepos() (repos []name) {
	for _, root := range h.roots() {
		repo := gitdir.Find(root.Root())
		if repo == nil || repo.Common == "" {
			continue
		}
		if _, inside := h.ws.Name(repo.Common); !inside {
			repos = append(repos, name(repo.Common))
		}
	}
	return repos
}

// splitGit returns the git directory that holds a path, and the path within it.
func splitGit(path name, distant []name) (repo name, rel string, found bool) {
	i := slices.IndexFunc(distant, path.Within)
	if i >= 0 {
		repo = distant[i]
	} else if dotGit := topDir(string(path), true, func(base string) bool { return base == ".git" }); dotGit != "" {
		repo = name(dotGit)
	} else {
		return "", "", false
	}
	return repo, strings.TrimPrefix(string(path[len(repo):]), "/"), true
}

// splitModule is splitGit, but takes a submodule's directory for a repository of its own.
func splitModule(path name, distant []name) (repo name, rel string, found bool) {
	repo, rel, found = splitGit(path, distant)
	if !strings.HasPrefix(rel, "modules/") {
		return repo, rel, found
	}
	// A submodule's name may have slashes, so its end shows only in what follows.
	parts := strings.Split(rel, "/")
	start := len(parts) - 1
	for i := 2; i < len(parts); i++ {
		if gitParts[parts[i]] && parts[i-1] != "modules" {
			start = i
			break
		}
	}
	return repo.Child(strings.Join(parts[:start], "/")), strings.Join(parts[start:], "/"), true
}

var gitParts = setOf("objects refs logs hooks info worktrees lfs reftable branches rebase-merge rebase-apply sequencer")

// isControl reports whether what is at a path can make git run code.
func isControl(path name, distant []name) bool {
	_, rel, found := splitGit(path, distant)
	return found && gitdir.IsControlPath(".git/"+rel) || !found && gitdir.IsControlPath(string(path))
}

func isGitObject(path name, distant []name) bool {
	_, rel, _ := splitModule(path, distant)
	return gitloss.IsObject(rel)
}

// isBulk reports whether a change is to one of the many files that nobody edits or
// compares. They are read only if they must be.
func isBulk(c change, distant []name) bool {
	return c.Class == built || c.Class == inGit && isGitObject(c.Path, distant)
}

// gitReader reads the files of a repository as they are, but for those in states.
func (f *finder) gitReader(repo name, states func(name) (state, bool)) func(rel string) []byte {
	return func(rel string) []byte {
		path := repo.Child(rel)
		if s, known := states(path); known {
			data, _ := f.bytes(s) // nil makes the verdict a loss
			return data
		}
		seen, _ := f.path(path).Look()
		if !seen.IsFile() || seen.Size > workspace.MaxFileSize {
			return nil
		}
		data, _ := f.path(path).Read(seen.Size, []byte{})
		return data
	}
}

// sameIndex reports whether path is git's index, and stages the same in two states.
func (f *finder) sameIndex(path name, a, b state, distant []name) bool {
	repo, rel, found := splitModule(path, distant)
	if !found || !gitloss.IsIndex(rel) || !a.IsFile() || !b.IsFile() {
		return false
	}
	in := func(s state) func(string) []byte {
		return f.gitReader(repo, func(other name) (state, bool) { return s, other == path })
	}
	return gitloss.SameIndex(rel, in(a), in(b))
}

// judgeGit says what the changes did to each repository.
func (f *finder) judgeGit(changes []change, distant []name) (all gitloss.Verdict) {
	byRepo := make(map[name]changeSet)
	for _, c := range changes {
		repo, rel, found := splitModule(c.Path, distant)
		if !found || c.Class != inGit {
			continue
		}
		if rel == "" && c.Before.HasContents() {
			all.Lost = append(all.Lost, "the link "+c.Path.String())
		}
		if f.onlyMetadata(c) {
			all.Lost = appendNew(all.Lost, "the old modes of its files")
			continue
		}
		if rel != "" && (c.Before.HasContents() || c.After.HasContents()) {
			if byRepo[repo] == nil {
				byRepo[repo] = changeSet{}
			}
			byRepo[repo][c.Path] = c
		}
	}
	for _, repo := range slices.Sorted(maps.Keys(byRepo)) {
		verdict := gitloss.Judge(f.repository(repo, byRepo[repo], distant))
		where := ""
		if repo != ".git" && !slices.Contains(distant, repo) {
			where = " in " + repo.String()
		}
		for _, lost := range verdict.Lost {
			all.Lost = append(all.Lost, lost+where)
		}
		for _, gained := range verdict.Gained {
			all.Gained = append(all.Gained, gained+where)
		}
	}
	return gitloss.Verdict{Lost: abridged(all.Lost), Gained: abridged(all.Gained)}
}

// onlyMetadata reports whether a file is still the same one, with the same contents.
func (f *finder) onlyMetadata(c change) bool {
	if !c.Before.IsFile() || !c.Before.SameFile(c.After) {
		return false
	}
	same, _ := f.sameContents(c.Before, c.After)
	return same
}

func (f *finder) repository(repo name, changes changeSet, distant []name) gitloss.Repository {
	r := gitloss.Repository{Changed: make(map[string]gitloss.Presence)}
	for path, c := range changes {
		r.Changed[string(path[len(repo)+1:])] = gitloss.Presence{Before: c.Before.HasContents(), After: c.After.HasContents()}
	}
	r.Before = f.gitReader(repo, func(path name) (state, bool) {
		c, changed := changes[path]
		return c.Before, changed
	})
	r.After = f.gitReader(repo, func(path name) (state, bool) {
		c, changed := changes[path]
		return c.After, changed && (!c.After.Exists() || f.has(c.After))
	})
	workTree := f.workTreeOf(repo, distant)
	r.Working = func(rel string) (size, mtime int64, exists bool) {
		seen, err := f.gently(workTree.Child(rel)).Look()
		return seen.Size, seen.Mtime / int64(time.Second), err != nil || seen.Exists()
	}
	return r
}

func (h *History) workTreeOf(repo name, distant []name) name {
	if slices.Contains(distant, repo) {
		for _, root := range h.roots() {
			if found := gitdir.Find(root.Root()); found != nil && found.Common == string(repo) {
				return name(root.Shown("."))
			}
		}
	}
	// A submodule is named after its path unless its author chose otherwise.
	outer, module, _ := splitGit(repo, nil)
	if module == "" {
		return repo.Parent()
	}
	return outer.Parent().Child(strings.ReplaceAll(strings.TrimPrefix(module, "modules/"), "/modules/", "/"))
}
