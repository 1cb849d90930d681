package syntax

import (
	"strings"
	"testing"
)

func TestDeepNestingIsBounded(t *testing.T) {
	for name, start := range map[string]string{"a.go": "package a\nvar a = ", "a.json": "", "a.toml": "a = ", "a.yaml": ""} {
		checker, _ := For(name, "", "")
		found, err := checker.Check(t.Context(), nil, start+strings.Repeat("[", 400_000))
		if len(found) == 0 && err == nil {
			t.Errorf("%s is called clean", name)
		}
	}
}

func FuzzCheck(f *testing.F) {
	f.Add("{\"a\": [1, /* b */ 2,]}")
	f.Add("a: [\nb = \"")
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"a.go", "a.json", "a.jsonc", "a.ipynb", "a.toml", "a.yaml"} {
			checker, _ := For(name, text, text)
			found, _ := checker.Check(t.Context(), nil, text)
			for _, e := range found {
				if e.Line < 1 || e.Column < 1 || e.Message == "" {
					t.Fatalf("%s: %+v", name, e)
				}
			}
		}
	})
}
