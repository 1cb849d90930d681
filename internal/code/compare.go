package code

import (
	"maps"
	"regexp"
	"slices"
	"sync"
)

// positionInMessage finds the places that some messages name, which move with an edit too.
var positionInMessage = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(:|line |column )\d+`) })

// subtract returns the diagnostics of a file that it did not have before. Two are the same
// if they say the same of the same line of source, wherever that is now. Those that are left
// are the same if they merely say the same, since their line may have been edited.
func subtract(now, before []Diagnostic) []Diagnostic {
	if len(before) == 0 {
		return now
	}
	type key struct{ severity, message, source string }
	bySaying := func(d Diagnostic) key {
		return key{severity: d.Severity, message: positionInMessage().ReplaceAllString(d.Message, "$1")}
	}
	byLine := func(d Diagnostic) key {
		k := bySaying(d)
		k.source = d.source
		return k
	}
	for _, keyOf := range []func(Diagnostic) key{byLine, bySaying} {
		now, before = without(now, before, keyOf), without(before, now, keyOf)
	}
	return now
}

// without takes from items one that has the same key for each of others.
func without[T any, K comparable](items, others []T, keyOf func(T) K) (left []T) {
	counts := make(map[K]int)
	for _, other := range others {
		counts[keyOf(other)]++
	}
	for _, item := range items {
		key := keyOf(item)
		counts[key]--
		if counts[key] < 0 {
			left = append(left, item)
		}
	}
	return left
}

// knowledge is what a server last said, which spares the next check a rewind. The nil
// *knowledge covers nothing.
type knowledge struct {
	found findings
	asked map[string]bool
	// allErrors means that found has the errors of the files that were not asked about too.
	allErrors, wholeProject bool
	// changed holds the files that have changed since, as they were if they were open.
	changed map[string]*document
}

// renewKnowledge drops what is no longer true.
func (s *session) renewKnowledge() {
	if s.known == nil || len(s.known.changed) > 0 {
		s.known = &knowledge{
			found:        make(findings),
			asked:        make(map[string]bool),
			changed:      make(map[string]*document),
			wholeProject: s.style == wholeProject,
		}
	}
}

func (k *knowledge) learn(asked []string, found findings) {
	if k.wholeProject { // each answer is all that it knows
		clear(k.found)
		clear(k.asked)
		k.allErrors = true
	}
	maps.Copy(k.found, found)
	for _, rel := range asked {
		_, k.asked[rel] = found[rel]
	}
}

func (k *knowledge) noteChange(rel string, open *document) {
	if k == nil {
		return
	}
	if _, noted := k.changed[rel]; !noted && len(k.changed) <= maxOpen {
		k.changed[rel] = open
	}
}

// before returns the knowledge if it is about the very state that some writes started from.
func (k *knowledge) before(written base) *knowledge {
	if k == nil || len(k.changed) != len(written) || len(k.changed) > maxOpen {
		return nil
	}
	for rel, was := range written {
		if then := k.changed[rel]; then == nil || !was.existed || then.text.Content != was.text {
			return nil
		}
	}
	return k
}

// covers reports whether any of a file's present diagnostics would be known, had it been there before.
func (k *knowledge) covers(rel string, now []Diagnostic) bool {
	return k != nil && (k.asked[rel] || k.allErrors && !slices.ContainsFunc(now, Diagnostic.isWarning))
}
