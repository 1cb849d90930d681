package tree

import (
	"slices"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/glob"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/testkit"
)

func TestAWalkMissesNothingInAFolderThatIsReplacedMeanwhile(t *testing.T) {
	root := testkit.Dir(t, map[string]string{"top/sub/a.go": ""})
	ws, err := workspace.Open(root, workspace.Options{StateDir: "/nonexistent"})
	testkit.Must(t, err)
	defer ws.Close()
	c := NewCatalog(ws, 100)
	defer c.Close()
	if _, ok := c.Fill(func() bool { return true }); !ok {
		t.Skip("this file system cannot be watched")
	}
	pattern, err := glob.Compile("*.go")
	testkit.Must(t, err)
	// Another call takes in an event on top/sub, which then waits to be listed again.
	interfere := sync.OnceFunc(func() {
		testkit.Must(t, unix.Chmod(root+"/top/sub", 0o700))
		c.mu.Lock()
		defer c.mu.Unlock()
		c.catchUp()
	})
	var seen []string
	visit := func(e *Entry) bool {
		interfere()
		seen = append(seen, e.Path)
		return true
	}
	w := Walk{Catalog: c, NewSkimmer: skimByEnding(pattern, true), NewVisitor: func() Visitor { return visit }}
	testkit.Must(t, w.Run(t.Context(), ws, ws.At("."), false))
	if !slices.Contains(seen, "top/sub/a.go") {
		t.Errorf("it saw only %q", seen)
	}
}
