package jobs

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/linematch"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/content/textfile"
	"example.com/loomtools/internal/run/clip"
)

// Reading is a part of a job's log.
type Reading struct {
	// Raw is for programs and Text for a model.
	Raw, Text string
	// Cut means that there is more, which begins at Next.
	Cut  bool
	Next int64
	// Folded counts the lines of passing tests that Text leaves out. They too begin at Next.
	Folded clip.Folded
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
	var raw clip.Ends
	shaped := clip.Shape(budget, func(w io.Writer) {
		raw = clip.Ends{Limit: MaxStream}
		j.log.copyTo(io.MultiWriter(&raw, w), from, to)
	})
	r := Reading{Text: shaped.Text, Cut: shaped.Cut, Folded: shaped.Folded, Next: from}
	r.Raw, _ = raw.Text()
	return r
}

// ReadAt returns the log from an offset, as far as the budget goes.
func (j *Job) ReadAt(offset int64, budget int) (Reading, error) {
	size := j.readable()
	if offset > size {
		return Reading{}, fault.New(fault.Invalid, "offset %d is past the end: the log has %s",
			offset, words.Count(size, "byte"))
	}
	var page []byte
	r := Reading{Next: offset}
	j.log.each(offset, size, func(p []byte, end int64) bool {
		if isMarker := int64(len(p)) != end-r.Next; isMarker || len(page)+len(p) <= budget {
			page = append(page, p...)
			r.Next = end
			return len(page) < budget
		}
		p = words.Head(p, budget-len(page))
		if lineEnd := bytes.LastIndexByte(p, '\n') + 1; lineEnd > 0 {
			p = p[:lineEnd]
		}
		page = append(page, p...)
		r.Next += int64(len(p))
		return false
	})
	r.Raw = textfile.Lossy(page)
	r.Text = textfile.Lossy(clip.Clean(page))
	r.Cut = r.Next < size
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
			at := l.Offset + (l.End-l.Offset)/int64(l.Times)*int64(i)
			line := l.Text
			if len(line) > width {
				line = words.Tail(line, len(line)-matcher.Locate(line)+width/4)
			}
			shown := words.Shorten(textfile.Lossy(words.Head(line, width+8)), min(width, budget/2))
			r.Cut = text.Len()+len(shown)+16 > budget
			if r.Cut {
				r.Next = at
			} else {
				raw.WriteString(shown + "\n")
				fmt.Fprintf(&text, "%d: %s\n", at, shown)
			}
		}
	}}
	j.log.each(offset, j.readable(), func(p []byte, end int64) bool {
		_, _ = lines.Write(p)                                  // it cannot fail
		if isMarker := int64(len(p)) != end-offset; isMarker { // which ends in a newline
			lines.Offset = end
		}
		offset = end
		return ctx.Err() == nil
	})
	if open := lines.Open(); len(open.Text) > 0 {
		lines.Emit(open)
	}
	r.Raw = raw.String()
	r.Text = text.String()
	return r, total
}
