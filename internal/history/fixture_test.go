package history

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"example.com/loomtools/internal/history/store"
)

// fixture is a store that the first release wrote, with each kind of entry. Every later
// version must open it, so it is never written again.
const fixture = "testdata/format1"

// playFixture brings the tree to where the fixture's calls left it, and returns the first tree.
func playFixture(r *rig) snapshot {
	r.sh(`umask 022; printf '.env\n*.log\n' > .gitignore; printf secret > .env; printf key > key.log; printf one > a
		mkdir -p src/empty .git/objects; printf '#!/bin/sh' > src/run; chmod 755 src/run; ln -s a link; echo 1111 > .git/HEAD`)
	r.put("\xff\n", "odd")
	r.must(os.Chmod(r.at("\xff\n"), 0o600))
	first := r.tree()
	r.sh("umask 022; printf three > a; mkdir new; rm -r src link; mv .env env.bak; mv key.log key; printf unsure > by-job")
	r.put("new/file", strings.Repeat("long ", store.BlockSize/4))
	r.must(os.Remove(r.at("\xff\n")))
	return first
}

func TestTheFirstFormatStillOpens(t *testing.T) {
	if runtime.GOOS == "darwin" {
		t.Skip("APFS refuses the fixture's name that is not UTF-8")
	}
	r := newRig(t, Options{})
	want := playFixture(r)
	r.must(os.RemoveAll(r.store.Dir()))
	r.must(os.CopyFS(r.store.Dir(), os.DirFS(fixture)))
	r = r.another()

	var listed []string
	for _, e := range r.list() {
		listed = append(listed, fmt.Sprint(e.ID, " ", e.Name, " ", e.Detail, e.Files))
	}
	if want := []string{
		"1 write_file [{a update}]",
		"2 write_file [{new/file add}]",
		"3 bash tidy up[{env.bak add} {key add} {link delete} {src/empty delete} {src/run delete} {\xff\n delete}]",
		"4 write_file [{a update}]",
		"5 undo [{a update}]",
		"6 job [{by-job add}]",
		"7 undo [{a update}]",
	}; !slices.Equal(listed, want) {
		t.Fatalf("listed %q", listed)
	}
	var diff strings.Builder
	r.must(r.Diff(t.Context(), 1, &diff))
	r.wantNote([]string{diff.String()}, "-one", "+two")

	r.wantNote(r.undo(oneStep).Notes, leftUnsure, "by-job")
	r.wantFile("a", "two")
	r.wantNote(r.undo(UndoRequest{Steps: 10, Force: true}).Notes, leftOnlyCopy, ": env.bak, key.")
	want["env.bak"], want["key"] = want[".env"], want["key.log"]
	delete(want, ".env")
	delete(want, "key.log")
	r.wantTree(want)
	if format, _ := os.ReadFile(r.stored("format")); !bytes.HasPrefix(format, []byte("loomtools history 2\n")) {
		t.Errorf("the format is now %q", format)
	}
}

// The second fixture is a command that removed an ignored file, a symlink and forty
// files, and overwrote one. It too is never written again.
func TestTheSecondFormatStillOpens(t *testing.T) {
	r := newRig(t, Options{})
	r.sh("umask 022; echo .env > .gitignore; echo secret > .env; echo old > a; ln -s a link; mkdir d; for i in $(seq 40); do : > d/$i; done")
	want := r.tree()
	r.sh("rm -r .env link d; echo new > a")
	r.must(os.CopyFS(r.store.Dir(), os.DirFS("testdata/format2")))
	r.undo(UndoRequest{Anyones: true})
	r.wantTree(want)
}

// FuzzStore checks that no contents of the store's files make it panic, write
// outside the workspace, or lose what is recorded afterwards. With sealed, the
// checksums are mended, so that the fuzzer reaches what lies behind them.
func FuzzStore(f *testing.F) {
	files := []string{"current/log", "current/index", "current/objects", "tree"}
	seed := newRig(f, Options{})
	seed.sh("mkdir d; printf 1 > d/f; ln -s d/f link")
	seed.run("printf 2 > a; rm -r d link")
	seed.undo(oneStep)
	seed.run("printf 3 > d/f")
	seed.Close()
	var seeds [4][]byte
	for i, file := range files {
		var err error
		seeds[i], err = os.ReadFile(seed.stored(file))
		seed.must(err)
	}
	f.Add(seeds[0], seeds[1], seeds[2], seeds[3], true)
	f.Add(seeds[0][:100], seeds[1][:50], seeds[2][:9], seeds[3][:9], false)
	for _, path := range []string{"../outside", ".", "/outside", `a\u0000`, "d//f"} {
		f.Add(fmt.Appendf(nil, `0 1 {"id":1,"changes":[{"path":"%s","before":{"kind":2,"mode":448}}]}`+"\n", path), seeds[1], seeds[2], seeds[3], true)
	}
	f.Add([]byte(`0 1 {"id":1,"changes":[{"path":"d","before":{"kind":9}}]}`+"\n"), seeds[1], seeds[2], seeds[3], true)

	f.Fuzz(func(t *testing.T, log, index, objects, tree []byte, sealed bool) {
		if sealed {
			log, index, tree = sealLog(log), sealRecords(index, store.IndexRecordSize), sealRecords(tree, max(len(tree), 4))
		}
		r := newRig(t, Options{})
		r.must(r.store.Locked(func() error { return nil }))
		r.Close()
		for i, data := range [][]byte{log, index, objects, tree} {
			r.must(os.WriteFile(r.stored(files[i]), data, 0o600))
		}
		r = r.another()
		for _, e := range r.list() {
			r.must(r.Diff(t.Context(), e.ID, io.Discard))
		}
		r.write("mine", "unlike any seed")
		r.during(func() { r.put("mine", "changed") })
		r.must(r.store.Locked(func() error { return r.compact(false) }))
		r.undo(oneStep)
		r.wantFile("mine", "unlike any seed")
		_, _ = r.Undo(t.Context(), UndoRequest{Steps: 100, Force: true}) // nonsense may be refused
		r.wantGone("../outside")
	})
}

func sealLog(log []byte) (sealed []byte) {
	for line := range bytes.Lines(log) {
		_, rest, _ := bytes.Cut(line, []byte(" "))
		sealed = fmt.Appendf(sealed, "%x %s", crc32.ChecksumIEEE(rest), rest)
	}
	return sealed
}

func sealRecords(data []byte, size int) []byte {
	data = bytes.Clone(data)
	for rest := data; len(rest) >= size; rest = rest[size:] {
		binary.LittleEndian.PutUint32(rest[size-4:], crc32.ChecksumIEEE(rest[:size-4]))
	}
	return data
}
