package audit

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/tool"
)

func TestEachCallHasOneLineEvenIfItsProcessIsKilled(t *testing.T) {
	state := t.TempDir()
	path := filepath.Join(t.TempDir(), "audit")
	start := func() *Log {
		log, err := Open(path, state, []string{"API_KEY=made-up-secret"})
		testkit.Must(t, err)
		t.Cleanup(func() { log.Close() })
		return log
	}
	begin := func(log *Log, id string) *Entry {
		entry, err := log.Begin(tool.Call{ID: id, Name: "bash", Arguments: []byte(`{"command":"echo made-up-secret"}`)}, false)
		testkit.Must(t, err)
		return entry
	}
	first := start()
	begin(first, "done").End("")
	running := begin(first, "running")
	killed := begin(first, "killed")
	killed.held.Close() // as the kernel does for a process that dies
	start()
	start()
	running.End("timeout")

	data, err := os.ReadFile(path)
	testkit.Must(t, err)
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	if len(lines) != 3 || strings.Contains(string(data), "made-up-secret") {
		t.Fatalf("the file holds:\n%s", data)
	}
	testkit.Contains(t, lines[0], `"id":"done"`, `"ok":true`)
	testkit.Contains(t, lines[1], `"id":"killed"`, `"ok":false,"error_kind":"interrupted"`, "echo [redacted]")
	testkit.Contains(t, lines[2], `"id":"running"`, `"error_kind":"timeout"`)
}

func TestTheFirstCallIsRefusedIfItsLineCannotBeWritten(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	testkit.Must(t, syscall.Mkfifo(pipe, 0o600))
	reader, err := os.OpenFile(pipe, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	testkit.Must(t, err)
	paths := []string{pipe}
	if _, err := os.Stat("/dev/full"); err == nil {
		paths = append(paths, "/dev/full")
	}
	for _, path := range paths {
		log, err := Open(path, t.TempDir(), nil)
		testkit.Must(t, err)
		reader.Close()
		if _, err := log.Begin(tool.Call{Name: "read_file"}, true); !errors.Is(err, tool.Unavailable) {
			t.Errorf("%s: %v", path, err)
		}
		log.Close()
	}
	file, err := os.Create(filepath.Join(t.TempDir(), "audit"))
	testkit.Must(t, err)
	defer file.Close()
	if err := checkRoom(file, 1<<60); err == nil {
		t.Error("the disk has room for anything")
	}
}
