package jobs

import (
	"io"
	"os"
	"sync"

	"example.com/loomtools/internal/run/clip"
)

const (
	// MaxLog is what a log keeps: its first half, and the last half as a ring.
	MaxLog   = 64 << 20
	halfLog  = MaxLog / 2
	inMemory = 64 << 10
)

// log is a command's output. It stays in memory until it is long, and then goes
// to a file that has no name, so that not even a crash leaves it behind.
type log struct {
	create func() (*os.File, error)

	mu     sync.Mutex
	memory []byte
	file   *os.File
	size   int64
	// After a failure to write, the log keeps what it has and its very end.
	err     error
	stored  int64
	last    []byte
	changed chan struct{}
}

func (l *log) Write(p []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.err != nil:
	case l.file == nil && len(l.memory)+len(p) <= inMemory:
		l.memory = append(l.memory, p...)
	case l.file == nil:
		l.file, l.err = l.create()
		if l.err != nil {
			break
		}
		fallthrough
	default:
		l.err = eachPiece(l.size, p, l.file.WriteAt)
	}
	l.size += int64(len(p))
	if l.err == nil {
		l.stored = l.size
	} else {
		l.last = append(l.last, p[max(0, len(p)-inMemory):]...)
		l.last = l.last[:copy(l.last, l.last[max(0, len(l.last)-inMemory):])]
	}
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}

// eachPiece maps p, which lies at offset in the log, onto the file.
func eachPiece(offset int64, p []byte, do func([]byte, int64) (int, error)) error {
	for len(p) > 0 {
		at := offset
		if at >= MaxLog {
			at = halfLog + at%halfLog
		}
		n := min(int64(len(p)), MaxLog-at)
		if _, err := do(p[:n], at); err != nil {
			return err
		}
		offset += n
		p = p[n:]
	}
	return nil
}

// Size returns the length of the output, and a channel that closes when it grows.
func (l *log) Size() (int64, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changed == nil {
		l.changed = make(chan struct{})
	}
	return l.size, l.changed
}

// readAt fills p from offset on, or says how many bytes there were not kept.
func (l *log) readAt(p []byte, offset int64) (n int, gap int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	lastAt := l.size - int64(len(l.last))
	ringAt := l.stored - halfLog
	switch {
	case offset < int64(len(l.memory)):
		return copy(p, l.memory[offset:]), 0
	case offset >= lastAt:
		return copy(p, l.last[min(offset-lastAt, int64(len(l.last))):]), 0
	case offset >= l.stored:
		return 0, lastAt - offset
	case offset >= halfLog && offset < ringAt:
		return 0, ringAt - offset
	case offset < halfLog:
		p = p[:min(int64(len(p)), halfLog-offset)]
	}
	p = p[:min(int64(len(p)), l.stored-offset)]
	if eachPiece(offset, p, l.file.ReadAt) != nil {
		return 0, int64(len(p))
	}
	return len(p), 0
}

// each calls do with the pieces of the log between two offsets, until it returns
// false. A stretch that was not kept comes as a marker.
func (l *log) each(from, to int64, do func(p []byte, end int64) bool) {
	buf := buffers.Get().(*buffer)
	defer buffers.Put(buf)
	for from < to {
		n, gap := l.readAt(buf[:min(int64(len(buf)), to-from)], from)
		piece := buf[:n]
		gap = min(gap, to-from)
		if gap > 0 {
			piece = []byte("\n" + clip.Omitted(gap) + " (not kept in the log)\n")
		}
		from += int64(n) + gap
		if len(piece) == 0 || !do(piece, from) {
			return
		}
	}
}

func (l *log) copyTo(w io.Writer, from, to int64) {
	l.each(from, to, func(p []byte, _ int64) bool {
		_, err := w.Write(p)
		return err == nil
	})
}

func (l *log) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.err = os.ErrClosed
	if l.file != nil {
		l.file.Close()
	}
}
