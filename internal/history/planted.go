package history

import (
	"strings"

	"example.com/loomtools/internal/files/gitconfig"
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
	case file != "config" && file != "config.worktree":
		return strings.HasSuffix(file, ".sample")
	}
	old, _ := u.bytes(base) // without it, all of the new one must be harmless
	settings, err := u.bytes(s)
	return err == nil && gitconfig.Harmless(old, settings)
}
