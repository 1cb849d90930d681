package linematch

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "example.com/loomtools/internal/testkit/seed"
)

func expression(depth int) *rapid.Generator[string] {
	atom := rapid.SampledFrom([]string{"a", "b", "ab", "k", "S", "ß", "é", "_", " ", ".", `\w`, `\s`, `\d`, "[ab]", "[^a]", "[kK]", "^", "$", `\b`, `\B`, `\r`, `\n`, `\x{fffd}`, `\pL`, ""})
	if depth == 0 {
		return atom
	}
	return rapid.Custom(func(t *rapid.T) string {
		form := rapid.SampledFrom([]string{"X", "XY", "XY", "XYX", "(X|Y)", "(?:X)*Y", "(X)+Y", "X(Y)?", "(X){2}Y", "(X){0,2}", "(?i:X)Y", "(?m:X)", "(?s:X)Y"}).Draw(t, "form")
		return strings.NewReplacer("X", expression(depth-1).Draw(t, "x"), "Y", expression(depth-1).Draw(t, "y")).Replace(form)
	})
}

func compare(t interface{ Fatalf(string, ...any) }, expr string, text []byte) {
	re, reErr := regexp.Compile(expr)
	p, err := Compile(expr, false, false)
	if (err == nil) != (reErr == nil) {
		t.Fatalf("%q: %v, and regexp says %v", expr, err, reErr)
	} else if err != nil {
		return
	}
	var got, want []int
	at := 0
	for line := range bytes.Lines(text) {
		if re.Match(Body(line)) {
			want = append(want, at)
		}
		at += len(line)
	}
	m := p.NewMatcher(context.Background())
	m.Reset(text)
	for start, after := m.Next(0); start >= 0; start, after = m.Next(after) {
		got = append(got, start)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%q in %q: lines at %v, want %v (literals %q)", expr, text, got, want, p.required)
	}
}

func TestMatchesEqualRegexpLineByLine(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "a", "b", "A", "B", "k", "K", "\u212a", "s", "S", "ſ", "ß", "ẞ", "é", "É", "_", " ", "1", "\n", "\n", "\r\n", "\r", "\xff"})
	rapid.Check(t, func(t *rapid.T) {
		text := []byte(strings.Join(rapid.SliceOfN(pieces, 100, 400).Draw(t, "text"), ""))
		for range 20 {
			expr := expression(3).Draw(t, "expr")
			compare(t, expr, text)
			compare(t, "(?i)"+expr, text)
		}
	})
}

func TestAnExpressionWithTooManyStatesStillMatches(t *testing.T) {
	var text []byte
	for n := range uint32(30_000) {
		for bit := range 24 {
			text = append(text, "ab"[n*2654435761>>bit&1])
		}
		text = append(text, '\n')
	}
	compare(t, `\wa\w{14}$`, text)
}

func TestLiteralsAreFound(t *testing.T) {
	for expr, want := range map[string]string{
		`[A-Z]+_SUSPEND`: "_SUSPEND", `(?i)PM_RESUME`: "pm_re", `foo\w+|bar(ley)?`: "foo bar", `\w{5}\s+`: "", `x*`: "",
	} {
		p, _ := Compile(expr, false, false)
		var texts []string
		for _, l := range p.required {
			texts = append(texts, l.Text)
		}
		if got := strings.Join(texts, " "); got != want {
			t.Errorf("%s needs %q, want %q", expr, got, want)
		}
	}
}

func FuzzMatch(f *testing.F) {
	f.Add(`(?i)straße|^\s*$`, []byte("STRAẞE\r\n\n x"))
	f.Add(`\bfoo[0-9]{2,}\b`, []byte("a foo12\nfoo1"))
	f.Fuzz(func(t *testing.T, expr string, text []byte) {
		if len(expr) < 200 {
			compare(t, expr, text)
		}
	})
}

func TestMatchesAcrossLinesEqualRegexp(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "a", "b", "A", "k", "S", "ß", "é", "_", " ", "1", "\n", "\n", "\n", "\xff"})
	rapid.Check(t, func(t *rapid.T) {
		text := []byte(strings.Join(rapid.SliceOfN(pieces, 0, 60).Draw(t, "text"), ""))
		lineAt := func(at int) int { return bytes.Count(text[:at], []byte("\n")) }
		for range 30 {
			// The \n? makes sure that the pattern is not taken line by line.
			expr := strings.ReplaceAll(expression(2).Draw(t, "expr"), `\r`, `\A`) + `\n?`
			re, err := regexp.Compile("(?m)" + expr)
			if err != nil || re.MatchString("") || slices.ContainsFunc(re.FindAll(text, -1), func(m []byte) bool { return len(m) == 0 }) {
				continue // regexp has rules of its own for an empty match after another
			}
			var got, want [][2]int
			for _, m := range re.FindAllIndex(text, -1) {
				first, last := lineAt(m[0]), lineAt(m[1]-1)
				if len(want) > 0 && want[len(want)-1][1] == first {
					want[len(want)-1][1] = last
				} else {
					want = append(want, [2]int{first, last})
				}
			}
			p, err := CompileMultiline(expr, false, false)
			if err != nil {
				t.Fatal(err)
			}
			m := p.NewMatcher(context.Background())
			m.Reset(text)
			for start, after := m.Next(0); start >= 0; start, after = m.Next(after) {
				got = append(got, [2]int{lineAt(start), lineAt(after - 1)})
			}
			if !slices.Equal(got, want) {
				t.Fatalf("%q in %q: lines %v, want %v", expr, text, got, want)
			}
		}
	})
}

func TestAnEmptyMatchAcrossLinesEnds(t *testing.T) {
	for text, want := range map[string]int{"": 0, "\n": 1, "a\n\nb": 3, "é\n": 1} {
		p, _ := CompileMultiline(`[^\x00-\x09\x0b-\x{10ffff}]{0}|\z`, false, false)
		m := p.NewMatcher(context.Background())
		m.Reset([]byte(text))
		got := 0
		for start, after := m.Next(0); start >= 0; start, after = m.Next(after) {
			got++
		}
		if got != want {
			t.Errorf("%q has %d matches, want %d", text, got, want)
		}
	}
}

func TestLettersBeyondASCIIAreMissedOutLoud(t *testing.T) {
	for _, test := range []struct {
		expr, line string
		missed     bool
	}{
		{`\büber\b`, "so über alles", true},
		{`^\w+ =`, "größe = 1", true},
		{`(?i)def [\w.]+\(`, "def größe(", true},
		{`\bfoo\b`, "foobar © 2020", false},
		{`\w+ =`, "größe = 1", false}, // the line is found
		{`[a-z0-9_A-Z]+:$`, "é:", false},
	} {
		p, _ := Compile(test.expr, false, false)
		m := p.NewMatcher(context.Background())
		m.WatchForNonASCII()
		m.Matches([]byte(test.line))
		if m.MissedNonASCII() != test.missed {
			t.Errorf("wrong for %+v", test)
		}
	}
}
