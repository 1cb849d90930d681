package workspace

import (
	"bufio"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
)

// The first byte of a journal says what a crash left to do.
const (
	stateIdle       = '-'
	stateUnfinished = 'U' // roll back
	stateDone       = 'D' // remove the backups
)

// stepFormat is one line of a journal. A line "end CRC" closes the list.
const stepFormat = "%d %q %q %q %o %o %d %d %d\n"

// journal holds the steps of the commit in progress. It is overwritten in place,
// which costs the file system no metadata, and is used under the workspace lock.
type journal struct {
	stateDir, key string
	file          *os.File
}

// pending reports, without creating anything, whether there may be work to do.
func (j *journal) pending() bool {
	for _, dir := range []string{j.stateDir, hostpath.Spare()} {
		if f, err := os.Open(filepath.Join(dir, "journal", j.key)); err == nil {
			state := stateOf(f)
			f.Close()
			if state != stateIdle {
				return true
			}
		}
	}
	return false
}

func stateOf(f *os.File) byte {
	state := []byte{stateIdle}
	_, _ = f.ReadAt(state, 0) // an empty journal is idle
	return state[0]
}

func (j *journal) open() error {
	if j.file != nil {
		return nil
	}
	dir, err := hostpath.Private(j.stateDir, "journal")
	if err == nil {
		j.file, err = os.OpenFile(filepath.Join(dir, j.key), os.O_RDWR|os.O_CREATE, 0o600)
	}
	return err
}

func (j *journal) close() error {
	if j.file == nil {
		return nil
	}
	return j.file.Close()
}

func (j *journal) write(state byte, steps []step, sync bool) error {
	if err := j.open(); err != nil {
		return err
	}
	text := []byte{state, '\n'}
	for _, s := range steps {
		text = fmt.Appendf(text, stepFormat, s.Op, s.Path, s.Temp, s.Backup, s.Mode, s.OldMode,
			s.Staged.Inode, s.Staged.Size, s.Staged.Mtime)
	}
	return j.put(fmt.Appendf(text, "end %d\n", crc32.ChecksumIEEE(text[2:])), sync)
}

func (j *journal) mark(state byte, sync bool) error { return j.put([]byte{state}, sync) }

func (j *journal) put(text []byte, sync bool) error {
	_, err := j.file.WriteAt(text, 0)
	if err == nil && sync {
		err = j.file.Sync()
	}
	afterEffect()
	return err
}

func (j *journal) clear(sync bool) {
	if j.file != nil {
		_ = j.mark(stateIdle, sync) // recovering twice does no harm
	}
}

// read returns the steps. A journal that was cut short belongs to a commit that
// had changed nothing, so only its temporary files are returned.
func (j *journal) read() []step {
	var steps, temps []step
	sum := crc32.NewIEEE()
	lines := bufio.NewReader(io.NewSectionReader(j.file, 2, 1<<40))
	for {
		line, _ := lines.ReadString('\n') // at the end, the scan below fails
		if strings.TrimSpace(line) == fmt.Sprintf("end %d", sum.Sum32()) {
			return steps
		}
		var s step
		if _, err := fmt.Sscanf(line, stepFormat, &s.Op, &s.Path, &s.Temp, &s.Backup, &s.Mode, &s.OldMode,
			&s.Staged.Inode, &s.Staged.Size, &s.Staged.Mtime); err != nil || !filepath.IsLocal(strings.TrimPrefix(s.Path, "/")) {
			return temps
		}
		steps = append(steps, s)
		if s.Op == opStage && isTemp(filepath.Base(s.Temp)) {
			temps = append(temps, s)
		}
		sum.Write([]byte(line))
	}
}

// recover finishes or rolls back the commit that a crash cut short.
func (w *Workspace) recover() error {
	if w.journal.open() != nil {
		return nil //nolint:nilerr // nothing can have been written there
	}
	switch stateOf(w.journal.file) {
	case stateIdle:
		return nil
	case stateDone:
		w.dropBackups(w.journal.read())
	default:
		if err := w.rollBack(w.journal.read()); err != nil {
			return fault.New(fault.IO, "Cannot roll back a write that was cut short: %w", err).
				WithHint("Mend the cause, or give up on it by removing %s.", w.journal.file.Name())
		}
	}
	w.journal.clear(true)
	return nil
}
