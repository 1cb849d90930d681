package audit

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"example.com/loomtools/internal/base/hostpath"
)

// unfinished keeps the line of each running call in the state directory, where the next
// start finds it if this process is killed. So the audit file needs no second line for a
// call, and no line in it is ever rewritten.
//
// Each call has a file to itself, which is locked while its process lives, and is emptied
// and used again afterwards. Nothing is synced, as the audit file is not.
type unfinished struct {
	stateDir, key string

	mu   sync.Mutex
	idle []*os.File
}

func (u *unfinished) dir() (string, error) { return hostpath.Private(u.stateDir, "audit", u.key) }

// hold saves a line until release is called with the file.
func (u *unfinished) hold(line []byte) (*os.File, error) {
	file, err := u.take()
	if err != nil {
		return nil, err
	}
	if _, err := file.WriteAt(line, 0); err != nil {
		discard(file)
		return nil, err
	}
	return file, nil
}

func (u *unfinished) take() (*os.File, error) {
	u.mu.Lock()
	var file *os.File
	if last := len(u.idle) - 1; last >= 0 {
		file = u.idle[last]
		u.idle = u.idle[:last]
	}
	u.mu.Unlock()
	if file != nil {
		return file, nil
	}
	dir, err := u.dir()
	if err != nil {
		return nil, err
	}
	// A process that is starting may take a new file for an abandoned one, and remove it.
	for range 10 {
		file, err := os.CreateTemp(dir, "")
		if err != nil {
			return nil, err
		}
		if lockLinked(file) {
			return file, nil
		}
		discard(file)
	}
	return nil, errors.New("a file in " + dir + " cannot be locked")
}

// lockLinked takes a file's lock, and reports whether it got it while the file still has its name.
func lockLinked(file *os.File) bool {
	var stat syscall.Stat_t
	fd := int(file.Fd())
	return syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB) == nil && syscall.Fstat(fd, &stat) == nil && stat.Nlink > 0
}

func (u *unfinished) release(file *os.File) {
	const mostIdle = 8
	emptied := file.Truncate(0) == nil
	u.mu.Lock()
	defer u.mu.Unlock()
	if emptied && len(u.idle) < mostIdle {
		u.idle = append(u.idle, file)
	} else {
		discard(file)
	}
}

func discard(file *os.File) {
	_ = os.Remove(file.Name()) // else the next start removes it
	file.Close()
}

func (u *unfinished) close() {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, file := range u.idle {
		discard(file)
	}
	u.idle = nil
}

// recover passes on the lines that dead processes left. One that cannot be written stays
// for a later start.
func (u *unfinished) recover(write func(line []byte) error) {
	dir, err := u.dir()
	if err != nil {
		return // then nothing was saved there; hold reports it
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		file, err := os.OpenFile(filepath.Join(dir, entry.Name()), os.O_RDWR, 0)
		if err != nil {
			continue
		}
		if !lockLinked(file) {
			file.Close()
			continue
		}
		line, err := io.ReadAll(file)
		if err == nil && bytes.HasSuffix(line, []byte("\n")) { // else its call never began
			err = write(line)
		}
		if err != nil {
			file.Close()
			return
		}
		discard(file)
	}
}
