package builtin_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/loomtools/tool"
)

func TestFilesWhatIsWrittenIsReadBack(t *testing.T) {
	s := filesNew(t)
	rapid.Check(t, func(t *rapid.T) {
		s := s.under(t)
		filesMust(t, os.RemoveAll(s.path("d")))
		encoding := rapid.SampledFrom([]string{"", "utf-16le", "utf-16be", "shift_jis", "gb18030", "iso-2022-jp"}).Draw(t, "encoding")
		content := filesText(30, "a", "\n", "\r\n", "\r", "\t", "表", "ж", "<&>").Draw(t, "content")
		s.ok("write_file", filesArgs{"path": "d/f", "content": content, "encoding": encoding})
		args := filesArgs{"path": "d/f", "encoding": encoding, "max_bytes": rapid.IntRange(1, 40).Draw(t, "bytes"), "limit": rapid.IntRange(0, 3).Draw(t, "lines")}
		got := ""
		for more := true; more; {
			page := s.ok("read_file", args)
			got, more = got+page.Contents, page.Truncated
			if args["offset"], args["byte_offset"] = page.NextOffset, 0; page.NextOffset == 0 {
				args["byte_offset"] = page.NextByteOffset
			}
		}
		if got != content {
			t.Fatalf("got %q, want %q", got, content)
		}
	})
}

// A model sees only the text, so its notes alone must lead through the file.
func TestFilesFollowingTheNotesShowsAllOfAFile(t *testing.T) {
	s := filesNew(t)
	want := strings.Repeat("a short line\n", 4000) + strings.Repeat("é", 50_000) + "\nthe end\n"
	s.write("f", want)
	replace := filesArgs{"path": "f", "content": "new"}
	got := ""
	for args := (filesArgs{"path": "f"}); ; {
		s.refused(tool.Conflict, "write_file", replace)
		body, note, more := strings.Cut(s.ok("read_file", args).text, "\n[")
		if got += body; !more {
			break
		}
		_, next, _ := strings.Cut(strings.TrimSuffix(note, ".]"), "Continue with ")
		name, value, _ := strings.Cut(next, "=")
		if args = (filesArgs{"path": "f", name: value}); name == "offset" {
			got += "\n"
		}
	}
	if got != want {
		t.Fatalf("got %d bytes, want %d", len(got), len(want))
	}
	s.ok("edit_file", filesEdit("f", "the end", "the last line"))
	s.ok("write_file", replace)
	s.write("f", "someone's work")
	s.refused(tool.Conflict, "write_file", replace)
}

// filesEveryTool returns a call of each kind that takes a path.
func filesEveryTool(path string) []filesCall {
	return []filesCall{
		{"read_file", filesArgs{"path": path}},
		{"list_files", filesArgs{"path": path, "recursive": true}},
		{"grep", filesArgs{"path": path, "pattern": "."}},
		{"edit_file", filesEdit(path, "", "more\n")},
		{"write_file", filesArgs{"path": path, "content": "new\n", "overwrite": true}},
		{"apply_patch", filesPatch("*** Update File: " + path + "\n+more\n")},
		{"apply_patch", filesPatch("*** Update File: " + path + "\n*** Move to: moved\n*** Delete File: moved\n")},
		{"apply_patch", filesPatch("*** Add File: " + path + "\n+new\n*** Add File: second\n*** Delete File: second\n")},
	}
}

type filesCall struct {
	name string
	args filesArgs
}

// outside makes a directory beside the root, and returns a check that it is
// unchanged. What it holds has SECRET in it.
func (s *filesSpace) outside() (unchanged func(filesT)) {
	s.write("../outside/f", "SECRET\n")
	s.write("../outside/SECRET", "SECRET\n")
	before := filesSnapshot(s.t, s.path("../outside"))
	return func(t filesT) { s.under(t).isStill(s.path("../outside"), before) }
}

func TestFilesNoPathReachesOutside(t *testing.T) {
	t.Parallel()
	s := filesNew(t)
	unchanged := s.outside()
	rapid.Check(t, func(t *rapid.T) {
		s := s.under(t)
		parts := rapid.SampledFrom([]string{"..", "..", ".", "", "d", "f", "l0", "l1", "l0", "l1", "outside", "root", "missing"})
		path := rapid.Custom(func(t *rapid.T) string {
			start := rapid.SampledFrom([]string{"", "", "", s.root + "/", s.base + "/", s.base + "/outside/", "../outside/"}).Draw(t, "start")
			return start + "./" + strings.Join(rapid.SliceOfN(parts, 1, 4).Draw(t, "parts"), "/")
		})
		old, err := os.ReadDir(s.root)
		filesMust(t, err)
		for _, entry := range old {
			filesMust(t, os.RemoveAll(s.path(entry.Name())))
		}
		s.write("d/f", "inside\n")
		for _, link := range []string{"l0", "l1", "d/l0"} {
			filesMust(t, os.Symlink(path.Draw(t, link), s.path(link)))
		}
		name := rapid.SampledFrom([]string{"", "", "", "~/"}).Draw(t, "home") + path.Draw(t, "path")
		// Where the kernel finds a file, the verdict must be the kernel's.
		full := name
		if rest, ok := strings.CutPrefix(name, "~"); ok {
			full = s.base + rest
		} else if !filepath.IsAbs(name) {
			full = s.root + "/" + name
		}
		if target, err := filepath.EvalSymlinks(full); err == nil {
			out := s.call("read_file", filesArgs{"path": name})
			if inside := strings.HasPrefix(target+"/", s.root+"/"); inside == (!out.OK() && out.Err.Kind == tool.PathOutsideWorkspace) {
				t.Fatalf("%s is %s: %s", name, target, out.Text)
			}
		}
		for _, c := range filesEveryTool(name) {
			before := filesSnapshot(t, s.root)
			out := s.call(c.name, c.args)
			if strings.Contains(out.Text, "SECRET") || !out.OK() && out.Err.Kind == tool.Internal {
				t.Fatalf("%s: %s", c.name, out.Text)
			}
			if unchanged(t); !out.OK() {
				s.isStill(s.root, before)
			}
		}
		beside, err := os.ReadDir(s.base)
		filesMust(t, err)
		for _, entry := range beside {
			if !slices.Contains([]string{"root", "state", "outside"}, entry.Name()) {
				t.Fatalf("%s was made beside the root", entry.Name())
			}
		}
	})
}

func TestFilesARefusedCallChangesNothing(t *testing.T) {
	s := filesNew(t)
	name := rapid.SampledFrom([]string{"a", "b", "d", "d/a", "a/b", "new/c"})
	section := rapid.Custom(func(t *rapid.T) string {
		form := rapid.SampledFrom([]string{"*** Add File: %s\n+x\n%.0s", "*** Delete File: %s\n%.0s", "*** Update File: %s\n-x\n+y\n%.0s",
			"*** Update File: %s\n+x\n%.0s", "*** Update File: %s\n*** Move to: %s\n"}).Draw(t, "form")
		return fmt.Sprintf(form, name.Draw(t, "name"), name.Draw(t, "other"))
	})
	rapid.Check(t, func(t *rapid.T) {
		s := s.under(t)
		for _, top := range []string{"a", "b", "d", "new"} {
			filesMust(t, os.RemoveAll(s.path(top)))
		}
		s.write("a", "x\n")
		s.write("d/a", "x\nx\n")
		c := filesCall{"apply_patch", filesPatch(strings.Join(rapid.SliceOfN(section, 1, 4).Draw(t, "patch"), ""))}
		if rapid.IntRange(0, 3).Draw(t, "tool") == 3 {
			text := filesText(2, "x", "y", "\n")
			c = filesCall{"edit_file", filesArgs{"path": name.Draw(t, "path"), "edits": []filesArgs{
				{"old_str": text.Draw(t, "old"), "new_str": text.Draw(t, "new")}, {"old_str": text.Draw(t, "old"), "new_str": "z"}}}}
		}
		before := filesSnapshot(t, s.root)
		c.args["dry_run"] = true
		dry := s.call(c.name, c.args)
		s.isStill(s.root, before)
		c.args["dry_run"] = false
		out := s.call(c.name, c.args)
		if out.OK() != dry.OK() || !out.OK() && (out.Err.Hint == "" || out.Err.Kind == tool.IO || out.Err.Kind == tool.Internal) {
			t.Fatalf("got %s\nafter the dry run's %s", out.Text, dry.Text)
		}
		if !out.OK() {
			s.isStill(s.root, before)
		}
	})
}

func TestFilesEditsKeepEveryEncoding(t *testing.T) {
	t.Parallel()
	s := filesNew(t)
	utf16 := func(ascii string) string { return strings.Join(strings.Split(ascii, ""), "\x00") + "\x00" }
	same := func(ascii string) string { return ascii }
	rapid.Check(t, func(t *rapid.T) {
		s := s.under(t)
		encoding := rapid.SampledFrom([]string{"utf-8", "utf-16le", "windows-1252", "shift_jis", "gb18030"}).Draw(t, "encoding")
		encode, bom := same, map[string]string{"utf-8": "\ufeff", "utf-16le": "\xff\xfe"}[encoding]
		if encoding == "utf-16le" {
			encode = utf16
		}
		noise := filesText(20, "\x95\x5c", "\x81\xd8", "\xdc\xdc", "\xf8\x80", "\xff\xff", "xx")
		head, tail := bom+"xx"+noise.Draw(t, "head")+encode("  \r\n"), encode("\r\n")+noise.Draw(t, "tail")
		s.write("f", head+encode("one\r\ntwo")+tail)
		added := strings.Repeat("2", rapid.SampledFrom([]int{1, 10_000}).Draw(t, "added"))
		s.ok("edit_file", filesArgs{"path": "f", "encoding": encoding, "edits": []filesArgs{
			{"old_str": "one\ntwo", "new_str": "1\ntwo"}, {"old_str": "two", "new_str": added, "replace_all": true}}})
		s.holds("f", head+encode("1\r\n"+added)+tail)
	})
}
