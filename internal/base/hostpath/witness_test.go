package hostpath

import (
	"os"
	"path/filepath"
	"testing"
)

func TestWitness(t *testing.T) {
	for name, c := range map[string]struct {
		write string
		want  bool
	}{
		"a file's bytes":                {"read", true},
		"a directory's names":           {"listed/new", true},
		"a file that was missing":       {"missing", true},
		"one in a missing directory":    {"no/such/file", true},
		"the target of a dangling link": {"elsewhere/target", true},
		"a neighbour":                   {"other", false},
		"inside what only has to exist": {"cache/new", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := Real(t.TempDir())
			text := "x"
			write := func(name string) {
				path := filepath.Join(dir, name)
				if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(text), 0o644) != nil {
					t.Fatal("cannot write", path)
				}
			}
			for _, name := range []string{"read", "listed/old", "cache/old", "elsewhere/old"} {
				write(name)
			}
			if err := os.Symlink("elsewhere/target", dir+"/link"); err != nil {
				t.Fatal(err)
			}
			var w Witness
			w.Existence(dir + "/cache")
			for _, name := range []string{"read", "listed", "missing", "no/such/file", "link"} {
				w.Contents(filepath.Join(dir, name))
			}
			if w.Changed() {
				t.Fatal("nothing has changed yet")
			}
			text = "y"
			write(c.write)
			if got := w.Changed(); got != c.want {
				t.Errorf("Changed = %v", got)
			}
		})
	}
}
