package guard

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestWatchListAgreesWithAFreshLook(t *testing.T) {
	names := strings.Fields("a b b/c gone/d deep/er/e link/f")
	scripts := []string{
		"touch a", "mkdir b", "touch b/c", "touch new; mv new a", "touch b/new; mv b/new b/c", "rm a; ln -s b a",
		"mkdir gone", "touch gone/d", "mv gone away", "mkdir deep", "mkdir deep/er; touch deep/er/e",
		"ln -s far/off link", "mkdir far", "mkdir far/off", "touch far/off/f", "mv far/off far/away", "rm -r b",
	}
	for age, name := range map[time.Duration]string{0: "fresh", time.Hour: "settled"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			var paths []string
			for _, name := range names {
				paths = append(paths, dir+"/"+name)
			}
			watched := newWatchList(paths)
			for _, script := range scripts {
				if age > 0 { // as time would have passed
					time.Sleep(20 * time.Millisecond)
				}
				command := exec.Command("sh", "-ec", script)
				command.Dir = dir
				if out, err := command.CombinedOutput(); err != nil {
					t.Fatalf("%s: %s", script, out)
				}
				want := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return lstat(path).err != nil })
				for range 2 { // the second answer is from memory
					l := newList(nil)
					if got := watched.present(l, time.Now().Add(age)); !slices.Equal(got, want) {
						t.Errorf("after %s: present = %q, want %q", script, got, want)
					}
					for _, path := range want {
						if got, now := l.lstat(path), lstat(path); got.inode != now.inode || got.fileType != now.fileType {
							t.Errorf("after %s: %s is taken for another file", script, path)
						}
					}
				}
			}
		})
	}
}
