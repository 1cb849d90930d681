package lsp

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"example.com/loomtools/internal/base/words"
)

const (
	maxMessage = 64 << 20
	maxHeaders = 16
	maxQueued  = 4096
)

// stream frames messages. Unlike the library's own it bounds what it reads, and
// never blocks a writer on a server that has stopped reading.
type stream struct {
	pipes  io.ReadWriteCloser
	reader *bufio.Reader
	queue  chan []byte
	closed chan struct{}
	once   sync.Once
	// heard is called for each message, and broke when no more can follow.
	heard func()
	broke func(error)
}

func (s *stream) ReadObject(message any) error {
	err := s.read(message)
	if err != nil {
		s.broke(err)
		return err
	}
	s.heard()
	return nil
}

func (s *stream) read(message any) error {
	length, err := s.readHeaders()
	if err != nil {
		return err
	}
	body, err := io.ReadAll(io.LimitReader(s.reader, length))
	if err != nil || int64(len(body)) < length {
		return ErrEnded
	}
	if json.Unmarshal(body, message) != nil {
		return nonsense(body)
	}
	return nil
}

func (s *stream) readHeaders() (length int64, err error) {
	for range maxHeaders {
		line, err := s.reader.ReadSlice('\n')
		if err != nil && len(line) == 0 {
			return 0, ErrEnded
		}
		header := strings.TrimSpace(string(line))
		if header == "" && length > 0 {
			return length, nil
		}
		name, value, _ := strings.Cut(header, ":")
		switch strings.ToLower(name) {
		case "", "content-type":
		case "content-length":
			length, err = strconv.ParseInt(strings.TrimSpace(value), 10, 64)
			if err != nil || length <= 0 || length > maxMessage {
				return 0, nonsense(line)
			}
		default:
			return 0, nonsense(line)
		}
	}
	return 0, nonsense(nil)
}

func nonsense(text []byte) error {
	return fmt.Errorf("it does not speak the protocol, and said %q", words.Head(strings.TrimSpace(string(text)), 100))
}

func (s *stream) WriteObject(message any) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	select {
	case s.queue <- append(fmt.Appendf(nil, "Content-Length: %d\r\n\r\n", len(body)), body...):
		return nil
	default:
		err := errors.New("it has stopped reading")
		s.broke(err)
		return err
	}
}

func (s *stream) writeQueued() {
	for {
		select {
		case frame := <-s.queue:
			_, _ = s.pipes.Write(frame) // if the server has gone, the reader says how
		case <-s.closed:
			return
		}
	}
}

func (s *stream) Close() error {
	s.once.Do(func() { close(s.closed) })
	return s.pipes.Close()
}
