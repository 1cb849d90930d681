package patch

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/edit/diff"
	_ "example.com/loomtools/internal/testkit/seed"
)

func update(body string) string {
	return "*** Begin Patch\n*** Update File: f\n" + body + "*** End Patch\n"
}

const fileHeader = "--- a/f\n+++ b/f\n"

// applyFirst applies the first file of a patch to text.
func applyFirst(text, patch string) (string, error) {
	files, err := Parse(patch)
	if err != nil {
		return "", err
	}
	out, _, err := files[0].Apply(context.Background(), []byte(text))
	return string(out), err
}

func TestApply(t *testing.T) {
	const noNewline = "\\ No newline at end of file\n"
	for _, c := range []struct{ name, text, patch, want string }{
		{"no first @@", "a\nb\n", update(" a\n-b\n+c\n"), "a\nc\n"},
		{"in a heredoc", "a\n", "apply_patch <<'EOF'\n" + update("-a\n+b\n") + "EOF\n", "b\n"},
		{"in a fence", "a\n", "```diff\n" + fileHeader + "@@\n-a\n+b\n```\n- a remark\n", "b\n"},
		{"all in CRLF", "a\n", strings.ReplaceAll(update("-a\n+b\n"), "\n", "\r\n"), "b\n"},
		{"an anchor settles", "f\nx\ng\nx\n", update("@@ g\n-x\n+y\n"), "f\nx\ng\ny\n"},
		{"a repeated anchor is not a longer line", "run\na\nb\nrun 2\nc\n", update("@@ run\n-a\n+A\n@@ run\n-b\n+B\n"), "run\nA\nB\nrun 2\nc\n"},
		{"a gap before Move to", "a\n", update("\n*** Move to: g\n-a\n+b\n"), "b\n"},
		{"End of File settles", "x\nx\n", update("-x\n+y\n*** End of File\n"), "x\ny\n"},
		{"the order settles", "x\nm\nx\n", update("-x\n+y\n@@\n-m\n+n\n"), "y\nn\nx\n"},
		{"a chunk of context settles", "f\nx\ng\nx\nh\nx\n", update("@@\n g\n@@\n-x\n+y\n"), "f\nx\ng\ny\nh\nx\n"},
		{"context may fit twice", "c\nc\nx\n", update("@@\n c\n@@\n-x\n+y\n"), "c\nc\ny\n"},
		{"an indented end", "a\n", "*** Begin Patch\n*** Update File: f\n-a\n+b\n *** End Patch\nEOF\n", "b\n"},
		{"the end as context", "*** End Patch\na\n", update(" *** End Patch\n-a\n+b\n"), "*** End Patch\nb\n"},
		{"numbers settle", "x\nx\n", fileHeader + "@@ -2 +2 @@\n-x\n+y\n", "x\ny\n"},
		{"numbers settle in CRLF with no last ending", "x\r\nx", fileHeader + "@@ -1 +1 @@\n-x\n+y\n", "y\r\nx"},
		{"wrong numbers", "a\nb\n", fileHeader + "@@ -40,7 +41,9 @@\n a\n-b\n+c\n", "a\nc\n"},
		{"added after an anchor", "a\nb\n", update("@@ a\n+x\n"), "a\nx\nb\n"},
		{"added at a number", "a\nb\n", fileHeader + "@@ -1,0 +2 @@\n+x\n", "a\nx\nb\n"},
		{"added at the end", "a\r\nb", update("+x\n"), "a\r\nb\r\nx"},
		{"an empty line is context", "a\n\nb\n", update(" a\n\n-b\n+c\n"), "a\n\nc\n"},
		{"blank context before End of File", "a\n\n", update("-a\n+b\n\n*** End of File\n"), "b\n\n"},
		{"a gap before End of File", "a\n", update("-a\n+b\n\n*** End of File\n"), "b\n"},
		{"counts that take in a gap", "a\nz\n", fileHeader + "@@ -1,2 +1,2 @@\n-a\n+b\n\n--- a/g\n+++ b/g\n@@\n-c\n", "b\nz\n"},
		{"counts that take in a header", "a\n", fileHeader + "@@ -1,2 +1,2 @@\n-a\n+b\n--- a/g\n+++ b/g\n@@\n-c\n", "b\n"},
		{"lines that look like a header", "-- x\nz\n", fileHeader + "@@ -1 +1 @@\n--- x\n+++ y\n@@ -2 +2 @@\n-z\n+w\n", "++ y\nw\n"},
		{"a mail's signature", "a\n", fileHeader + "@@ -1 +1 @@\n-a\n+b\n-- \n2.39.5\n", "b\n"},
		{"a line that looks like a signature", "a\n- \nc\n", fileHeader + "@@ -1 +1 @@\n-a\n+b\n-- \n-c\n", "b\n"},
		{"the final newline goes", "a\n", fileHeader + "@@ -1 +1 @@\n-a\n+a\n" + noNewline, "a"},
		{"a false remark on context", "a\nb\n", fileHeader + "@@ -1,2 +1,2 @@\n-a\n+c\n b\n" + noNewline, "c\nb\n"},
		{"a BOM stays", "\ufeffa\n", update("-a\n+b\n"), "\ufeffb\n"},
		{"UTF-16 stays", "\xff\xfea\x00\n\x00", update("-a\n+é\n"), "\xff\xfe\xe9\x00\n\x00"},
		{"re-indented", "\ta\n\tb\n", update(" a\n-b\n+c\n"), "\ta\n\tc\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got, err := applyFirst(c.text, c.patch); err != nil || got != c.want {
				t.Fatalf("got %q, %v; want %q", got, err, c.want)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct{ name, text, patch, says string }{
		{"no patch", "", "hello", "neither"},
		{"ambiguous", "x\nx\n", update("-x\n+y\n"), "lines 1, 2"},
		{"ambiguous in CRLF with no last ending", "x\r\nx", update("-x\n+y\n"), "lines 1, 2"},
		{"an anchor that stands twice", "f\nx\nf\nx\n", update("@@ f\n-x\n+y\n"), "more than one place"},
		{"a repeated anchor that a later line holds", "f A()\na\nb\nf AB()\nb\n", update("@@ f A\n-a\n+x\n@@ f A\n-b\n+y\n"), "lines 3, 5"},
		{"a new file with no plus", "", "*** Add File: f\ntext\n*** End Patch\n", "new file with +"},
		{"lines after Delete File", "a\n", "*** Delete File: f\n-a\n*** End Patch\n", "alone"},
		{"out of order", "a\nb\n", update("-b\n@@\n-a\n"), "They are at line 1"},
		{"part of a line", "ab\n", update("-a\n"), "not found"},
		{"a cut envelope", "a\n", "*** Begin Patch\n*** Update File: f\n-a\n", "cut off"},
		{"a cut diff", "a\n", fileHeader + "@@ -1 +1,2 @@\n-a\n+b", "cut off"},
		{"a fence with no prefix", "a\n```\nb\n", fileHeader + "@@\n-a\n+x\n```\n-b\n+y\n", "no prefix"},
		{"many lines with no prefix", "a\n", fileHeader + "@@\n-a\n" + strings.Repeat("text\n", 200) + "+b\n", "no prefix"},
		{"binary", "", "diff --git a/f b/f\nindex 1..2 100644\nBinary files a/f and b/f differ\n", "binary"},
		{"deleting more than was seen", "a\nb\n", "--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n", "holds more"},
		{"mixing encodings", "\xe9\na\n", update("-a\n+é\n"), "not UTF-8"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got, err := applyFirst(c.text, c.patch); !fault.Is(err, fault.Invalid) || !strings.Contains(fault.Text(err), c.says) {
				t.Fatalf("got %q, %v; want an error with %q", got, err, c.says)
			}
		})
	}
}

func TestNames(t *testing.T) {
	for patch, want := range map[string]string{
		"diff --git c/x c/x\nnew file mode 100644\n--- /dev/null\n+++ c/x\n@@ -0,0 +1 @@\n+a\n": `add "" "c/x"`,
		"diff --git index index\n--- index\n+++ index\n@@ -1 +1 @@\n-a\n+b\n":                   `update "" "index"`,
		"diff --git i/x w/x\n--- i/x\n+++ w/x\n@@ -1 +1 @@\n-a\n+b\n":                           `update "" "x"`,
		"diff --git a/ x b/y \nsimilarity index 100%\nrename from  x\nrename to y \n":           `move " x" "y "`,
		"diff --git \"a/\\303\\251\" \"b/\\303\\251\"\nold mode 100644\nnew mode 100755\n":      `update "" "é"`,
		"--- a/x\t2020-01-01\n+++ a/x\t2020-01-02\n@@\n+a\n":                                    `update "" "a/x"`,
	} {
		files, err := Parse(patch)
		if err != nil {
			t.Errorf("%q: %v", patch, err)
		} else if got := fmt.Sprintf("%s %q %q", files[0].Action, files[0].From, files[0].Path); got != want {
			t.Errorf("%q: got %s, want %s", patch, got, want)
		}
	}
}

func TestOurOwnDiffsApply(t *testing.T) {
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a\n", "b\n", "a\r\n", "\n", "\r\n", " a\n", "-- x\n", "++ y\n", "@@\n", "c", "\r"}), 0, 40),
		func(s []string) string { return strings.Join(s, "") })
	rapid.Check(t, func(t *rapid.T) {
		head, tail := text.Draw(t, "head"), text.Draw(t, "tail")
		before, after := head+text.Draw(t, "old")+tail, head+text.Draw(t, "new")+tail
		patch := diff.Texts("f", "f", []byte(before), []byte(after))
		if got, err := applyFirst(before, patch); before != after && (err != nil || got != after) {
			t.Fatalf("got %q, %v; want %q from\n%q", got, err, after, patch)
		}
	})
}

// checkPatch holds any patch to being refused well, or to adding only its own lines.
func checkPatch(t *testing.T, text, patch string) {
	if !utf8.ValidString(patch) {
		t.Skip("arguments come from JSON")
	}
	files, err := Parse(patch)
	if err == nil && len(files) == 0 {
		t.Fatal("no file and no error")
	}
	for i := 0; err == nil && i < len(files); i++ {
		var out []byte
		input := []byte(text)
		if out, _, err = files[i].Apply(t.Context(), input); string(input) != text {
			t.Fatal("the input was changed")
		}
		if err != nil || !utf8.ValidString(text) {
			continue
		}
		for line := range strings.Lines(string(out)) {
			if line = strings.Trim(line, " \t\r\n\ufeff"); !strings.Contains(text, line) && !strings.Contains(patch, line) {
				t.Fatalf("%q is in neither the file nor the patch", line)
			}
		}
	}
	if err != nil && (!fault.Is(err, fault.Invalid) || !utf8.ValidString(fault.Text(err))) {
		t.Fatalf("a poor refusal: %#v", err)
	}
}

func FuzzEnvelope(f *testing.F) {
	f.Add("f\n\ta\n\tb\n", "*** Update File: f\n*** Move to: g\n@@ f\n a\n-b\n+c\n\n*** End of File\n")
	f.Add("a\r\nb", "*** Update File: f\n+x\n@@ a\n+y\n@@ -2 +2 @@\n-b\n")
	f.Add("", "*** Add File: f\n+a\n\n+b\n\\ No newline\n*** Delete File: g\n")
	f.Fuzz(func(t *testing.T, text, body string) { checkPatch(t, text, "*** Begin Patch\n"+body+"*** End Patch\n") })
}

func FuzzUnified(f *testing.F) {
	f.Add("a\nb\nc", fileHeader+"@@ -1,2 +1,2 @@\n a\n-b\n+x\n@@ -3 +3 @@\n-c\n\\ No newline at end of file\n+d\n")
	f.Add("a\r\n", "diff --git a/f b/g\nold mode 100644\nnew mode 100755\nrename from f\nrename to \"g\\n\"\n--- a/f\n+++ b/g\n@@ -1,0 +2 @@\n+b\r\n-- \n2.0\n")
	f.Add("", "```\ndiff --git a/f b/f\ndeleted file mode 120000\n```\n")
	f.Fuzz(checkPatch)
}

func TestContextThatFitsTwiceIsNoAnchor(t *testing.T) {
	for _, c := range []struct{ text, body string }{
		{"g\nx\ng\nx\n", "@@\n g\n@@\n-x\n+y\n"},
		{"x\nc\nx\nc\nz\n", "-x\n+y\n@@\n c\n@@\n-z\n"},
	} {
		if got, err := applyFirst(c.text, update(c.body)); err == nil || !strings.Contains(err.Error(), "more than one place") {
			t.Errorf("%q: got %q, %v", c.body, got, err)
		}
	}
}

func TestTheLimitsOnLinesAndFiles(t *testing.T) {
	lines := func(n int) string {
		return "*** Begin Patch\n*** Add File: f\n" + strings.Repeat("+\n", n-3) + "*** End Patch\n"
	}
	if got, err := applyFirst("", lines(maxLines)); err != nil || len(got) != maxLines-3 {
		t.Errorf("%d bytes, %v", len(got), err)
	}
	if _, err := Parse(lines(maxLines + 1)); !fault.Is(err, fault.TooLarge) {
		t.Error(err)
	}
	for _, file := range []string{"*** Delete File: f\n", fileHeader + "@@\n+x\n"} {
		if _, err := Parse(strings.Repeat(file, maxFiles) + "*** End Patch"); err != nil {
			t.Error(err)
		}
		if _, err := Parse(strings.Repeat(file, maxFiles+1) + "*** End Patch"); !fault.Is(err, fault.TooLarge) {
			t.Error(err)
		}
	}
}
