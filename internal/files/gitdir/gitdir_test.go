package gitdir

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"example.com/loomtools/internal/base/hostpath"
)

type files = map[string]string

func lay(t *testing.T, sets ...files) string {
	t.Helper()
	dir, all := hostpath.Real(t.TempDir()), files{}
	for _, set := range sets {
		maps.Copy(all, set)
	}
	for name, text := range all {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

var (
	bare   = files{"r.git/HEAD": "", "r.git/objects/x": ""}
	linked = files{"ws/.git": "gitdir: ../r.git/worktrees/w\n", "r.git/worktrees/w/HEAD": "",
		"r.git/worktrees/w/gitdir": "../../../ws/.git\n", "r.git/worktrees/w/commondir": "../..\n"}
	module = files{"ws/.git": "gitdir: ../r.git\n"}
)

func TestFindTrustsOnlyWhatPointsBack(t *testing.T) {
	for name, c := range map[string]struct {
		sets   []files
		common string
	}{
		"checkout":            {[]files{{"ws/.git/HEAD": ""}}, "/ws/.git"},
		"worktree":            {[]files{bare, linked}, "/r.git"},
		"another's worktree":  {[]files{bare, linked, {"r.git/worktrees/w/gitdir": "../../../other/.git"}}, ""},
		"moved commondir":     {[]files{bare, linked, {"r.git/worktrees/w/commondir": "../../.."}}, ""},
		"worktree of nothing": {[]files{linked}, ""},
		"submodule":           {[]files{bare, module, {"r.git/config": "[core]\n\tworktree = ../ws # it\n"}}, "/r.git"},
		"other repository":    {[]files{bare, module, {"r.git/config": "[other]\n\tworktree = ../ws\n"}}, ""},
	} {
		dir := lay(t, c.sets...)
		if got := strings.TrimPrefix(Find(dir+"/ws").Common, dir); got != c.common {
			t.Errorf("%s: Common = %q, want %q", name, got, c.common)
		}
	}
	if repo := Find(t.TempDir()); repo != nil || repo.Guarded(nil) != nil || repo.GuardedElsewhere(nil) != nil || repo.Head() != "" {
		t.Errorf("with no .git: %+v", repo)
	}
}

func TestGuarded(t *testing.T) {
	dir := lay(t, bare, linked)
	repo := Find(dir + "/ws")
	for allowed, want := range map[string]bool{"": true, "/ws": true, "/r.git/config": true, "/r.git/hooks": false, "/r.git": false} {
		if guarded := repo.Guarded([]string{dir + allowed}); slices.Contains(guarded, dir+"/r.git/hooks") != want || !slices.Contains(guarded, repo.DotGit) {
			t.Errorf("with %q allowed: %q", allowed, guarded)
		}
	}
}

func TestIsControlPath(t *testing.T) {
	for want, paths := range map[bool]string{
		true:  ".git .git/config .GIT/Hooks/x a/.git a/.git/commondir .git/modules/a/b/config .git/modules/a/hooks/x .git/worktrees/w/gitdir",
		false: ".gitignore .github/hooks/x a.git/config config .git/HEAD .git/info/exclude .git/refs/heads/config",
	} {
		for path := range strings.FieldsSeq(paths) {
			if IsControlPath(path) != want {
				t.Errorf("IsControlPath(%s) = %v", path, !want)
			}
		}
	}
}

func TestHead(t *testing.T) {
	packed := files{".git/HEAD": "ref: refs/heads/main\n", ".git/packed-refs": "111 refs/heads/main2\n222 refs/heads/main\n"}
	for want, set := range map[string]files{"refs/heads/main 222": nil, "refs/heads/main 333": {".git/refs/heads/main": "333\n"}, "444": {".git/HEAD": "444\n"}} {
		if got := Find(lay(t, packed, set)).Head(); got != want {
			t.Errorf("Head = %q, want %q", got, want)
		}
	}
}

func TestFIFOsDoNotBlock(t *testing.T) {
	dir := lay(t, files{".git/x": ""})
	for _, name := range []string{"HEAD", "worktrees"} {
		if err := syscall.Mkfifo(dir+"/.git/"+name, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if repo := Find(dir); repo.Head() != "" || len(repo.GuardedElsewhere(nil)) > 0 {
		t.Error("a FIFO was read")
	}
}
