// Package gitdir finds the parts of a workspace's git repository, without
// running git and without trusting what a command may have written.
package gitdir

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"example.com/loomtools/internal/base/hostpath"
)

// Repo is the repository whose work tree is the workspace.
type Repo struct {
	// DotGit is the workspace's .git: a directory, a file or a link.
	DotGit string
	// Dir holds HEAD and Common holds the objects, config and hooks. They differ
	// in a linked worktree, and are empty if .git leads to no repository that
	// points back at the workspace.
	Dir, Common string
}

// Find returns the repository at root, or nil if there is no .git.
func Find(root string) *Repo {
	repo := &Repo{DotGit: filepath.Join(root, ".git")}
	info, err := os.Lstat(repo.DotGit)
	if err != nil {
		return nil
	}
	if info.IsDir() {
		repo.Dir, repo.Common = repo.DotGit, repo.DotGit
		return repo
	}
	dir := hostpath.Real(repo.DotGit)
	if target, ok := strings.CutPrefix(ReadSmall(repo.DotGit), "gitdir:"); ok {
		dir = resolve(root, target)
	}
	switch {
	case !hostpath.Exists(filepath.Join(dir, "HEAD")):
	case !hostpath.Within(dir, root) && isWorktreeOf(dir, repo.DotGit):
		repo.Dir, repo.Common = dir, filepath.Dir(filepath.Dir(dir))
	case hostpath.Within(dir, root),
		resolve(dir, coreSetting(filepath.Join(dir, "config"), "worktree")) == root:
		repo.Dir, repo.Common = dir, dir
	}
	return repo
}

// isWorktreeOf reports whether dir is where a repository keeps the linked worktree
// that has the file dotGit.
func isWorktreeOf(dir, dotGit string) bool {
	if filepath.Base(filepath.Dir(dir)) != "worktrees" {
		return false
	}
	common := filepath.Dir(filepath.Dir(dir))
	pointsBack := resolve(dir, ReadSmall(filepath.Join(dir, "gitdir"))) == dotGit
	pointsUp := resolve(dir, ReadSmall(filepath.Join(dir, "commondir"))) == common
	isRepository := hostpath.Exists(filepath.Join(common, "HEAD")) && hostpath.Exists(filepath.Join(common, "objects"))
	return pointsBack && pointsUp && isRepository
}

func resolve(base, path string) string {
	path = strings.TrimSpace(path)
	if !filepath.IsAbs(path) {
		path = filepath.Join(base, path)
	}
	return hostpath.Real(path)
}

// Guarded lists the paths, present or not, through which git could be made to
// run code later. Those that allowWrite names are left out.
func (r *Repo) Guarded(allowWrite []string) []string {
	if r == nil {
		return nil
	}
	var paths []string
	if r.Dir != r.DotGit && r.Dir != hostpath.Real(r.DotGit) {
		paths = append(paths, r.DotGit)
	}
	if r.Dir != "" {
		for _, name := range []string{"hooks", "config", "config.worktree", "commondir"} {
			paths = append(paths, filepath.Join(r.Common, name))
		}
	}
	if r.Dir != r.Common {
		for _, name := range []string{"config.worktree", "commondir", "gitdir"} {
			paths = append(paths, filepath.Join(r.Dir, name))
		}
	}
	return r.withoutAllowed(paths, allowWrite)
}

// GuardedElsewhere is Guarded for the repository's other work trees, where they
// lie outside the workspace: the user runs git in those too.
func (r *Repo) GuardedElsewhere(allowWrite []string) (paths []string) {
	if r == nil || r.Common == "" {
		return nil
	}
	for _, dir := range Subdirectories(filepath.Join(r.Common, "worktrees")) {
		if dir == r.Dir {
			continue
		}
		dotGit := resolve(dir, ReadSmall(filepath.Join(dir, "gitdir")))
		if hostpath.Within(dotGit, filepath.Dir(r.DotGit)) || !hostpath.Exists(dotGit) {
			continue
		}
		for _, name := range []string{"commondir", "gitdir", "config.worktree"} {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return r.withoutAllowed(paths, allowWrite)
}

// Submodules returns the repositories that git keeps for submodules, at any depth.
// Each stands for itself, without its work tree.
func (r *Repo) Submodules() (found []*Repo) {
	const mostLooks = 4096 // a command can make any number of directories there
	if r == nil || r.Dir == "" {
		return nil
	}
	dirs := Subdirectories(filepath.Join(r.Dir, "modules"))
	for i := 0; i < min(len(dirs), mostLooks); i++ {
		below := dirs[i] // a submodule's name may hold slashes
		if hostpath.Exists(filepath.Join(below, "config")) && hostpath.Exists(filepath.Join(below, "HEAD")) {
			found = append(found, &Repo{DotGit: below, Dir: below, Common: below})
			below = filepath.Join(below, "modules")
		}
		dirs = append(dirs, Subdirectories(below)...)
	}
	return found
}

// Subdirectories returns the paths of the directories in one, and follows no link.
func Subdirectories(parent string) (dirs []string) {
	if info, err := os.Lstat(parent); err != nil || !info.IsDir() {
		return nil
	}
	entries, _ := os.ReadDir(parent) // git could not read the others either
	for _, entry := range entries {
		if entry.IsDir() {
			dirs = append(dirs, filepath.Join(parent, entry.Name()))
		}
	}
	return dirs
}

func (r *Repo) withoutAllowed(paths, allowWrite []string) []string {
	// A bare repository is not called .git, so Allowed cannot tell that it is one.
	whole := r.Common != "" && r.Common != filepath.Dir(r.DotGit) && slices.Contains(allowWrite, r.Common)
	return slices.DeleteFunc(paths, func(path string) bool {
		return whole && hostpath.Within(path, r.Common) || Allowed(path, allowWrite)
	})
}

// Allowed reports whether allowWrite names path, or a directory above it that
// belongs to git. Naming the whole workspace does not count.
func Allowed(path string, allowWrite []string) bool {
	return slices.ContainsFunc(allowWrite, func(allowed string) bool {
		return hostpath.Real(path) == allowed ||
			hostpath.Within(path, allowed) && strings.Contains(allowed+"/", "/.git/")
	})
}

// IsControlPath reports, by its spelling alone, whether a relative path is a
// .git file, or the hooks or configuration of a repository at any depth.
func IsControlPath(rel string) bool {
	_, inside, found := strings.Cut("/"+strings.ToLower(rel)+"/", "/.git/")
	if !found {
		return false
	}
	parts := strings.Split(strings.TrimSuffix(inside, "/"), "/")
	if parts[0] != "modules" && parts[0] != "worktrees" {
		parts = parts[:1]
	}
	return slices.Contains(parts, "hooks") ||
		slices.Contains([]string{"", "config", "config.worktree", "commondir", "gitdir"}, parts[len(parts)-1])
}

// Head describes where HEAD points, so that a move can be noticed.
func (r *Repo) Head() string {
	if r == nil || r.Dir == "" {
		return ""
	}
	head := strings.TrimSpace(ReadSmall(filepath.Join(r.Dir, "HEAD")))
	ref, symbolic := strings.CutPrefix(head, "ref: ")
	if !symbolic || !filepath.IsLocal(ref) {
		return head
	}
	commit := strings.TrimSpace(ReadSmall(filepath.Join(r.Common, ref)))
	if commit == "" {
		commit = packedRef(filepath.Join(r.Common, "packed-refs"), ref)
	}
	return ref + " " + commit
}

// lastPacked spares each command the reading of a large packed-refs.
var lastPacked atomic.Pointer[packedLookup]

type packedLookup struct {
	file        os.FileInfo
	ref, commit string
}

func packedRef(path, ref string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	last := lastPacked.Load()
	sameFile := last != nil && os.SameFile(last.file, info) && last.file.ModTime().Equal(info.ModTime())
	if sameFile && last.ref == ref {
		return last.commit
	}
	lookup := &packedLookup{file: info, ref: ref}
	if before, _, found := strings.Cut(ReadSmall(path), " "+ref+"\n"); found {
		lookup.commit = strings.Clone(before[strings.LastIndexByte(before, '\n')+1:])
	}
	lastPacked.Store(lookup)
	return lookup.commit
}

// ReadSmall returns the first 8 MiB of a regular file, or "". It never blocks.
func ReadSmall(path string) string { return string(readUpTo(path, 8<<20)) }

func readUpTo(path string, limit int64) []byte {
	// This is on every call's path, where os.File would double the system calls.
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer syscall.Close(fd)
	var st syscall.Stat_t
	if syscall.Fstat(fd, &st) != nil || st.Mode&syscall.S_IFMT != syscall.S_IFREG {
		return nil
	}
	data := make([]byte, min(cmp.Or(st.Size, 16<<10), limit)) // files in /proc claim no size
	n, _ := syscall.Read(fd, data)
	return data[:max(n, 0)]
}
