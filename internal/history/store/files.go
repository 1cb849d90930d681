package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Files holds contents as whole files: those that were linked here just before
// they were removed, and copies of large ones. It is safe for concurrent use, and
// needs no lock unless it says so.
type Files struct{ dir string }

const copyPrefix = "copy-"

// Path is where the file with an id lies, if it is there.
func (f Files) Path(id Hash) string { return f.dir + "/" + hex.EncodeToString(id[:]) }

// Size returns the room that a file takes, or 0 if it is not there. shared means
// that it has another name, so that removing it would free nothing.
func (f Files) Size(id Hash) (size int64, shared bool) {
	var st unix.Stat_t
	if unix.Lstat(f.Path(id), &st) != nil {
		return 0, false
	}
	return RoomFor(st.Size), st.Nlink > 1
}

// RoomFor returns the room that a whole file of some size takes.
func RoomFor(size int64) int64 {
	const block = 4096
	return (size/block + 1) * block
}

// Has reports whether a file is there.
func (f Files) Has(id Hash) bool {
	size, _ := f.Size(id)
	return size > 0
}

// Link keeps a file without copying it. It fails across file systems.
func (f Files) Link(dirFD int, base string, id Hash) error {
	err := unix.Linkat(dirFD, base, unix.AT_FDCWD, f.Path(id), 0)
	if errors.Is(err, unix.ENOENT) && os.MkdirAll(f.dir, 0o700) == nil {
		err = unix.Linkat(dirFD, base, unix.AT_FDCWD, f.Path(id), 0)
	}
	if errors.Is(err, unix.EEXIST) {
		return nil
	}
	return err
}

// Copy keeps a copy of an open file under its hash. Where the file system can, the
// two share their blocks.
func (f Files) Copy(ctx context.Context, source *os.File) (id Hash, err error) {
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return id, err
	}
	temp, err := os.CreateTemp(f.dir, copyPrefix)
	if err != nil {
		return id, err
	}
	defer os.Remove(temp.Name())
	defer temp.Close()

	info, err := source.Stat()
	if err != nil {
		return id, err
	}
	sum := sha256.New()
	from, to := io.LimitReader(source, info.Size()), io.MultiWriter(temp, sum)
	if clone(temp, source) == nil {
		from, to = temp, sum
	}
	buf := make([]byte, BlockSize)
	for copied := int64(1); copied > 0; {
		if err := ctx.Err(); err != nil {
			return id, err
		}
		copied, err = io.CopyBuffer(to, io.LimitReader(from, 16*BlockSize), buf)
		if err != nil {
			return id, err
		}
	}
	id = Hash(sum.Sum(nil))
	return id, os.Rename(temp.Name(), f.Path(id))
}

// Remove drops a file, if it is there.
func (f Files) Remove(id Hash) { _ = unix.Unlink(f.Path(id)) }

// List returns the ids of the files. It removes copies that a kill cut short.
func (f Files) List() (ids []Hash) {
	entries, _ := os.ReadDir(f.dir)
	for _, entry := range entries {
		var id Hash
		if id.UnmarshalText([]byte(entry.Name())) == nil {
			ids = append(ids, id)
		} else if strings.HasPrefix(entry.Name(), copyPrefix) && isStale(entry) {
			_ = os.Remove(filepath.Join(f.dir, entry.Name())) // the next listing tries again
		}
	}
	return ids
}

func isStale(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && time.Since(info.ModTime()) > time.Minute
}

// Counted returns what SetCounted was last given. Adding the sizes up each time
// would take too long. Both need the store's lock.
func (f Files) Counted() int64 {
	text, _ := os.ReadFile(f.dir + "/size")
	size, _ := strconv.ParseInt(string(text), 10, 64)
	return size
}

// SetCounted notes how much room the files take.
func (f Files) SetCounted(size int64) {
	_ = os.WriteFile(f.dir+"/size", strconv.AppendInt(nil, size, 10), 0o600) // the next trimming counts anew
}
