package history

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"example.com/loomtools/internal/fault"
	"example.com/loomtools/internal/hostpath"
)

// formatLine starts the store's format file. The workspace's root follows it.
const formatLine = "loomtools history 1\n"

// store is one workspace's history on disk:
//
//	format     the format version, and the root
//	current    a symlink to the generation in use
//	gN/objects compressed contents, one after another
//	gN/index   for each: SHA-256, offset (8 bytes), size (4), CRC-32 (4)
//	gN/log     for each entry a line: CRC-32 of the rest, id, JSON
//	tree       a cache of what the tree held, to spare reading it again
//
// A generation is only appended to, under a lock on the directory, so a crash
// leaves at worst a torn record, which is skipped. Space is won back by writing
// the next generation. A store is not safe for concurrent use.
type store struct {
	dir, root string
	cap       int64

	lock  *os.File
	depth int // how often it is held
	*generation
	compactAt int64
}

type generation struct {
	name                string
	objects, index, log *os.File
	// What has been read or written of each file.
	objectsSize, indexSize, logSize int64
	places                          map[hash]place
	lastID, entries                 int
	torn                            bool // the log does not end in a newline
}

type place struct {
	offset int64
	size   uint32
}

const indexRecordSize = len(hash{}) + 16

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
	if errors.Is(err, fs.ErrNotExist) { // it was removed while open
		s.close()
		err = s.lockAndSync()
	}
	if err != nil {
		s.depth = 0
		s.close()
	}
	return err
}

func (s *store) release() {
	if s.depth--; s.depth == 0 && s.lock != nil {
		hostpath.Unlock(int(s.lock.Fd()))
	}
}

func (s *store) lockAndSync() (err error) {
	fresh := s.lock == nil
	if fresh {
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
	if fresh {
		if err := s.prepare(); err != nil {
			return err
		}
	}
	name, err := os.Readlink(s.path("current"))
	if err != nil {
		return err
	}
	if s.generation == nil || s.name != name {
		s.generation.close()
		if s.generation, err = openGeneration(s.dir, name); err != nil {
			return err
		}
	}
	return s.catchUp()
}

func (s *store) path(name string) string { return filepath.Join(s.dir, name) }

// currentName tells, without the lock, which generation is in use.
func (s *store) currentName() string {
	name, _ := os.Readlink(s.path("current"))
	return name
}

// prepare checks the format, or creates the store.
func (s *store) prepare() error {
	format, err := os.ReadFile(s.path("format"))
	if first, _, whole := strings.Cut(string(format), "\n"); whole && first+"\n" != formatLine {
		return fault.New(fault.Unavailable, "the history in %s has the format %q, which this version does not know", s.dir, first).
			WithHint("Upgrade loomtools, or pass --no-history.")
	} else if !whole {
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			err = os.WriteFile(s.path("format"), []byte(formatLine+s.root), 0o600)
		}
		if err != nil {
			return err
		}
		removeOrphans(filepath.Dir(s.dir))
	}
	if s.currentName() == "" {
		return os.Symlink("g1", s.path("current"))
	}
	return nil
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

func openGeneration(dir, name string) (*generation, error) {
	if !filepath.IsLocal(name) {
		return nil, fmt.Errorf("%s names a bad generation", dir)
	}
	g := &generation{name: name, places: make(map[hash]place)}
	err := os.MkdirAll(filepath.Join(dir, name), 0o700)
	for file, f := range map[string]**os.File{"objects": &g.objects, "index": &g.index, "log": &g.log} {
		if err == nil {
			*f, err = os.OpenFile(filepath.Join(dir, name, file), os.O_RDWR|os.O_CREATE, 0o600)
		}
	}
	if err != nil {
		g.close()
		return nil, err
	}
	return g, nil
}

func (g *generation) close() {
	if g != nil {
		g.objects.Close()
		g.index.Close()
		g.log.Close()
	}
}

func (s *store) close() {
	s.generation.close()
	s.lock.Close()
	s.generation, s.lock = nil, nil
}

func sizeOf(f *os.File) (int64, error) { return f.Seek(0, io.SeekEnd) }

// catchUp reads what other processes have appended.
func (g *generation) catchUp() error {
	var errs [3]error
	var indexSize, logSize int64
	g.objectsSize, errs[0] = sizeOf(g.objects)
	indexSize, errs[1] = sizeOf(g.index)
	logSize, errs[2] = sizeOf(g.log)
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	if count := (indexSize - g.indexSize) / int64(indexRecordSize); count > 0 {
		if len(g.places) == 0 {
			g.places = make(map[hash]place, min(count, maxTracked))
		}
		records := bufio.NewReaderSize(io.NewSectionReader(g.index, g.indexSize, indexSize), 64<<10)
		for record := make([]byte, indexRecordSize); count > 0; count-- {
			if _, err := io.ReadFull(records, record); err != nil {
				return err
			}
			g.indexSize += int64(len(record))
			fields := record[len(hash{}):]
			at := place{int64(binary.LittleEndian.Uint64(fields)), binary.LittleEndian.Uint32(fields[8:])}
			if binary.LittleEndian.Uint32(fields[12:]) == crc32.ChecksumIEEE(record[:len(record)-4]) &&
				at.offset >= 0 && at.offset <= g.objectsSize-int64(at.size) {
				g.places[hash(record)] = at
			}
		}
	}
	if logSize == g.logSize {
		return nil
	}
	from := min(g.logSize, logSize)
	g.logSize = logSize
	return g.eachLine(from, func(id int, _ []byte) {
		g.lastID, g.entries = max(g.lastID, id), g.entries+1
	})
}

// eachLine calls do for each sound line of the log from an offset on.
func (g *generation) eachLine(from int64, do func(id int, body []byte)) error {
	lines := bufio.NewReaderSize(io.NewSectionReader(g.log, from, g.logSize-from), 64<<10)
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			g.torn = len(line) > 0
			return nil
		} else if err != nil {
			return err
		}
		sum, rest, _ := bytes.Cut(line, []byte(" "))
		idText, body, _ := bytes.Cut(rest, []byte(" "))
		if id, err := strconv.Atoi(string(idText)); err == nil && string(sum) == checksum(rest) {
			do(id, body)
		}
	}
}

func checksum(line []byte) string { return strconv.FormatUint(uint64(crc32.ChecksumIEEE(line)), 16) }

// readEntries returns the entries, oldest first.
func (g *generation) readEntries() (entries []*Entry, err error) {
	err = g.eachLine(0, func(_ int, body []byte) {
		if e := new(Entry); json.Unmarshal(body, e) == nil {
			entries = append(entries, e)
		}
	})
	return entries, err
}

// appendEntry gives e the next id unless it has one, and returns how to take it
// back while the lock is still held.
func (g *generation) appendEntry(e *Entry) (retract func(), err error) {
	if e.ID == 0 {
		e.ID = g.lastID + 1
	}
	body, err := json.Marshal(e)
	if err != nil {
		return nil, err
	}
	rest := fmt.Appendf(nil, "%d %s\n", e.ID, body)
	line := checksum(rest) + " " + string(rest)
	if g.torn {
		line = "\n" + line
	}
	before := *g
	retract = func() {
		if g.log.Truncate(before.logSize) == nil {
			g.logSize, g.lastID, g.entries, g.torn = before.logSize, before.lastID, before.entries, before.torn
		}
	}
	if _, err := g.log.WriteAt([]byte(line), g.logSize); err != nil {
		retract()
		return nil, err
	}
	g.logSize, g.lastID, g.entries, g.torn = g.logSize+int64(len(line)), e.ID, g.entries+1, false
	return retract, nil
}

func (g *generation) sync() error { return errors.Join(g.objects.Sync(), g.index.Sync(), g.log.Sync()) }
