package history

import (
	"os"
	"strconv"
	"strings"
	"testing"
)

func watchingRig(t *testing.T) *rig {
	r := newRig(t, Options{})
	r.sh("mkdir d; printf old > d/f; touch x y")
	if r.run("true"); r.tracker.cursor.Blind() {
		t.Skip("inotify is not available here")
	}
	return r
}

func TestAnIdleCommandLooksAtNothing(t *testing.T) {
	r := watchingRig(t)
	listed := r.tracker.root.scanned
	r.wantFiles(r.run("cat d/f").Files, "")
	r.wantFiles(r.run("echo new > d/f").Files, "update d/f")
	if r.tracker.root.scanned != listed {
		t.Error("the whole tree was scanned")
	}
}

func TestAnOverflowOfEventsLosesNoChange(t *testing.T) {
	r := watchingRig(t)
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	limit, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || limit > 100_000 {
		t.Skip("the queue is too long to fill")
	}
	got := r.during(func() {
		for i := range limit + 1 { // equal events in a row would be merged
			r.must(os.Chmod(r.at("xy"[i%2:][:1]), 0o600))
		}
		r.put("d/f", "new")
	})
	r.wantFiles(got.Files, "update d/f, update x, update y")
	r.undo(oneStep)
	r.wantFile("d/f", "old")
}

func TestRunningOutOfWatchesLosesNoChange(t *testing.T) {
	r := watchingRig(t)
	before := r.tree()
	r.tracker.cursor.Limit(2)
	r.wantFiles(r.run("mkdir -p new/deep; touch new/deep/a; rm d/f").Files, "delete d/f, add new/deep/a")
	r.wantFiles(r.run("touch new/deep/b").Files, "add new/deep/b")
	r.undo(UndoRequest{Steps: 2})
	r.wantTree(before)
}
