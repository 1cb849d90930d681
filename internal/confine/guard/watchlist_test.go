package guard

import (
	"os"
	"slices"
	"testing"
	"time"
)

func TestWatchListSeesNewFiles(t *testing.T) {
	for name, age := range map[string]time.Duration{"fresh directory": 0, "settled directory": time.Hour} {
		dir := t.TempDir()
		paths := []string{dir + "/a", dir + "/b", dir + "/b/c"}
		list := newWatchList(paths)
		for i, path := range paths {
			if got := list.present(time.Now().Add(age)); !slices.Equal(got, paths[:i]) {
				t.Errorf("%s: present = %q, want %q", name, got, paths[:i])
			}
			if age > 0 { // as time would have passed
				time.Sleep(20 * time.Millisecond)
			}
			if err := os.Mkdir(path, 0o700); err != nil {
				t.Fatal(err)
			}
		}
		if got := list.present(time.Now().Add(age)); !slices.Equal(got, paths) {
			t.Errorf("%s: present = %q, want all", name, got)
		}
	}
}
