package fault

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"
)

func TestWrappingKeepsTheContextTheKindAndTheHint(t *testing.T) {
	inner := New(Denied, "No: %w", fs.ErrNotExist).WithHint("Ask.")
	for _, wrapped := range []error{inner, Spell(inner)} {
		err := fmt.Errorf("a.txt: %w", wrapped)
		got := From(err)
		if got.Kind != Denied || got.Message != "a.txt: No: file does not exist" || got.Hint != "Ask." {
			t.Errorf("%#v", got)
		}
		if !errors.Is(err, Denied) || errors.Is(err, Conflict) || !errors.Is(got, fs.ErrNotExist) {
			t.Errorf("errors.Is is wrong about %v", err)
		}
	}
	if got := Spell(inner).Error(); got != "No: file does not exist\nAsk." {
		t.Errorf("Spell gives %q", got)
	}
}
