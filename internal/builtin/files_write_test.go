package builtin_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/loomtools/tool"
)

// filesWrites returns a call of each tool that turns "old\n" into "new\n".
func filesWrites(path string) []filesCall {
	return []filesCall{
		{"edit_file", filesEdit(path, "old", "new")},
		{"write_file", filesArgs{"path": path, "content": "new\n", "overwrite": true}},
		{"apply_patch", filesPatch("*** Update File: " + path + "\n-old\n+new\n*** Add File: second\n")},
	}
}

func TestFilesAWriteKeepsWhatBelongsToTheFile(t *testing.T) {
	for _, c := range filesWrites("link") {
		t.Run(c.name, func(t *testing.T) {
			s := filesNew(t)
			s.write("f", "old\n")
			filesMust(t, os.Symlink(s.path("f"), s.path("link")))
			filesMust(t, os.Link(s.path("f"), s.path("twin")))
			if os.Geteuid() == 0 {
				filesMust(t, os.Chown(s.path("f"), 1234, 5678))
			}
			filesMust(t, unix.Chmod(s.path("f"), 0o4751))
			attrErr := unix.Setxattr(s.path("f"), "user.note", []byte("kept"), 0)
			var before, after unix.Stat_t
			filesMust(t, unix.Stat(s.path("f"), &before))

			if text := s.ok(c.name, c.args).text; !strings.Contains(text, "hard link") {
				t.Errorf("the text is %q", text)
			}
			s.holds("f", "new\n")
			s.holds("twin", "old\n")
			_, err := os.Readlink(s.path("link"))
			filesMust(t, err)
			filesMust(t, unix.Stat(s.path("f"), &after))
			if after.Mode != before.Mode || after.Uid != before.Uid || after.Gid != before.Gid {
				t.Errorf("%o %d:%d became %o %d:%d", before.Mode, before.Uid, before.Gid, after.Mode, after.Uid, after.Gid)
			}
			if attrErr != nil {
				t.Skipf("no extended attributes here: %v", attrErr)
			}
			value := make([]byte, 4)
			if _, err := unix.Getxattr(s.path("f"), "user.note", value); err != nil || string(value) != "kept" {
				t.Errorf("the attribute is %q, %v", value, err)
			}
		})
	}
}

func TestFilesMoves(t *testing.T) {
	s := filesNew(t)
	s.write("a\u00a0b", "x")
	filesMust(t, os.Link(s.path("a\u00a0b"), s.path("twin")))
	if text := s.ok("apply_patch", filesPatch("*** Update File: a\u00a0b\n*** Move to: a b\n")).text; !strings.Contains(text, "hard link") {
		t.Errorf("the text is %q", text)
	}
	s.holds("a b", "x")
	s.refused(tool.Conflict, "apply_patch", filesPatch("*** Update File: a b\n*** Move to: twin\n"))
	s.refused(tool.InvalidArguments, "apply_patch", filesPatch("*** Update File: twin\n*** Move to: dir/\n"))
}

func TestFilesWhatCannotBeWritten(t *testing.T) {
	s := filesNew(t)
	s.write("read-only", "old\n")
	s.write(".git/config", "old\n")
	filesMust(t, os.Chmod(s.path("read-only"), 0o444))
	filesMust(t, os.Symlink(".git/config", s.path("link")))
	filesMust(t, syscall.Mkfifo(s.path("fifo"), 0o644))
	for path, kind := range map[string]tool.Kind{
		"read-only": tool.Denied, ".git/config": tool.Denied, "link": tool.Denied,
		"fifo": tool.InvalidArguments, ".git/": tool.Denied, ".": tool.InvalidArguments, "new/": tool.InvalidArguments,
	} {
		for _, c := range filesWrites(path) {
			s.refused(kind, c.name, c.args)
		}
	}
	s.refused(tool.InvalidArguments, "read_file", filesArgs{"path": "fifo"})
}

func TestFilesWorkspaceMadeReadOnlyWhileOpen(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root may write in any directory")
	}
	s := filesNew(t)
	s.write("f", "old\n")
	filesMust(t, os.Chmod(s.root, 0o555))
	for _, c := range filesWrites("f") {
		s.refused(tool.Denied, c.name, c.args)
	}
	filesMust(t, os.Chmod(s.root, 0o755))
	s.ok("edit_file", filesEdit("f", "old", "new"))
}

func TestFilesWorkspaceDeletedWhileOpen(t *testing.T) {
	s := filesNew(t)
	filesMust(t, os.Remove(s.root))
	for _, c := range filesEveryTool("d/f") {
		if out := s.call(c.name, c.args); out.OK() || runtime.GOOS == "linux" && !strings.Contains(out.Text, "has been deleted") {
			t.Errorf("%s: %s", c.name, out.Text)
		}
	}
	if _, err := os.Stat(s.root); err == nil {
		t.Error("the root is back")
	}
}

func TestFilesSizeLimit(t *testing.T) {
	t.Parallel()
	const limit = 64 << 20
	s := filesNew(t)
	s.write("f", "old\n")
	size := func(want int64) {
		t.Helper()
		if info, err := os.Stat(s.path("f")); err != nil || info.Size() != want {
			t.Fatalf("got %v, %v; want %d bytes", info, err, want)
		}
	}
	tooLarge := func(name string, args filesArgs) {
		t.Helper()
		if out := s.call(name, args); out.OK() || out.Err.Kind != tool.TooLarge {
			t.Errorf("%s: %s", name, out.Text)
		}
	}
	filesMust(t, os.Truncate(s.path("f"), limit))
	tooLarge("edit_file", filesEdit("f", "old", "four"))
	tooLarge("apply_patch", filesArgs{"patch": "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-old\n+four\n"})
	s.ok("edit_file", filesEdit("f", "old", "new"))
	size(limit)
	filesMust(t, os.Truncate(s.path("f"), limit+1))
	tooLarge("edit_file", filesEdit("f", "new", ""))
	tooLarge("apply_patch", filesPatch("*** Update File: f\n-new\n"))
	size(limit + 1)
}

func TestFilesConcurrentWritersLoseNothing(t *testing.T) {
	const each = 15
	work := func(base, who string) {
		// They share no state directory, and one has its root further down.
		path, state := "root/f", filepath.Join(base, "state-"+who)
		if who == "inner" {
			base, path = filepath.Join(base, "root"), "f"
		}
		s := filesOpen(t, base, state)
		var wg sync.WaitGroup
		for _, thread := range []string{"a", "b"} {
			wg.Go(func() {
				for i := 0; i < each; {
					out := s.call("edit_file", filesEdit(path, "", fmt.Sprintf("%s%s%d\n", who, thread, i)))
					if out.OK() {
						i++
					} else if out.Err.Kind != tool.Conflict { // which changes nothing, and says to try again
						t.Error(out.Text)
						return
					}
				}
			})
		}
		wg.Wait()
	}
	if who, base, ok := strings.Cut(os.Getenv("FILES_CHILD"), " "); ok {
		work(base, who)
		return
	}
	s := filesNew(t)
	s.write("root/f", "")
	var wg sync.WaitGroup
	for _, who := range []string{"one", "two", "inner"} {
		wg.Go(func() {
			if out, err := filesChild(t, who+" "+s.base).CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	wg.Wait()
	lines := strings.Fields(s.ok("read_file", filesArgs{"path": "root/f"}).Contents)
	if slices.Sort(lines); len(lines) != 6*each || len(slices.Compact(lines)) != 6*each {
		t.Errorf("%d lines: %q", len(lines), lines)
	}
}

func TestFilesTextsDoNotMislead(t *testing.T) {
	s := filesNew(t)
	s.write("f", "éé\n")
	s.write("binary", "a\x00b")
	if text := s.ok("read_file", filesArgs{"path": "f", "byte_offset": 1}).text; text != "\ufffdé\n" {
		t.Errorf("an offset inside a character: %q", text)
	}
	if text := s.ok("apply_patch", filesPatch("*** Update File: f\n éé\n")).text; !strings.Contains(text, "No file differs") {
		t.Errorf("a patch with no change: %q", text)
	}
	if text := s.refused(tool.Conflict, "write_file", filesArgs{"path": "binary", "content": ""}); strings.Contains(text, "Read it") {
		t.Errorf("a file that cannot be read: %q", text)
	}
}
