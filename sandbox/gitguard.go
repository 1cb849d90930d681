package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/files/gitdir"
)

// guardRepository guards what would make git run code outside the sandbox, and
// notes which of those paths are absent.
func (s *Sandbox) guardRepository(list *guardList, plan *setup) {
	s.removeAddedGitFiles()
	repo := gitdir.Find(s.config.Root)
	if repo == nil || !hostpath.WithinAny(repo.DotGit, plan.Write) {
		return
	}
	guarded := repo.Guarded(s.config.AllowWrite)
	if len(guarded) > 0 {
		list.add(pinned, repo.DotGit)
	}
	for _, path := range append(guarded, repo.GuardedElsewhere(s.config.AllowWrite)...) {
		missing := list.add(readOnly, path)
		if missing != "" && hostpath.WithinAny(missing, plan.Write) && !slices.Contains(s.absent, missing) {
			s.absent = append(s.absent, missing)
		}
	}
}

// removeAddedGitFiles undoes what no mount can prevent: the creation of a file.
func (s *Sandbox) removeAddedGitFiles() {
	for _, path := range s.absent {
		dir, name := filepath.Dir(path), filepath.Base(path)
		var st unix.Stat_t
		if err := unix.Lstat(path, &st); err != nil && !errors.Is(err, unix.EACCES) {
			continue
		}
		// Without mounts, a command can put a link to another repository in its place.
		if hostpath.Real(dir) != dir || name == "config.worktree" && !usesWorktreeConfig(s.config.Root) {
			continue
		}
		if info, err := os.Lstat(dir); err == nil && info.Mode()&0o700 != 0o700 {
			_ = os.Chmod(dir, info.Mode()|0o700) // a failure shows below
		}
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		outcome, aside := "removed", path+".disabled"
		if hostpath.Exists(aside) {
			aside += "-" + strconv.FormatInt(time.Now().UnixNano(), 36)
		}
		// The user may have made any other meanwhile, so it is kept if it can be.
		if name != "commondir" && os.Rename(path, aside) == nil {
			outcome = "renamed to " + filepath.Base(aside)
		} else if err := os.RemoveAll(path); err != nil {
			outcome = "left, since it cannot be removed (" + err.Error() + "); the user must remove it before running git"
		}
		s.notes.add(path + " can make git run code outside the sandbox, so it was " + outcome + ".")
	}
}

func usesWorktreeConfig(root string) bool {
	repo := gitdir.Find(root)
	return repo != nil && strings.Contains(strings.ToLower(gitdir.ReadSmall(filepath.Join(repo.Common, "config"))), "worktreeconfig")
}
