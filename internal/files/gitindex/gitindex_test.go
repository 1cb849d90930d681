package gitindex

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestParseAgreesWithGit(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("needs git")
	}
	const fill = `mkdir -p d/deep e; for i in $(seq 150); do echo $i > d/deep/f$i; done; echo e > e/f; echo a > 'a b'
		git add -A; git -c user.name=t -c user.email=t@example.com commit -qm one`
	const alter = `; echo new > d/deep/f70; echo n > new; git rm -qf d/deep/f9*; git add d new`
	for name, script := range map[string]string{
		"version 2": "git init -q; " + fill,
		"version 3": "git init -q; " + fill + "; touch later; git add -N later",
		"version 4": "git init -q; " + fill + "; git update-index --index-version 4",
		"SHA-256":   "git init -q --object-format=sha256; " + fill,
		"split":     "git init -q; git config splitIndex.maxPercentChange 100; " + fill + "; git update-index --split-index" + alter,
		"sparse":    "git init -q; " + fill + "; git sparse-checkout set --sparse-index d",
	} {
		t.Run(name, func(t *testing.T) {
			cmd := exec.CommandContext(t.Context(), "sh", "-ec", script+"; git ls-files -s --sparse")
			cmd.Dir = t.TempDir()
			want, err := cmd.Output()
			if err != nil {
				t.Fatal(err)
			}
			gitDir := filepath.Join(cmd.Dir, ".git")
			read := func(name string) []byte {
				data, _ := os.ReadFile(filepath.Join(gitDir, name)) // Parse reports one that is missing
				return data
			}
			data := read("index")
			entries, err := Parse(data, read)
			var got strings.Builder
			for _, e := range entries {
				fmt.Fprintf(&got, "%06o %x %d\t%s\n", e.Mode, e.ID, e.Stage, e.Path)
			}
			if err != nil || got.String() != string(want) {
				t.Errorf("got %v\n%s\nwant\n%s", err, &got, want)
			}
			for cut := range min(len(data), 300) {
				_, _ = Parse(data[:cut], read) // it must not panic
			}
		})
	}
}
