package builtin_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/loomtools"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/tool"
)

func TestWhatAModelSeesOfListingsAndSearches(t *testing.T) {
	tools := open(t, map[string]string{
		".gitignore": "build/\n*.log\n", "a.go": "1\nhit\n3\nhit\n5\n6\n7\n8\nhit\n", "src/b.go": "hit\r\n", "src/deep/c.ts": "",
		"build/.gitignore": "*\n", "build/d.go": "hit\n", "x.log": "hit\n", "bin": "\x00hit", "two\nlines": "", "private/key": "hit",
	}, &loomtools.Options{Hide: []string{"private"}})
	testkit.Must(t, os.Symlink("src", filepath.Join(tools.Root(), "link")))
	const ignored = "[2 ignored paths skipped; include_ignored=true includes them.]"
	for _, c := range []struct {
		name string
		args args
		want string
	}{
		{"list_files", args{"recursive": true, "max_depth": 2}, ".gitignore\t13\na.go\t24\nbin\t4\nbuild/ (ignored)\nlink (symlink)\nsrc/\nsrc/b.go\t5\nsrc/deep/\n\"two\\nlines\"\t0\n" +
			"[Entries below max_depth=2 are left out.]\n" + ignored},
		{"list_files", args{"pattern": "src/**/*.{go,ts}"}, "src/b.go\t5\nsrc/deep/c.ts\t0\n"},
		{"list_files", args{"path": "link", "pattern": "./*.go"}, "src/b.go\t5\n"},
		{"list_files", args{"path": "build", "pattern": "*.go"}, "build/d.go\t4\n"},
		{"grep", args{"pattern": "hit$", "context": 1}, "a.go\n1-1\n2:hit\n3-3\n4:hit\n5-5\n--\n8-8\n9:hit\nsrc/b.go\n1:hit\n"},
		{"grep", args{"pattern": "hit", "limit": 1}, "a.go\n2:hit\n[Showing 1 of 4 matching lines. Most are in a.go (3), src/ (1). Narrow it with path or glob, or raise limit.]"},
		{"grep", args{"pattern": "HIT", "ignore_case": true, "mode": "files", "include_ignored": true, "glob": "*.go"}, "a.go: 3\nbuild/d.go: 1\nsrc/b.go: 1\n"},
		{"grep", args{"pattern": `a\|b`, "path": "src", "glob": "go"}, "No matches in 0 files.\n[No file matches glob. It is relative to path, and looks like *.js or *.{js,ts}.]\n" +
			`[\| is a literal bar here; write | for "or".]`},
		{"grep", args{"pattern": "h.t", "literal": true}, "No matches in 5 files.\n[2 ignored paths skipped; include_ignored=true searches them.]\n[1 binary file skipped.]"},
	} {
		if _, text := testkit.OK[any](t, tools, c.name, c.args); text != c.want {
			t.Errorf("%s %v:\n%s\nwant:\n%s", c.name, c.args, text, c.want)
		}
	}
	testkit.Contains(t, testkit.Fails(t, tools, tool.InvalidArguments, "grep", args{"pattern": "f("}), "literal=true")
	testkit.Contains(t, testkit.Fails(t, tools, tool.InvalidArguments, "list_files", args{"path": "a.go"}), "read_file")
	testkit.Contains(t, testkit.Fails(t, tools, tool.FileNotFound, "grep", args{"pattern": "x", "path": "scr"}), "Did you mean src?")
	testkit.Fails(t, tools, tool.InvalidArguments, "list_files", args{"pattern": strings.Repeat("{a,b}", 40)})
	testkit.Fails(t, tools, tool.InvalidArguments, "list_files", args{"pattern": strings.Repeat("{{a},a,a}", 20)})
	testkit.Contains(t, testkit.Fails(t, tools, tool.FileNotFound, "read_file", args{"path": "c.ts"}), "Did you mean src/deep/c.ts?")
	testkit.Contains(t, testkit.Fails(t, tools, tool.PathOutsideWorkspace, "read_file", args{"path": "/src/b.go"}), "Did you mean src/b.go?")
	if text := testkit.Fails(t, tools, tool.FileNotFound, "read_file", args{"path": "key"}); strings.Contains(text, "private") {
		t.Errorf("a hidden name shows: %s", text)
	}
	testkit.Fails(t, tools, tool.Denied, "grep", args{"pattern": "x", "path": "private/key"})
}

func TestAMatchShowsEvenIfItsContextCannot(t *testing.T) {
	filler := strings.Repeat(strings.Repeat("x", 300)+"\n", 100)
	_, text := testkit.OK[any](t, open(t, map[string]string{"f": filler + "hit\n" + filler}, nil), "grep", args{"pattern": "hit", "context": 100})
	testkit.Contains(t, text, "101:hit", "offset=1")
}

func TestASmallBudgetSaysWhatIsLeftOut(t *testing.T) {
	files := map[string]string{"z": "hit\n"}
	for n := range 300 {
		files[fmt.Sprint("dir/file", n)] = "hit\n"
	}
	tools := open(t, files, &loomtools.Options{MaxText: 1000})
	listing, text := testkit.OK[struct{ Files []any }](t, tools, "list_files", args{"recursive": true})
	testkit.Contains(t, text, "z\t4\n", "of these 302 entries")
	found, text := testkit.OK[struct{ Matches []any }](t, tools, "grep", args{"pattern": "hit"})
	if testkit.Contains(t, text, "of 301 matching lines", "dir/ (300)"); len(listing.Files) != 302 || len(found.Matches) != 100 {
		t.Errorf("the results were cut too: %d, %d", len(listing.Files), len(found.Matches))
	}
}
