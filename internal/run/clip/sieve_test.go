package clip

import (
	"slices"
	"strings"
	"testing"
)

func TestASieveFindsAFailureWhereverItFalls(t *testing.T) {
	const failure = "--- FAIL: TestSum (0.00s)\n"
	for _, filler := range []string{"y\n", "1234\n5678\n", "some text\nand more\n", strings.Repeat("\x00", 70_000) + "\n"} {
		for _, before := range []int{0, 2040, 48<<10 - 10, 64<<10 - 10, 64 << 10, 100_000, 128<<10 - 2050} {
			head := strings.Repeat(filler, before/len(filler))
			stream := []byte(head + failure + strings.Repeat(filler, 300_000/len(filler)))
			const start = 1000
			sieve := NewSieve(start)
			for piece := range slices.Chunk(stream, 64<<10) {
				sieve.Write(piece)
			}
			offset := int64(start + len(head))
			want := Excerpt{offset, offset + int64(len(failure)), failure}
			if got := sieve.Excerpts(0, 1<<30); !slices.Contains(got, want) {
				t.Errorf("after %d bytes of %.10q: %.300v", len(head), filler, got)
			}
		}
	}
}
