package ignore

import (
	"strings"
	"testing"
)

// The walker's tests hold these rules to git itself.

func TestManyStarsTakeNoExponentialTime(t *testing.T) {
	rules := (*Rules)(nil).Add(".", strings.Repeat("*a", 60)+"[b]\n"+strings.Repeat("**/a/", 40)+"[b]\n")
	if rules.Ignores(strings.Repeat("a", 250), false) || rules.Ignores(strings.Repeat("a/", 200)+"a", false) || !rules.Ignores(strings.Repeat("a", 250)+"b", false) {
		t.Error("a wrong verdict")
	}
}

// The shortcuts by prefix, suffix, last byte and gram may not change a verdict.
func FuzzIgnores(f *testing.F) {
	f.Add("*.[oa]\n!keep.o\n/a/**/b\\ \n[[:digit:]-]?/\n", "a/c/b ")
	f.Add("**/name\n", "name")
	f.Add("*.json\n!/data/**/keep?[0-9]x.json\n", "data/keep_1x.json")
	f.Add("[abcde]\\long*tail\n", "along-tail")
	f.Fuzz(func(t *testing.T, file, path string) {
		name := path[strings.LastIndexByte(path, '/')+1:]
		if name == "" || name == ".git" || len(file) > 500 {
			return
		}
		want := false
		for line := range strings.Lines(strings.TrimPrefix(file, "\ufeff")) {
			r, ok := parse(line)
			if ok && (r.anchored && Wildmatch(r.pattern, path) || !r.anchored && Wildmatch(r.pattern, name)) {
				want = !r.negated
			}
		}
		rules := In(Repository{}).Add(".", file)
		for _, useGrams := range []bool{false, true} {
			rules.index = newIndex(rules.rules, useGrams)
			if got := rules.Ignores(path, true); got != want {
				t.Fatalf("%q for %q, with grams %v: %v", file, path, useGrams, got)
			}
		}
	})
}
