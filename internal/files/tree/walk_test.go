package tree_test

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/testkit"
)

func list(t testkit.T, root string, env []string, options tree.ListOptions) *tree.Listing {
	t.Helper()
	ws, err := workspace.Open(root, workspace.Options{Env: env, StateDir: "/nonexistent"})
	testkit.Must(t, err)
	defer ws.Close()
	options.Recursive, options.Limit = true, cmp.Or(options.Limit, 10_000)
	listing, err := tree.List(context.Background(), ws, ws.At("."), options)
	testkit.Must(t, err)
	return listing
}

func someTree(t *rapid.T) (files map[string]string, dirs []string) {
	dirNames := rapid.SampledFrom([]string{"a", "b", "ab", "d.x", "s p"})
	fileNames := rapid.SampledFrom([]string{"f", "g.x", "f.y", "a.x", "#c", "!n", "t ", "[b]", "é", "7", "-", `\`, "*"})
	files, dirs = make(map[string]string), []string{""}
	for range rapid.IntRange(5, 30).Draw(t, "files") {
		dir := strings.Join(append(rapid.SliceOfN(dirNames, 0, 3).Draw(t, "dir"), ""), "/")
		files[dir+fileNames.Draw(t, "name")], dirs = "", append(dirs, dir)
	}
	return files, dirs
}

func rules(t *rapid.T) string {
	part := rapid.SampledFrom([]string{"a", "b", "ab", "f", "*", "**", "*.x", "?", "??", "a*", "*b", "**.x", "[ab]", "[!a]", "[a-f]*", "[[:digit:]]", "[]-]", "[", `\#c`, `\!n`,
		`t\ `, "t", `\[b]`, `\\`, `\*`, "s p", "é", "{a,b}", "d.x", "g.?", "***"})
	var text strings.Builder
	for range rapid.IntRange(1, 5).Draw(t, "rules") {
		text.WriteString(rapid.SampledFrom([]string{"", "", "", "!", "!", "/", "!/", "#", " "}).Draw(t, "start"))
		text.WriteString(strings.Join(rapid.SliceOfN(part, 1, 3).Draw(t, "parts"), "/"))
		text.WriteString(rapid.SampledFrom([]string{"\n", "\n", "/\n", "  \n", "\r\n", "\\\n"}).Draw(t, "end"))
	}
	return text.String()
}

func TestIgnoreRulesEqualGits(t *testing.T) {
	testkit.Need(t, "git")
	base := testkit.Dir(t, nil)
	rapid.Check(t, func(t *rapid.T) {
		home, err := os.MkdirTemp(base, "")
		testkit.Must(t, err)
		defer os.RemoveAll(home)
		root, env := filepath.Join(home, "repo"), []string{"HOME=" + home, "GIT_CONFIG_NOSYSTEM=1"}
		files, dirs := someTree(t)
		files[".git/HEAD"], files[".git/objects/"], files[".git/refs/"] = "ref: refs/heads/main\n", "", ""
		for range rapid.IntRange(1, 4).Draw(t, "ignore files") {
			switch where := rapid.SampledFrom(append(dirs, "", "", "exclude", "global", "configured")).Draw(t, "where"); where {
			case "exclude":
				files[".git/info/exclude"] = rules(t)
			case "global":
				files["../.config/git/ignore"] = rules(t)
			case "configured":
				files["../.gitconfig"], files["../mine"] = "[core]\n\texcludesFile = ~/mine # a remark\n", rules(t)
			default:
				files[where+".gitignore"] = rules(t)
			}
		}
		testkit.Write(t, root, files)
		git := exec.Command("git", "ls-files", "-coz", "--exclude-standard")
		git.Dir, git.Env = root, env
		out, err := git.Output()
		testkit.Must(t, err)
		want := strings.FieldsFunc(string(out), func(r rune) bool { return r == 0 })
		var got []string
		for _, item := range list(t, root, env, tree.ListOptions{}).Items {
			if item.Kind == workspace.File {
				got = append(got, item.Path)
			}
		}
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Fatalf("files %q\n got %q\nwant %q", files, got, want)
		}
	})
}

func TestALimitKeepsExactlyTheShallowest(t *testing.T) {
	base := testkit.Dir(t, nil)
	rapid.Check(t, func(t *rapid.T) {
		root, err := os.MkdirTemp(base, "")
		testkit.Must(t, err)
		defer os.RemoveAll(root)
		files, _ := someTree(t)
		testkit.Write(t, root, files)
		all := slices.SortedFunc(slices.Values(list(t, root, nil, tree.ListOptions{}).Items), tree.Shallower)
		limit := rapid.IntRange(1, len(all)+1).Draw(t, "limit")
		got, want := list(t, root, nil, tree.ListOptions{Limit: limit}), all[:min(limit, len(all))]
		if slices.SortFunc(want, tree.ByPath); !slices.Equal(got.Items, want) || got.Truncated != (limit < len(all)) {
			t.Fatalf("got %v (%v), want %v", got.Items, got.Truncated, want)
		}
	})
}

func TestAnUnreadableDirectoryIsReported(t *testing.T) {
	root := testkit.Dir(t, map[string]string{"closed/f": "", "open/f": ""})
	testkit.Must(t, os.Chmod(filepath.Join(root, "closed"), 0))
	defer os.Chmod(filepath.Join(root, "closed"), 0o755) //nolint:errcheck // cleaning up reports it
	if _, err := os.ReadDir(filepath.Join(root, "closed")); err == nil {
		t.Skip("this user can read any directory")
	}
	if l := list(t, root, nil, tree.ListOptions{}); len(l.Items) != 3 || !slices.Equal(l.Unreadable.Paths, []string{"closed"}) {
		t.Errorf("%v, %v", l.Items, l.Unreadable.Paths)
	}
}
