package jobs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"example.com/loomtools/internal/run/clip"
	"example.com/loomtools/internal/testkit"
)

func TestALogKeepsItsStartAndEndWithinTheCap(t *testing.T) {
	l := &log{create: func() (*os.File, error) { return os.CreateTemp(t.TempDir(), "") }}
	defer l.close()
	// A period that shares no factor with the ring shows any misplaced byte.
	all := bytes.Repeat([]byte("0123456789abcdefghijklmnopqrstuvwxyz\n"), (MaxLog+halfLog+halfLog/3)/37)
	for rest, size := all, 1000; len(rest) > 0; size = min(3*size, 250_001) {
		l.Write(rest[:min(size, len(rest))])
		rest = rest[min(size, len(rest)):]
	}
	var got bytes.Buffer
	l.copyTo(&got, 0, int64(len(all)))
	info, err := l.file.Stat()
	if testkit.Must(t, err); info.Size() > MaxLog || got.Len() > MaxLog+100 ||
		!bytes.HasPrefix(got.Bytes(), all[:halfLog]) || !bytes.HasSuffix(got.Bytes(), all[len(all)-halfLog:]) {
		t.Fatalf("%d bytes on disk, %d read", info.Size(), got.Len())
	}
	testkit.Contains(t, string(got.Bytes()[halfLog:got.Len()-halfLog]), "MiB omitted")
}

func TestALogThatCannotBeWrittenSaysWhatItLost(t *testing.T) {
	l := &log{create: func() (*os.File, error) { return nil, errors.New("full") }}
	for _, piece := range []string{"start\n", strings.Repeat("x", 200_000), strings.Repeat("y", 200_000), "end\n"} {
		l.Write([]byte(piece))
	}
	var got strings.Builder
	size, _ := l.Size()
	l.copyTo(&got, 0, size)
	testkit.Contains(t, got.String(), "start\n", "not kept in the log", "yend\n")
}

func TestAFailureInThePartThatIsNotKeptIsShown(t *testing.T) {
	l := &log{create: func() (*os.File, error) { return os.CreateTemp(t.TempDir(), "") }}
	defer l.close()
	noise := bytes.Repeat([]byte("compiling one of very many packages\n"), 5000)
	fill := func() {
		for range (halfLog + 4<<20) / len(noise) {
			l.Write(noise)
		}
	}
	fill()
	l.Write([]byte("    sum_test.go:9: got 3, want 4\n\x1b[31m--- FA"))
	l.Write([]byte("IL\x1b[0m: TestSum (0.00s)\n"))
	fill()
	size, _ := l.Size()
	shaped := clip.Shape(27_000, func(w io.Writer) { l.copyTo(w, 0, size) })
	testkit.Contains(t, shaped.Text, "got 3, want 4\n--- FAIL: TestSum")

	pattern, err := CompilePattern("got 3")
	testkit.Must(t, err)
	job := &Job{log: l}
	found, total := job.Search(t.Context(), pattern, 0, 1000)
	var offset int64
	if _, err := fmt.Sscanf(found.Text, "%d:", &offset); err != nil || total != 1 {
		t.Fatalf("%d matches: %q", total, found.Text)
	}
	around, err := job.ReadAt(offset, 1000)
	testkit.Must(t, err)
	testkit.Contains(t, around.Text, "TestSum", "not kept in the log")
}
