package history

import (
	"time"

	"golang.org/x/sys/unix"
)

// watcher is never there on macOS, whose FSEvents needs cgo: the tree is scanned.
type watcher struct{}

func newWatcher(string) *watcher { return nil }

func (*watcher) add(string, *directory) bool                   { return false }
func (*watcher) remove(*directory)                             {}
func (*watcher) drain() (map[*directory]map[string]bool, bool) { return nil, false }
func (*watcher) close()                                        {}

func fileClock() int64 { return time.Now().UnixNano() }

func birthTime(_ int, _ string, st *unix.Stat_t) int64 { return st.Btim.Nano() }

func isBeingWritten(int) bool { return false }
