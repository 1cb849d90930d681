package history

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/words"
)

// formatLine starts the store's format file. The workspace's root follows it.
const (
	formatName = "loomtools history "
	formatLine = formatName + "1\n"
)

// store is one workspace's history on disk:
//
//	format     the format version, and the root
//	current    a symlink to the generation in use
//	gN/objects compressed contents, one after another
//	gN/index   for each: SHA-256, offset (8 bytes), size (4), CRC-32 (4); the last
//	           record of a hash counts, and a size of 0 withdraws it
//	gN/log     for each entry a line: CRC-32 of the rest, id, JSON
//	tree       a cache of what the tree held, to spare reading it again
//
// A generation is only appended to, under a lock on the directory, so a crash
// leaves at worst a torn record, which is skipped. Space is won back by writing
// the next generation. N is random, so that a store that was removed and made
// again is not taken for the old one. A store is not safe for concurrent use.
type store struct {
	dir, root string
	cap       int64

	lock  *os.File
	depth int // how often it is held
	*generation
	compactAt int64
	// previous is a generation that another process has replaced or removed. It
	// stays open until rescue has taken what only this process needs.
	previous *generation
}

// locked runs do with the store open, up to date and closed to other processes.
func (s *store) locked(do func() error) error {
	if err := s.acquire(); err != nil {
		return err
	}
	defer s.release()
	return do()
}

func (s *store) acquire() error {
	if s.depth++; s.depth > 1 {
		return nil
	}
	err := s.lockAndSync()
	if errors.Is(err, errReplaced) {
		s.detach()
		err = s.lockAndSync()
	}
	if err != nil {
		s.depth = 0
		s.detach()
	}
	return err
}

var errReplaced = errors.New("the history was replaced while it was open")

func (s *store) release() {
	if s.depth--; s.depth == 0 && s.lock != nil {
		hostpath.Unlock(int(s.lock.Fd()))
	}
}

func (s *store) lockAndSync() (err error) {
	if s.lock == nil {
		if err := os.MkdirAll(s.dir, 0o700); err != nil {
			return err
		}
		if s.lock, err = os.Open(s.dir); err != nil {
			return err
		}
	}
	if err := hostpath.Flock(context.Background(), int(s.lock.Fd())); err != nil {
		return err
	}
	if s.generation == nil {
		if err := s.prepare(); err != nil {
			return err
		}
		if s.generation, err = openGeneration(s.dir, s.currentName()); err != nil {
			return err
		}
	} else if s.name != s.currentName() {
		return errReplaced // the lock may be on a directory that is gone
	}
	return s.catchUp()
}

func (s *store) path(name string) string { return filepath.Join(s.dir, name) }

// currentName tells, without the lock, which generation is in use.
func (s *store) currentName() string {
	name, _ := os.Readlink(s.path("current"))
	return name
}

// upToDate tells, without the lock, that no object has come or gone unseen.
func (s *store) upToDate() bool {
	if s.generation == nil || s.name != s.currentName() {
		return false
	}
	size, err := sizeOf(s.index, s.indexSize)
	return err == nil && size == s.indexSize
}

// prepare checks the format, and creates or mends what leads to the generation.
func (s *store) prepare() error {
	format, err := os.ReadFile(s.path("format"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if first, _, whole := strings.Cut(string(format), "\n"); whole && strings.HasPrefix(first, formatName) && first+"\n" != formatLine {
		return fault.New(fault.Unavailable, "the history in %s has the format %q, which this version does not know", s.dir, words.Shorten(first, 40)).
			WithHint("Upgrade loomtools, or pass --no-history.")
	}
	if info, err := s.lock.Stat(); err == nil && info.Mode()&0o077 != 0 {
		_ = s.lock.Chmod(info.Mode() & 0o700) // not every file system has modes
	}
	if string(format) != formatLine+s.root {
		if err := os.WriteFile(s.path("format"), []byte(formatLine+s.root), 0o600); err != nil {
			return err
		}
		removeOrphans(filepath.Dir(s.dir))
	}
	if isGeneration(s.currentName()) {
		return nil
	}
	files, _ := os.ReadDir(s.dir)
	if i := slices.IndexFunc(files, func(f fs.DirEntry) bool { return f.IsDir() && isGeneration(f.Name()) }); i >= 0 {
		return s.setCurrent(files[i].Name())
	}
	return s.setCurrent(newGenerationName())
}

func newGenerationName() string { return "g" + rand.Text()[:12] }

func isGeneration(name string) bool {
	return strings.HasPrefix(name, "g") && !strings.ContainsAny(name, "/.")
}

func (s *store) setCurrent(name string) error {
	link := s.path("current.new")
	if err := errors.Join(os.RemoveAll(link), os.Symlink(name, link)); err != nil {
		return err
	}
	return os.Rename(link, s.path("current"))
}

// removeOrphans removes the stores of workspaces that have long been gone.
func removeOrphans(parent string) {
	const keptFor = 90 * 24 * time.Hour
	stores, _ := os.ReadDir(parent)
	for _, entry := range stores {
		dir := filepath.Join(parent, entry.Name())
		if info, err := os.Stat(filepath.Join(dir, "current", "log")); err != nil || time.Since(info.ModTime()) < keptFor {
			continue
		}
		format, _ := os.ReadFile(filepath.Join(dir, "format"))
		if root, known := strings.CutPrefix(string(format), formatLine); known {
			if _, err := os.Lstat(root); errors.Is(err, fs.ErrNotExist) {
				_ = os.RemoveAll(dir) // the next new store tries again
			}
		}
	}
}

// detach lets go of the lock and of the generation, so that both are opened anew.
func (s *store) detach() {
	if s.previous == nil {
		s.previous = s.generation
	} else {
		s.generation.close()
	}
	s.lock.Close()
	s.generation, s.lock = nil, nil
}

// rescue copies what is still needed from the previous generation, and closes it.
func (s *store) rescue(needed []hash) {
	_ = s.locked(func() error { return s.copyObjects(s.previous, needed) }) // what is lost is named when it is missed
	s.previous.close()
	s.previous = nil
}

func (s *store) close() {
	s.detach()
	s.previous.close()
	s.previous = nil
}
