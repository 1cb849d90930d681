// Package outlet writes to a stream whose reader may have stopped reading. A write
// to a full pipe cannot be interrupted, and would keep the process from exiting.
package outlet

import (
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// ErrStalled is the error of every write once the reader has been given up on.
var ErrStalled = errors.New("the output is not being read")

const (
	// patience is how long a reader may take nothing, once it is time to stop.
	patience = time.Second
	// step is the most that is written at once, so that a slow reader is seen to move.
	step = 64 << 10
)

// Writer is safe for concurrent use, and keeps each write in one piece.
type Writer struct {
	out      io.Writer
	stopping <-chan struct{}
	turn     chan struct{}
	steps    atomic.Int64
	stalled  chan struct{}
	giveUp   func()
}

// New returns a writer that waits for out as long as it takes, until stopping is
// closed. From then on it waits only while the reader keeps taking something.
func New(out io.Writer, stopping <-chan struct{}) *Writer {
	if inner, ok := out.(*Writer); ok {
		out = inner.out // one goroutine a write is enough
	}
	w := &Writer{out: out, stopping: stopping, turn: make(chan struct{}, 1), stalled: make(chan struct{})}
	w.giveUp = sync.OnceFunc(func() { close(w.stalled) })
	return w
}

// Write may go on reading p after it has returned ErrStalled.
func (w *Writer) Write(p []byte) (int, error) {
	select {
	case w.turn <- struct{}{}:
	case <-w.stalled:
		return 0, ErrStalled
	}
	done := make(chan error, 1)
	go func() { done <- w.writeSteps(p) }()
	err := w.await(done)
	if !errors.Is(err, ErrStalled) {
		<-w.turn
	}
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func (w *Writer) writeSteps(p []byte) error {
	for piece := range slices.Chunk(p, step) {
		if _, err := w.out.Write(piece); err != nil {
			return err
		}
		w.steps.Add(1)
	}
	return nil
}

func (w *Writer) await(done <-chan error) error {
	select {
	case err := <-done:
		return err
	case <-w.stopping:
	}
	for {
		before := w.steps.Load()
		select {
		case err := <-done:
			return err
		case <-time.After(patience):
		}
		if w.steps.Load() == before {
			w.giveUp()
			return ErrStalled
		}
	}
}
