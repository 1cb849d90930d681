package jobs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/loomtools/internal/clip"
	"example.com/loomtools/internal/fault"
	"example.com/loomtools/internal/linematch"
	"example.com/loomtools/internal/textfile"
	"example.com/loomtools/internal/words"
	"example.com/loomtools/sandbox"
)

// Job is a command that runs in the background, or whose output is kept.
type Job struct {
	ID, Label string

	sandbox            *sandbox.Sandbox
	process            *sandbox.Process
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
	if j.beginStop(); j.ended != nil {
		<-j.ended
	}
}

// Input writes to the job's stdin or terminal. A final Ctrl-D closes a pipe.
func (j *Job) Input(text string) error {
	const patience = 5 * time.Second
	if !j.Running() || j.stdin == nil {
		return fault.New(fault.Conflict, "Job %s takes no input", j.ID).WithHint("Only a running job that was started with background=true does.")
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

// Until is what a wait is for, besides the job's end.
type Until struct {
	Pattern string
	Port    int
	Timeout time.Duration
	Tick    func(line string)
}

// Reason is why a wait returned.
type Reason int

// The reasons.
const (
	Ended Reason = iota
	Matched
	Listening
	TimedOut
)

// Wait waits for the job to end, to print the pattern or to listen on the port.
func (j *Job) Wait(ctx context.Context, until Until) (Reason, error) {
	printed, err := j.watchFor(ctx, until.Pattern)
	if err != nil {
		return 0, err
	}
	timeout, poll := time.NewTimer(until.Timeout), time.NewTicker(25*time.Millisecond)
	defer timeout.Stop()
	defer poll.Stop()
	for ticked := time.Now(); ; {
		running := j.Running()
		if printed() {
			return Matched, nil
		}
		if !running {
			return Ended, nil
		}
		if until.Port != 0 {
			if conn, err := j.sandbox.Dial(ctx, until.Port); err == nil {
				return Listening, conn.Close()
			} else if fault.Is(err, fault.Unavailable) {
				return 0, err
			}
		}
		if time.Since(ticked) >= tickEvery && until.Tick != nil {
			until.Tick(j.lastLine())
			ticked = time.Now()
		}
		select {
		case <-poll.C:
		case <-j.ended:
		case <-timeout.C:
			return TimedOut, nil
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

// watchFor returns a function that reports whether the pattern has come yet.
// Output that has been read counts too, unless this pattern has matched it.
func (j *Job) watchFor(ctx context.Context, pattern string) (func() bool, error) {
	if pattern == "" {
		return func() bool { return false }, nil
	}
	compiled, err := CompilePattern(pattern)
	if err != nil {
		return nil, err
	}
	j.mu.Lock()
	from := j.waitFrom
	if pattern == j.lastPattern {
		from = max(from, j.lastMatchRead)
	}
	j.mu.Unlock()
	matcher, found := compiled.NewMatcher(ctx), int64(-1)
	lines := clip.Lines{Offset: from, Emit: func(l clip.Line) {
		if found < 0 && matcher.Matches(l.Text) {
			found = l.End
		}
	}}
	return func() bool {
		size, _ := j.log.Size()
		j.log.each(from, size, func(p []byte, _ int64) bool {
			_, _ = lines.Write(p) // it cannot fail
			return found < 0
		})
		if open := lines.Open(); len(open.Text) > 0 {
			lines.Emit(open)
		}
		if from = size; found < 0 {
			return false
		}
		j.mu.Lock()
		defer j.mu.Unlock()
		j.waitFrom, j.lastPattern, j.lastMatchRead = min(found, size), pattern, size
		return true
	}, nil
}

// CompilePattern parses the pattern of a wait or a search.
func CompilePattern(pattern string) (*linematch.Pattern, error) {
	compiled, err := linematch.Compile(strings.TrimSuffix(strings.TrimSuffix(pattern, "\n"), `\n`), false, false)
	if err != nil {
		return nil, fault.From(err).WithHint(`It is RE2, matched on single lines: escape ( [ . and the like with \.`)
	}
	return compiled, nil
}

func (j *Job) lastLine() string {
	size, _ := j.log.Size()
	var end bytes.Buffer
	j.log.copyTo(&end, max(0, size-4096), size)
	text := bytes.TrimSpace(clip.Clean(end.Bytes()))
	return words.Shorten(textfile.Lossy(text[bytes.LastIndexByte(text, '\n')+1:]), 200)
}

// Reading is a part of a job's log.
type Reading struct {
	// Raw is for programs and Text for a model.
	Raw, Text string
	// Cut means that there is more, which begins at Next.
	Cut  bool
	Next int64
}

// readable returns where the log ends, less a character that is still coming.
func (j *Job) readable() int64 {
	running := j.Running()
	size, _ := j.log.Size()
	if !running {
		return size
	}
	var end bytes.Buffer
	j.log.copyTo(&end, max(0, size-3), size)
	return size - int64(clip.Unfinished(end.Bytes()))
}

// ReadNew returns what has been printed since the last call.
func (j *Job) ReadNew(budget int) Reading {
	to := j.readable()
	j.mu.Lock()
	from := j.cursor
	j.cursor = max(from, to)
	j.mu.Unlock()
	raw, shaper := clip.Ends{Limit: MaxStream}, clip.NewShaper(budget)
	j.log.copyTo(io.MultiWriter(&raw, shaper), from, to)
	r := Reading{Next: from}
	r.Raw, _ = raw.Text()
	r.Text, r.Cut = shaper.Text()
	return r
}

// ReadAt returns the log from an offset, as far as the budget goes.
func (j *Job) ReadAt(offset int64, budget int) (Reading, error) {
	size := j.readable()
	if offset > size {
		return Reading{}, fault.New(fault.Invalid, "offset %d is past the end: the log has %s", offset, words.Count(size, "byte"))
	}
	var page []byte
	r := Reading{Next: offset}
	j.log.each(offset, size, func(p []byte, end int64) bool {
		if isMarker := int64(len(p)) != end-r.Next; isMarker || len(page)+len(p) <= budget {
			page, r.Next = append(page, p...), end
			return len(page) < budget
		}
		p = words.Head(p, budget-len(page))
		if lineEnd := bytes.LastIndexByte(p, '\n') + 1; lineEnd > 0 {
			p = p[:lineEnd]
		}
		page, r.Next = append(page, p...), r.Next+int64(len(p))
		return false
	})
	r.Raw, r.Text, r.Cut = textfile.Lossy(page), textfile.Lossy(clip.Clean(page)), r.Next < size
	return r, nil
}

// Search returns the clean lines from an offset on that match, as far as the
// budget goes, and counts them all. In Text each has its offset before it.
func (j *Job) Search(ctx context.Context, pattern *linematch.Pattern, offset int64, budget int) (r Reading, total int) {
	const width = 1000
	var raw, text strings.Builder
	matcher := pattern.NewMatcher(ctx)
	lines := clip.Lines{Offset: offset, Emit: func(l clip.Line) {
		if !matcher.Matches(l.Text) {
			return
		}
		total += l.Times
		for i := 0; i < l.Times && !r.Cut; i++ {
			at, line := l.Offset+(l.End-l.Offset)/int64(l.Times)*int64(i), l.Text
			if len(line) > width {
				line = words.Tail(line, len(line)-matcher.Locate(line)+width/4)
			}
			shown := words.Shorten(textfile.Lossy(words.Head(line, width+8)), min(width, budget/2))
			if r.Cut = text.Len()+len(shown)+16 > budget; r.Cut {
				r.Next = at
			} else {
				raw.WriteString(shown + "\n")
				fmt.Fprintf(&text, "%d: %s\n", at, shown)
			}
		}
	}}
	j.log.each(offset, j.readable(), func(p []byte, end int64) bool {
		if _, _ = lines.Write(p); int64(len(p)) != end-offset { // a marker, which ends in a newline
			lines.Offset = end
		}
		offset = end
		return ctx.Err() == nil
	})
	if open := lines.Open(); len(open.Text) > 0 {
		lines.Emit(open)
	}
	r.Raw, r.Text = raw.String(), text.String()
	return r, total
}
