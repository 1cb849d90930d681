package builtin_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// filesBlob is a file as git sees it.
type filesBlob struct {
	mode os.FileMode
	data string
}

type filesTree map[string]filesBlob

// set puts a file in the tree, in place of any that stand in its way.
func (tree filesTree) set(name string, b filesBlob) {
	maps.DeleteFunc(tree, func(other string, _ filesBlob) bool {
		return strings.HasPrefix(other, name+"/") || strings.HasPrefix(name, other+"/")
	})
	tree[name] = b
}

func (tree filesTree) plant(t filesT, dir string) {
	filesMust(t, os.MkdirAll(dir, 0o755))
	old, err := os.ReadDir(dir)
	filesMust(t, err)
	for _, entry := range old {
		filesMust(t, os.RemoveAll(filepath.Join(dir, entry.Name())))
	}
	for name, b := range tree {
		path := filepath.Join(dir, name)
		filesMust(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if b.mode == os.ModeSymlink {
			filesMust(t, os.Symlink(b.data, path))
		} else {
			filesMust(t, os.WriteFile(path, []byte(b.data), b.mode))
		}
	}
}

// filesTracked describes what git would track below dir.
func filesTracked(t filesT, dir string) map[string]string {
	all := filesSnapshot(t, dir)
	for name, entry := range all {
		mode, data, _ := strings.Cut(entry, " ")
		if all[name] = mode[:4] + " " + data; mode[0] == 'd' {
			delete(all, name)
		}
	}
	return all
}

func filesTwoTrees(t *rapid.T) (first, second filesTree) {
	name := rapid.SampledFrom([]string{"a", "b", "a/b", "b/a", "a/b/c", "c/x", "index", "with space", " ends ", "é\t\"\\", "new\nline", "-- x", "a b/c"})
	text := filesText(12, "one\n", "two\n", "one\r\n", "two\r\n", "\n", "\r\n", "\tone \n", "-- x\n", "++ y\n", "@@\n", "```\n", "\\ z\n", "é", "\r", "\ufeff",
		"1\n2\n3\n4\n5\n6\n7\n8\n")
	mode := rapid.SampledFrom([]os.FileMode{0o644, 0o755})
	blob := rapid.Custom(func(t *rapid.T) filesBlob {
		if rapid.IntRange(0, 4).Draw(t, "kind") == 4 {
			return filesBlob{os.ModeSymlink, rapid.SampledFrom([]string{"a", "c", ".", "../outside"}).Draw(t, "target")}
		}
		return filesBlob{mode.Draw(t, "mode"), text.Draw(t, "text")}
	})
	first = filesTree{}
	for range rapid.IntRange(1, 6).Draw(t, "files") {
		first.set(name.Draw(t, "name"), blob.Draw(t, "blob"))
	}
	second = maps.Clone(first)
	for _, from := range slices.Sorted(maps.Keys(first)) {
		b, to := first[from], from
		if b.mode != os.ModeSymlink && rapid.Bool().Draw(t, "edit") {
			lines := strings.SplitAfter(b.data, "\n")
			for range rapid.IntRange(0, 2).Draw(t, "edits") {
				lines[rapid.IntRange(0, len(lines)-1).Draw(t, "line")] = text.Draw(t, "new")
			}
			b = filesBlob{mode.Draw(t, "mode"), strings.Join(lines, "")}
		}
		switch rapid.SampledFrom([]string{"stay", "move", "copy", "remove", "replace"}).Draw(t, "fate") {
		case "move":
			delete(second, from)
			to = name.Draw(t, "to")
		case "copy":
			to = name.Draw(t, "to")
		case "remove":
			delete(second, from)
			continue
		case "replace":
			b = blob.Draw(t, "blob")
		}
		second.set(to, b)
	}
	return first, second
}

// git's diff of two trees takes apply_patch from the first to the second, and the
// diff that apply_patch returns does the same for git.
func TestFilesGitAndApplyPatchAgree(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	s := filesNew(t)
	other := s.path("../other")
	git := func(t filesT, stdin string, args ...string) string {
		t.Helper()
		var stderr strings.Builder
		cmd := exec.Command("git", args...)
		cmd.Dir, cmd.Stdin, cmd.Stderr = other, strings.NewReader(stdin), &stderr
		cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_DIR=" + s.path("../repository"), "GIT_WORK_TREE=" + other}
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("git %s: %v: %s\n%s", args, err, &stderr, stdin)
		}
		return string(out)
	}
	filesTree{}.plant(t, other)
	git(t, "", "init")
	rapid.Check(t, func(t *rapid.T) {
		s := s.under(t)
		first, second := filesTwoTrees(t)
		var ids []string
		for _, tree := range []filesTree{first, second} {
			tree.plant(t, other)
			filesMust(t, os.RemoveAll(s.path("../repository/index")))
			git(t, "", "add", "-A")
			ids = append(ids, strings.TrimSpace(git(t, "", "write-tree")))
		}
		want := filesTracked(t, other)
		patch := git(t, "", "diff", rapid.SampledFrom([]string{"-M", "-C", "--no-renames", "--no-prefix"}).Draw(t, "flag"), ids[0], ids[1])
		if patch == "" {
			t.Skip("the trees are equal")
		}
		first.plant(t, s.root)
		ours := s.ok("apply_patch", filesArgs{"patch": patch}).Diff
		if got := filesTracked(t, s.root); !maps.Equal(got, want) {
			t.Fatalf("got %q, want %q from\n%s", got, want, patch)
		}
		first.plant(t, s.root)
		s.ok("apply_patch", filesArgs{"patch": ours})
		if got := filesTracked(t, s.root); !maps.Equal(got, want) {
			t.Fatalf("got %q, want %q from our own\n%s", got, want, ours)
		}
		// git apply cannot follow even git's diffs through every swap of a file and a directory.
		for a := range first {
			for b := range second {
				if strings.HasPrefix(a, b+"/") || strings.HasPrefix(b, a+"/") {
					return
				}
			}
		}
		first.plant(t, other)
		git(t, ours, "apply")
		if got := filesTracked(t, other); !maps.Equal(got, want) {
			t.Fatalf("git made %q, want %q from\n%s", got, want, ours)
		}
	})
}

func TestFilesAPatchDoesNotGoThroughALinkThatItRemoves(t *testing.T) {
	move := "diff --git a/%[1]s b/%[2]s\nsimilarity index 100%%\nrename from %[1]s\nrename to %[2]s\n"
	for _, args := range []filesArgs{
		filesPatch("*** Delete File: link\n*** Add File: link/f\n+new\n"),
		{"patch": fmt.Sprintf(move, "f", "link/f") + fmt.Sprintf(move, "link", "z")},
	} {
		s := filesNew(t)
		s.write("f", "new\n")
		s.write("dir/f", "old\n")
		filesMust(t, os.Symlink("dir", s.path("link")))
		s.ok("apply_patch", args)
		s.holds("dir/f", "old\n")
		s.holds("link/f", "new\n")
	}
}

func TestFilesTheDiffHidesNothing(t *testing.T) {
	s := filesNew(t)
	s.write("a", "kept\n")
	s.write("b", "lost\n")
	s.write("bom", "\ufeffa\n")
	for says, got := range map[string]string{
		"-lost\n":           s.ok("apply_patch", filesPatch("*** Delete File: b\n*** Update File: a\n*** Move to: b\n")).Diff,
		"new mode 100755\n": s.ok("apply_patch", filesArgs{"patch": "diff --git a/b b/b\nold mode 100644\nnew mode 100755\n"}).Diff,
		"-\ufeffa\n":        s.ok("edit_file", filesEdit("bom", "a", "b")).Diff,
	} {
		if !strings.Contains(got, says) {
			t.Errorf("%q is not in\n%s", says, got)
		}
	}
}
