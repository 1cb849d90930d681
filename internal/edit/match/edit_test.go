package match

import (
	"context"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"example.com/loomtools/internal/base/fault"
	_ "example.com/loomtools/internal/testkit/seed"
)

func edit(text string, edits ...Edit) (string, []Report, error) {
	out, reports, err := Apply(context.Background(), []byte(text), edits, 1<<22)
	return string(out), reports, err
}

func TestEdit(t *testing.T) {
	for _, c := range []struct {
		name, text, old, new, want string
		rung                       Rung
	}{
		{"append takes the last ending", "a\r\n", "", "b\n", "a\r\nb\r\n", Exact},
		{"new text takes the ending of its place", "a\nb\r\nc\n", "b", "x\ny", "a\nx\r\ny\r\nc\n", Exact},
		{"an exact edit with a CR is verbatim", "a\r\nb\r\n", "a\r\n", "a\n", "a\nb\r\n", Exact},
		{"an exact match beats a looser one", "a \nb\na\nb\n", "a\nb", "c", "a \nb\nc\n", Exact},
		{"a CRLF is not split", "a\r\nb\r\n", "\nb", "\nc", "a\r\nc\r\n", LineEndings},
		{"mixed endings stay", "a\r\nb\nc\r\n", "a\nb\nc\n", "a\nB\nc\n", "a\r\nB\nc\r\n", LineEndings},
		{"a repeated line keeps its spaces", "a  \nb\n", "a\nb", "a\nc", "a  \nc\n", TrailingWhitespace},
		{"no final newline is added", "a\nb", "a\nb\n", "a\nc\n", "a\nc", TrailingWhitespace},
		{"no final CRLF is added", "a\r\nb", "b\n", "b\nc\n", "a\r\nb\r\nc", TrailingWhitespace},
		{"dedented", "\tif a {\n\t\tb\n\t}\n", "if a {\n\tb\n}", "if a {\n\tc\n\td\n}", "\tif a {\n\t\tc\n\t\td\n\t}\n", Indentation},
		{"spaces for tabs", "\ta\n\t\tb\n", "    a\n        b", "    a\n            c", "\ta\n\t\t\tc\n", Indentation},
		{"tabs for spaces", "  a\n    b\n", "\ta\n\t\tb", "\ta\n\t\t\tc", "  a\n      c\n", Indentation},
		{"curly quotes", "x = “a” — b\ny\n", "\"a\" - b\ny", "\"a\" - b\nz", "x = “a” — b\nz\n", Typography},
		{"no-break spaces in the file are no shift", "\u00a0\u00a0a\n", "  a", "  b", "  b\n", Typography},
		{"no-break spaces in the edit are no shift", "  a\n", "\u00a0\u00a0a", "  b", "  b\n", Typography},
		{"invalid bytes stay", "\xff a \xfe", "a", "b", "\xff b \xfe", Exact},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, reports, err := edit(c.text, Edit{Old: c.old, New: c.new})
			if err != nil || got != c.want || reports[0].Rung != c.rung {
				t.Fatalf("got %q, %v, %v; want %q on %v", got, reports, err, c.want, c.rung)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		name, text string
		edit       Edit
		says       string
	}{
		{"twice", "a\nb\na\n", Edit{Old: "a"}, "found 2 times, use replace_all\nIt is at lines 1, 3."},
		{"overlapping", "aaa", Edit{Old: "aa"}, "found 2 times, use replace_all\nIt is at line 1."},
		{"twice with quotes", "“a”\n“a”\n", Edit{Old: `"a"`}, "found 2 times when typography"},
		{"twice with indentation", "\ta\n\tb\n a\n b\n", Edit{Old: "a\nb"}, "found 2 times when indentation"},
		{"too many to count", strings.Repeat("\ta\n", 100_000), Edit{Old: strings.Repeat("a\n", 1000)}, "found at least"},
		{"from mid-line", "if ready {\n\tcount := 10\n", Edit{Old: "ready {\n\tcount := 11"}, "Line 2 differs:"},
		{"similar", "one\ncount := 10\n", Edit{Old: "one\ncount := 11"}, "Line 2 differs:\n file: \"count := 10\"\nyours: \"count := 11\""},
		{"applied already", "x\nreturn newValue\n", Edit{Old: "return oldValue", New: "return newValue"}, "new_str is at line 2"},
		{"line numbers", "one\ntwo\n", Edit{Old: "1\tone\n2\ttwo"}, "Leave out the line numbers"},
		{"half a CRLF", "a\r\n", Edit{Old: "\r", All: true}, "cannot split a CRLF"},
		{"whitespace inside a line", "x a \nb\n", Edit{Old: "a\nb"}, "not found"},
		{"an uneven shift", "\ta\n\tb\n", Edit{Old: "\t\ta\nb"}, "not found"},
		{"only indentation", "\t\ta\n\t\tb\n", Edit{Old: "\ta\n\tb", New: "\t\ta\n\t\tb"}, "changes only indentation"},
		{"a line that cannot shift", "a\nb\n", Edit{Old: "\ta\n\tb", New: "\ta\nc"}, "cannot be shifted"},
		{"replace_all forgives no indentation", "\ta\n\tb\n", Edit{Old: "a\nb", All: true}, "not found"},
		{"too large", strings.Repeat("a", 1<<12), Edit{Old: "a", New: strings.Repeat("b", 1<<11), All: true}, "larger than 4 MiB"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got, _, err := edit(c.text, c.edit); err == nil || !strings.Contains(fault.Text(err), c.says) {
				t.Fatalf("got %.80q, %v; want an error with %q", got, err, c.says)
			}
		})
	}
}

func TestExactMatchInsideIndentationWarns(t *testing.T) {
	got, reports, err := edit("    a\n", Edit{Old: "a", New: "a\nb"})
	if err != nil || got != "    a\nb\n" || !strings.Contains(reports[0].Warning, "2\tb") {
		t.Fatalf("got %q, %v, %v", got, reports, err)
	}
}

func TestReplaceAllTakesBothEndings(t *testing.T) {
	got, reports, err := edit("a\nb\na\r\nb\r\n", Edit{Old: "a\nb", New: "x\ny", All: true})
	if err != nil || got != "x\ny\nx\r\ny\r\n" || reports[0].Count != 2 {
		t.Fatalf("got %q, %v, %v", got, reports, err)
	}
}

func TestAShiftCannotGrowWithoutBound(t *testing.T) {
	t.Parallel()
	indent := strings.Repeat(" ", maxIndent)
	_, _, err := edit(indent+"a\n"+indent+"b\n", Edit{Old: "a\nb", New: strings.Repeat("c\n", 40_000)})
	if !fault.Is(err, fault.TooLarge) || !strings.Contains(err.Error(), "128 MiB") {
		t.Fatal(err)
	}
}

func textOf(most int, pieces ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, most), func(s []string) string { return strings.Join(s, "") })
}

func TestExactEditsEqualAPlainModel(t *testing.T) {
	pieces := []string{"a", "b", "ab", " ", "\t", "\n", "é"}
	rapid.Check(t, func(t *rapid.T) {
		text := textOf(30, pieces...).Draw(t, "text")
		want, refused := text, false
		var edits []Edit
		for range rapid.IntRange(1, 4).Draw(t, "edits") {
			runes := []rune(want)
			from := rapid.IntRange(0, len(runes)).Draw(t, "from")
			to := rapid.IntRange(from, len(runes)).Draw(t, "to")
			e := Edit{Old: string(runes[from:to]), New: textOf(4, pieces...).Draw(t, "new"), All: rapid.Bool().Draw(t, "all")}
			switch edits = append(edits, e); {
			case e.Old == "":
				want += e.New
			case e.All || strings.Index(want, e.Old) == strings.LastIndex(want, e.Old):
				want = strings.ReplaceAll(want, e.Old, e.New)
			default:
				refused = true
			}
		}
		got, _, err := edit(text, edits...)
		if refused != fault.Is(err, fault.Invalid) || !refused && got != want {
			t.Fatalf("got %q, %v; want %q, refused %v", got, err, want, refused)
		}
	})
}

func TestBytesOutsideTheSpanNeverChange(t *testing.T) {
	noise := textOf(12, "x", " ", "\t", "\n", "\r\n", "\r", "\xff", "\x00", "“", "\u00a0")
	ending := rapid.SampledFrom([]string{"\n", "\r\n"})
	rapid.Check(t, func(t *rapid.T) {
		before := noise.Draw(t, "before") + ending.Draw(t, "ending")
		after := ending.Draw(t, "ending") + noise.Draw(t, "after")
		indent, pad := textOf(2, "\t").Draw(t, "indent"), textOf(2, " ").Draw(t, "pad")
		quoted := rapid.SampledFrom([]string{`"one"`, "“one”"}).Draw(t, "quoted")
		kept := indent + quoted + pad + ending.Draw(t, "ending")
		got, _, err := edit(before+kept+indent+"two"+after, Edit{Old: "\"one\"\ntwo", New: "\"one\"\n2"})
		if want := before + kept + indent + "2" + after; err != nil || got != want {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}

// skeleton drops all that some rung forgives.
func skeleton(s string) string {
	return strings.NewReplacer(" ", "", "\t", "", "\r", "", "\n", "").Replace(string(Typography.fold(nil, []byte(s))))
}

func FuzzEdit(f *testing.F) {
	f.Add("a\r\nb\r\n", "a\nb", "c\nd", false)
	f.Add("\tif a {\n\t\tb \n\t}", "if a {\n    b\n}\n", "if c {\n    b\n}\n", false)
	f.Add("“a”\u00a0—\n", "\"a\" -", "b", false)
	f.Add("a\na\r\na\n\xff", "a\n", "\r", true)
	f.Fuzz(func(t *testing.T, text, old, replacement string, all bool) {
		if !utf8.ValidString(old) || !utf8.ValidString(replacement) {
			t.Skip("arguments come from JSON")
		}
		input := []byte(text)
		out, reports, err := Apply(t.Context(), input, []Edit{{Old: old, New: replacement, All: all}}, 1<<22)
		if string(input) != text {
			t.Fatal("the input was changed")
		}
		if err != nil {
			if e := fault.From(err); e.Kind != fault.Invalid && e.Kind != fault.TooLarge || e.Hint == "" || !utf8.ValidString(e.Error()) {
				t.Fatalf("a poor refusal: %#v", e)
			}
			return
		}
		// The lines above the first replacement are untouched.
		above := strings.Join(strings.SplitAfter(text, "\n")[:reports[0].Line-1], "")
		if !strings.HasPrefix(string(out), above) {
			t.Fatalf("%q does not start with %q", out, above)
		}
		if same, _, err := edit(text, Edit{Old: old, New: old, All: all}); old != "" && err == nil && same != text {
			t.Fatalf("an edit that repeats its text gave %q", same)
		}
		if all || !utf8.ValidString(text) {
			return
		}
		// Whatever was forgiven, the result is the text with old replaced once.
		have, from, to, got := skeleton(text), skeleton(old), skeleton(replacement), skeleton(string(out))
		for i := 0; i+len(from) <= len(have); i++ {
			if strings.HasPrefix(have[i:], from) && got == have[:i]+to+have[i+len(from):] {
				return
			}
		}
		t.Fatalf("%q is not one replacement", out)
	})
}
