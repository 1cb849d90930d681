package tree_test

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/testkit"
)

// checkout is a home directory with a new repository in it.
type checkout struct {
	t          *testing.T
	home, root string
	env        []string
}

func newCheckout(t *testing.T, script string) checkout {
	testkit.Need(t, "git")
	home := testkit.Dir(t, map[string]string{"repo/": ""})
	c := checkout{t, home, filepath.Join(home, "repo"), []string{
		"HOME=" + home, "GIT_CONFIG_NOSYSTEM=1", "PATH=/usr/bin:/bin:/usr/local/bin",
		"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com",
	}}
	c.sh("git init -q -b main; " + script)
	return c
}

// sh runs a script in the repository. put makes empty files, with their directories.
func (c checkout) sh(script string) string {
	c.t.Helper()
	cmd := exec.Command("sh", "-ec", `put() { for f; do mkdir -p "$(dirname "$f")"; : >"$f"; done; }; `+script)
	cmd.Dir = c.root
	cmd.Env = c.env
	out, err := cmd.Output()
	testkit.Must(c.t, err)
	return string(out)
}

func (c checkout) files(dir string) (paths []string) {
	for _, item := range list(c.t, filepath.Join(c.root, dir), c.env, tree.ListOptions{}).Items {
		if item.Kind == workspace.File && !item.Ignored {
			paths = append(paths, item.Path)
		}
	}
	return paths
}

func TestWhatIsIgnoredIsWhatGitIgnores(t *testing.T) {
	const tracked = "put t/a t/d/b t/e/new t/new x.log y.log; git add t/a t/d x.log; printf 't\n*.log\n' >.gitignore; "
	for name, test := range map[string]struct{ script, workspace string }{
		"tracked files":            {script: tracked},
		"index version 4":          {script: tracked + "git update-index --index-version 4"},
		"a split index":            {script: tracked + "git update-index --split-index; git rm -qf --cached t/a; git add -f y.log"},
		"no way out of a dir":      {script: tracked + "echo '!new' >t/.gitignore"},
		"rules above":              {"put a/w/f a/w/n/f a/w/g a/w/h a/w/k.x a/w/j.x; git add a/w/k.x; printf 'n/\n/a/w/g\n' >.gitignore; echo w/h >a/.gitignore; echo '*.x' >.git/info/exclude", "a/w"},
		"a rule taken back":        {"put w/a.x w/b.x; echo '*.x' >.gitignore; echo '!/a.x' >w/.gitignore", "w"},
		"include":                  {script: "put a b; echo a >~/i; printf '[include]\npath = more\n' >~/.gitconfig; printf '[core]excludesFile=~/i' >~/more"},
		"includeIf":                {script: "put a b c; echo a >~/a; echo b >~/b; git config -f ~/yes core.excludesFile '~/a'; git config -f ~/no core.excludesFile '~/b'; git config --global 'includeIf.gitdir:~/repo/.path' yes; git config --global includeIf.gitdir:other/.path no"},
		"includeIf onbranch":       {script: "put a b; echo a >~/a; git config -f ~/yes core.excludesFile '~/a'; git config --global 'includeIf.onbranch:ma*.path' yes"},
		"a value on two lines":     {script: `put a b; echo a >"$HOME/x; y"; printf '[CORE]\n excludesfile = "~/x;"\\\n y # z\n' >~/.gitconfig`},
		"an empty excludesFile":    {script: "put a ~/.config/git/ignore; echo a >~/.config/git/ignore; git config core.excludesFile ''"},
		"ignoreCase":               {script: "put A.LOG Build/x D/Tmp Kept.Log c; git add Kept.Log; printf '*.log\nBUILD/\n' >.gitignore; echo /tmp >D/.gitignore; git config core.ignoreCase true"},
		"case matters by default":  {script: "put A.LOG b.log; echo '*.log' >.gitignore"},
		"a linked worktree":        {"put a.x b; git add .; git commit -qm a; git worktree add -q w; put w/b.x; echo '*.x' >.git/info/exclude", "w"},
		"a separate git directory": {script: tracked + "git init -q --separate-git-dir ~/elsewhere"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCheckout(t, test.script)
			want := strings.Fields(c.sh("cd ./" + test.workspace + "; git ls-files -co --exclude-standard"))
			slices.Sort(want)
			if got := c.files(test.workspace); !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestANestedRepositoryHasItsOwnRules(t *testing.T) {
	c := newCheckout(t, `printf '*.x\nskipped\n' >.gitignore; put a.x n/a.x n/b.y n/c.y skipped/f fake/.git/f fake/a.x
		git init -q skipped; git init -q n; git -C n add c.y; echo '*.y' >n/.git/info/exclude`)
	if got, want := c.files("."), []string{".gitignore", "n/a.x", "n/c.y"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRulesThatIgnoreTheWorkspaceHaveNoSay(t *testing.T) {
	c := newCheckout(t, "put w/a w/b.x w/c.x; git add w/c.x; echo '*' >.gitignore; echo '*.x' >w/.gitignore")
	if got, want := c.files("w"), []string{".gitignore", "a", "c.x"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestARuleSetKnowsWhenItIsOutdated(t *testing.T) {
	c := newCheckout(t, "put w/a w/b.x; echo '*.x' >.gitignore")
	ws, err := workspace.Open(filepath.Join(c.root, "w"), workspace.Options{Env: c.env, StateDir: "/nonexistent"})
	testkit.Must(t, err)
	defer ws.Close()
	for _, step := range []struct {
		script            string
		outdated, ignored bool
	}{
		{"git add w/a; git commit -qm a; git status", false, true},
		{"git add -f w/b.x", true, false},
		{"git rm -q --cached w/b.x", true, true},
		{"echo '*.y' >.gitignore", true, false},
		{"put ~/.config/git/ignore; echo b.x >~/.config/git/ignore", true, true},
		{"git config core.excludesFile ''", true, false},
		{"git init -q w", true, true},
	} {
		set := tree.NewRuleSet(ws)
		set.Ignores("b.x", false)
		c.sh(step.script)
		if set.Outdated() != step.outdated || tree.NewRuleSet(ws).Ignores("b.x", false) != step.ignored {
			t.Errorf("wrong after %+v", step)
		}
	}
}
