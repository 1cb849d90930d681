package builtin_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/loomtools"
	"example.com/loomtools/tool"
)

// filesT is what testing.T and rapid.T share.
type filesT interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

type filesArgs = map[string]any

// filesSpace is an open workspace, at base/root.
type filesSpace struct {
	t          filesT
	base, root string
	tools      *loomtools.Toolset
}

func filesMust(t filesT, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func filesTempDir(t filesT) string {
	dir, err := os.MkdirTemp("", "files")
	filesMust(t, err)
	t.Cleanup(func() { filesMust(t, os.RemoveAll(dir)) })
	dir, err = filepath.EvalSymlinks(dir)
	filesMust(t, err)
	return dir
}

func filesNew(t filesT) *filesSpace {
	base := filesTempDir(t)
	return filesOpen(t, base, filepath.Join(base, "state"))
}

func filesOpen(t filesT, base, state string) *filesSpace {
	t.Helper()
	s := &filesSpace{t: t, base: base, root: filepath.Join(base, "root")}
	filesMust(t, os.MkdirAll(s.root, 0o755))
	var err error
	s.tools, err = loomtools.Open(s.root, &loomtools.Options{StateDir: state, Env: []string{"HOME=" + base}})
	filesMust(t, err)
	t.Cleanup(func() { filesMust(t, s.tools.Close()) })
	return s
}

func (s *filesSpace) path(name string) string { return filepath.Join(s.root, name) }

func (s *filesSpace) write(name, data string) {
	s.t.Helper()
	filesMust(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	filesMust(s.t, os.WriteFile(s.path(name), []byte(data), 0o644))
}

func (s *filesSpace) holds(name, want string) {
	s.t.Helper()
	if got, err := os.ReadFile(s.path(name)); err != nil || string(got) != want {
		s.t.Fatalf("%s holds %.200q, %v; want %.200q", name, got, err, want)
	}
}

func (s *filesSpace) call(name string, args filesArgs) tool.Outcome {
	s.t.Helper()
	raw, err := json.Marshal(args)
	filesMust(s.t, err)
	return s.tools.Execute(context.Background(), tool.Call{Name: name, Arguments: raw})
}

// filesResult has the fields that the tests read, of all the tools.
type filesResult struct {
	Contents, Diff string
	Truncated      bool
	NextOffset     int   `json:"next_offset"`
	NextByteOffset int64 `json:"next_byte_offset"`
	text           string
}

func (s *filesSpace) ok(name string, args filesArgs) (r filesResult) {
	s.t.Helper()
	out := s.call(name, args)
	if err := out.Decode(&r); err != nil {
		s.t.Fatalf("%s %.2000q: %v", name, args, err)
	}
	r.text = out.Text
	return r
}

// refused checks that a call fails as expected, and changes nothing.
func (s *filesSpace) refused(kind tool.Kind, name string, args filesArgs) string {
	s.t.Helper()
	before := filesSnapshot(s.t, s.root)
	out := s.call(name, args)
	if out.OK() || out.Err.Kind != kind {
		s.t.Fatalf("%s: want %s, got %s", name, kind, out.Text)
	}
	s.isStill(s.root, before)
	return out.Text
}

func (s *filesSpace) isStill(dir string, before map[string]string) {
	s.t.Helper()
	if now := filesSnapshot(s.t, dir); !maps.Equal(now, before) {
		s.t.Fatalf("%s changed from\n%.200q to\n%.200q", dir, before, now)
	}
}

// filesSnapshot describes everything below dir.
func filesSnapshot(t filesT, dir string) map[string]string {
	t.Helper()
	all := make(map[string]string)
	filesMust(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == dir {
			return err
		}
		var data string
		switch {
		case info.Mode()&fs.ModeSymlink != 0:
			data, err = os.Readlink(path)
		case info.Mode().IsRegular():
			var raw []byte
			raw, err = os.ReadFile(path)
			data = string(raw)
		}
		all[path[len(dir)+1:]] = fmt.Sprint(info.Mode(), " ", data)
		return err
	}))
	return all
}

func filesEdit(path, old, replacement string) filesArgs {
	return filesArgs{"path": path, "edits": []filesArgs{{"old_str": old, "new_str": replacement}}}
}

func filesPatch(body string) filesArgs {
	return filesArgs{"patch": "*** Begin Patch\n" + body + "*** End Patch\n"}
}

func filesText(most int, pieces ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, most), func(s []string) string { return strings.Join(s, "") })
}

// filesChild runs the current test again, in a process that sees FILES_CHILD=value.
func filesChild(t *testing.T, value string) *exec.Cmd {
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "FILES_CHILD="+value, "GORACE=atexit_sleep_ms=0")
	return child
}

// under returns the same workspace, reporting to t.
func (s *filesSpace) under(t filesT) *filesSpace {
	return &filesSpace{t, s.base, s.root, s.tools}
}
