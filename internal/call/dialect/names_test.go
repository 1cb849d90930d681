package dialect

import (
	"os"
	"regexp"
	"testing"
)

func TestEveryNameIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../../docs/habits.md")
	if err != nil {
		t.Fatal(err)
	}
	for other, ours := range otherNames {
		if !regexp.MustCompile("`" + regexp.QuoteMeta(other) + "`.* \\| `" + ours + "`").Match(page) {
			t.Errorf("docs/habits.md does not say that %s is %s", other, ours)
		}
	}
}
