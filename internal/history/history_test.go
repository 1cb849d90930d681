package history

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/files/workspace"
)

func TestNothingIsStoredBeforeItIsNeeded(t *testing.T) {
	r := newRig(t, Options{})
	r.wantFiles(r.ByJobs().Files, "")
	if len(r.list()) > 0 {
		t.Error("a new history has entries")
	}
	r.Close()
	r.wantGone("../state/history")
}

func TestACancelledBaselineIsTakenAgain(t *testing.T) {
	r := newRig(t, Options{})
	r.put("a", "1")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := r.Begin(ctx, Call{}); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	r.wantFiles(r.run("rm a").Files, "delete a")
	r.undo(oneStep)
	r.wantFile("a", "1")
}

func TestWritesThroughAnotherNameOfAFile(t *testing.T) {
	for _, command := range []string{"echo new > d/b", "echo new > d/b; rm -r d", "echo new > d/b; mv .gitignore d/b", "echo new > x.log"} {
		bothWays(t, func(r *rig) {
			r.sh("echo '*.log' > .gitignore; mkdir d e; printf old > e/a; ln e/a d/b; ln e/a x.log")
			if files := r.run(command).Files; !strings.Contains(fmt.Sprint(files), "{e/a update}") {
				t.Errorf("%s: reported %v", command, files)
			}
			r.undo(oneStep)
			r.wantFile("e/a", "old")
		})
	}
}

func TestAJobThatEndsByItselfIsACall(t *testing.T) {
	r := newRig(t, Options{})
	r.run("true")
	end := r.job()
	r.put("built", "1")
	end(false)
	r.put("theirs", "typed")
	r.wantFiles(r.ByJobs().Files, "add built")
	r.wantFiles(r.ByJobs().Files, "")
	r.wantFiles(r.undo(oneStep).Entry.Files(), "delete built")
}

func TestChangesWhileAJobRunsNeedForce(t *testing.T) {
	r := newRig(t, Options{})
	r.run("true")
	end := r.job()
	r.write("a", "1")
	r.put("unsure", "1")
	r.wantFiles(r.run("touch b").Files, "add b")
	end(true)
	r.wantFiles(r.ByJobs().Files, "add unsure")
	done := r.undo(UndoRequest{Steps: 2})
	r.wantFiles(done.Entry.Files(), "delete a, delete b")
	r.wantNote(done.Notes, leftUnsure, "unsure")
	r.wantNote([]string{r.undoFails(oneStep, fault.NotFound)}, leftUnsure)
	r.undo(forced)
	r.wantTree(snapshot{})
}

func TestGoingToAnEntryAcrossUnsureChanges(t *testing.T) {
	r := newRig(t, Options{})
	r.run("touch a")
	end := r.job()
	r.put("unsure", "1")
	end(true)
	r.wantNote(r.undo(UndoRequest{To: 1}).Notes, leftUnsure)
	r.wantFiles(r.undo(forced).Entry.Files(), "delete unsure")
	// What force has undone does not come back.
	r.wantNoNotes(r.undo(UndoRequest{To: 1}).Notes)
	r.wantTree(snapshot{})
}

func TestAConflictWithAJobSaysHowFarToGo(t *testing.T) {
	r := newRig(t, Options{})
	r.run("echo 1 > a")
	r.job()
	r.put("a", "2")
	r.wantNote([]string{r.undoFails(oneStep, fault.Conflict)}, "force and steps=2")
	r.undo(UndoRequest{Steps: 2, Force: true})
	r.wantTree(snapshot{})
}

func TestAFileToolDuringACommand(t *testing.T) {
	bothWays(t, func(r *rig) {
		command := r.start(Call{}).do("mkdir d; echo 1 > a")
		r.write("d/tool", "1")
		r.write("a", "2")
		r.write("other", "1")
		got := command.finish("echo 3 > a")
		r.wantFiles(got.Files, "add a, add d")
		for range r.list() {
			r.wantNoNotes(r.undo(oneStep).Notes)
		}
		r.wantTree(snapshot{})
	})
}

func TestACommandsChangeThatRacesWithAWriteIsRecorded(t *testing.T) {
	for _, committed := range []bool{false, true} {
		r := newRig(t, Options{})
		r.put("a", "0")
		file := func(data string) workspace.Node {
			return workspace.Node{Kind: workspace.File, Mode: 0o644, Data: []byte(data)}
		}
		got := r.during(func() {
			outcome := map[bool]error{false: os.ErrClosed}[committed]
			changes := []workspace.Change{{Path: "a", Before: file("0"), After: file("tool")}}
			_, err := r.Record(workspace.Planned{Name: "write_file", Changes: changes}, func(record func()) error {
				record()
				r.put("a", "command")
				return outcome
			})
			if (err == nil) != committed {
				t.Errorf("Record returned %v", err)
			}
		})
		r.wantFiles(got.Files, "update a")
		r.undo(oneStep)
		r.wantFile("a", map[bool]string{false: "0", true: "tool"}[committed])
	}
}

func TestAnUndoDuringACommand(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.write("a", "1")
		command := r.start(Call{})
		r.wantFiles(r.undo(oneStep).Entry.Files(), "delete a")
		r.wantFiles(command.finish("echo 1 > b").Files, "add b")
		r.undo(oneStep)
		r.wantTree(snapshot{})
	})
}

func TestTwoCommandsAtOnceAreRecordedInOrder(t *testing.T) {
	for _, scripts := range [][2]string{{"echo 1 > a", "echo 2 > a"}, {"mkdir d", "touch d/f"}, {"rm old/f", "rmdir old"}} {
		bothWays(t, func(r *rig) {
			r.sh("mkdir -m 700 old; touch old/f")
			before := r.tree()
			long := r.start(Call{}).do(scripts[0])
			short := r.run(scripts[1])
			if files := long.finish(":").Files; len(files) != 1 || len(short.Files) != 1 {
				t.Errorf("%q: reported %v and %v", scripts, files, short.Files)
			}
			r.wantNoNotes(r.undo(oneStep).Notes)
			r.wantNoNotes(r.undo(oneStep).Notes)
			r.wantTree(before)
		})
	}
}

func TestConcurrentCallsAreAllUndone(t *testing.T) {
	r := newRig(t, Options{})
	var calls sync.WaitGroup
	for worker := range 4 {
		calls.Go(func() {
			for i := range 10 {
				rel := fmt.Sprint(worker, "-", i%3)
				span, err := r.Begin(t.Context(), Call{Name: "bash"})
				if err == nil && worker%2 == 0 {
					_, err = r.tryWrite(rel, fmt.Sprint(i))
				} else if err == nil {
					err = os.WriteFile(r.at(rel), fmt.Append(nil, i), 0o644)
				}
				if notes := span.End().Notes; err != nil || len(notes) > 0 {
					t.Error(err, notes)
				}
			}
		})
	}
	calls.Wait()
	r.wantNoNotes(r.undo(UndoRequest{Steps: 1000}).Notes)
	r.wantTree(snapshot{})
}
