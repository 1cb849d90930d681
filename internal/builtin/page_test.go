package builtin

import (
	"testing"

	"example.com/loomtools/internal/history"
)

func TestOneDirectoryDoesNotCrowdTheOthersOutOfAList(t *testing.T) {
	var files []history.File
	for _, path := range []string{".venv/a", ".venv/b", ".venv/c", ".venv/d", ".venv/e", "README", "src/main.py"} {
		files = append(files, history.File{Action: "delete", Path: path})
	}
	const want = "delete .venv/a, .venv/b, README, src/main.py and 3 more"
	if got := describeFiles(files, 4, nil); got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}
