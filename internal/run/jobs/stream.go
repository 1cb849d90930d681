package jobs

import (
	"errors"
	"os"
	"sync"
	"syscall"
)

type buffer [256 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// stream drains one pipe or terminal into a function.
type stream struct {
	file *os.File
	raw  syscall.RawConn

	mu      sync.Mutex // held from a read until it is delivered, which keeps the order
	deliver func([]byte)
	widened bool
}

func newStream(file *os.File, deliver func([]byte), done *sync.WaitGroup) *stream {
	s := &stream{file: file, deliver: deliver}
	s.raw, _ = file.SyscallConn() // fails only on a nil file
	done.Go(func() {
		for ended := false; !ended; {
			err := s.raw.Read(func(fd uintptr) bool {
				n, err := s.read(int(fd))
				failed := err != nil && !errors.Is(err, syscall.EINTR) && !errors.Is(err, syscall.EAGAIN)
				ended = n == 0 || failed
				return !errors.Is(err, syscall.EAGAIN)
			})
			if err != nil {
				return
			}
		}
	})
	return s
}

func (s *stream) read(fd int) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	buf := buffers.Get().(*buffer)
	defer buffers.Put(buf)
	n, err := syscall.Read(fd, buf[:])
	if n > 0 {
		s.deliver(buf[:n])
	}
	if n >= 32<<10 && !s.widened { // the writer is fast: let it run further ahead
		s.widened = true
		widenPipe(fd, 2*len(buf))
	}
	return n, err
}

// flush delivers what has been written so far. It does not wait for the end,
// which a process that holds the pipe open could put off for ever.
func (s *stream) flush() {
	const most = 2 << 20                 // more than a pipe holds
	_ = s.raw.Control(func(fd uintptr) { // a closed stream has nothing more
		for total := 0; total < most; {
			n, err := s.read(int(fd))
			if n <= 0 && !errors.Is(err, syscall.EINTR) {
				return
			}
			total += n
		}
	})
}

func (s *stream) redirect(deliver func([]byte)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deliver = deliver
}
