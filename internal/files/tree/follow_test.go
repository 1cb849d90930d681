package tree_test

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/testkit"
)

func everything(string, workspace.Kind) (report, enter bool) { return true, true }

func needWatcher(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has a watcher")
	}
}

func TestMirrorsKnowWhatAWalkWouldFind(t *testing.T) {
	base := testkit.Dir(t, nil)
	rapid.Check(t, func(t *rapid.T) {
		root, err := os.MkdirTemp(base, "")
		testkit.Must(t, err)
		defer os.RemoveAll(root)
		// Two share the watcher, and ask at different times.
		var mirrors [2]*tree.Mirror
		var known [2]map[string]bool
		for i := range mirrors {
			mirrors[i] = tree.NewMirror(tree.Unfiltered(root), everything)
			known[i] = make(map[string]bool)
			defer mirrors[i].Close()
		}
		names := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a-", "-", ".git"}), 1, 3)
		somePath := func(t *rapid.T) string { return filepath.Join(root, filepath.Join(names.Draw(t, "path")...)) }
		// Many of these fail, as when a file is in the way, and that is a case too.
		t.Repeat(map[string]func(*rapid.T){
			"mkdir":  func(t *rapid.T) { _ = os.MkdirAll(somePath(t), 0o755) },
			"write":  func(t *rapid.T) { _ = os.WriteFile(somePath(t), nil, 0o644) },
			"remove": func(t *rapid.T) { _ = os.RemoveAll(somePath(t)) },
			"rename": func(t *rapid.T) { _ = unix.Rename(somePath(t), somePath(t)) },
			"ask": func(t *rapid.T) {
				i := rapid.IntRange(0, 1).Draw(t, "mirror")
				diff, err := mirrors[i].Update(context.Background())
				testkit.Must(t, err)
				for _, rel := range diff.Removed {
					delete(known[i], rel)
				}
				for _, rel := range diff.Added {
					known[i][rel] = true
				}
				if all := mirrors[i].All(); len(all) != len(known[i]) {
					t.Fatalf("it holds %v, but reported %v", all, known[i])
				}
				var want []string
				testkit.Must(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
					if rel, below := strings.CutPrefix(path, root+"/"); below {
						want = append(want, rel)
					}
					return err
				}))
				slices.Sort(want)
				if got := slices.Sorted(maps.Keys(known[i])); !slices.Equal(got, want) {
					t.Fatalf("got %q, want %q", got, want)
				}
			},
		})
	})
}

func TestAnUpdateLooksOnlyAtWhatWasTouched(t *testing.T) {
	needWatcher(t)
	root := testkit.Dir(t, map[string]string{"node_modules/a/x": "", "node_modules/b/y": ""})
	var looks atomic.Int64
	f := tree.Follow(tree.Unfiltered(root), func(string, workspace.Kind) (bool, bool) {
		looks.Add(1)
		return true, true
	})
	defer f.Close()
	_, err := f.Update(context.Background())
	testkit.Must(t, err)
	looks.Store(0)
	testkit.Must(t, os.WriteFile(filepath.Join(root, "node_modules/a/x"), []byte("new"), 0o644))
	update, err := f.Update(context.Background())
	testkit.Must(t, err)
	if update.Rescan || looks.Load() != 1 || len(update.Found) != 1 {
		t.Errorf("%d looks gave %+v", looks.Load(), update)
	}
}

func TestACursorThatGoesBlindLeavesTheOthersTheirWatches(t *testing.T) {
	needWatcher(t)
	root := testkit.Dir(t, map[string]string{"d/f": ""})
	limited, other := tree.Subscribe(root), tree.Subscribe(root)
	defer limited.Close()
	defer other.Close()
	limited.Limit(1)
	for _, c := range []*tree.Cursor{other, limited} {
		for _, dir := range []string{"d", "."} {
			fd, err := tree.Unfiltered(root).OpenDir(dir)
			testkit.Must(t, err)
			c.Watch(dir, fd)
			unix.Close(fd)
		}
		c.Changes()
	}
	testkit.Must(t, os.Remove(filepath.Join(root, "d/f")))
	if !limited.Changes().Rescan {
		t.Error("a cursor that ran out of watches does not ask for a rescan")
	}
	if got := other.Changes(); got.Rescan || got.Dirs["d"]["f"] != tree.Removed {
		t.Errorf("the other got %+v", got)
	}
}
