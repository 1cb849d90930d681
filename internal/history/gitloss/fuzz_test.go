package gitloss

import (
	"slices"
	"strings"
	"testing"
)

// Whatever a command writes to refs, reflogs and the indexes of packs, the verdict
// stays plain text, and a pack that goes with nothing in its place is a loss.
func FuzzJudge(f *testing.F) {
	packIndex := "\xfftOc\x00\x00\x00\x02" + strings.Repeat("\x00\x00\x00\x01", 256) + strings.Repeat("x", 28+40)
	f.Add("ref: refs/heads/a\n", "ref: refs/heads/b\n", "1 refs/heads/a\n^2\n", "3 refs/heads/a\n1 refs/tags/v\n",
		"1 3 A <a> 1 +0000\tcheckout: moving\n3 4 A <a> 1 +0000\tmerge x: Fast-forward\n", packIndex)
	f.Fuzz(func(t *testing.T, oldHead, newHead, oldRefs, newRefs, log, packIndex string) {
		const index = "objects/pack/p.idx"
		reader := func(files map[string]string) func(string) []byte {
			return func(rel string) []byte { return []byte(files[rel]) }
		}
		both := Presence{Before: true, After: true}
		verdict := Judge(Repository{
			Changed: map[string]Presence{"HEAD": both, "packed-refs": both, "logs/HEAD": both, index: {Before: true}},
			Before:  reader(map[string]string{"HEAD": oldHead, "packed-refs": oldRefs, index: packIndex}),
			After:   reader(map[string]string{"HEAD": newHead, "packed-refs": newRefs, "logs/HEAD": log, "logs/refs/heads/a": log}),
		})
		for _, phrase := range slices.Concat(verdict.Lost, verdict.Gained) {
			if strings.ContainsAny(phrase, "\r\n\x1b[]\u009b\u202e") || len(phrase) > 500 {
				t.Errorf("%q", phrase)
			}
		}
		ids, known := packedIDs([]byte(packIndex))
		if wasEmpty := known && len(ids) == 0; !wasEmpty && !slices.Contains(verdict.Lost, "objects") {
			t.Errorf("the pack's loss went unseen: %+v", verdict)
		}
	})
}
