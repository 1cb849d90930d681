package history

import (
	"maps"
	"slices"
	"strings"

	"example.com/loomtools/internal/history/gitloss"
)

// dropAddedObjects leaves the objects that git has gained, unless their whole
// repository goes. Later commits may rely on them, and git clears out the rest.
func (u *undo) dropAddedObjects() {
	for path, t := range u.targets {
		repo, rel, _ := splitModule(path, u.repos)
		objects := gitloss.ObjectsDir(rel)
		if objects == "" || t.want.Exists() || gitloss.IsScratch(rel) {
			continue
		}
		if all := u.targets[repo.Child("objects")]; all == nil || all.want.Exists() {
			delete(u.targets, path)
		}
	}
}

// keepUsedRepositories leaves a repository that a call made, if it has gained refs or
// objects since. Removing only the call's part would ruin it.
func (u *undo) keepUsedRepositories() {
	var used []name
	for path, t := range u.targets {
		repo, rel, _ := splitModule(path, u.repos)
		top, _, _ := strings.Cut(rel, "/")
		if top != "objects" && top != "refs" || !t.expected.IsDir() {
			continue
		}
		if all := u.targets[repo.Child("objects")]; all == nil || all.want.Exists() {
			continue
		}
		children, _ := u.path(path).List() // one that cannot be listed is not removed either
		if slices.ContainsFunc(children, func(child string) bool { return u.targets[path.Child(child)] == nil }) {
			used = appendNew(used, repo)
		}
	}
	u.leaveRepositories(used)
}

func (u *undo) leaveRepositories(repos []name) {
	for _, repo := range repos {
		maps.DeleteFunc(u.targets, func(path name, _ *target) bool { return path.Within(repo) })
		u.leave(leftGit, repo)
	}
}

// keepCheckedOut leaves a branch that a call made, if someone has switched to it since.
func (u *undo) keepCheckedOut() {
	for path, t := range u.targets {
		repo, ref, _ := splitModule(path, u.repos)
		if !strings.HasPrefix(ref, "refs/heads/") || t.want.Exists() || !t.expected.IsFile() {
			continue
		}
		heads := []name{repo.Child("HEAD")}
		worktrees, _ := u.path(repo.Child("worktrees")).List() // there are seldom any
		for _, worktree := range worktrees {
			heads = append(heads, repo.Child("worktrees").Child(worktree).Child("HEAD"))
		}
		for _, head := range heads {
			seen, _ := u.path(head).Look()
			text, _ := u.path(head).Read(min(seen.Size, 4096), nil)
			switched := u.targets[head] == nil && seen.Mtime > t.expected.Mtime
			if switched && strings.TrimSpace(string(text)) == "ref: "+ref {
				delete(u.targets, repo.Child("logs/"+ref))
				u.drop(leftCheckedOut, path)
			}
		}
	}
}
