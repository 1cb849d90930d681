package store

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"strconv"
)

// logEnd describes the log as far as it has been read or written.
type logEnd struct {
	size    int64
	records int
	lastID  int
	torn    bool // it does not end in a newline
}

// readLog moves the end forward to size.
func (g *generation) readLog(size int64) error {
	if size == g.end.size {
		return nil
	}
	from := g.end.size
	g.end.size = size
	torn, err := eachRecord(io.NewSectionReader(g.log, from, size-from), func(r Record) {
		g.end.lastID = max(g.end.lastID, r.ID)
		g.end.records++
	})
	g.end.torn = torn
	return err
}

// Records reads through a descriptor of its own. A log is only appended to, and a
// line that is still being written fails its checksum.
func (s *disk) Records(visit func(Record)) error {
	if _, err := s.readFormat(); err != nil {
		return err
	}
	f, err := os.Open(s.path("current/log"))
	if errors.Is(err, fs.ErrNotExist) { // a rewrite may have come between the link and the file
		f, err = os.Open(s.path("current/log"))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = eachRecord(f, visit)
	return err
}

func eachRecord(log io.Reader, visit func(Record)) (torn bool, err error) {
	lines := bufio.NewReaderSize(log, 64<<10)
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return len(line) > 0, nil
		}
		if err != nil {
			return false, err
		}
		sum, rest, _ := bytes.Cut(line, []byte(" "))
		idText, body, _ := bytes.Cut(rest, []byte(" "))
		id, err := strconv.Atoi(string(idText))
		if err == nil && string(sum) == checksum(rest) {
			visit(Record{ID: id, Body: bytes.TrimSuffix(body, []byte("\n"))})
		}
	}
}

func checksum(line []byte) string { return strconv.FormatUint(uint64(crc32.ChecksumIEEE(line)), 16) }

func (g *generation) NextID() int { return g.end.lastID + 1 }

func (g *generation) Append(r Record) (retract func(), err error) {
	rest := fmt.Appendf(nil, "%d %s\n", r.ID, r.Body)
	line := checksum(rest) + " " + string(rest)
	if g.end.torn {
		// A line that lacks only its ending must stay damaged, since its id is given out again.
		line = "!\n" + line
	}
	before := g.end
	retract = func() {
		if g.log.Truncate(before.size) == nil {
			g.end = before
		}
	}
	if err := writeWithReserve(g.dir, g.log, []byte(line), before.size); err != nil {
		retract()
		return nil, err
	}
	g.end = logEnd{size: before.size + int64(len(line)), records: before.records + 1, lastID: r.ID}
	return retract, nil
}
