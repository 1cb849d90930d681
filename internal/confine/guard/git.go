package guard

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/policy"
	"example.com/loomtools/internal/files/gitdir"
)

// Git keeps commands from making git run code outside the sandbox. It is not safe
// for concurrent use.
type Git struct {
	Policy *policy.Policy
	// Note is told of each file that is removed.
	Note func(line string)

	rules  atomic.Pointer[GitRules]
	absent []string // the guarded files that did not exist when the running commands began
}

// Forget is called when no command runs any more: what appears now is the user's.
func (g *Git) Forget() { g.absent = nil }

// Rules returns the latest rules. It can be called at any time.
func (g *Git) Rules() *GitRules { return cmp.Or(g.rules.Load(), &GitRules{}) }

// guard guards the repository's files, and notes which of them are absent.
func (g *Git) guard(list *list, p *plan.Plan) {
	g.RemoveAdded()
	rules := newGitRules(g.Policy.Roots())
	for _, root := range g.Policy.Roots() {
		g.guardRepository(list, p, gitdir.Find(root), rules)
	}
	rules.take(list.entries)
	g.rules.Store(rules)
}

func (g *Git) guardRepository(list *list, p *plan.Plan, repo *gitdir.Repo, rules *GitRules) {
	if repo == nil || !hostpath.WithinAny(repo.DotGit, p.Write) {
		return
	}
	guarded := repo.Guarded(g.Policy.AllowWrite)
	if len(guarded) > 0 {
		list.add(plan.Pinned, repo.DotGit)
	}
	guarded = append(guarded, repo.GuardedElsewhere(g.Policy.AllowWrite)...)
	for _, submodule := range repo.Submodules() {
		rules.submodules = append(rules.submodules, submodule.Dir)
		guarded = append(guarded, submodule.Guarded(g.Policy.AllowWrite)...)
	}
	for _, path := range guarded {
		missing := list.add(plan.ReadOnly, path)
		switch name := filepath.Base(path); {
		case missing == "" && (name == "config" || name == worktreeConfig):
			g.acceptSettings(list, p, path, rules)
		case missing != path || p.Access(path) != plan.Shared:
		case name == worktreeConfig:
			rules.configs = append(rules.configs, path)
			rules.readOnly[fold(path)] = path
		case name == "commondir", name == "hooks":
			rules.readOnly[fold(path)] = path
		}
		if missing != "" && hostpath.WithinAny(missing, p.Write) && !slices.Contains(g.absent, missing) {
			g.absent = append(g.absent, missing)
		}
	}
}

// acceptSettings lets commands make harmless changes to a guarded configuration.
func (g *Git) acceptSettings(list *list, p *plan.Plan, config string, rules *GitRules) {
	if _, listed := list.index[config]; !listed || list.lstat(config).fileType == unix.S_IFLNK {
		config = hostpath.Real(config) // git replaces the file that a link leads to
	}
	if p.Access(config) != plan.Shared {
		return
	}
	rules.configs = append(rules.configs, config)
}

// RemoveAdded undoes what no mount can prevent: the creation of a file.
func (g *Git) RemoveAdded() {
	for _, path := range g.absent {
		dir, name := filepath.Dir(path), filepath.Base(path)
		var st unix.Stat_t
		if err := unix.Lstat(path, &st); err != nil && !errors.Is(err, unix.EACCES) {
			continue
		}
		// Without mounts, a command can put a link to another repository in its place.
		if hostpath.Real(dir) != dir {
			continue
		}
		if name == worktreeConfig && g.Rules().isHarmless(path) {
			continue
		}
		if info, err := os.Lstat(dir); err == nil && info.Mode()&0o700 != 0o700 {
			_ = os.Chmod(dir, info.Mode()|0o700) // a failure shows below
		}
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		g.Note(path + " can make git run code outside the sandbox, so it was " + disable(path) + ".")
	}
}

// disable takes a file out of git's sight, and says how.
func disable(path string) (outcome string) {
	aside := path + ".disabled"
	if hostpath.Exists(aside) {
		aside += "-" + strconv.FormatInt(time.Now().UnixNano(), 36)
	}
	// The user may have made any other meanwhile, so it is kept if it can be.
	isKept := filepath.Base(path) != "commondir"
	if isKept && os.Rename(path, aside) == nil {
		return "renamed to " + filepath.Base(aside)
	}
	if err := os.RemoveAll(path); err != nil {
		return "left, since it cannot be removed (" + err.Error() + "); the user must remove it before running git"
	}
	return "removed"
}
