package grep_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"example.com/loomtools/internal/base/linematch"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/find/grep"
	"example.com/loomtools/internal/testkit"
)

func search(t testkit.T, root, expr string, options grep.Options) *grep.Result {
	t.Helper()
	ws, err := workspace.Open(root, workspace.Options{StateDir: "/nonexistent"})
	testkit.Must(t, err)
	defer ws.Close()
	start, err := ws.Resolve(".")
	testkit.Must(t, err)
	options.Pattern, err = linematch.Compile(expr, false, false)
	testkit.Must(t, err)
	result, err := grep.Search(context.Background(), ws, start, options)
	testkit.Must(t, err)
	return result
}

func TestSearchEqualsAPlainModel(t *testing.T) {
	base := testkit.Dir(t, nil)
	// The filler puts the interesting lines around the edges of the read buffer.
	line := rapid.SampledFrom([]string{"hit", "a hit é", "miss", "miss", "", "FILLER"})
	filler := slices.Repeat([]string{strings.Repeat("x", 255)}, 511)
	rapid.Check(t, func(t *rapid.T) {
		root, err := os.MkdirTemp(base, "")
		testkit.Must(t, err)
		defer os.RemoveAll(root)
		options := grep.Options{
			Before: rapid.IntRange(0, 3).Draw(t, "before"), After: rapid.IntRange(0, 3).Draw(t, "after"),
			Skip: rapid.IntRange(0, 3).Draw(t, "skip"), Limit: rapid.IntRange(1, 30).Draw(t, "limit"),
		}
		expr := rapid.SampledFrom([]string{"hit", "^hit$", "^$", `^\w{1,4}$`}).Draw(t, "expr")
		files := rapid.MapOfN(rapid.SampledFrom([]string{"a", "a.b", "b/c", "b/d", "b-c", "c/d/e", "d/a", "z"}), rapid.SliceOfN(line, 1, 12), 1, 8).Draw(t, "files")
		var want []string
		total := 0
		for _, name := range slices.Sorted(maps.Keys(files)) {
			var lines []string
			for _, l := range files[name] {
				if lines = append(lines, l); l == "FILLER" {
					lines = append(append(lines, filler...), strings.Repeat("y", rapid.IntRange(230, 256).Draw(t, "pad")))
				}
			}
			ending := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "ending")
			text := strings.Join(lines, ending)
			if lines[len(lines)-1] == "" || rapid.Bool().Draw(t, "ended") {
				text += ending
			}
			if rapid.IntRange(0, 4).Draw(t, "wide") == 4 {
				text, _ = unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
			}
			testkit.Write(t, root, map[string]string{name: text})
			for i, re := 0, regexp.MustCompile(expr); i < len(lines); i++ {
				if len(lines[i]) < 20 && re.MatchString(lines[i]) {
					total++
					want = append(want, fmt.Sprint(name, i+1, lines[i], lines[max(0, i-options.Before):i], lines[i+1:min(len(lines), i+1+options.After)]))
				}
			}
		}
		result := search(t, root, expr, options)
		var got []string
		for _, f := range result.Files {
			for _, m := range f.Matches {
				got = append(got, fmt.Sprint(f.Path, m.Line, m.Text, m.Before, m.After))
			}
		}
		want = want[min(len(want), options.Skip):]
		if want = want[:min(len(want), options.Limit)]; !slices.Equal(got, want) || result.TotalLines != total {
			t.Fatalf("%d of %d:\n got %.60q\nwant %.60q", result.TotalLines, total, got, want)
		}
	})
}

func TestALineLongerThanTheBufferIsSearchedInPieces(t *testing.T) {
	long := strings.Repeat("x", grep.MaxLine-2)
	root := testkit.Dir(t, map[string]string{"f": "first\n" + long + "MARK" + long + "\nMARK\n" + long + "yyy"})
	for expr, want := range map[string][]int{"MARK": {2, 3}, "^MARK": {3}, "yyy$": {4}, "xMARK$": nil} {
		result := search(t, root, expr, grep.Options{Limit: 10})
		var got []int
		for _, f := range result.Files {
			for _, m := range f.Matches {
				if got = append(got, m.Line); len(m.Text) > 500 || !strings.Contains(m.Text, strings.Trim(expr, "^$")) {
					t.Errorf("%s shows %.600q", expr, m.Text)
				}
			}
		}
		if !reflect.DeepEqual(got, want) || result.InPieces != 1 {
			t.Errorf("%s is on lines %v, want %v", expr, got, want)
		}
	}
}
