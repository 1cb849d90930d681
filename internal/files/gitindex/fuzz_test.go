package gitindex

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"example.com/loomtools/internal/testkit"
)

// No index spells much more than it holds.
func FuzzParse(f *testing.F) {
	testkit.Need(f, "git")
	const script = `git init -q; mkdir d; for i in 1 2 3; do echo $i > d/f$i; done; git add d; cp .git/index index2
		touch later; git add -N later; cp .git/index index3
		git update-index --index-version 4; cp .git/index index4
		git config splitIndex.maxPercentChange 100; git update-index --split-index
		echo new > d/f2; git rm -qf d/f1; git add d; cp .git/index split; cp "$(git rev-parse --shared-index-path)" shared`
	cmd := exec.CommandContext(f.Context(), "sh", "-ec", script)
	cmd.Dir = f.TempDir()
	testkit.Must(f, cmd.Run())
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(cmd.Dir, name))
		testkit.Must(f, err)
		return data
	}
	for _, name := range []string{"index2", "index3", "index4", "split"} {
		f.Add(read(name), read("shared"))
	}
	f.Fuzz(func(t *testing.T, index, shared []byte) {
		entries, err := Parse(index, func(string) []byte { return shared })
		if err != nil && entries != nil {
			t.Fatal("a damaged index gave entries")
		}
		spelled := 0
		for _, entry := range entries {
			spelled += len(entry.Path) + len(entry.ID)
			if entry.Stage > 3 || len(entry.ID) != 20 && len(entry.ID) != 32 {
				t.Fatalf("%+v", entry)
			}
		}
		if size := len(index) + len(shared); spelled > 20*size {
			t.Fatalf("%d bytes spell %d", size, spelled)
		}
	})
}
