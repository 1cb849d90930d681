package clip

import (
	"bytes"
	"strconv"
	"unicode/utf8"

	"example.com/loomtools/internal/base/words"
)

// Line is a line as a terminal would leave it: no colour codes, and of several
// drawings only the last.
type Line struct {
	Text []byte // without its ending; valid only during the call
	// Offset is where it starts in the stream, and End where the next does.
	Offset, End int64
	// Times is how often it came in a row; the repeats need not all come at once.
	Times int
	// Omitted is how much is missing from the middle of a very long line.
	Omitted int64
	// Erases counts the earlier lines that it is drawn over.
	Erases int
}

// Lines splits a stream into clean lines.
type Lines struct {
	Emit func(Line)
	// Offset is where the stream starts, and then where the open line does.
	Offset int64

	open    []byte // the line so far
	size    int64  // its length in the stream
	omitted int64  // what is missing from open, after lineEnds bytes
	clean   []byte
}

// lineEnds is how much is kept of each end of a very long line.
const lineEnds = 128 << 10

func (l *Lines) Write(p []byte) (int, error) {
	n := len(p)
	plain := !hasControls(p)
	for len(p) > 0 {
		end := bytes.IndexByte(p, '\n') + 1
		if end == 0 {
			l.extend(p)
			break
		}
		if l.size > 0 || end > 2*lineEnds {
			l.extend(p[:end-1])
			line := l.Open()
			line.End++
			l.Offset = line.End
			l.open = l.open[:0]
			l.size = 0
			l.omitted = 0
			p = p[end:]
			l.Emit(line)
			continue
		}
		line := Line{Text: p[:end-1], Offset: l.Offset}
		if !plain {
			line.Text, line.Erases = l.strip(line.Text)
		}
		// A flood of one line is passed by comparing it with itself, at memory speed.
		run := end
		for step := end; step >= end && line.Erases == 0; {
			if run+step <= len(p) && bytes.Equal(p[:step], p[run:run+step]) {
				run += step
				step = run
			} else {
				step = step / end / 2 * end
			}
		}
		l.Offset += int64(run)
		line.End = l.Offset
		line.Times = run / end
		p = p[run:]
		l.Emit(line)
	}
	return n, nil
}

func hasControls(p []byte) bool {
	for _, b := range []byte{'\x1b', '\r', '\b', '\a', 0} {
		if bytes.IndexByte(p, b) >= 0 {
			return true
		}
	}
	return false
}

func (l *Lines) extend(p []byte) {
	l.size += int64(len(p))
	for len(p) > 0 {
		n := min(len(p), lineEnds)
		l.open = append(l.open, p[:n]...)
		p = p[n:]
		if len(l.open) <= 3*lineEnds {
			continue
		}
		const lastDrawings = 4 << 10
		if old := l.open[:len(l.open)-lastDrawings]; bytes.IndexByte(old[lineEnds:], '\r') >= 0 {
			lastDrawing := l.open[bytes.LastIndexByte(old, '\r'):]
			l.open = l.open[:copy(l.open, lastDrawing)]
			l.omitted = 0
			continue
		}
		l.omitted += int64(len(l.open) - 2*lineEnds)
		l.open = append(l.open[:lineEnds], l.open[len(l.open)-lineEnds:]...)
	}
}

// Open returns the line that has not ended yet, such as a prompt.
func (l *Lines) Open() Line {
	raw := l.open
	if l.omitted > 0 {
		head := raw[:lineEnds-Unfinished(raw[:lineEnds])]
		raw = bytes.Join([][]byte{head, words.Tail(raw, len(raw)-lineEnds)}, []byte(Omitted(l.omitted)))
	}
	line := Line{Offset: l.Offset, End: l.Offset + l.size, Times: 1, Omitted: l.omitted}
	line.Text, line.Erases = l.strip(raw)
	return line
}

func (l *Lines) strip(raw []byte) (text []byte, erases int) {
	if !hasControls(raw) {
		return raw, 0
	}
	out := l.clean[:0]
	redraw := false
	for i := 0; i < len(raw); i++ {
		switch b := raw[i]; b {
		case '\r':
			redraw = true
		case '\b':
			_, size := utf8.DecodeLastRune(out)
			out = out[:len(out)-size]
		case '\a', 0:
		case '\x1b':
			size, final, count := escapeSequence(raw[i:])
			i += size - 1
			switch {
			case final == 'A' || final == 'F':
				erases += max(count, 1)
				redraw = true
			case final == 'B' || final == 'E':
				erases = max(erases-max(count, 1), 0)
			case final == 'G' && count <= 1:
				redraw = true
			case final == 'K' && (redraw || count == 2):
				out = out[:0]
			}
		default:
			if redraw {
				out = out[:0]
				redraw = false
			}
			out = append(out, b)
		}
	}
	l.clean = out
	return out, erases
}

// escapeSequence measures the sequence at the start of p. Of a control sequence
// it also returns the final byte and the number.
func escapeSequence(p []byte) (size int, final byte, count int) {
	if len(p) < 2 {
		return 1, 0, 0
	}
	i := 2
	switch p[1] {
	case '[':
		for i < len(p) && p[i] >= 0x20 && p[i] < 0x40 {
			i++
		}
		if i == len(p) || p[i] < 0x40 || p[i] > 0x7e {
			return i, 0, 0
		}
		if p[i] != 'm' && i > 2 && i < 7 {
			count, _ = strconv.Atoi(string(p[2:i]))
		}
		return i + 1, p[i], count
	case ']', 'P', '_': // a string, such as a title or a link
		end := bytes.IndexAny(p[2:], "\a\x1b")
		switch {
		case end < 0:
			return 2, 0, 0
		case bytes.HasPrefix(p[2+end:], []byte("\x1b\\")):
			return end + 4, 0, 0
		}
		return end + 2, 0, 0
	}
	for i = 1; i < len(p) && p[i] >= 0x20 && p[i] < 0x30; {
		i++
	}
	if i < len(p) && p[i] >= 0x30 && p[i] <= 0x7e {
		i++
	}
	return i, 0, 0
}

// Clean returns a short text as Lines would leave it.
func Clean(text []byte) []byte {
	var out []byte
	lines := Lines{Emit: func(l Line) {
		for range l.Times {
			out = append(append(out, l.Text...), '\n')
		}
	}}
	_, _ = lines.Write(text) // it cannot fail
	return append(out, lines.Open().Text...)
}
