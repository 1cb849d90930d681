// Package gitloss tells, from the files that a command changed in a repository,
// whether git only gained something or also lost something. It never runs git,
// which would obey settings that the command may have written. In doubt, it says
// that something was lost.
package gitloss

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// Repository is a git directory around one command. Paths are relative to it.
type Repository struct {
	// Changed says for each file that changed whether it existed before and after.
	Changed map[string]Presence
	// Before and After read any file, changed or not. They give nil if they cannot.
	Before, After func(rel string) []byte
	// Working returns the size and the time in seconds of a file of the work tree.
	Working func(rel string) (size, mtime int64, exists bool)
}

// Presence says when a file existed.
type Presence struct{ Before, After bool }

// Verdict describes the changes in short phrases, such as "branch side".
type Verdict struct {
	Lost, Gained []string
}

type judge struct {
	Repository
	Verdict
}

func (j *judge) lose(what string) {
	if !slices.Contains(j.Lost, what) {
		j.Lost = append(j.Lost, what)
	}
}

func (j *judge) gain(what string) {
	if !slices.Contains(j.Gained, what) {
		j.Gained = append(j.Gained, what)
	}
}

// Judge describes what a command did to a repository.
func Judge(r Repository) Verdict {
	switch head, changed := r.Changed["HEAD"]; {
	case changed && !head.After:
		return Verdict{Lost: []string{"the whole repository"}}
	case changed && !head.Before:
		return Verdict{Gained: []string{"a new repository"}}
	}
	j := &judge{Repository: r}
	j.refs()
	j.objects()
	for _, rel := range slices.Sorted(maps.Keys(r.Changed)) {
		j.file(rel, r.Changed[rel])
	}
	return j.Verdict
}

// file judges what refs and objects do not.
func (j *judge) file(rel string, p Presence) {
	own := ownPart(rel)
	switch {
	case IsScratch(rel), IsObject(rel), isRef(rel), rel == "packed-refs":
	case own == "index":
		j.index(rel)
	case own == "HEAD" && p.Before && p.After:
		j.head(rel)
	case IsLog(rel):
		j.log(rel)
	case !p.Before:
		j.gain("files in .git")
	case own == "config" && p.After && keepsEveryLine(j.Before(rel), j.After(rel)):
		j.gain("settings")
	case own == "config":
		j.lose("settings")
	case own != rel:
		j.lose("the state of a worktree")
	case strings.HasPrefix(rel, "reftable/"):
		j.lose("perhaps refs (a reftable cannot be compared)")
	default:
		top, _, _ := strings.Cut(rel, "/")
		j.lose("the old .git/" + top)
	}
}

// ownPart drops the directory of a linked worktree from a path.
func ownPart(rel string) string {
	rest, linked := strings.CutPrefix(rel, "worktrees/")
	if _, own, found := strings.Cut(rest, "/"); linked && found {
		return own
	}
	return rel
}

// IsScratch reports whether git keeps nothing of value in a file.
func IsScratch(rel string) bool {
	own, base := ownPart(rel), path.Base(rel)
	switch own {
	case "ORIG_HEAD", "FETCH_HEAD", "COMMIT_EDITMSG", "TAG_EDITMSG", "AUTO_MERGE", "gc.log", "gc.pid", "info/refs":
		return true
	}
	return strings.HasSuffix(base, ".lock") || strings.HasPrefix(own, "sharedindex.") ||
		IsObject(rel) && (strings.HasPrefix(base, "tmp_") || strings.HasPrefix(base, ".tmp-"))
}

// IsObject reports whether a path lies among the objects, which never change.
func IsObject(rel string) bool { return ObjectsDir(rel) != "" }

// ObjectsDir returns the directory of objects that holds a path, or "".
func ObjectsDir(rel string) string {
	for _, dir := range []string{"objects", "lfs/objects"} {
		if rel == dir || strings.HasPrefix(rel, dir+"/") {
			return dir
		}
	}
	return ""
}

// IsLog reports whether a path is a reflog.
func IsLog(rel string) bool { return strings.HasPrefix(ownPart(rel), "logs/") }

// IsIndex reports whether a path is an index.
func IsIndex(rel string) bool { return ownPart(rel) == "index" }

// StashList is the reflog that holds the stashes.
const StashList = "logs/refs/stash"

func keepsEveryLine(before, after []byte) bool {
	kept := make(map[string]bool)
	for line := range strings.Lines(string(after)) {
		kept[line] = true
	}
	for line := range strings.Lines(string(before)) {
		if !kept[line] {
			return false
		}
	}
	return before != nil
}
