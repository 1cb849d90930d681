package history

import (
	"context"
	"maps"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/loomtools/internal/base/fault"
	_ "example.com/loomtools/internal/testkit/seed"
)

var (
	anyName     = rapid.SampledFrom([]string{"a", "b", "c", "a b", "\"q\n", oddest(), "é"})
	anyContents = rapid.SampledFrom([]string{"", "one", "two", "\x00\xff\r\n", "a longer line\n"})
)

func oddest() string {
	if runtime.GOOS == "darwin" {
		return "\x7f" // APFS takes only UTF-8
	}
	return "\xff\xfe"
}

// drawPath mostly names something that exists, or lies beside or in it. No
// symlink is on the way to it.
func drawPath(t *rapid.T, tree snapshot) string {
	rel := anyName.Draw(t, "name")
	if len(tree) == 0 {
		return rel
	}
	known := rapid.SampledFrom(slices.Sorted(maps.Keys(tree))).Draw(t, "path")
	switch where := rapid.IntRange(0, 3).Draw(t, "where"); {
	case where < 2:
		return known
	case where == 2 && tree[known][0] == 'd':
		return known + "/" + rel
	}
	return path.Join(path.Dir(known), rel)
}

// mutate makes one random change. Those that the system refuses change nothing.
// It reports whether it made a hard link.
func mutate(t *rapid.T, r *rig) (linked bool) {
	tree := r.tree()
	rel := drawPath(t, tree)
	at, kind := r.at(rel), (tree[rel] + "?")[0]
	op := rapid.SampledFrom([]string{"write", "sneak", "rename", "chmod", "symlink", "link", "directory", "file", "delete"}).Draw(t, "op")
	switch {
	case op == "write" && (kind == '-' || kind == '?'):
		r.put(rel, anyContents.Draw(t, "contents"))
	case op == "sneak" && kind == '-':
		info, err := os.Stat(at)
		r.must(err)
		r.put(rel, strings.Repeat(rapid.SampledFrom([]string{"x", "y"}).Draw(t, "filler"), int(info.Size())))
		r.must(os.Chtimes(at, info.ModTime(), info.ModTime()))
	case op == "rename":
		_ = os.Rename(at, r.at(drawPath(t, tree)))
	case op == "chmod" && (kind == '-' || kind == 'd'):
		mode := rapid.SampledFrom([]os.FileMode{0o600, 0o644, 0o664, 0o755}).Draw(t, "mode")
		if kind == 'd' {
			mode |= 0o700
		}
		r.must(os.Chmod(at, mode))
	case op == "symlink":
		r.must(os.RemoveAll(at))
		r.must(os.Symlink(anyName.Draw(t, "target"), at))
	case op == "link" && kind == '-':
		return os.Link(at, r.at(drawPath(t, tree))) == nil
	case op == "directory":
		r.must(os.RemoveAll(at))
		r.must(os.Mkdir(at, 0o755))
		if rapid.Bool().Draw(t, "filled") {
			r.put(rel+"/"+anyName.Draw(t, "child"), anyContents.Draw(t, "contents"))
		}
	case op == "file":
		r.must(os.RemoveAll(at))
		r.put(rel, anyContents.Draw(t, "contents"))
	case op == "delete":
		r.must(os.RemoveAll(at))
	}
	return false
}

// difference is the plain model of changed_files.
func difference(before, after snapshot) (files []File) {
	actions := make(map[string]string)
	for rel := range before {
		actions[rel] = "delete"
	}
	for rel, now := range after {
		if was, existed := before[rel]; !existed {
			actions[rel] = "add"
		} else if actions[rel] = "update"; was == now {
			delete(actions, rel)
		}
	}
	paths := slices.Sorted(maps.Keys(actions))
	for _, rel := range paths {
		implied := actions[rel] != "update" && (before[rel] + after[rel])[0] == 'd' &&
			slices.ContainsFunc(paths, func(other string) bool { return path.Dir(other) == rel })
		if !implied {
			files = append(files, File{rel, actions[rel]})
		}
	}
	return files
}

func TestUndoingEverythingGivesBackTheFirstTree(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) { checkUndoingEverything(t, newRig(t, Options{})) })
}

func checkUndoingEverything(t *rapid.T, r *rig) {
	r.must(os.MkdirAll(r.at("b/c"), 0o755))
	r.put("a", "one")
	r.put("b/c/a", "two")
	for range rapid.IntRange(0, 4).Draw(t, "setup") {
		mutate(t, r)
	}
	// The person has a file that no call touches, and changes it between calls.
	const theirs = "theirs"
	typed := ""
	ours := func() snapshot {
		tree := r.tree()
		delete(tree, theirs)
		return tree
	}
	aside := func(do func()) {
		r.must(os.Rename(r.at(theirs), r.root+".aside"))
		do()
		r.must(os.Rename(r.root+".aside", r.at(theirs)))
	}
	r.put(theirs, typed)
	trees := []snapshot{ours()}
	for range rapid.IntRange(1, 6).Draw(t, "calls") {
		if rapid.Bool().Draw(t, "person") {
			typed += "!"
			r.put(theirs, typed)
		}
		before := trees[len(trees)-1]
		switch rapid.IntRange(0, 5).Draw(t, "call") {
		case 0:
			_, _ = r.tryWrite(drawPath(t, before)+rapid.SampledFrom([]string{"", "/new/file"}).Draw(t, "below"), anyContents.Draw(t, "contents"))
		case 1:
			r = r.reopen()
		default:
			got := r.during(func() {
				aside(func() {
					// The watcher cannot see a write through a link that comes and goes
					// within one command, so a link ends the command.
					for n := rapid.IntRange(1, 4).Draw(t, "changes"); n > 0 && !mutate(t, r); {
						n--
					}
				})
			})
			if want := difference(before, ours()); !slices.Equal(got.Files, want) || len(got.Notes) > 0 {
				t.Fatalf("reported %q, want %q", got, want)
			}
		}
		if now := ours(); !maps.Equal(now, before) {
			trees = append(trees, now)
		}
	}
	want := func(tree snapshot) {
		t.Helper()
		if got := ours(); !maps.Equal(got, tree) {
			t.Fatalf("the tree is\n%q, want\n%q", got, tree)
		}
		r.wantFile(theirs, typed)
	}

	last, firstUndo := len(trees)-1, 0
	for at := last; at > 0; {
		steps := rapid.SampledFrom([]int{1, at}).Draw(t, "steps")
		done := r.undo(UndoRequest{Steps: steps})
		r.wantNoNotes(done.Notes)
		want(trees[at-steps])
		if files := difference(trees[at], trees[at-steps]); !slices.Equal(done.Entry.Files(), files) {
			t.Fatalf("undo reported %q, want %q", done.Entry.Files(), files)
		}
		if at -= steps; firstUndo == 0 {
			firstUndo = done.Entry.ID
		}
	}
	if _, err := r.Undo(context.Background(), oneStep); !fault.Is(err, fault.NotFound) {
		t.Fatalf("one undo too many gave %v", err)
	}
	if last > 0 {
		r.undo(UndoRequest{To: firstUndo})
		want(trees[last])
		r.undo(oneStep)
		want(trees[last-1])
	}
}

// Contents that begin in ignored files are moved, copied, linked and removed, while
// the rules change.
func TestNoUndoLosesIgnoredContents(t *testing.T) {
	t.Parallel()
	secrets := map[string]string{".env": "a secret", "d/key.log": "another secret"}
	places := rapid.SampledFrom([]string{".env", "d/key.log", "a", "b", "d/c", "x.log"})
	rapid.Check(t, func(t *rapid.T) {
		r := newRig(t, Options{})
		r.must(os.Mkdir(r.at("d"), 0o755))
		r.put(".gitignore", ".env\n*.log\n")
		r.put("a", "plain")
		for rel, secret := range secrets {
			r.put(rel, secret)
		}
		rules := rapid.SampledFrom([]string{".env\n*.log\n", "*.log\n", "x.log\n", "", "a\nd\n"})
		change := func() {
			from, to := places.Draw(t, "from"), places.Draw(t, "to")
			switch rapid.IntRange(0, 4).Draw(t, "op") {
			case 0:
				_ = os.Rename(r.at(from), r.at(to))
			case 1:
				if data, err := os.ReadFile(r.at(from)); err == nil {
					r.put(to, string(data))
				}
			case 2:
				_ = os.Link(r.at(from), r.at(to))
			case 3:
				_ = os.Remove(r.at(from))
			case 4:
				r.put(".gitignore", rules.Draw(t, "rules"))
			}
		}
		for range rapid.IntRange(1, 5).Draw(t, "calls") {
			r.during(func() {
				for range rapid.IntRange(1, 3).Draw(t, "changes") {
					change()
				}
			})
		}
		for {
			_, err := r.Undo(context.Background(), UndoRequest{Steps: rapid.IntRange(1, 3).Draw(t, "steps"), Force: true})
			if fault.Is(err, fault.NotFound) {
				break
			}
			r.must(err)
		}
		for rel, secret := range secrets {
			r.wantFile(rel, secret)
		}
	})
}
