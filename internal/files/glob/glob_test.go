package glob

import (
	"path"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"pgregory.net/rapid"

	_ "example.com/loomtools/internal/testkit/seed"
)

// finds reports whether a walk would come to the path, and match it.
func finds(p *Pattern, rel string, isDir bool) bool {
	for dir := path.Dir(rel); dir != "."; dir = path.Dir(dir) {
		if !p.MayMatchBelow(dir) {
			return false
		}
	}
	return p.Match(rel, isDir)
}

func TestGlobsAsPeopleWriteThem(t *testing.T) {
	for text, files := range map[string]struct{ found, missed string }{
		"app/[id]/*.tsx":          {"app/[id]/a.tsx app/i/a.tsx", "app/id/a.tsx"},
		"app/[[...slug]]/*.[jt]s": {"app/[[...slug]]/a.js", "app/[...slug]/a.js"},
		"[a]/[b]/[c].{js,ts}":     {"[a]/[b]/[c].ts a/[b]/c.js", "[a]/[b].ts"},
		"a[[:digit:]]":            {"a1 d/a2", "ab a"},
		"[![:upper:][:digit:]_]*": {"a", "A 1 _"},
		"!*.md":                   {"a.go d/b", "a.md d/b.md"},
		"!vendor":                 {"a vendors/a", "vendor/a d/vendor/b"},
		"!src/gen/**":             {"src/a gen/a", "src/gen/a src/gen/b/c"},
		`\!a`:                     {"!a", "b"},
		"foo/**":                  {"foo/a foo/a/b", "foo d/foo/a"},
		"**/foo/**":               {"d/foo/a", "d/foo"},
		"{a,b/{c,d}}/*":           {"a/x b/d/x", "b/x"},
	} {
		p, err := Compile(text)
		if err != nil {
			t.Fatal(err)
		}
		for want, names := range map[bool]string{true: files.found, false: files.missed} {
			for name := range strings.FieldsSeq(names) {
				if finds(p, name, false) != want {
					t.Errorf("%s finds %s: %v", text, name, !want)
				}
			}
		}
	}
	if _, err := Compile("[[:digits:]]"); err == nil {
		t.Error("an unknown class was accepted")
	}
}

func TestHidingNeverExcludes(t *testing.T) {
	set, err := CompileSet([]string{"!a", "secret/**"})
	if err != nil || !set.Match("!a") || set.Match("b") || !set.Match("secret") {
		t.Errorf("wrong verdicts, or %v", err)
	}
}

func TestTheShortcutsChangeNoVerdict(t *testing.T) {
	part := rapid.SampledFrom([]string{"a", "b", "ab", "*", "**", "*b", "a*", "?", "[ab]", "[!a]b", `\a`, "*a*"})
	name := rapid.SampledFrom([]string{"a", "b", "ab", "bb", "aba"})
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			text := strings.Join(rapid.SliceOfN(part, 2, 4).Draw(t, "glob"), "/")
			rel := strings.Join(rapid.SliceOfN(name, 1, 4).Draw(t, "path"), "/")
			p, err := Compile(text)
			if err != nil {
				t.Fatal(err)
			}
			// doublestar lets a class match a slash, which no one means.
			want := doublestar.MatchUnvalidated(strings.ReplaceAll(text, "[!a]", "[!a/]"), rel)
			if got := finds(p, rel, true); got != want && (want || !strings.Contains(text, "[!a]")) {
				t.Fatalf("%s finds %s: %v", text, rel, got)
			}
		}
	})
}
