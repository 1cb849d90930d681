package gitdir

import (
	"slices"
	"strings"
	"testing"
)

// Any text can be read, and any value reads back once it is quoted.
func FuzzSettings(f *testing.F) {
	f.Add("\ufeff[core]\r\n\texcludesFile = \"a b\" ; why\n[includeIf \"gitdir:\\\"x\"] path = a\\\n b\nbare\n")
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	f.Fuzz(func(t *testing.T, text string) {
		for s := range settings(text) {
			if s.key == "" || len(s.value) > len(text) {
				t.Fatalf("%+v", s)
			}
		}
		got := slices.Collect(settings("[Core]\nKey = \"" + quote.Replace(text) + "\" # why\n"))
		if want := []setting{{section: "core", key: "key", value: text}}; !slices.Equal(got, want) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}
