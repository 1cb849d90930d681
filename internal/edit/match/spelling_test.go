package match

import (
	"strings"
	"testing"
)

func TestAChangedLineKeepsTheFilesTypography(t *testing.T) {
	for _, c := range []struct{ name, text, old, new, want string }{
		{"beside the change", `m = "don’t — go"; n = 1`, `m = "don't - go"; n = 1`, `m = "don't - go"; n = 2`, `m = "don’t — go"; n = 2`},
		{"between two changes", "One isn’t so far.", "One isn't so far.", "Two isn't so near.", "Two isn’t so near."},
		{"around the change", "say(“a”)", `say("a")`, `say("b")`, "say(“b”)"},
		{"a no-break space", "\tis 5\u00a0km off", "  is 5 km off", "  is 6 km off", "\tis 6\u00a0km off"},
		{"the file's is the plain one", `f("it's", 1)`, `f("it’s", 1)`, `f("it’s", 2)`, `f("it's", 2)`},
		{"a line that grows", "it’s", "it's", "it's what we said it wasn't", "it’s what we said it wasn't"},
		{"after a new line", "“Hi” he said", `"Hi" he said`, "x = \"a\"\n\"Hi\" she said", "x = \"a\"\n“Hi” she said"},
		{"after a deleted line", "it’s one\nit‘s two", "it's one\nit's two", "it's two!", "it‘s two!"},
		{"beside a plain twin", "f(\"a\")\nf(“b”)", "f(\"a\")\nf(\"b\")", "f(\"c\")\nf(\"d\")", "f(\"c\")\nf(“d”)"},
		{"a change to the character itself", "a — b ‘c’", "a - b 'c'", "a – b 'c'", "a – b ‘c’"},
		{"code in place of a comment", "// skip “none” — it is slow", `// skip "none" - it is slow`, `f("none", a - b)`, `f("none", a - b)`},
	} {
		t.Run(c.name, func(t *testing.T) {
			text, want := "top\n"+c.text+"\nend\n", "top\n"+c.want+"\nend\n"
			if got, _, err := edit(text, Edit{Old: c.old, New: c.new}); err != nil || got != want {
				t.Errorf("as an edit: %q, %v", got, err)
			}
			chunk := Chunk{Lines: align(strings.Split(c.old, "\n"), strings.Split(c.new, "\n"))}
			if got, _, err := ApplyChunks(t.Context(), []byte(text), []Chunk{chunk}); err != nil || string(got) != want {
				t.Errorf("as a chunk: %q, %v", got, err)
			}
		})
	}
}

func TestAnEditInsideALineKeepsItsTypography(t *testing.T) {
	got, _, err := edit("“a” isn’t 1 — b\n", Edit{Old: "isn't 1", New: "isn't 2"})
	if err != nil || got != "“a” isn’t 2 — b\n" {
		t.Errorf("%q, %v", got, err)
	}
}
