package builtin_test

import (
	"maps"
	"os/exec"
	"strings"
	"testing"

	"example.com/loomtools"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/tool"
)

// script runs real programs in dir, outside the sandbox, and returns what they print.
func script(t *testing.T, dir, commands string) string {
	t.Helper()
	testkit.Need(t, "git", "diff")
	cmd := exec.Command("sh", "-ec", `git() { command git -c user.name=n -c user.email=n@example.com "$@"; }; `+commands)
	cmd.Dir = dir
	cmd.Env = testkit.Env(t)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", commands, err, &stderr)
	}
	return string(out)
}

func treeWithoutGit(t *testing.T, dir string) map[string]string {
	all := filesTracked(t, dir)
	maps.DeleteFunc(all, func(name, _ string) bool { return strings.HasPrefix(name, ".git/") })
	return all
}

func TestPatchesThatGitMakes(t *testing.T) {
	const start = `git init -q $INIT .; seq 40 >a; seq 100 140 >b; seq 30000 | tr '\n' '\0' >bin; git add .; git commit -qm 0; git tag start; `
	const commit = "; git add -A; git commit -qm step; "
	const formatted = "git format-patch --stdout -C -C start"
	for name, commands := range map[string]string{
		"edit, then rename": "echo x >>a" + commit + "git mv a c" + commit + formatted,
		"edit, then copy":   "echo x >>a" + commit + "cp a c" + commit + formatted,
		"add, then delete":  "echo x >c; echo y >>a" + commit + "rm c" + commit + formatted,
		"with no signature": "echo x >>a" + commit + "cp a c; echo y >>a" + commit + formatted + " --no-signature",
		"from git log":      "echo x >>a" + commit + "cp a c" + commit + "git log -p -C -C --reverse start..",
		"two diffs, joined": "echo x >>a" + commit + "git mv a c" + commit + "git diff start HEAD~; git diff HEAD~ HEAD",
		"a quoting message": "echo x >>a; git commit -qam 's\n\n@@ -1 +1 @@\n--- a/b\n+++ b/b\n*** Begin Patch'; " + formatted,
		"a binary delta":    "printf 'y\\0' | cat - bin >t; mv t bin; echo x >>b" + commit + "git diff --binary start",
		"binaries come, go": "printf '\\0\\1\\377' >new; rm bin" + commit + formatted,
		"a binary is moved": "git mv bin moved; printf z >>moved" + commit + "git diff --binary -M start",
		"sha256: a binary":  "printf z >>bin" + commit + "git diff --binary start",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tools := open(t, nil, nil)
			format := "INIT=; "
			if strings.HasPrefix(name, "sha256") {
				format = "INIT=--object-format=sha256; "
			}
			patch := script(t, tools.Root(), format+start+commands)
			want := treeWithoutGit(t, tools.Root())
			script(t, tools.Root(), "git reset -q --hard start")
			testkit.OK[any](t, tools, "apply_patch", args{"patch": patch})
			if got := treeWithoutGit(t, tools.Root()); !maps.Equal(got, want) {
				t.Fatalf("got %.60q, want %.60q", got, want)
			}
			if name == "a binary delta" {
				testkit.Contains(t, patch, "\ndelta ")
				testkit.Contains(t, testkit.Fails(t, tools, tool.InvalidArguments, "apply_patch", args{"patch": patch}), "other contents")
			}
		})
	}
}

func TestPatchesThatDiffMakes(t *testing.T) {
	type files = map[string]string
	const trees = "mkdir a b; echo x >a/gone; echo y >b/new; echo 1 >a/m; echo 2 >b/m; "
	const pair = `printf '1\n' >m; printf '1\n2\n' >m.new; `
	for _, c := range []struct {
		name, commands string
		before, after  files
	}{
		{"-ruN", trees + "diff -ruN a b", files{"gone": "x\n", "m": "1\n"}, files{"new": "y\n", "m": "2\n"}},
		{"-ruN, west of Greenwich", trees + "mv a old; mv b fresh; TZ=XXX+5 diff -ruN old fresh",
			files{"gone": "x\n", "m": "1\n"}, files{"new": "y\n", "m": "2\n"}},
		{"-ruN, against a backup", trees + "mv a p.orig; mv b p; diff -ruN p.orig p",
			files{"p/gone": "x\n", "p/m": "1\n"}, files{"p/new": "y\n", "p/m": "2\n"}},
		{"an emptied file stays", "mkdir a b; echo x >a/m; : >b/m; diff -ruN a b", files{"m": "x\n"}, files{"m": ""}},
		{"m m.new", pair + "diff -u m m.new", files{"m": "1\n"}, files{"m": "1\n2\n"}},
		{"m m.new, both there", pair + "diff -u m m.new",
			files{"m": "1\n", "m.new": "1\n2\n"}, files{"m": "1\n2\n", "m.new": "1\n2\n"}},
		{"m.orig m, both there", pair + "mv m m.orig; mv m.new m; diff -u m.orig m",
			files{"m": "1\n", "m.orig": "1\n"}, files{"m": "1\n2\n", "m.orig": "1\n"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			tools := open(t, c.before, nil)
			testkit.OK[any](t, tools, "apply_patch", args{"patch": script(t, t.TempDir(), c.commands+" || :")})
			if got, want := filesTracked(t, tools.Root()), filesTracked(t, testkit.Dir(t, c.after)); !maps.Equal(got, want) {
				t.Fatalf("got %q, want %q", got, want)
			}
		})
	}
}

func TestAGitDiffMadeInASubdirectory(t *testing.T) {
	repo := testkit.Dir(t, map[string]string{"pkg/f": "1\n", "pkg/pkg/f": "inner\n"})
	script(t, repo, "git init -q .; git add .; git commit -qm 0")
	tools, err := loomtools.Open(repo+"/pkg", &loomtools.Options{Env: testkit.Env(t)})
	testkit.Must(t, err)
	defer tools.Close()
	for _, commands := range []string{
		"echo 2 >>f; echo n >new; git add .; git diff --cached",
		"echo 2 >>pkg/f; git diff",
		"echo 2 >>pkg/f; git diff --relative",
	} {
		patch := script(t, tools.Root(), commands)
		want := filesTracked(t, tools.Root())
		script(t, repo, "git reset -q --hard")
		testkit.OK[any](t, tools, "apply_patch", args{"patch": patch})
		if got := filesTracked(t, tools.Root()); !maps.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", commands, got, want)
		}
		script(t, repo, "git reset -q --hard; git clean -qf")
	}
}

func TestNewFilesBelowTheTopOfARepository(t *testing.T) {
	repo := testkit.Dir(t, map[string]string{"pkg/byGit": "1\n"})
	byGit := script(t, repo, "git init -q .; git add .; git diff --cached; rm pkg/byGit")
	tools, err := loomtools.Open(repo+"/pkg", &loomtools.Options{Env: testkit.Env(t)})
	testkit.Must(t, err)
	defer tools.Close()
	byModel := "diff --git a/pkg/f b/pkg/f\nnew file mode 100644\nindex 0000000..1234567\n--- /dev/null\n+++ b/pkg/f\n@@ -0,0 +1 @@\n+1\n"
	for want, patch := range map[string]string{"add byGit.": byGit, "add pkg/f.": byModel} {
		_, text := testkit.OK[any](t, tools, "apply_patch", args{"patch": patch, "dry_run": true})
		testkit.Contains(t, text, want, "[The paths were taken from")
	}
}
