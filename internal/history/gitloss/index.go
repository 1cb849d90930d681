package gitloss

import (
	"path"
	"slices"
	"strings"

	"example.com/loomtools/internal/files/gitindex"
)

func parseIndex(rel string, read func(string) []byte) ([]gitindex.Entry, error) {
	return gitindex.Parse(read(rel), func(name string) []byte { return read(path.Join(path.Dir(rel), name)) })
}

// SameIndex reports whether an index stages the same before and after. Even git
// status rewrites the file, to note the times of the work tree's files.
func SameIndex(rel string, before, after func(rel string) []byte) bool {
	was, wasErr := parseIndex(rel, before)
	is, isErr := parseIndex(rel, after)
	return wasErr == nil && isErr == nil && slices.EqualFunc(was, is, gitindex.Entry.SameAs)
}

// index takes a change for git add's if the index now agrees with the work tree.
func (j *judge) index(rel string) {
	if !j.Changed[rel].Before {
		j.gain("staged files")
		return
	}
	was, wasErr := parseIndex(rel, j.Before)
	is, isErr := parseIndex(rel, j.After)
	if wasErr != nil || isErr != nil {
		j.lose("the index")
		return
	}
	// A reset also makes the index agree with the work tree.
	isReset := func(l reflogLine) bool { return strings.HasPrefix(l.message, "reset: ") }
	if log := path.Join(path.Dir(rel), "logs/HEAD"); j.Changed[log].After && slices.ContainsFunc(j.appended(log), isReset) {
		j.lose("the index as it was before a reset or a stash")
		return
	}
	for _, old := range was {
		i, staged := slices.BinarySearchFunc(is, gitindex.Entry{Path: old.Path, Stage: old.Stage}, gitindex.Compare)
		if !staged { // git add ends a conflict with one entry of stage 0
			i, staged = slices.BinarySearchFunc(is, gitindex.Entry{Path: old.Path}, gitindex.Compare)
		}
		if staged && old.SameAs(is[i]) {
			continue
		}
		size, mtime, exists := j.Working(old.Path)
		agrees := !exists
		if staged {
			// git writes a size of 0 for a file that is as new as the index.
			agrees = exists && is[i].MtimeSec == uint32(mtime) && (is[i].Size == uint32(size) || is[i].Size == 0)
		}
		if !agrees {
			j.lose("what was staged")
			return
		}
	}
	j.gain("staged files")
}
