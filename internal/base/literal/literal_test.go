package literal

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"

	_ "example.com/loomtools/internal/testkit/seed"
)

func TestVectorAndPortableSearchesEqualBytesIndex(t *testing.T) {
	letters := rapid.SampledFrom([]byte("aAbB_\x7f\x00\xe1\xc1"))
	rapid.Check(t, func(t *rapid.T) {
		needle := string(rapid.SliceOfN(letters, 1, 5).Draw(t, "needle"))
		noise := rapid.SliceOfN(letters, 0, 40).Draw(t, "noise")
		lower := func(text []byte) []byte { return []byte(AnyCase(string(text)).Text) }
		// Every length and place, so that each edge of a vector is met.
		for size := range 200 {
			text := append(append(bytes.Repeat([]byte("."), size), noise...), needle...)
			for _, text := range [][]byte{text, text[:len(text)-1], append(text[size/2:], make([]byte, size)...)} {
				for l, want := range map[Literal]int{Exactly(needle): bytes.Index(text, []byte(needle)), AnyCase(needle): bytes.Index(lower(text), lower([]byte(needle)))} {
					f := NewFinder(l)
					if got, portable := f.Index(text), f.index(text, portableCandidate); got != want || portable != want {
						t.Fatalf("%q in %q: %d, and portably %d, want %d", l, text, got, portable, want)
					}
				}
			}
		}
	})
}
