// Package clip reduces a command's output, however long, to what a program or a
// model can use. It is streaming, does no I/O, and its memory is bounded.
package clip

import (
	"fmt"
	"unicode/utf8"

	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/content/textfile"
)

// Ends keeps the start and the end of a stream, within Limit bytes.
type Ends struct {
	Limit      int
	head, tail []byte
	total      int64
}

func (e *Ends) Write(p []byte) (int, error) {
	n := len(p)
	half := e.Limit / 2
	e.total += int64(n)
	taken := min(n, e.Limit-half-len(e.head))
	e.head = append(e.head, p[:taken]...)
	p = p[taken:]
	switch {
	case len(p) >= half:
		e.tail = e.tail[:0]
		p = p[len(p)-half:]
	case len(e.tail)+len(p) > 2*half:
		e.tail = e.tail[:copy(e.tail, e.tail[len(e.tail)-half:])]
	}
	e.tail = append(e.tail, p...)
	return n, nil
}

// Text returns valid UTF-8 of at most Limit bytes, with a marker where it is cut.
func (e *Ends) Text() (text string, cut bool) {
	const markerRoom = 64
	half := (e.Limit - markerRoom) / 2
	var head, tail string
	if e.total <= int64(e.Limit) {
		head = textfile.Lossy(append(e.head[:len(e.head):len(e.head)], e.tail...))
		if len(head) <= e.Limit {
			return head, false
		}
		tail = head // replacing invalid bytes made it longer
	} else {
		head = textfile.Lossy(e.head)
		tail = textfile.Lossy(words.Tail(e.tail, half))
	}
	head = words.Head(head, half)
	tail = words.Tail(tail, half)
	return head + "\n" + Omitted(max(e.total-int64(len(head)+len(tail)), 1)) + "\n" + tail, true
}

// Omitted is the marker that stands for n bytes.
func Omitted(n int64) string { return fmt.Sprintf("[… %s omitted …]", words.Size(n)) }

// Unfinished returns how many bytes at the end of p begin a character that is
// not complete.
func Unfinished(p []byte) int {
	for n := 1; n < utf8.UTFMax && n <= len(p); n++ {
		if rest := p[len(p)-n:]; utf8.RuneStart(rest[0]) {
			if !utf8.FullRune(rest) {
				return n
			}
			break
		}
	}
	return 0
}
