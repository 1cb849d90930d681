package match

import (
	"strings"
	"testing"

	"example.com/loomtools/internal/base/fault"
)

func chunkOf(e Edit) []Chunk {
	return []Chunk{{Lines: align(bodies(e.Old), bodies(e.New))}}
}

func TestAChangeSentTwiceLandsOnce(t *testing.T) {
	for _, c := range []struct{ name, text, old, new string }{
		{"a line with other indentation", "    n = 1\n  n = 1\n", "    n = 1", "    n = 2"},
		{"the other line comes first", "\tn = 1\r\n    n = 1\r\n", "    n = 1", "    n = 2"},
		{"trailing space", "a\nb\n\na \nb\n", "a\nb", "a\nc"},
		{"quotes", "x = \"a\"\nx = “a”\n", `x = "a"`, `x = "b"`},
		{"a line is removed", "    x\n    y\n  x\n  y\n", "    x\n    y", "    x"},
		{"a line is added, and both calls need forgiving", "\ta\n\tz\n", "    a", "    a\n    b"},
		{"a line is added above", "\ta\n\tz\n", "    z", "    y\n    z"},
	} {
		e := Edit{Old: c.old, New: c.new}
		for kind, apply := range map[string]func(string) (string, error){
			"edit": func(text string) (string, error) {
				out, _, err := edit(text, e)
				return out, err
			},
			"chunk": func(text string) (string, error) {
				out, _, err := ApplyChunks(t.Context(), []byte(text), chunkOf(e))
				return string(out), err
			},
		} {
			once, err := apply(c.text)
			if err != nil {
				t.Errorf("%s, %s: %v", c.name, kind, err)
				continue
			}
			if twice, err := apply(once); err == nil || !strings.Contains(fault.Text(err), "applied already") {
				t.Errorf("%s, %s: the second gave %q, %v", c.name, kind, twice, err)
			}
		}
	}
}
