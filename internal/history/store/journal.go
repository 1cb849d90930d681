package store

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"example.com/loomtools/internal/base/hostpath"
)

// Journals holds the notes on work in progress. A process keeps each of its own
// locked, so one that is not locked was left by a kill. It is safe for concurrent
// use, and needs no lock.
type Journals struct{ store string }

// Journal is a list of lines. It is not synced unless asked: it is to outlast a
// process, and the page cache does.
type Journal struct {
	store, path string
	file        *os.File
	size        int64
}

const newPrefix = "new-"

func (js Journals) dir() string { return js.store + "/open" }

// Start makes an empty journal.
func (js Journals) Start(name string) (*Journal, error) {
	j, err := js.start(name)
	if freedReserve(js.store, err) {
		return js.start(name)
	}
	return j, err
}

func (js Journals) start(name string) (*Journal, error) {
	if err := os.MkdirAll(js.dir(), 0o700); err != nil {
		return nil, err
	}
	// It gets its name once it is locked, so that nobody takes it for abandoned.
	f, err := os.CreateTemp(js.dir(), newPrefix)
	if err != nil {
		return nil, err
	}
	j := &Journal{store: js.store, path: filepath.Join(js.dir(), name), file: f}
	err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX)
	if err == nil {
		err = os.Rename(f.Name(), j.path)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close(), os.Remove(f.Name()))
	}
	return j, nil
}

// Names lists the journals.
func (js Journals) Names() (names []string) {
	entries, _ := os.ReadDir(js.dir())
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), newPrefix) {
			names = append(names, entry.Name())
		} else if isStale(entry) {
			_ = os.Remove(filepath.Join(js.dir(), entry.Name())) // the next listing tries again
		}
	}
	return names
}

// Adopt returns a journal whose process has died, or nil.
func (js Journals) Adopt(name string) *Journal {
	path := filepath.Join(js.dir(), name)
	f, err := hostpath.TryLock(path)
	if err != nil {
		return nil
	}
	if !hostpath.Exists(path) { // its owner has just finished
		f.Close()
		return nil
	}
	return &Journal{store: js.store, path: path, file: f}
}

// Read returns the whole lines of any journal, and when it was last touched.
func (js Journals) Read(name string) (lines [][]byte, touched time.Time) {
	f, err := os.Open(filepath.Join(js.dir(), name))
	if err != nil {
		return nil, touched
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil {
		touched = info.ModTime()
	}
	data, _ := io.ReadAll(f) // a part is still of use
	lines = bytes.Split(data, []byte("\n"))
	return lines[:len(lines)-1], touched
}

// Add appends a line.
func (j *Journal) Add(line []byte) error {
	line = append(line, '\n')
	err := writeWithReserve(j.store, j.file, line, j.size)
	if err == nil {
		j.size += int64(len(line))
	}
	return err
}

// Size is that of the lines added so far.
func (j *Journal) Size() int64 { return j.size }

// Touch notes that the process still lives.
func (j *Journal) Touch() {
	now := time.Now()
	_ = os.Chtimes(j.path, now, now) // an older time only makes recovery more careful
}

// Sync waits until the lines are on the disk.
func (j *Journal) Sync() error { return j.file.Sync() }

// Finish removes the journal. The nil *Journal has nothing to remove.
func (j *Journal) Finish() {
	if j != nil {
		_ = os.Remove(j.path) // if it stays, the next start finds its work done
		j.file.Close()
	}
}

// Abandon leaves the journal for recovery.
func (j *Journal) Abandon() {
	if j != nil {
		j.file.Close()
	}
}
