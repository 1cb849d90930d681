package remote_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"example.com/loomtools"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/remote"
	"example.com/loomtools/tool"
)

// pack takes "name", "dir/" and "name -> target".
func pack(t *testing.T, entries ...string) *bytes.Buffer {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, entry := range entries {
		header := &tar.Header{Name: entry, Mode: 0o4755}
		if name, target, isLink := strings.Cut(entry, " -> "); isLink {
			header = &tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeSymlink}
		} else if !strings.HasSuffix(entry, "/") {
			header.Size = int64(len("new"))
		}
		testkit.Must(t, archive.WriteHeader(header))
		_, err := archive.Write([]byte("new")[:header.Size])
		testkit.Must(t, err)
	}
	testkit.Must(t, archive.Close())
	return &out
}

func listing(t *testing.T, tools remote.Tools, options loomtools.DownloadOptions) string {
	var out bytes.Buffer
	testkit.Must(t, tools.Download(t.Context(), &out, options))
	var names []string
	for archive := tar.NewReader(&out); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return strings.Join(names, " ")
		}
		testkit.Must(t, err)
		names = append(names, header.Name)
	}
}

func TestADirectoryGoesOutUnderThePathRules(t *testing.T) {
	files := map[string]string{".env": "x", ".gitignore": "out\n", ".git/HEAD": "x", "out/o": "o", "src/a": "a", "src/.env": "x"}
	f := serve(t, files, loomtools.Options{Hide: []string{"**/.env"}}, nil)
	testkit.Must(t, os.Symlink(testkit.Dir(t, map[string]string{"secret": "x"}), filepath.Join(f.root, "link")))
	client := f.dial()
	for want, options := range map[string]loomtools.DownloadOptions{
		".git/ .git/HEAD .gitignore link out/ out/o src/ src/a": {},
		".git/ .git/HEAD .gitignore link src/ src/a":            {SkipIgnored: true},
		"a": {Dir: "src"},
	} {
		if got := listing(t, client, options); got != want {
			t.Errorf("%+v gives %s", options, got)
		}
	}
	for dir, kind := range map[string]tool.Kind{
		"..": tool.PathOutsideWorkspace, "link": tool.PathOutsideWorkspace, "no": tool.FileNotFound, "src/a": tool.InvalidArguments,
	} {
		if err := client.Download(t.Context(), io.Discard, loomtools.DownloadOptions{Dir: dir}); !errors.Is(err, kind) {
			t.Errorf("%s: %v", dir, err)
		}
	}
}

func TestADirectoryComesInAsOneStep(t *testing.T) {
	f := serve(t, map[string]string{"a": "old", "kept": "old"}, loomtools.Options{Hide: []string{".env"}}, nil)
	client := f.dial()
	archive := pack(t, "./", "a", "empty/", "deep/er/b", "link -> a", ".env", ".git/config", ".git/hooks/pre-commit")
	done, err := client.Upload(t.Context(), archive, loomtools.UploadOptions{})
	testkit.Must(t, err)
	if got := fmt.Sprint(*done); got != "{3 [.env .git/config .git/hooks/pre-commit]}" {
		t.Error(got)
	}
	if got := listing(t, client, loomtools.DownloadOptions{}); got != "a deep/ deep/er/ deep/er/b empty/ kept link" {
		t.Error(got)
	}
	if info, _ := os.Stat(filepath.Join(f.root, "a")); info.Mode() != 0o755 || f.contents("link") != "new" {
		t.Errorf("a has the mode %v, and holds %q", info.Mode(), f.contents("link"))
	}
	testkit.OK[any](t, client, "undo", nil)
	if got := listing(t, client, loomtools.DownloadOptions{}); got != "a kept" || f.contents("a") != "old" {
		t.Errorf("undo left %s", got)
	}

	_, err = client.Upload(t.Context(), pack(t, "b"), loomtools.UploadOptions{Dir: "sub", Unrecorded: true})
	testkit.Must(t, err)
	testkit.Fails(t, client, tool.NotFound, "undo", nil)
	if f.contents("sub/b") != "new" {
		t.Error("sub/b is missing")
	}
}

func TestABadArchiveChangesNothing(t *testing.T) {
	f := serve(t, nil, loomtools.Options{}, nil)
	outside := testkit.Dir(t, nil)
	testkit.Must(t, os.Symlink(outside, filepath.Join(f.root, "there")))
	client := f.dial()
	whole := pack(t, "a", "b").Bytes()
	for name, archive := range map[string]io.Reader{
		"a parent":            pack(t, "a", "../b"),
		"an absolute name":    pack(t, "a", filepath.Join(outside, "b")),
		"its own link":        pack(t, "a", "link -> "+outside, "link/b"),
		"a link that is here": pack(t, "a", "there/b"),
		"cut inside a file":   bytes.NewReader(whole[:513]),
		"cut between files":   bytes.NewReader(whole[:1024]),
		"nothing":             strings.NewReader(""),
		"text":                strings.NewReader(strings.Repeat("text\n", 200)),
	} {
		if _, err := client.Upload(t.Context(), archive, loomtools.UploadOptions{}); err == nil {
			t.Errorf("%s is taken", name)
		}
		escaped, _ := os.ReadDir(outside)
		if got := listing(t, client, loomtools.DownloadOptions{}); got != "there" || len(escaped) > 0 {
			t.Fatalf("%s left %s and %v", name, got, escaped)
		}
	}
	readOnly := serve(t, nil, loomtools.Options{ReadOnly: true}, nil).dial()
	if _, err := readOnly.Upload(t.Context(), pack(t, "a"), loomtools.UploadOptions{}); !errors.Is(err, tool.Denied) {
		t.Errorf("a read-only workspace gives %v", err)
	}
}

func TestTheSystemsTarReadsAndWritesTheSameStreams(t *testing.T) {
	testkit.Need(t, "tar", "diff")
	source := testkit.Dir(t, map[string]string{"ü ñ/" + strings.Repeat("long", 40): "x", "bin": "\x00\xff", "empty": ""})
	testkit.Must(t, os.Link(filepath.Join(source, "bin"), filepath.Join(source, "same")))
	packed, err := exec.Command("tar", "-C", source, "-c", ".").Output()
	testkit.Must(t, err)
	client := serve(t, nil, loomtools.Options{}, nil).dial()
	_, err = client.Upload(t.Context(), bytes.NewReader(packed), loomtools.UploadOptions{})
	testkit.Must(t, err)

	var out bytes.Buffer
	testkit.Must(t, client.Download(t.Context(), &out, loomtools.DownloadOptions{}))
	compare := exec.Command("sh", "-ec", `tar -x; diff -r . "$0"`, source)
	compare.Dir, compare.Stdin = testkit.Dir(t, nil), &out
	if said, err := compare.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, said)
	}
}
