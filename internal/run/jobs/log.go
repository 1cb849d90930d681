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
	// sieve has the failures in what may not be kept: all after the first half, or after an error.
	sieve *clip.Sieve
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
	if l.sieve == nil && (l.err != nil || l.size+int64(len(p)) > halfLog) {
		l.sieve = clip.NewSieve(l.size)
	}
	if l.sieve != nil {
		l.sieve.Write(p)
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
// false. A stretch that was not kept comes as markers, and the failures between them.
func (l *log) each(from, to int64, do func(p []byte, end int64) bool) {
	buf := buffers.Get().(*buffer)
	defer buffers.Put(buf)
	for from < to {
		n, gap := l.readAt(buf[:min(int64(len(buf)), to-from)], from)
		gap = min(gap, to-from)
		end := from + int64(n) + gap
		switch {
		case gap > 0 && l.eachInGap(from, end, do):
		case n > 0 && do(buf[:n], end):
		default:
			return
		}
		from = end
	}
}

func (l *log) eachInGap(from, to int64, do func(p []byte, end int64) bool) bool {
	omitUpTo := func(end int64) bool {
		return end == from || do([]byte("\n"+clip.Omitted(end-from)+" (not kept in the log)\n"), end)
	}
	for _, line := range l.failures(from, to) {
		if !omitUpTo(line.Offset) || !do([]byte(line.Text), line.End) {
			return false
		}
		from = line.End
	}
	return omitUpTo(to)
}

func (l *log) failures(from, to int64) []clip.Excerpt {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sieve == nil {
		return nil
	}
	return l.sieve.Excerpts(from, to)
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
