package hostpath

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Scratch is a private directory that lasts until it is closed. One that a
// killed process left behind is removed when the next is made.
type Scratch struct {
	Path     string
	lock     *os.File
	shortcut string // the link that Shortcut made, or ""
}

// NewScratch creates a scratch directory below the state directory.
func NewScratch(stateDir string) (*Scratch, error) {
	parent, err := Private(stateDir, "run")
	if err != nil {
		return nil, err
	}
	// The parent's lock keeps a sweep from a directory that is not yet locked.
	guard, err := os.Open(parent)
	if err != nil {
		return nil, err
	}
	defer guard.Close()
	if err := Flock(context.Background(), int(guard.Fd())); err != nil {
		return nil, err
	}
	Sweep(parent, 0)
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return nil, err
	}
	lock, err := TryLock(dir)
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	return &Scratch{Path: Real(dir), lock: lock}, nil
}

// Close removes the directory and all that it holds.
func (s *Scratch) Close() error {
	if s.shortcut != "" {
		_ = os.Remove(s.shortcut) // a cleaner of /tmp may have been first
	}
	return errors.Join(RemoveAll(s.Path), s.lock.Close())
}

// Sweep removes the entries of dir that nobody has locked or touched lately.
func Sweep(dir string, age time.Duration) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < age {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		if lock, err := TryLock(path); err == nil {
			_ = RemoveAll(path) // the next sweep tries again
			lock.Close()
		}
	}
}

// RemoveAll is os.RemoveAll that also removes read-only directories.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	if root, err := os.OpenRoot(dir); err == nil {
		_ = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = root.Chmod(path, 0o700) // RemoveAll reports what stays in the way
			}
			return nil
		})
		root.Close()
	}
	return os.RemoveAll(dir)
}

// TryLock opens path and locks it until it is closed, without waiting.
func TryLock(path string) (*os.File, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// ErrLocked means that another process held a lock for too long.
var ErrLocked = errors.New("another process has held the lock for 30 s")

// Flock takes an exclusive lock. It polls, since a blocked flock can be neither
// cancelled nor timed out.
func Flock(ctx context.Context, fd int) error {
	start := time.Now()
	for pause := 50 * time.Microsecond; ; pause = min(2*pause, 2*time.Millisecond) {
		err := syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB)
		switch {
		case !errors.Is(err, syscall.EWOULDBLOCK) && !errors.Is(err, syscall.EINTR):
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case time.Since(start) > 30*time.Second:
			return ErrLocked
		}
		time.Sleep(pause)
	}
}

// Unlock releases the lock that Flock took.
func Unlock(fd int) {
	_ = syscall.Flock(fd, syscall.LOCK_UN) // fails only on a bad descriptor
}
