package match

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/loomtools/internal/base/fault"
)

// variedLines draws a text of a few kilobytes, in which some lines recur.
func variedLines(t *rapid.T) string {
	var text strings.Builder
	for i := range rapid.IntRange(20, 150).Draw(t, "lines") {
		text.WriteString(rapid.SampledFrom([]string{"", "\t", "    ", "\u00a0"}).Draw(t, "indent"))
		line := rapid.SampledFrom([]string{"value_# = “#”", "v# = 1", "call(#, other_#) ", "x#", "}#"}).Draw(t, "line")
		if rapid.IntRange(0, 9).Draw(t, "recurs") == 9 {
			line = rapid.SampledFrom([]string{"", "return nil", "}", "\xff"}).Draw(t, "common")
		}
		text.WriteString(strings.ReplaceAll(line, "#", fmt.Sprint(100+i)))
		text.WriteString(rapid.SampledFrom([]string{"\n", "\n", "\r\n"}).Draw(t, "ending"))
	}
	return text.String() + rapid.SampledFrom([]string{"", "the end"}).Draw(t, "last")
}

// spoiledEdit draws an edit to text, which may need forgiving and may be refused.
func spoiledEdit(t *rapid.T, text string) Edit {
	from := rapid.IntRange(0, len(text)-1).Draw(t, "from")
	to := min(from+rapid.IntRange(1, 90).Draw(t, "length"), len(text))
	if rapid.Bool().Draw(t, "whole lines") {
		from = lineStart([]byte(text), from)
		to = lineAt([]byte(text), to).next
	}
	old := strings.ToValidUTF8(text[from:to], "") + rapid.SampledFrom([]string{"", "", "", " "}).Draw(t, "stray")
	if rapid.Bool().Draw(t, "spoiled") {
		old = strings.NewReplacer("\t", "    ", "\r", "", "“", `"`).Replace(old)
	}
	fresh := fmt.Sprint("fresh_", rapid.IntRange(0, 30).Draw(t, "name"))
	return Edit{Old: old, New: rapid.SampledFrom([]string{"", fresh, old + fresh + "\n", "return nil\n", "x"}).Draw(t, "new")}
}

func TestSiftedEditsEqualEditsOneByOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := variedLines(t)
		want := text
		var edits []Edit
		var wantReports []Report
		var refused []Edit
		for range 30 {
			e := spoiledEdit(t, want+"\n")
			got, reports, err := edit(want, e)
			switch {
			case e.Old == "":
			case err != nil:
				refused = append(refused, e)
			default:
				want = got
				edits = append(edits, e)
				wantReports = append(wantReports, reports[0])
			}
		}
		made := len(edits)
		for _, e := range refused {
			if _, _, err := edit(want, e); err != nil {
				edits = append(edits[:made], e)
			}
		}
		doc := document{text: []byte(text), limit: 1 << 22}
		reports := make([]Report, len(edits))
		done, err := doc.applySifted(t.Context(), edits, reports)
		if err != nil || done != made || string(doc.text) != want || made > 0 && !reflect.DeepEqual(reports[:made], wantReports) {
			t.Fatalf("%d of %d edits, %v:\n%q\n%q\n%v\n%v", done, made, err, doc.text, want, reports, wantReports)
		}
	})
}

func TestSiftedChunksFitWhereOthersDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := []byte(variedLines(t))
		chunks := make([]Chunk, 40)
		for i := range chunks {
			e := spoiledEdit(t, string(text))
			chunks[i].Lines = align(bodies(strings.TrimSuffix(e.Old, "\n")), bodies(e.New))
			if rapid.IntRange(0, 3).Draw(t, "anchored") == 3 {
				chunks[i].Anchors = bodies(spoiledEdit(t, string(text)).Old)[:1]
			}
		}
		sifted := placer{text: text, hasCRLF: true, hasLF: true}
		plain := sifted
		if err := sifted.sift(t.Context(), chunks); err != nil || sifted.sieve == nil {
			t.Fatal(err)
		}
		describe := func(p placer, chunks []Chunk) string {
			all, err := p.placeAll(t.Context(), chunks)
			if err == nil {
				err = p.checkAllUnique(t.Context(), all)
			}
			if err != nil {
				return fault.Text(err)
			}
			return fmt.Sprint(all[0].span, all[0].rung)
		}
		for i := range chunks {
			if got, want := describe(sifted, chunks[i:i+1]), describe(plain, chunks[i:i+1]); got != want {
				t.Fatalf("%v: got %s, want %s", chunks[i], got, want)
			}
		}
	})
}

// manyChanges returns a text of n blocks, and a change to each that needs forgiving.
func manyChanges(n int) (text []byte, edits []Edit, chunks []Chunk) {
	for i := range n {
		text = fmt.Appendf(text, "func f%d() {\n\tvalue := compute(%d)\n\treturn value\n}\n", i, i)
		const body = "    value := %s(%d)\n    return value"
		e := Edit{Old: fmt.Sprintf(body, "compute", i), New: fmt.Sprintf(body, "lookUp", i)}
		edits = append(edits, e)
		chunks = append(chunks, Chunk{Lines: align(bodies(e.Old), bodies(e.New)), Anchors: []string{fmt.Sprintf("f%d()", i)}})
	}
	return text, edits, chunks
}

func TestManyForgivenChanges(t *testing.T) {
	text, edits, chunks := manyChanges(2000)
	want := strings.ReplaceAll(string(text), "compute", "lookUp")
	got, reports, err := edit(string(text), edits...)
	if err != nil || got != want || reports[1999].Line != 7998 {
		t.Errorf("edits: %v", err)
	}
	if got, _, err := ApplyChunks(t.Context(), text, chunks); err != nil || string(got) != want {
		t.Errorf("chunks: %v", err)
	}
	edits[1500].Old = "return value"
	if _, _, err := edit(string(text), edits...); err == nil || !strings.Contains(fault.Text(err), "edit 1501 of 2000; none was applied. It is at lines 3, 7,") {
		t.Errorf("got %v", err)
	}
}

// A part that grew with each edit would make a run of them quadratic.
func TestEditsToEveryLineKeepThePartsSmall(t *testing.T) {
	var text []byte
	var downwards []Edit
	for i := range 2000 {
		text = fmt.Appendf(text, "line %d end  \n", i)
		downwards = append(downwards, Edit{Old: fmt.Sprintf("line %d end\n", i), New: fmt.Sprintf("next %d end\n", i)})
	}
	upwards := slices.Clone(downwards)
	slices.Reverse(upwards)
	for _, edits := range [][]Edit{downwards, upwards} {
		doc := document{text: text, limit: 1 << 20}
		sifted, err := doc.sift(t.Context(), edits)
		if err != nil {
			t.Fatal(err)
		}
		for _, e := range edits {
			if !sifted.apply(e, &Report{}) {
				t.Fatalf("%q was refused", e.Old)
			}
		}
		if most := slices.Max(sifted.lines); most > 50 {
			t.Errorf("a part has %d lines", most)
		}
	}
}

func BenchmarkManyForgivenChanges(b *testing.B) {
	for _, n := range []int{1000, 10_000, 100_000} {
		text, edits, chunks := manyChanges(n)
		b.Run(fmt.Sprint(n, " edits"), func(b *testing.B) {
			for b.Loop() {
				if _, _, err := Apply(b.Context(), text, edits, 1<<26); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(fmt.Sprint(n, " chunks"), func(b *testing.B) {
			for b.Loop() {
				if _, _, err := ApplyChunks(b.Context(), text, chunks); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestTheLimitOnAnEditsLines(t *testing.T) {
	most := strings.Repeat("\n", maxEditLines)
	if got, _, err := edit("a", Edit{Old: "a", New: most}); err != nil || got != most {
		t.Errorf("%d bytes, %v", len(got), err)
	}
	if _, _, err := edit("a", Edit{Old: most + "\n"}); !fault.Is(err, fault.TooLarge) {
		t.Error(err)
	}
}
