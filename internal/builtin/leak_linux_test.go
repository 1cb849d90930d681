package builtin_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"example.com/loomtools"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/sandbox"
)

// descendants returns the state lines of this process's, zombies included.
func descendants() (found []string) {
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	children := make(map[string][]string)
	for _, file := range stats {
		stat, _ := os.ReadFile(file)
		if fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:])); len(fields) > 1 {
			children[fields[1]] = append(children[fields[1]], string(stat))
		}
	}
	found = children[strconv.Itoa(os.Getpid())]
	for i := 0; i < len(found); i++ {
		found = append(found, children[strings.Fields(found[i])[0]]...)
	}
	return found
}

func descriptors() int {
	entries, _ := os.ReadDir("/proc/self/fd")
	return len(entries)
}

func TestTwoThousandCommandsLeaveNothingBehind(t *testing.T) {
	testkit.Need(t, "setsid")
	warm := open(t, nil, nil) // the runtime keeps a few descriptors from its first use
	mixed(t, warm, 7)
	testkit.Must(t, warm.Close())
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	before := descriptors()
	for _, mode := range []sandbox.Mode{sandbox.Auto, sandbox.Off} {
		tools := open(t, nil, &loomtools.Options{Sandbox: sandbox.Policy{Mode: mode}})
		mixed(t, tools, 1000)
		const helpers = 3 // the init, and two idle runners
		testkit.Eventually(t, "only the helpers to be left", func() bool { return len(descendants()) <= helpers })
		testkit.Must(t, tools.Close())
		if left, open := descendants(), descriptors(); len(left) > 0 || open > before {
			t.Errorf("%s: %d descriptors, where there were %d; processes: %q", mode, open, before, left)
		}
	}
}
