package store

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"example.com/loomtools/internal/base/hostpath"
)

// disk is the Store.
type disk struct {
	dir  string
	root string

	lock  *os.File
	depth int // how often the lock is held

	*generation // nil until the store has been opened
	// previous is a generation that another process has replaced or removed. It
	// stays open until Rescue has taken what only this process needs.
	previous *generation
}

// New returns the store in dir for the workspace at root. It touches no file yet.
func New(dir, root string) Store { return &disk{dir: dir, root: root} }

var errReplaced = errors.New("the history was replaced while it was open")

func (s *disk) Dir() string { return s.dir }

func (s *disk) Files() Files { return Files{s.path("files")} }

func (s *disk) Journals() Journals { return Journals{s.dir} }

func (s *disk) path(name string) string { return filepath.Join(s.dir, name) }

func (s *disk) Locked(do func() error) error {
	s.depth++
	defer func() { s.depth-- }()
	if s.depth > 1 {
		return do()
	}

	err := s.lockAndCatchUp()
	if errors.Is(err, errReplaced) {
		s.detach()
		err = s.lockAndCatchUp()
	}
	if err != nil {
		s.detach()
		return err
	}
	defer hostpath.Unlock(int(s.lock.Fd()))
	return do()
}

// lockAndCatchUp is the first half of Locked, which also does the unlocking.
func (s *disk) lockAndCatchUp() error {
	if s.lock == nil {
		if err := os.MkdirAll(s.dir, 0o700); err != nil {
			return err
		}
		lock, err := os.Open(s.dir)
		if err != nil {
			return err
		}
		s.lock = lock
	}
	if err := hostpath.Flock(context.Background(), int(s.lock.Fd())); err != nil {
		return err
	}
	if s.generation == nil {
		if err := s.prepare(); err != nil {
			return err
		}
		opened, err := openGeneration(s.dir, s.currentName())
		if err != nil {
			return err
		}
		s.generation = opened
	} else if s.name != s.currentName() {
		return errReplaced // the lock may be on a directory that is gone
	}
	return s.catchUp()
}

func (s *disk) Refresh() error {
	if s.generation != nil && s.name == s.currentName() {
		indexSize, indexErr := sizeOf(s.index, s.indexSize)
		logSize, logErr := sizeOf(s.log, s.end.size)
		if indexErr == nil && logErr == nil && indexSize == s.indexSize && logSize == s.end.size {
			return nil
		}
	}
	return s.Locked(func() error { return nil })
}

func (s *disk) Version() Version {
	if s.generation == nil {
		return Version{}
	}
	return Version{s.generation, s.withdrawn}
}

// detach lets go of the lock and of the generation, so that both are opened anew.
func (s *disk) detach() {
	if s.previous == nil {
		s.previous = s.generation
	} else {
		s.close()
	}
	s.generation = nil
	s.lock.Close()
	s.lock = nil
}

func (s *disk) Rescue(needed func() []Hash) {
	if s.previous == nil {
		return
	}
	// What cannot be copied is named when it is missed.
	_ = s.Locked(func() error { return s.copyObjects(s.previous, needed()) })
	s.previous.close()
	s.previous = nil
}

func (s *disk) Rewrite(objects []Hash, records []Record) error {
	s.removeOtherGenerations()
	defer s.removeOtherGenerations()
	next, err := openGeneration(s.dir, newGenerationName())
	if err != nil {
		return err
	}
	if err := s.fillAndSwitchTo(next, objects, records); err != nil {
		next.close()
		return err
	}
	s.close()
	s.generation = next
	return s.lock.Sync()
}

func (s *disk) fillAndSwitchTo(next *generation, objects []Hash, records []Record) error {
	if err := next.copyObjects(s.generation, objects); err != nil {
		return err
	}
	for _, record := range records {
		if _, err := next.Append(record); err != nil {
			return err
		}
	}
	dir, err := os.Open(s.path(next.name))
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := errors.Join(next.Sync(), dir.Sync()); err != nil {
		return err
	}
	return s.setCurrent(next.name)
}

func (s *disk) ReadCache() []byte {
	data, _ := os.ReadFile(s.path("tree")) // a cache may be missing
	return data
}

func (s *disk) WriteCache(data []byte) error {
	if err := os.WriteFile(s.path("tree.new"), data, 0o600); err != nil {
		return err
	}
	return os.Rename(s.path("tree.new"), s.path("tree"))
}

func (s *disk) Close() {
	s.detach()
	s.previous.close()
	s.previous = nil
}
