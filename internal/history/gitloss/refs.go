package gitloss

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"example.com/loomtools/internal/base/words"
)

func isRef(rel string) bool { return strings.HasPrefix(rel, "refs/") }

// refTable is the refs at one moment. A loose ref overrides a packed one.
type refTable struct {
	read   func(rel string) []byte
	packed map[string]string
}

func (t *refTable) packedRefs() map[string]string {
	if t.packed == nil {
		t.packed = make(map[string]string)
		for line := range strings.Lines(string(t.read("packed-refs"))) {
			if id, ref, _ := strings.Cut(strings.TrimSpace(line), " "); isRef(ref) {
				t.packed[ref] = id
			}
		}
	}
	return t.packed
}

func (t *refTable) value(ref string) string {
	if loose := bytes.TrimSpace(t.read(ref)); len(loose) > 0 {
		return string(loose)
	}
	return t.packedRefs()[ref]
}

// commit follows a HEAD that names a branch.
func (t *refTable) commit(head string) string {
	if ref, symbolic := strings.CutPrefix(head, "ref: "); symbolic && isRef(ref) && path.Clean(ref) == ref {
		return t.value(ref)
	}
	return head
}

func (j *judge) refs() {
	before, after := &refTable{read: j.Before}, &refTable{read: j.After}
	touched := make(map[string]bool)
	for rel := range j.Changed {
		if isRef(rel) && !IsScratch(rel) {
			touched[rel] = true
		}
	}
	if _, repacked := j.Changed["packed-refs"]; repacked {
		for ref, id := range before.packedRefs() {
			if after.packedRefs()[ref] != id {
				touched[ref] = true
			}
		}
		for ref, id := range after.packedRefs() {
			if before.packedRefs()[ref] != id {
				touched[ref] = true
			}
		}
	}
	for _, ref := range slices.Sorted(maps.Keys(touched)) {
		j.ref(ref, before.value(ref), after.value(ref))
	}
}

func (j *judge) ref(ref, was, is string) {
	switch {
	case was == is:
	case ref == "refs/stash" && is == "":
		j.lose("a stash")
	case ref == "refs/stash": // its log tells
	case was == "":
		j.gain("the new " + describe(ref))
	case is == "":
		j.lose(describe(ref) + " (" + short(was) + ")")
	case strings.HasPrefix(ref, "refs/remotes/"), j.onlyAdvanced("logs/" + ref):
		j.gain("commits on " + describe(ref))
	default:
		j.lose("the old tip of " + describe(ref) + " (" + short(was) + ")")
	}
}

func (j *judge) head(rel string) {
	was, is := string(bytes.TrimSpace(j.Before(rel))), string(bytes.TrimSpace(j.After(rel)))
	wasAt := (&refTable{read: j.Before}).commit(was)
	ref, wasOnBranch := strings.CutPrefix(was, "ref: ")
	log := path.Join(path.Dir(rel), "logs/HEAD")
	switch {
	case was != "" && wasAt == (&refTable{read: j.After}).commit(is), j.onlyBranchedOff(log, wasAt):
		j.gain("a switch to " + describe(strings.TrimPrefix(is, "ref: ")))
	case wasOnBranch:
		j.lose("HEAD's place on " + describe(ref))
	case j.onlyAdvanced(log):
		j.gain("commits on a detached HEAD")
	default:
		j.lose("the detached HEAD " + short(was))
	}
}

// reflogLine is one move of a ref.
type reflogLine struct{ from, to, message string }

// appended returns the lines that a reflog has gained, if it has lost none.
func (j *judge) appended(log string) (lines []reflogLine) {
	added, intact := bytes.CutPrefix(j.After(log), j.Before(log))
	if !intact {
		return nil
	}
	for line := range strings.Lines(string(added)) {
		ids, message, _ := strings.Cut(strings.TrimSpace(line), "\t")
		from, rest, _ := strings.Cut(ids, " ")
		to, _, _ := strings.Cut(rest, " ")
		lines = append(lines, reflogLine{from, to, message})
	}
	return lines
}

// advances reports whether the move keeps all the commits that the ref had. The
// message says so, which spares reading the commits themselves.
func (l reflogLine) advances() bool {
	action, detail, _ := strings.Cut(l.message, ": ")
	verb, _, _ := strings.Cut(action, " ")
	switch action {
	case "commit", "commit (initial)", "commit (merge)", "commit (cherry-pick)", "cherry-pick", "revert", "am":
		return true
	}
	merges := verb == "merge" || verb == "pull" || verb == "fetch"
	forward := strings.HasPrefix(strings.ToLower(detail), "fast-forward") || strings.HasPrefix(detail, "Merge made by")
	return l.from == l.to || merges && forward
}

func (j *judge) onlyAdvanced(log string) bool {
	lines := j.appended(log)
	return len(lines) > 0 && !slices.ContainsFunc(lines, func(l reflogLine) bool { return !l.advances() })
}

// onlyBranchedOff recognises a switch to a new branch, and commits on it.
func (j *judge) onlyBranchedOff(log, wasAt string) bool {
	lines := j.appended(log)
	switched := slices.ContainsFunc(lines, func(l reflogLine) bool { return strings.HasPrefix(l.message, "checkout: ") })
	return switched && lines[0].from == wasAt && j.onlyAdvanced(log)
}

func (j *judge) log(rel string) {
	before, after := j.Before(rel), j.After(rel)
	p := j.Changed[rel]
	intact := !p.Before || before != nil && bytes.HasPrefix(after, before)
	_, refChanged := j.Changed[strings.TrimPrefix(rel, "logs/")]
	switch {
	case rel == StashList && intact:
		j.gain("a stash")
	case rel == StashList:
		j.lose("a stash")
	case !intact && (p.After || !refChanged && len(j.Lost) == 0): // a deleted branch's log goes without saying
		j.lose("reflog entries")
	}
}

func describe(ref string) string {
	for prefix, kind := range map[string]string{"refs/heads/": "branch ", "refs/tags/": "tag ", "refs/remotes/": "remote branch "} {
		if name, found := strings.CutPrefix(ref, prefix); found {
			return kind + printable(name)
		}
	}
	return printable(ref)
}

func short(id string) string { return printable(words.Head(id, 8)) }

// printable keeps what a command wrote from passing for a line of ours.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r == ' ' || !unicode.IsPrint(r) || r == '[' || r == ']' {
			return '?'
		}
		return r
	}, words.Shorten(strings.ToValidUTF8(text, "?"), 80))
}
