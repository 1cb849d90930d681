package store

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
)

// formatLine starts the store's format file. The workspace's root follows it.
const (
	formatName = "loomtools history "
	formatLine = formatName + "2\n"
	// Format 2 only adds to format 1, so a new first line is all the migration.
	firstFormatLine = formatName + "1\n"
)

// readFormat returns the format file, and refuses one of a later version.
func (s *disk) readFormat() ([]byte, error) {
	format, err := os.ReadFile(s.path("format"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	first, _, whole := strings.Cut(string(format), "\n")
	known := first+"\n" == formatLine || first+"\n" == firstFormatLine
	if whole && strings.HasPrefix(first, formatName) && !known {
		const message = "the history in %s has the format %q, which this version does not know"
		return nil, fault.New(fault.Unavailable, message, s.dir, words.Shorten(first, 40)).
			WithHint("Upgrade loomtools, or pass --no-history.")
	}
	return format, nil
}

// prepare checks the format, and creates or repairs what leads to the generation.
func (s *disk) prepare() error {
	format, err := s.readFormat()
	if err != nil {
		return err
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
	for _, f := range files {
		if f.IsDir() && isGeneration(f.Name()) {
			return s.setCurrent(f.Name())
		}
	}
	return s.setCurrent(newGenerationName())
}

// currentName tells, without the lock, which generation is in use.
func (s *disk) currentName() string {
	name, _ := os.Readlink(s.path("current"))
	return name
}

func (s *disk) setCurrent(name string) error {
	link := s.path("current.new")
	if err := errors.Join(os.RemoveAll(link), os.Symlink(name, link)); err != nil {
		return err
	}
	return os.Rename(link, s.path("current"))
}

func newGenerationName() string { return "g" + rand.Text()[:12] }

func isGeneration(name string) bool {
	return strings.HasPrefix(name, "g") && !strings.ContainsAny(name, "/.")
}

func (s *disk) removeOtherGenerations() {
	files, _ := os.ReadDir(s.dir)
	for _, f := range files {
		if isGeneration(f.Name()) && f.Name() != s.name {
			_ = os.RemoveAll(s.path(f.Name())) // the next rewrite tries again
		}
	}
}

// removeOrphans removes the stores of workspaces that have long been gone.
func removeOrphans(parent string) {
	const keptFor = 90 * 24 * time.Hour
	stores, _ := os.ReadDir(parent)
	for _, entry := range stores {
		dir := filepath.Join(parent, entry.Name())
		info, err := os.Stat(filepath.Join(dir, "current", "log"))
		if err != nil || time.Since(info.ModTime()) < keptFor {
			continue
		}
		format, _ := os.ReadFile(filepath.Join(dir, "format"))
		root, known := strings.CutPrefix(string(format), formatLine)
		if !known {
			root, known = strings.CutPrefix(string(format), firstFormatLine)
		}
		if !known {
			continue
		}
		if _, err := os.Lstat(root); errors.Is(err, fs.ErrNotExist) {
			_ = os.RemoveAll(dir) // the next new store tries again
		}
	}
}
