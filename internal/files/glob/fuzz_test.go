package glob

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"
)

// The short cuts that a walk takes never lose a match.
func FuzzCompile(f *testing.F) {
	f.Add("src/**/*.{go,t{s,sx}}", "src/a/b.tsx")
	f.Add("./app/[id]/[[:digit:]_]?\\*", "app/[id]/1é*")
	f.Add("**/a/", "b/a")
	f.Fuzz(func(t *testing.T, text, rel string) {
		pattern, err := Compile(text)
		if err != nil || pattern.excludes || !fs.ValidPath(rel) || rel == "." || !pattern.Match(rel, false) {
			return
		}
		for dir := path.Dir(rel); dir != "."; dir = path.Dir(dir) {
			if !pattern.MayMatchBelow(dir) {
				t.Errorf("%q matches %q, but nothing below %q", text, rel, dir)
			}
		}
		if !slices.ContainsFunc(pattern.Suffixes(), func(suffix string) bool { return strings.HasSuffix(rel, suffix) }) {
			t.Errorf("%q matches %q, which ends in none of %q", text, rel, pattern.Suffixes())
		}
	})
}
