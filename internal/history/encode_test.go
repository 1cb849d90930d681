package history

import (
	"encoding/json"
	"testing"

	"pgregory.net/rapid"
)

// The changes are made by reflection, so a field that the encoder lacks fails this test.
func TestChangesAreWrittenAsEncodingJSONWould(t *testing.T) {
	oddName := rapid.StringOf(rapid.SampledFrom([]rune("a/ ~\x7f\"\\<>&\n\u2028é")))
	rapid.Check(t, func(t *rapid.T) {
		changes := rapid.SliceOfN(rapid.Make[change](), 3, 3).Draw(t, "changes")
		changes[0].Path = name(oddName.Draw(t, "path"))
		changes[1].Before.Target = name(rapid.SliceOf(rapid.Byte()).Draw(t, "target"))
		changes[1].After = state{}
		changes[2].After.Hash = hash{}
		if want, _ := json.Marshal(changes); string(appendChanges(nil, changes)) != string(want) {
			t.Fatalf("got %s\nwant %s", appendChanges(nil, changes), want)
		}
		line := journalLine{Touch: &touch{change: changes[0], Settled: rapid.Bool().Draw(t, "settled")}}
		if want, _ := json.Marshal(line); string(appendTouchLine(nil, line.Touch)) != string(want) {
			t.Fatalf("got %s\nwant %s", appendTouchLine(nil, line.Touch), want)
		}
	})
}
