package history

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/testkit"
)

func TestUndoingOnePathOrOneEntry(t *testing.T) {
	r := newRig(t, Options{})
	r.sh("mkdir d; echo 0 > d/a; echo 0 > d2; ln -s d2 link")
	r.run("echo 1 > d/a; echo 1 > d2; rm link")
	r.write("d/a", "2")
	r.write("later", "1")
	before := r.tree()
	if dry := r.undo(UndoRequest{Steps: 9, DryRun: true}); len(dry.Entry.Files()) != 4 || dry.Entry.ID != 0 {
		t.Error(dry.Entry)
	}
	r.wantTree(before)
	r.wantNote([]string{r.undoFails(UndoRequest{ID: 1}, fault.Conflict)}, "id=2")
	r.wantNote([]string{r.undoFails(UndoRequest{ID: 9}, fault.NotFound)}, "3 write_file; 2 write_file")
	r.undoFails(UndoRequest{Path: "../x"}, fault.Outside)

	r.undo(UndoRequest{Path: r.at("d/a")})
	r.wantFile("d/a", "1\n")
	r.wantFiles(r.undo(UndoRequest{Path: "./d/"}).Entry.Files(), "update d/a")
	r.undoFails(UndoRequest{Path: "d"}, fault.NotFound)
	r.wantFiles(r.undo(UndoRequest{ID: 1, Path: "link"}).Entry.Files(), "add link")
	r.put("d/a", "typed")
	r.wantFiles(r.undo(UndoRequest{ID: 1}).Entry.Files(), "update d2")
	r.undoFails(UndoRequest{ID: 1}, fault.NotFound)

	var undone []int
	for _, e := range r.list() {
		if e.Undone {
			undone = append(undone, e.ID)
		}
	}
	if fmt.Sprint(undone) != "[1 2]" {
		t.Errorf("%v are marked as undone", undone)
	}
}

func TestAPageIsReadWhileAWriterHoldsTheStore(t *testing.T) {
	r := newRig(t, Options{})
	for i := range 5 {
		r.write("a", fmt.Sprint(i))
	}
	reader := r.another()
	r.must(r.store.Locked(func() error {
		for before, want := range map[int]string{0: "4 5 true", 4: "2 3 true", 3: "1 2 false"} {
			page, more, err := reader.List(t.Context(), Page{Before: before, Limit: 2})
			r.must(err)
			if got := fmt.Sprint(page[0].ID, page[1].ID, more); got != want || page[0].Toolset != r.ID() {
				t.Errorf("before %d: got %s, want %s", before, got, want)
			}
		}
		return nil
	}))
}

func TestGitAppliesTheNetDiff(t *testing.T) {
	testkit.Need(t, "git")
	bothWays(t, func(r *rig) {
		r.sh(`umask 022; echo .env > .gitignore; echo old-secret > .env; seq 20 > text; printf 'a\r\nb' > crlf; printf 'caf\351\n' > latin
			printf '\0\1' > image; echo 1 > run; ln -s text link; echo 1 > file; : > empty; echo 1 > 'a b'; mkdir dir; echo 1 > dir/f
			seq 200000 > long; head -c 5000000 /dev/zero > big; cp -a . ../copy`)
		r.run(`umask 022; echo t > temporary; echo new-secret > .env; sed -i.bak s/7/seven/ text; rm text.bak; printf 'a\r\nc' > crlf`)
		r.write("by tool", "1")
		r.write("undone", "1")
		r.undo(oneStep)
		r.run(`umask 022; rm temporary empty link file .gitignore; rm -r dir; echo 1 > dir; mkdir file; echo 1 > file/f; echo text > link
			printf 'th\351\n' > latin; printf '\0\2' >> image; chmod +x run; : > void; ln -s run ln; mv 'a b' 'c "d'; mv big moved
			seq 200001 400000 > long; echo newer-secret > .env`)
		var patch strings.Builder
		_, omitted, err := r.NetDiff(r.closing, Range{}, &patch)
		r.must(err)
		for _, e := range r.list() {
			r.must(r.Diff(r.closing, e.ID, &secretless{r}))
		}
		_, _ = (&secretless{r}).Write([]byte(patch.String()))
		if len(omitted) > 0 || strings.Contains(patch.String(), "temporary") || strings.Contains(patch.String(), "undone") {
			r.t.Fatalf("it omits %q, or has too much:\n%.2000s", omitted, &patch)
		}
		r.must(os.WriteFile(r.at("../patch"), []byte(patch.String()), 0o644))
		r.sh("cd ../copy; git apply --whitespace=nowarn ../patch; diff -r --no-dereference -x .env . ../ws; test -x run")

		files, _, err := r.NetDiff(r.closing, Range{Since: 2, Until: 3}, &patch)
		r.must(err)
		r.wantFiles(files, "add by tool, add undone")
	})
}

func TestADiffWithholdsWhatACallBroughtIntoGitsView(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.sh("printf '.env\nkeys\n' > .gitignore; mkdir keys; echo a-secret > .env; echo b-secret > keys/k; echo 1 > a")
		r.run("mv .env env.bak")
		r.run("rm .gitignore")
		r.run("rm keys/k a")
		for since, want := range map[int]string{0: "[env.bak keys/k]", 3: "[keys/k]"} {
			_, omitted, err := r.NetDiff(r.closing, Range{Since: since}, &secretless{r})
			if err != nil || fmt.Sprint(omitted) != want {
				r.t.Fatalf("it omits %q (%v), want %s", omitted, err, want)
			}
		}
		r.must(r.Diff(r.closing, 1, &secretless{r}))
		r.must(r.Diff(r.closing, 3, &secretless{r}))
	})
}

// secretless fails the test if it is shown the contents of the ignored file.
type secretless struct{ *rig }

func (s *secretless) Write(text []byte) (int, error) {
	if strings.Contains(string(text), "-secret") {
		s.t.Fatalf("a diff shows a secret:\n%.2000s", text)
	}
	return len(text), nil
}

func TestASecretStaysWithheldWhenItIsEditedAfterAMove(t *testing.T) {
	t.Parallel()
	bothWays(t, func(r *rig) {
		r.sh("echo '*.env' > .gitignore; echo a-secret > a.env; echo b-secret > b.env; echo c-secret > c.env; truncate -s 5M c.env")
		r.run("mv a.env a; mv b.env b; echo more >> b; mv c.env c")
		r.run("echo more >> a")
		r.run("mv a d")
		for since, want := range map[int]string{1: "[b c d]", 2: "[a d]", 3: "[a d]"} {
			_, omitted, err := r.NetDiff(r.closing, Range{Since: since}, &secretless{r})
			if err != nil || fmt.Sprint(omitted) != want {
				r.t.Fatalf("since %d it omits %q (%v), want %s", since, omitted, err, want)
			}
			r.must(r.Diff(r.closing, since, &secretless{r}))
		}
	})
}
