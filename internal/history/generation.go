package history

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// generation is an open set of objects, index and log. See [store].
type generation struct {
	name                string
	objects, index, log *os.File
	// What has been read or written of each file.
	objectsSize, indexSize, logSize int64
	places                          map[hash]place
	lastID, entries                 int
	withdrawn                       int  // how many objects were found damaged
	torn                            bool // the log does not end in a newline
}

type place struct {
	offset int64
	size   uint32
}

const indexRecordSize = len(hash{}) + 16

func openGeneration(dir, name string) (*generation, error) {
	if !isGeneration(name) {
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

// sizeOf refuses a file that has been removed, or has lost what was read of it.
func sizeOf(f *os.File, read int64) (int64, error) {
	var st unix.Stat_t
	if err := unix.Fstat(int(f.Fd()), &st); err != nil {
		return 0, err
	}
	if st.Nlink == 0 || st.Size < read {
		return 0, errReplaced
	}
	return st.Size, nil
}

// catchUp reads what other processes have appended.
func (g *generation) catchUp() error {
	objectsSize, objectsErr := sizeOf(g.objects, g.objectsSize)
	indexSize, indexErr := sizeOf(g.index, g.indexSize)
	logSize, logErr := sizeOf(g.log, g.logSize)
	if err := cmp.Or(objectsErr, indexErr, logErr); err != nil {
		return err
	}
	g.objectsSize = objectsSize
	if err := g.readIndex(indexSize); err != nil || logSize == g.logSize {
		return err
	}
	from := g.logSize
	g.logSize = logSize
	return g.eachLine(from, func(id int, _ []byte) {
		g.lastID, g.entries = max(g.lastID, id), g.entries+1
	})
}

func (g *generation) readIndex(size int64) error {
	count := (size - g.indexSize) / int64(indexRecordSize)
	if count == 0 {
		return nil
	}
	if len(g.places) == 0 {
		g.places = make(map[hash]place, min(count, maxTracked))
	}
	records := bufio.NewReaderSize(io.NewSectionReader(g.index, g.indexSize, size-g.indexSize), 64<<10)
	dangling := make(map[hash]bool)
	for record := make([]byte, indexRecordSize); count > 0; count-- {
		if _, err := io.ReadFull(records, record); err != nil {
			return err
		}
		g.indexSize += int64(len(record))
		h, fields := hash(record), record[len(hash{}):]
		if binary.LittleEndian.Uint32(fields[12:]) != crc32.ChecksumIEEE(record[:len(record)-4]) {
			continue
		}
		at := place{int64(binary.LittleEndian.Uint64(fields)), binary.LittleEndian.Uint32(fields[8:])}
		switch delete(dangling, h); {
		case at.size == 0:
			delete(g.places, h)
			g.withdrawn++
		case at.offset < 0 || at.offset > g.objectsSize-int64(at.size):
			dangling[h] = true
		default:
			g.places[h] = at
		}
	}
	// Once other objects fill the space that a crash cut off, these would look sound.
	return g.withdraw(slices.Collect(maps.Keys(dangling))...)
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
	err = g.eachLine(0, func(id int, body []byte) {
		if e := new(Entry); json.Unmarshal(body, e) == nil && e.ID == id && e.sound() {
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

func (g *generation) size() int64 { return g.objectsSize + g.indexSize + g.logSize }
