package history

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/files/gitconfig"
	"example.com/loomtools/internal/history/disk"
)

// Undo writes where commands may not: git's hooks and settings. So it brings back
// there only what was the user's own, or what a call made and is harmless.

// version is some contents, executable or not, at a path.
type version struct {
	path       name
	contents   hash
	executable bool
}

func versionOf(path name, s state) version { return version{path, s.Hash, s.Mode&0o111 != 0} }

// mayBePlanted reports whether a running command may have put a hook or a setting at its
// path. A file keeps its times when the directory that holds it is moved.
func (r *Recording) mayBePlanted(path name, seen disk.Seen) bool {
	changed := seen.Ctime
	if seen.Linked { // a write to another of its names is heard, however the directory got here
		dir, _ := r.look(path.Parent())
		changed = max(changed, dir.Ctime)
	}
	return slices.ContainsFunc(r.recordings, func(running *Recording) bool { return running.movesUnseen || changed > running.began })
}

// dropPlanted leaves the hooks and settings that cannot be trusted.
func (u *undo) dropPlanted() {
	var trusted map[version]bool
	for path, t := range u.targets {
		if !t.want.HasContents() || !isControl(path, u.repos) {
			continue
		}
		if trusted == nil {
			trusted = u.trustedVersions()
		}
		t.want.Linked = false // it must not come back as a name of a file that commands can write
		allowed := !u.ws.IsProtected(string(path)) && !path.IsAbs()
		isTrusted := t.want.IsHashed() && trusted[versionOf(path, t.want)]
		if !allowed && !isTrusted {
			u.drop(lostProtected, path)
		}
	}
	for path, t := range u.targets {
		if path.Base() == ".git" && t.want.IsFile() && u.leadsToPlanted(path, t.want, trusted) {
			u.drop(lostProtected, path)
		}
	}
}

// leadsToPlanted reports whether a .git file would put to use a hook or a setting that
// a call has left in the directory that it names.
func (u *undo) leadsToPlanted(link name, s state, trusted map[version]bool) bool {
	text, _ := u.bytes(s) // it is left anyway if it cannot be read
	dir := u.pointsAt(link.Parent(), strings.TrimPrefix(string(text), "gitdir: "))
	for v, isTrusted := range trusted {
		if isTrusted || dir == "" || !v.path.Within(dir) || !u.ws.IsProtected(string(v.path)) {
			continue
		}
		will := digestAt(u.path(v.path))
		if t := u.targets[v.path]; t != nil {
			will = t.want.Hash
		}
		if will == v.contents {
			return true
		}
	}
	return false
}

// pointsAt returns the name of the path that one of git's files in dir gives on its only
// line. It is "" if that lies outside the roots and their repositories, or behind a symlink.
func (u *undo) pointsAt(dir name, line string) name {
	line = strings.TrimSuffix(line, "\n")
	target := line
	if !filepath.IsAbs(target) {
		target = u.ws.At(string(dir)).Abs + "/" + target
	}
	// git writes ".." only at the start, where no symlink can change its meaning.
	isPlain := !strings.ContainsFunc(line, unicode.IsControl) && filepath.Clean(line) == line
	target = filepath.Clean(target)
	text, inside := u.ws.Name(target)
	if !isPlain || hostpath.Real(target) != target || !inside && !slices.ContainsFunc(u.repos, name(text).Within) {
		return ""
	}
	return name(text)
}

// isOrdinaryLink reports whether one of the files that tie a submodule or a worktree to
// its repository says what git itself would write. It then adds no hook or setting to those
// of a repository in the workspace, which are judged on their own.
func (u *undo) isOrdinaryLink(path name, text string) bool {
	inWorktrees := path.Parent().Parent().Base() == "worktrees"
	switch path.Base() {
	case "commondir":
		return inWorktrees && text == "../..\n"
	case "gitdir":
		return inWorktrees && u.pointsAt(path.Parent(), text).Base() == ".git"
	}
	target, isLink := strings.CutPrefix(text, "gitdir: ")
	_, rel, _ := splitGit(u.pointsAt(path.Parent(), target), u.repos)
	_, inRoot := u.ws.Split(string(path))
	return isLink && inRoot != ".git" && (strings.HasPrefix(rel, "modules/") || strings.HasPrefix(rel, "worktrees/"))
}

var workTreeSetting = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^\tworktree = [^"\\#;\n]*$`) })

// withoutWorkTree makes harmless the setting by which a submodule's repository names its
// work tree, if that lies in the workspace. The lines keep their shape, so that git would
// read the rest as before.
func (u *undo) withoutWorkTree(config name, settings []byte) []byte {
	if _, rel, _ := splitGit(config, u.repos); !strings.HasPrefix(rel, "modules/") {
		return settings
	}
	return workTreeSetting().ReplaceAllFunc(settings, func(line []byte) []byte {
		_, value, _ := strings.Cut(string(line), " = ")
		dir := u.pointsAt(config.Parent(), value)
		if _, _, isGit := splitGit(dir, u.repos); dir == "" || isGit || value != strings.TrimSpace(value) {
			return line
		}
		return []byte("\tfilemode = true")
	})
}

// trustedVersions goes through all that calls did to hooks and settings. The first
// verdict on a version stands.
func (u *undo) trustedVersions() map[version]bool {
	trusted := make(map[version]bool)
	judge := func(v version, verdict func() bool) {
		if _, judged := trusted[v]; !judged {
			trusted[v] = verdict()
		}
	}
	for _, e := range u.log.matching(0, `"control":true`) {
		for _, c := range u.loaded(e).Changes {
			if !isControl(c.Path, e.Repos) {
				continue
			}
			if c.Before.HasContents() {
				judge(versionOf(c.Path, c.Before), func() bool { return !c.Fresh || u.isHarmless(c.Path, state{}, c.Before) })
			}
			if c.After.HasContents() {
				base := c.Before
				if !trusted[versionOf(c.Path, base)] {
					base = state{}
				}
				judge(versionOf(c.Path, c.After), func() bool { return u.isHarmless(c.Path, base, c.After) })
			}
		}
	}
	return trusted
}

// isHarmless reports whether a file lets git run nothing that base did not.
func (u *undo) isHarmless(path name, base, s state) bool {
	switch file := path.Base(); {
	case !s.IsFile():
		return false
	case file == ".git", file == "commondir", file == "gitdir":
		text, err := u.bytes(s)
		return err == nil && u.isOrdinaryLink(path, string(text))
	case file != "config" && file != "config.worktree":
		return strings.HasSuffix(file, ".sample")
	}
	old, _ := u.bytes(base) // without it, all of the new one must be harmless
	settings, err := u.bytes(s)
	return err == nil && gitconfig.Harmless(u.withoutWorkTree(path, old), u.withoutWorkTree(path, settings))
}
