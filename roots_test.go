package loomtools_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"example.com/loomtools"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/sandbox"
	"example.com/loomtools/tool"
)

func fileHas(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s has %q, want %q: %v", path, got, want, err)
	}
}

func textOf(t *testing.T, tools *loomtools.Toolset, name string, arguments args) string {
	t.Helper()
	_, text := testkit.OK[any](t, tools, name, arguments)
	return text
}

func TestTheFileToolsInAnAddedDirectory(t *testing.T) {
	top := testkit.Dir(t, map[string]string{
		"lib/f": "old\n", "lib/built": "old\n", "lib/.gitignore": "built\n", "lib/.git/HEAD": "", "lib/.git/config": "",
		"lib/secret": "old\n", "lib/caf\u00e9": "latte", "beside": "old\n",
	})
	lib := top + "/lib"
	testkit.Must(t, os.Symlink("../beside", lib+"/out"))
	tools := open(t, loomtools.Options{AddDirs: []string{lib}, Hide: []string{"/secret"}})

	if got := textOf(t, tools, "grep", args{"pattern": "old", "path": lib}); !strings.HasPrefix(got, lib+"/f\n1:old\n") ||
		strings.Count(got, ":old") != 1 {
		t.Error(got)
	}
	if got := textOf(t, tools, "list_files", args{"path": lib}); !strings.Contains(got, lib+"/f\t") || strings.Contains(got, "secret") {
		t.Error(got)
	}
	testkit.Contains(t, textOf(t, tools, "read_file", args{"path": lib + "/cafe\u0301"}), "latte")
	testkit.Contains(t, testkit.Fails(t, tools, tool.FileNotFound, "read_file", args{"path": lib + "/biult"}), lib+"/built?")
	for path, kind := range map[string]tool.Kind{
		"secret": tool.Denied, ".git/config": tool.Denied, ".git/hooks/pre-commit": tool.Denied,
		"out": tool.PathOutsideWorkspace, "../beside": tool.PathOutsideWorkspace,
	} {
		testkit.Fails(t, tools, kind, "write_file", args{"path": lib + "/" + path, "content": "x", "overwrite": true})
	}
	testkit.Fails(t, tools, tool.Denied, "read_file", args{"path": lib + "/secret"})
	testkit.Write(t, lib, map[string]string{"a.go": "package a\n\nfunc Greet() {}\n"})
	testkit.Contains(t, textOf(t, tools, "code", args{"action": "outline", "path": lib + "/a.go"}), "Greet")

	// A patch to both roots is one transaction, and one step to undo.
	patch := func(old string) args {
		return args{"patch": "*** Begin Patch\n*** Update File: a\n-one\n+two\n*** Add File: " + lib + "/new/g\n+g\n" +
			"*** Update File: " + lib + "/f\n-" + old + "\n+new\n*** End Patch\n"}
	}
	if testkit.Call(t.Context(), tools, "apply_patch", patch("absent")).OK() || contents(tools, "a") != "one\n" {
		t.Error("a part of the patch was applied")
	}
	testkit.Contains(t, textOf(t, tools, "apply_patch", patch("old")), "update "+lib+"/f")
	fileHas(t, lib+"/new/g", "g\n")
	textOf(t, tools, "undo", nil)
	fileHas(t, lib+"/f", "old\n")
	if contents(tools, "a") != "one\n" || hostpath.Exists(lib+"/new") {
		t.Error("the patch was undone in part")
	}
}

func TestCommandsInAnAddedDirectory(t *testing.T) {
	testkit.Need(t, "git")
	testkit.NeedSupervisor(t)
	inEachMode(t, func(t *testing.T, open func(loomtools.Options) *loomtools.Toolset) {
		lib := outsideDir(t, map[string]string{"f": "old"})
		testkit.Must(t, exec.Command("git", "init", "-q", lib).Run())
		tools := open(loomtools.Options{AddDirs: []string{lib}})
		testkit.Contains(t, textOf(t, tools, "bash", args{"command": "rm f", "cwd": lib}), "delete "+lib+"/f")
		textOf(t, tools, "undo", nil)
		fileHas(t, lib+"/f", "old")
		isRefused(t, tools, "echo x >"+lib+"/.git/hooks/pre-commit")
		isRefused(t, tools, "git -C "+lib+" config core.fsmonitor x")
		succeeds(t, tools, "git -C "+lib+" add f && git -C "+lib+" config user.name a")
	})
}

func TestHideAndReadOnlyHoldForCommandsInAnAddedDirectory(t *testing.T) {
	lib := outsideDir(t, map[string]string{"f": "open", "sub/secret": "hidden"})
	tools := openInMode(t, sandbox.Namespaces, loomtools.Options{Hide: []string{"secret"}, ReadOnly: true})
	allow(t, tools, loomtools.GrantDir, lib)
	succeeds(t, tools, "cat "+lib+"/f")
	isRefused(t, tools, "cat "+lib+"/sub/secret")
	isRefused(t, tools, "touch "+lib+"/g")
}

func TestAWriteGrantUnderReadOnlyIsRecorded(t *testing.T) {
	tools := openInMode(t, sandbox.Namespaces, loomtools.Options{ReadOnly: true})
	allow(t, tools, loomtools.GrantWrite, tools.Root()+"/a")
	testkit.Contains(t, succeeds(t, tools, "echo two >a"), "update a")
}

func TestAPersonUndoesInAnAddedDirectoryWithoutNamingIt(t *testing.T) {
	lib, state := testkit.Dir(t, map[string]string{"f": "old"}), testkit.Dir(t, nil)
	agent := open(t, loomtools.Options{AddDirs: []string{lib}, StateDir: state})
	textOf(t, agent, "edit_file", args{"path": lib + "/f", "old_str": "old", "new_str": "new"})
	later, err := loomtools.Open(agent.Root(), &loomtools.Options{Env: testkit.Env(t), StateDir: state})
	testkit.Must(t, err)
	defer later.Close()
	_, err = later.Undo(t.Context(), loomtools.UndoOptions{})
	testkit.Must(t, err)
	fileHas(t, lib+"/f", "old")
}

func TestReadingOutside(t *testing.T) {
	home := testkit.Dir(t, map[string]string{
		"read/f": "text", "write/f": "text", "one/f": "text", "one/beside": "text", ".ssh/id": "text", ".aws/config": "text",
	})
	env := []string{"HOME=" + home}
	tools := open(t, loomtools.Options{Env: env, Sandbox: sandbox.Policy{
		AllowRead: []string{"~/read", "~/one/f", "~/.aws/config"}, AllowWrite: []string{"~/write"},
	}})
	for _, path := range []string{"~/read/f", "~/write/f", "~/one/f", "~/.aws/config"} {
		testkit.Contains(t, textOf(t, tools, "read_file", args{"path": path}), "text")
		testkit.Contains(t, textOf(t, tools, "grep", args{"path": path, "pattern": "text"}), home+path[1:]+"\n1:text")
	}
	edit := func(path string) args { return args{"path": path, "old_str": "text", "new_str": "new"} }
	textOf(t, tools, "edit_file", edit("~/write/f"))
	fileHas(t, home+"/write/f", "new")
	textOf(t, tools, "undo", nil)
	fileHas(t, home+"/write/f", "text")
	testkit.Fails(t, tools, tool.PathOutsideWorkspace, "edit_file", edit("~/read/f"))
	testkit.Fails(t, tools, tool.PathOutsideWorkspace, "read_file", args{"path": "~/one/beside"})
	testkit.Fails(t, tools, tool.PathOutsideWorkspace, "list_files", args{"path": "~/one"})
	testkit.Fails(t, tools, tool.PathOutsideWorkspace, "bash", args{"command": "true", "cwd": "~/read"})
}

func TestOpeningTheWholeMachineShowsNoSecret(t *testing.T) {
	home := testkit.Dir(t, map[string]string{"f": "text", ".ssh/id": "text", "state/kept": "text"})
	tools := open(t, loomtools.Options{
		Env: []string{"HOME=" + home}, StateDir: home + "/state", Hide: []string{"/a"},
		Sandbox: sandbox.Policy{AllowRead: []string{"/"}},
	})
	for _, path := range []string{"~/.ssh/id", "~/state/kept", "/proc/self/environ", tools.Root() + "/a"} {
		testkit.Fails(t, tools, tool.Denied, "read_file", args{"path": path})
	}
	// The test's directories, the workspace among them, have one parent.
	everything := args{"path": filepath.Dir(home), "pattern": "^(text|one)$", "include_ignored": true, "mode": "files"}
	if got := textOf(t, tools, "grep", everything); strings.TrimSpace(got) != home+"/f: 1" {
		t.Error(got)
	}
}

func TestAFileToolAsksForTheDirectory(t *testing.T) {
	home := testkit.Dir(t, map[string]string{"lib/f": "old", "lib/g": "", ".ssh/id": "", "repo/.git/config": ""})
	user := &person{answer: loomtools.Yes}
	tools := open(t, loomtools.Options{Env: []string{"HOME=" + home}, Ask: user.ask})
	textOf(t, tools, "read_file", args{"path": "~/lib/f"})
	textOf(t, tools, "read_file", args{"path": "~/lib/g"})
	textOf(t, tools, "edit_file", args{"path": "~/lib/f", "old_str": "old", "new_str": "new"})
	fileHas(t, home+"/lib/f", "new")
	testkit.Fails(t, tools, tool.PathOutsideWorkspace, "read_file", args{"path": "~/.ssh/id"})
	testkit.Fails(t, tools, tool.PathOutsideWorkspace, "read_file", args{"path": "~/missing"})
	testkit.Fails(t, tools, tool.PathOutsideWorkspace, "write_file", args{"path": "~/repo/.git/hooks/a", "content": ""})
	user.wasAsked(t, "read "+home+"/lib", "dir "+home+"/lib")
}

func TestTheFileToolsReadTheSandboxsTemporaryFiles(t *testing.T) {
	inEachMode(t, func(t *testing.T, open func(loomtools.Options) *loomtools.Toolset) {
		outside, onHost := outsideDir(t, map[string]string{"f": "x"}), testkit.Dir(t, map[string]string{"f": "x"})
		tools := open(loomtools.Options{})
		const script = `d=$(mktemp -d); cd "$d"; echo report >f; ln -s "$d/f" link; printf %s "$d"; ln -s `
		result, _ := testkit.OK[commandResult](t, tools, "bash", args{"command": script + outside + " out"})
		dir := result.Stdout
		for _, name := range []string{"/f", "/link"} {
			read, text := testkit.OK[struct{ Path string }](t, tools, "read_file", args{"path": dir + name})
			if text != "report\n" || read.Path != dir+"/f" {
				t.Errorf("%s: %q", read.Path, text)
			}
		}
		testkit.Contains(t, textOf(t, tools, "grep", args{"path": dir, "pattern": "report"}), dir+"/f\n1:report")
		testkit.Contains(t, textOf(t, tools, "list_files", args{"path": dir}), dir+"/f\t7")
		for _, path := range []string{dir + "/out/f", dir + "/missing", onHost + "/f", ".."} {
			testkit.Fails(t, tools, tool.PathOutsideWorkspace, "read_file", args{"path": path})
		}
		testkit.Fails(t, tools, tool.PathOutsideWorkspace, "write_file", args{"path": dir + "/f", "content": ""})
	})
}

func TestDeps(t *testing.T) {
	testkit.Need(t, "go", "python3")
	inEachMode(t, func(t *testing.T, open func(loomtools.Options) *loomtools.Toolset) {
		home := outsideDir(t, map[string]string{"go/pkg/mod/old@v1/f": "old", "go/private": "", ".cargo/registry/src/f": ""})
		tools := open(loomtools.Options{Env: []string{"HOME=" + home}})
		const script = `m=$(go env GOMODCACHE)/new@v1; mkdir -p $m; echo downloaded >$m/f
echo $m/f $(go env GOROOT)/src/fmt/print.go $(python3 -c 'import json; print(json.__file__)')`
		result, _ := testkit.OK[commandResult](t, tools, "bash", args{"command": script})
		paths := append(strings.Fields(result.Stdout), "~/go/pkg/mod/old@v1/f", "~/.cargo/registry/src/f")
		if len(paths) != 5 {
			t.Fatal(paths)
		}
		for _, path := range paths {
			testkit.Fails(t, tools, tool.PathOutsideWorkspace, "read_file", args{"path": path})
		}
		allow(t, tools, loomtools.GrantRead, "@deps")
		for _, path := range paths {
			textOf(t, tools, "read_file", args{"path": path})
			testkit.Fails(t, tools, tool.PathOutsideWorkspace, "edit_file", args{"path": path, "old_str": "", "new_str": "x", "dry_run": true})
		}
		testkit.Fails(t, tools, tool.PathOutsideWorkspace, "read_file", args{"path": "~/go/private"})
	})
}
