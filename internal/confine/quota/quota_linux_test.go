package quota

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/loomtools/internal/files/gitdir"
	"example.com/loomtools/internal/testkit"
)

// Package box tests the limits on real commands. A test cannot count on a delegated
// cgroup, so here a plain directory stands in for one.

func TestACgroupGetsTheLimitsAndTellsOfRefusals(t *testing.T) {
	limits := Limits{Memory: 100 << 20, Procs: 50}
	for events, want := range map[[2]string]string{
		{"max 7\noom 0\noom_kill 0\n", "max 0\n"}: "", // reclaiming the page cache is no breach
		{"max 7\noom 1\noom_kill 1\n", "max 0\n"}: "--max-memory",
		{"max 0\noom 0\noom_kill 0\n", "max 2\n"}: "--max-procs",
	} {
		group := newCgroup(t.TempDir(), 1234, limits)
		for file, want := range map[string]string{"memory.max": "113246208", "pids.max": "62", "cgroup.procs": "1234"} {
			if got := gitdir.ReadSmall(filepath.Join(group.dir, file)); got != want {
				t.Errorf("%s holds %q, want %q", file, got, want)
			}
		}
		testkit.Write(t, group.dir, map[string]string{"memory.events": events[0], "pids.events": events[1]})
		var got string
		NewMonitor(limits, "", "").Ended(&Command{group: group, Stop: func(b Breach) { got = b.Flag }})
		if got != want {
			t.Errorf("%q: stopped for %q, want %q", events, got, want)
		}
	}
}

func TestACgroupThatHoldsAnotherProgramIsLeftAlone(t *testing.T) {
	dir := testkit.Dir(t, map[string]string{
		"cgroup.controllers": "memory pids", "cgroup.subtree_control": "", "cgroup.procs": "1\n",
	})
	if isDelegated(dir) || !isStranger(os.Getppid()) || isStranger(os.Getpid()) {
		t.Error("another program was taken for this one")
	}
}

func TestDiskUsageCountsAFileOnceAndFollowsNoLink(t *testing.T) {
	const size = 1 << 20
	dir := testkit.Dir(t, map[string]string{"in/sub/f": string(make([]byte, size)), "out/f": string(make([]byte, size))})
	testkit.Must(t, os.Link(dir+"/in/sub/f", dir+"/in/hard"))
	testkit.Must(t, os.Symlink("../out", dir+"/in/soft"))
	if got := DiskUsage(dir + "/in"); got < size || got >= 2*size {
		t.Errorf("got %d", got)
	}
}

func TestAStreamOfShortCommandsDoesNotPutMeasuringOff(t *testing.T) {
	var looks atomic.Int32
	m := &Monitor{checks: []*check{{first: 50 * time.Millisecond, run: func([]*Command) time.Duration {
		looks.Add(1)
		return 0
	}}}}
	defer m.Close()
	m.Watch(&Command{})
	testkit.Eventually(t, "three looks", func() bool {
		short := &Command{}
		m.Watch(short)
		m.Forget(short)
		return looks.Load() >= 3
	})
}

func TestACommandThatStartsDuringAMeasurementCanBeItsCulprit(t *testing.T) {
	dir := t.TempDir()
	m := NewMonitor(Limits{Temp: 1 << 20}, dir, "")
	defer m.Close()
	m.measuring.Lock()
	defer m.measuring.Unlock()
	bystander := &Command{Stop: func(Breach) {}}
	m.Watch(bystander)
	whenItBegan := m.watched()

	newcomer := &Command{Stop: func(Breach) {}}
	m.Watch(newcomer)
	testkit.Write(t, dir, map[string]string{"f": strings.Repeat("x", 2<<20)})
	m.checkDisk(m.temp, whenItBegan, nil)
	if bystander.stopped || !newcomer.stopped {
		t.Errorf("stopped the bystander: %v, the newcomer: %v", bystander.stopped, newcomer.stopped)
	}
}
