package gitconfig

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// What was read can be written and read again, and no file hides a setting that follows it.
func FuzzParse(f *testing.F) {
	f.Add([]byte("\ufeff[core]\r\n\tbare = false ; why\n[remote \"a\\\"b\"] url = \" x\"\\\n y\\t#z\n[a.B]\nflag\n"))
	f.Add([]byte("[user]\nname = a\\"))
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	f.Fuzz(func(t *testing.T, file []byte) {
		settings, err := parse(file)
		if err != nil {
			return
		}
		if !Harmless(file, file) {
			t.Error("no change is not harmless")
		}
		if Harmless(file, slices.Concat(file, []byte("\n\n[core]\nfsmonitor = run\n"))) {
			t.Error("a setting that runs code went unseen")
		}
		var written []byte
		for _, s := range settings {
			value := strings.ReplaceAll(quote.Replace(s.value), "\n", `\n`)
			written = fmt.Appendf(written, "[%s \"%s\"]\n%s = \"%s\"\n", s.section, quote.Replace(s.subsection), s.key, value)
		}
		if again, err := parse(written); err != nil || !slices.Equal(again, settings) {
			t.Errorf("%q was read as %q, and then as %q: %v", file, settings, again, err)
		}
	})
}
