package index

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/linematch"
	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/find/grep"
	"example.com/loomtools/internal/testkit"
)

// rig is a workspace in home/ws, with an index that takes any tree to be large.
type rig struct {
	*Index
	t    *testing.T
	home string
	env  []string
}

func newRig(t *testing.T, files map[string]string) *rig {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has a watcher")
	}
	home := testkit.Dir(t, map[string]string{"ws/": ""})
	testkit.Write(t, filepath.Join(home, "ws"), files)
	env := []string{"HOME=" + home, "GIT_CONFIG_NOSYSTEM=1"}
	ws, err := workspace.Open(filepath.Join(home, "ws"), workspace.Options{Env: env, StateDir: "/nonexistent", Hide: []string{"hidden"}})
	testkit.Must(t, err)
	r := &rig{New(ws), t, home, env}
	r.largeEntries = 0
	r.pieceSize = 64
	t.Cleanup(func() {
		r.Close()
		ws.Close()
	})
	return r
}

func (r *rig) at(rel string) string { return filepath.Join(r.ws.Root(), rel) }

func (r *rig) put(rel, text string) { testkit.Write(r.t, r.ws.Root(), map[string]string{rel: text}) }

// settle runs a round to its end.
func (r *rig) settle() {
	r.rounds.Wait()
	r.round(true)
}

// age waits until the stamps of what has been written so far are no longer racy.
func age() {
	for now := time.Now().UnixNano(); (tree.Stamp{Ctime: now | 1}).Racy(tree.Clock()); {
		time.Sleep(5 * time.Millisecond)
	}
}

// compare returns a search's result, which must be that of a scan.
func (r *rig) compare(dir string, options grep.Options) *grep.Result {
	r.t.Helper()
	start := r.ws.At(dir)
	start.Kind = workspace.Dir
	got, err := r.Search(context.Background(), start, options)
	want, wantErr := grep.Search(context.Background(), r.ws, start, options)
	if err != nil || wantErr != nil {
		if fmt.Sprint(err) != fmt.Sprint(wantErr) {
			r.t.Fatalf("in %s: %v, and a scan says %v", dir, err, wantErr)
		}
		return new(grep.Result)
	}
	want.Effort = got.Effort
	if len(options.Globs) > 0 && want.TotalFiles > 0 {
		got.Searched = want.Searched // it is not exact then, and not shown
	}
	if !reflect.DeepEqual(got, want) {
		r.t.Fatalf("%s in %s with %+v:\n got %+v\nwant %+v", options.Pattern.Syntax(), dir, options, got, want)
	}
	return got
}

func (r *rig) grep(expr string) *grep.Result {
	r.t.Helper()
	pattern, err := linematch.Compile(expr, false, false)
	testkit.Must(r.t, err)
	return r.compare(".", grep.Options{Pattern: pattern, Limit: 1000})
}

// finds checks how many lines a search finds, and at most how many files it reads.
func (r *rig) finds(expr string, lines, mostRead int) {
	r.t.Helper()
	if got := r.grep(expr); got.TotalLines != lines || got.Effort.Files > mostRead {
		r.t.Errorf("%s: %d lines from reading %d files; want %d from %d", expr, got.TotalLines, got.Effort.Files, lines, mostRead)
	}
}

// hay returns files that are all unlike.
func hay(count int) map[string]string {
	files := make(map[string]string)
	for i := range count {
		files[fmt.Sprintf("d%d/f%d", i%5, i)] = fmt.Sprintf("some straw_%d_end\n", i)
	}
	return files
}

func TestItIsBuiltOnlyAfterTheSecondSearchOfALargeTree(t *testing.T) {
	r := newRig(t, hay(50))
	r.largeEntries = 56
	for range 3 {
		r.grep("straw")
	}
	if r.rounds.Wait(); r.state != nil {
		t.Error("a small tree was indexed")
	}
	r = newRig(t, hay(51))
	r.largeEntries = 56
	r.grep("straw")
	if r.rounds.Wait(); r.state != nil {
		t.Error("one search was enough")
	}
	r.grep("straw")
	r.rounds.Wait()
	r.finds("straw_17_end", 1, 1)
}

func TestListingsAloneReadNoFile(t *testing.T) {
	r := newRig(t, hay(50))
	for range 2 {
		_, err := r.List(t.Context(), r.ws.At("."), tree.ListOptions{Recursive: true, Limit: 10})
		testkit.Must(t, err)
	}
	if r.rounds.Wait(); r.state == nil || r.state.made.Load() != 0 {
		t.Error("there is no catalog, or there are records")
	}
}

func TestExpressionsBecomeQueries(t *testing.T) {
	files := hay(50)
	files["a"] = "alpha_one and BETA_TWO\n"
	files["b"] = "alpha_one alone\nbeta_two далеко\n"
	files["c"] = "gamma3 color\n"
	r := newRig(t, files)
	r.settle()
	r.finds(`alpha_one.*BETA_TWO`, 1, 1)
	r.finds(`(?i)beta_two`, 2, 2)
	r.finds(`(?i)ДАЛЕКО`, 1, 1)
	r.finds(`gamma\d|straw_(7|17)_end`, 3, 3)
	r.finds(`\bcolou?r\b`, 1, 1)
	r.finds(`\w+_TWO$`, 1, 1)
	r.finds(`absent`, 0, 0)
}

func TestOnlyTheLikelyPiecesOfALargeFileAreRead(t *testing.T) {
	filler := strings.Repeat("some other line\n", 20_000)
	r := newRig(t, map[string]string{"big": filler + "needle\n" + filler, "long": strings.Repeat("x", 2*longestLine) + "needle"})
	r.pieceSize = defaultLimits.pieceSize
	r.settle()
	if got := r.grep("needle"); got.TotalLines != 2 || got.Effort.Bytes > 2*longestLine+int64(2*r.pieceSize) {
		t.Errorf("%d lines from %d bytes", got.TotalLines, got.Effort.Bytes)
	}
}

func TestLostEventsLoseNoMatch(t *testing.T) {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	limit, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || limit > 100_000 {
		t.Skip("the queue is too long to fill")
	}
	r := newRig(t, hay(50))
	age()
	r.settle()
	for i := range limit + 1 { // equal events in a row would be merged
		testkit.Must(t, os.Chmod(r.at([]string{"d0/f0", "d1/f1"}[i%2]), 0o600))
	}
	r.put("d2/f2", "some needle_2_end\n")
	r.finds("needle", 1, 3) // the other files keep their records
}

func TestAWatcherThatRanOutLosesNoMatch(t *testing.T) {
	r := newRig(t, hay(50))
	r.settle()
	r.state.catalog.Cursor().Limit(6)
	r.put("new/a", "needle")
	r.finds("needle", 1, 51)
	r.put("d2/f2", "needle")
	r.finds("needle", 2, 51)
	if r.rounds.Wait(); r.state != nil {
		t.Error("the useless index is kept")
	}
}

func TestPastItsCapsItCoversWhatFits(t *testing.T) {
	r := newRig(t, hay(200))
	r.mostSignatures = 2 * 8 << narrowest
	r.settle()
	r.finds("straw_199_end", 1, 200-64)
	if r.state.store.room < 0 {
		t.Error("it took more than its room")
	}
	r = newRig(t, hay(200))
	r.mostEntries = 100
	r.settle()
	if got := r.grep("straw_199_end"); got.TotalLines != 1 || got.Effort.Files < 100 || got.Effort.Files > 121 {
		t.Errorf("%d lines from %d files", got.TotalLines, got.Effort.Files)
	}
}

func TestRewritingTakesNoMoreRoom(t *testing.T) {
	r := newRig(t, nil)
	for range 10 {
		testkit.Write(t, r.ws.Root(), hay(60))
		r.settle()
	}
	if used := r.mostSignatures - r.state.store.room; used != 8<<narrowest {
		t.Errorf("60 small files take %d bytes", used)
	}
}

func TestAWriteThroughAHardLinkIsSeen(t *testing.T) {
	r := newRig(t, hay(50))
	outside := filepath.Join(r.home, "outside")
	testkit.Must(t, os.Link(r.at("d0/f0"), outside))
	age()
	r.settle()
	r.finds("needle", 0, 0)
	testkit.Must(t, os.WriteFile(outside, []byte("needle"), 0o644))
	r.finds("needle", 1, 1)
	r.put("new/dir/", "")
	testkit.Must(t, os.Link(r.at("d1/f1"), r.at("new/dir/link")))
	r.put("new/dir/link", "needle")
	r.finds("needle", 3, 3)
}

func TestAnAuditFindsAWriteThatRaisesNoEvent(t *testing.T) {
	r := newRig(t, hay(50))
	age()
	r.settle()
	f, err := os.OpenFile(r.at("d0/f0"), os.O_RDWR, 0)
	testkit.Must(t, err)
	defer f.Close()
	mapped, err := unix.Mmap(int(f.Fd()), 0, 6, unix.PROT_WRITE, unix.MAP_SHARED)
	testkit.Must(t, err)
	defer unix.Munmap(mapped) //nolint:errcheck // it cannot fail
	copy(mapped, "needle")
	r.state.audited = time.Time{}
	r.settle()
	r.finds("needle", 1, 1)
}

func TestAMountAndAWriteThroughItAreSeen(t *testing.T) {
	const inNamespace = "LOOMTOOLS_TEST_MAY_MOUNT"
	if os.Getenv(inNamespace) == "" {
		unshare := []string{"--user", "--map-root-user", "--mount"}
		if exec.Command("unshare", append(unshare, "mount", "--bind", "/tmp", "/tmp")...).Run() != nil {
			t.Skip("this needs unshare, and a mount namespace")
		}
		cmd := exec.Command("unshare", append(unshare, os.Args[0], "-test.run=^"+t.Name()+"$")...)
		cmd.Env = append(os.Environ(), inNamespace+"=1")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	r := newRig(t, hay(50))
	r.put("a b", "")
	r.put("../outside", "needle")
	age()
	r.settle()
	testkit.Must(t, exec.Command("mount", "--bind", r.at("../outside"), r.at("a b")).Run())
	defer exec.Command("umount", r.at("a b")).Run() //nolint:errcheck // cleaning up reports it
	r.finds("needle", 1, 1)
	r.settle()
	r.put("../outside", "thread")
	r.finds("thread", 1, 1)
}

func TestWhatBecomesUnreadableIsReportedAndComesBack(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("this user can read anything")
	}
	r := newRig(t, hay(50))
	for _, mode := range []os.FileMode{0o700, 0, 0o400, 0o100, 0o700} {
		testkit.Must(t, os.Chmod(r.at("d0"), mode))
		testkit.Must(t, os.Chmod(r.at("d1/f1"), mode))
		for range 2 {
			if got := r.grep("straw_2_end"); (got.Unreadable.Count == 0) != (mode == 0o700) {
				t.Errorf("with mode %o, %d paths are unreadable", mode, got.Unreadable.Count)
			}
			r.settle()
		}
	}
	r.finds("straw_5_end", 1, 1)
}
