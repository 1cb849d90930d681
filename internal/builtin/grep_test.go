package builtin_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/loomtools/internal/testkit"
)

func TestWhatASearchSays(t *testing.T) {
	tools := open(t, map[string]string{
		".gitignore":      "dist/\n.env\n",
		"dist/sub/app.js": "built\n",
		"dist/other.js":   "built\n",
		".env":            "built\n",
		"crlf":            "x\r\nfoo(\r\n  bar)\r\ny\r\n",
		"five":            "1\n2\nmiddle\n4\n5\n",
		"tall":            "begin\n" + strings.Repeat("-\n", 60) + "end\n",
		"wide":            "a\n" + strings.Repeat("x", 500) + "near\n" + strings.Repeat("x", 20_000) + "far\n",
		"de":              "größe = 1\n",
		"ui/b.ts":         "button\n",
		"web/i.ts":        "index\n",
	}, nil)
	testkit.Must(t, os.Symlink("../ui", filepath.Join(tools.Root(), "web/ui")))
	const skipped = "[Symlinks to directories were skipped: web/ui."
	for _, test := range []struct {
		args       args
		has, lacks string
	}{
		{args{"pattern": "middle", "before": 2, "after": 1}, "five\n1-1\n2-2\n3:middle\n4-4\n", "5-5"},
		{args{"pattern": "middle", "context": 1, "before": 0}, "five\n3:middle\n4-4\n", "2-2"},
		{args{"pattern": `foo\(\n\s*bar\)$`, "multiline": true, "context": 1}, "crlf\n1-x\n2:foo(\n3:  bar)\n4-y\n", "["},
		{args{"pattern": "x\r\nfoo(", "multiline": true, "literal": true}, "crlf\n1:x\n2:foo(\n", "["},
		{args{"pattern": `(?s)begin.*end`, "multiline": true}, "50:-\n[The match goes on to line 62; read_file with offset=51", "51:"},
		{args{"pattern": `foo.*bar`, "multiline": true}, "only after (?s)", "without multiline"},
		{args{"pattern": `foo[\s\S]*bar`}, "without multiline=true", "(?s)"},
		{args{"pattern": `foo[^)]*\sbar`}, "No matches", "multiline"},
		{args{"pattern": `^\w+ =`}, `\w and \b know only ASCII`, "de\n"},
		{args{"pattern": `\bmiddle\b`}, "3:middle", "["},
		{args{"pattern": "near"}, "read_file, as with path=wide offset=2 limit=1.", "byte_offset"},
		{args{"pattern": "far"}, "read_file with byte_offset=20507 reads wide from its match on line 3.", "limit"},
		{args{"pattern": "^-", "path": "tall", "limit": 2}, "[Showing 2 of 60 matching lines. Raise limit for more.]", "Narrow"},
		{args{"pattern": "built", "glob": "dist/sub/app.js"}, "dist/sub/app.js\n1:built\n", "other"},
		{args{"pattern": "built", "glob": ".env"}, ".env\n1:built\n", "dist"},
		{args{"pattern": "built", "glob": "*.js"}, "include_ignored=true", "1:built"},
		{args{"pattern": "button|index", "path": "web"}, skipped, "button"},
		{args{"pattern": "button", "glob": "web/**"}, skipped, "b.ts"},
		{args{"pattern": "button"}, "ui/b.ts", "Symlinks"}, // its files were searched under their own names
		{args{"pattern": "button", "path": "web/ui"}, "ui/b.ts", "Symlinks"},
	} {
		_, text := testkit.OK[any](t, tools, "grep", test.args)
		if !strings.Contains(text, test.has) || strings.Contains(text, test.lacks) {
			t.Errorf("%v gives %.700q", test.args, text)
		}
	}
	_, text := testkit.OK[any](t, tools, "list_files", args{"pattern": "dist/sub/app.js"})
	if text != "dist/sub/app.js\t6 (ignored)\n" {
		t.Errorf("an exact path lists %q", text)
	}
	_, text = testkit.OK[any](t, tools, "list_files", args{"path": "web", "pattern": "*.ts"})
	testkit.Contains(t, text, skipped)
}
