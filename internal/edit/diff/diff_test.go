package diff

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "example.com/loomtools/internal/testkit/seed"
)

func TestGitAppliesOurDiffs(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	base := t.TempDir()
	piece := rapid.SampledFrom([]string{"a\n", "b\n", "a\r\n", "\n", "-- x\n", "\\ y\n", "c", "\r", "\ufeff"})
	rapid.Check(t, func(t *rapid.T) {
		// Long files take the path that splits them.
		lines := rapid.SliceOf(piece).Draw(t, "lines")
		period := rapid.SampledFrom([]int{1, 7, 5000}).Draw(t, "period")
		for i := range rapid.SampledFrom([]int{0, 10, 2000}).Draw(t, "length") {
			lines = append(lines, fmt.Sprintf("line %d\n", i%period))
		}
		before := strings.Join(lines, "")
		for range rapid.IntRange(1, 6).Draw(t, "changes") {
			from := rapid.IntRange(0, len(lines)).Draw(t, "from")
			lines = slices.Replace(lines, from, min(len(lines), from+rapid.IntRange(0, 200).Draw(t, "removed")), rapid.SliceOf(piece).Draw(t, "added")...)
		}
		after := strings.Join(lines, "")
		name := rapid.SampledFrom([]string{"f", "a b", "end ", "é\t\"\\", "\x01\u00a0\n"}).Draw(t, "name")
		patch := Files(name, name, []byte(before), []byte(after))
		if (patch == "") != (before == after) {
			t.Fatalf("the diff is %q", patch)
		} else if patch == "" {
			return
		}
		path := filepath.Join(base, name)
		if err := os.WriteFile(path, []byte(before), 0o644); err != nil {
			t.Fatal(err)
		}
		git := exec.Command("git", "apply", "--whitespace=nowarn")
		git.Dir, git.Stdin = base, strings.NewReader(patch)
		git.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + filepath.Dir(base)}
		out, err := git.CombinedOutput()
		if got, _ := os.ReadFile(path); err != nil || string(got) != after {
			t.Fatalf("%v: %s\n%s", err, out, patch)
		}
	})
}

func TestALongDiffSaysThatItIsCut(t *testing.T) {
	for _, unit := range []string{"é\n", "é"} {
		got := Texts("", "f", nil, []byte(strings.Repeat(unit, MaxSize)))
		if len(got) > MaxSize || !strings.HasSuffix(got, "\n"+Cut) {
			t.Errorf("%d bytes, ending in %q", len(got), got[len(got)-50:])
		}
	}
}

func TestBinaryFiles(t *testing.T) {
	if got := Files("f", "", []byte("\x00"), nil); got != "Binary files a/f and /dev/null differ\n" {
		t.Errorf("got %q", got)
	}
}
