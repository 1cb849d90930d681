package clip

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"example.com/loomtools/internal/testkit"
)

func shape(budget, chunk int, output []byte) (string, bool) {
	s := NewShaper(budget)
	for len(output) > 0 {
		n, _ := s.Write(output[:min(chunk, len(output))])
		output = output[n:]
	}
	return s.Text()
}

func TestTextIsAsATerminalWouldLeaveIt(t *testing.T) {
	for raw, want := range map[string]string{
		"\x1b[1;31mred\x1b[0m\r\n":                       "red\n",
		"10%\r50%\rdone\r\nnext":                         "done\nnext\n",
		"long text\r\x1b[Kshort\n":                       "short\n",
		"a\x1b[2K\x1b[1Gb\n":                             "b\n",
		"keep\n1/2\n1/2\n\x1b[2A2/2\n2/2\n":              "keep\n2/2\n2/2\n",
		"\x1b]8;;http://x\x1b\\link\x1b]8;;\a \x1b(Bé\n": "link é\n",
		"a\nb\n\x1b[2A\x1b[2Bc\n":                        "a\nb\nc\n",
		"-\b\\\b|\n":                                     "|\n",
		"caf\xe9\n\n\n":                                  "caf\ufffd\n\n\n",
		strings.Repeat("again\n", 1000) + "end\n":        "again\n[… repeated 999 more times …]\nend\n",
		strings.Repeat("progress\r", 100_000) + "done\n": "done\n",
	} {
		for _, chunk := range []int{1, 7, 1 << 20} {
			if got, cut := shape(1000, chunk, []byte(raw)); got != want || cut {
				t.Errorf("%.40q in pieces of %d gave %.80q, want %q", raw, chunk, got, want)
			}
		}
	}
}

func TestOneHugeLineKeepsItsEnds(t *testing.T) {
	got, cut := shape(2000, 50_000, []byte("start"+strings.Repeat("😀", 1<<20)+"end"))
	if testkit.Contains(t, got, "start😀", "4 MiB omitted", "😀end"); !cut || len(got) > 2000 || strings.Contains(got, "\ufffd") {
		t.Errorf("%d bytes: %q", len(got), got)
	}
}

func TestNoiseAboutErrorsDoesNotHideTheVerdict(t *testing.T) {
	var output bytes.Buffer
	for n := range 200_000 {
		fmt.Fprintf(&output, "2026-01-01 ERROR retry %d failed for user%c%c\n", n, 'a'+n%26, 'a'+n/26%26)
		if n == 120_000 {
			output.WriteString("--- FAIL: TestNeedle\n    needle_test.go:3: got 1, want 2\n")
		}
	}
	got, _ := shape(10_000, 1<<16, output.Bytes())
	testkit.Contains(t, got, "retry 0 ", "TestNeedle", "got 1, want 2", "retry 199999 ")
}

func checkShape(t testkit.T, raw []byte, budget, chunk int) {
	whole, _ := shape(budget, len(raw)+1, raw)
	pieces, _ := shape(budget, chunk, raw)
	if whole != pieces || len(whole) > budget || !utf8.ValidString(whole) || strings.ContainsAny(whole, "\x1b\r\x00") {
		t.Fatalf("%q within %d gave\n%q, and in pieces\n%q", raw, budget, whole, pieces)
	}
}

func TestShapingIsBoundedAndIgnoresChunking(t *testing.T) {
	piece := rapid.SampledFrom([]string{"a\n", "a\n", "ok 1\n", "error: x\n", "\r", "\n", "\x1b[1A", "\x1b[31m", "\x1b", "é", "\xff", "\b", strings.Repeat("long ", 30)})
	rapid.Check(t, func(t *rapid.T) {
		raw := strings.Join(rapid.SliceOfN(piece, 0, 500).Draw(t, "raw"), "")
		checkShape(t, []byte(raw), rapid.IntRange(200, 3000).Draw(t, "budget"), rapid.IntRange(1, 50).Draw(t, "chunk"))
	})
}

func FuzzShaper(f *testing.F) {
	f.Add([]byte("a\r\x1b[2Kb\n\x1b[3A\x1b]0;t\aFAIL x\n"), uint8(3), uint8(40))
	f.Fuzz(func(t *testing.T, raw []byte, chunk, times uint8) {
		if raw = bytes.Repeat(raw, int(times)); len(raw) < 64<<10 {
			checkShape(t, raw, 400, int(chunk)+1)
		}
	})
}

func TestEndsKeepTheStartAndTheEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e := Ends{Limit: rapid.IntRange(100, 300).Draw(t, "limit")}
		all := ""
		for _, piece := range rapid.SliceOf(rapid.StringOfN(rapid.SampledFrom([]rune("abcé日😀")), 0, 120, -1)).Draw(t, "pieces") {
			_, _ = e.Write([]byte(piece))
			all += piece
		}
		text, cut := e.Text()
		parts := strings.Split(text, "\n")
		if cut != (len(all) > e.Limit) || len(text) > e.Limit || !cut && text != all ||
			cut && (len(parts) != 3 || parts[0] == "" || parts[2] == "" || !strings.HasPrefix(all, parts[0]) || !strings.HasSuffix(all, parts[2])) {
			t.Fatalf("%q gave %q", all, text)
		}
	})
}
