package jobs

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/confine/box"
)

// Job is a command that runs in the background, or whose output is kept.
type Job struct {
	ID, Label string

	sandbox            *box.Box
	process            *box.Process
	log                *log
	streams            []*stream
	copying            sync.WaitGroup
	stdin              *os.File
	terminal           bool
	leftover           bool          // its shell had exited before it became a job
	ended              chan struct{} // nil if it ended before it became a job
	finishedAt         time.Time
	stopped, announced atomic.Bool

	mu     sync.Mutex
	cursor int64 // what has been read
	// A wait looks for its pattern from here on: after the last input or match.
	waitFrom int64
	// The last pattern that matched, and how long the log was then.
	lastPattern   string
	lastMatchRead int64
}

// finish collects the last output of a command that has no process left.
func (j *Job) finish() {
	for _, s := range j.streams {
		s.flush()
		s.file.Close()
	}
	closeFiles(j.stdin)
	j.copying.Wait()
	j.finishedAt = time.Now()
}

// Process returns the job's processes, which tell what the sandbox refused them.
func (j *Job) Process() *box.Process { return j.process }

// Running reports whether any of the job's processes is alive.
func (j *Job) Running() bool { return j.ended != nil && !isClosed(j.ended) }

// NewlyEnded reports, once, that a job which ran in the background has ended.
func (j *Job) NewlyEnded() bool {
	return j.ended != nil && isClosed(j.ended) && !j.announced.Swap(true)
}

// Exit returns how the job's shell ended, once the job has.
func (j *Job) Exit() Exit {
	if j.Running() {
		return Exit{}
	}
	exit := j.exit()
	if j.stopped.Load() && j.leftover {
		exit.Code = nil
	}
	return exit
}

func (j *Job) exit() Exit {
	code, signal := j.process.Wait()
	if signal != 0 {
		return Exit{Signal: signal}
	}
	return Exit{Code: &code}
}

func (j *Job) beginStop() {
	if j.Running() {
		j.stopped.Store(true)
		j.process.Stop()
	}
}

// Stop ends all the job's processes, and waits until they are gone.
func (j *Job) Stop() {
	j.beginStop()
	if j.ended != nil {
		<-j.ended
	}
}

// Input writes to the job's stdin or terminal. A final Ctrl-D closes a pipe.
func (j *Job) Input(text string) error {
	const patience = 5 * time.Second
	if !j.Running() || j.stdin == nil {
		return fault.New(fault.Conflict, "Job %s takes no input", j.ID).
			WithHint("Only a running job that was started with background=true does.")
	}
	j.mu.Lock()
	j.waitFrom, _ = j.log.Size()
	j.mu.Unlock()
	closing := false
	if !j.terminal {
		text, closing = strings.CutSuffix(text, endOfInput)
	}
	_ = j.stdin.SetWriteDeadline(time.Now().Add(patience)) // the write reports a closed file
	n, err := j.stdin.WriteString(text)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fault.New(fault.Timeout, "Job %s is not reading its input: it took %d of %d bytes", j.ID, n, len(text)).
			WithHint("Look at its output, and send the rest later.")
	case err != nil:
		return fault.New(fault.Conflict, "Job %s has closed its input", j.ID)
	case closing:
		return j.stdin.Close()
	}
	return nil
}

// Settle gives the job a moment to answer its input.
func (j *Job) Settle(ctx context.Context) {
	const first, quiet, most = 500 * time.Millisecond, 150 * time.Millisecond, 2 * time.Second
	j.mu.Lock()
	sent := j.waitFrom
	j.mu.Unlock()
	for deadline := time.Now().Add(most); time.Now().Before(deadline); {
		size, grown := j.log.Size()
		pause := first
		if size > sent {
			pause = quiet
		}
		select {
		case <-grown:
			continue
		case <-j.ended:
		case <-ctx.Done():
		case <-time.After(pause):
		}
		return
	}
}
