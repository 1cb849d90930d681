package jobs

import (
	"bytes"
	"context"
	"strings"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/linematch"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/content/textfile"
	"example.com/loomtools/internal/run/clip"
)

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
	timeout := time.NewTimer(until.Timeout)
	defer timeout.Stop()
	poll := time.NewTicker(25 * time.Millisecond)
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
	matcher := compiled.NewMatcher(ctx)
	found := int64(-1)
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
		from = size
		if found < 0 {
			return false
		}
		j.mu.Lock()
		defer j.mu.Unlock()
		j.waitFrom = min(found, size)
		j.lastPattern = pattern
		j.lastMatchRead = size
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
