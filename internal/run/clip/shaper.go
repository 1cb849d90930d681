package clip

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/content/textfile"
)

// Shaper turns output into text for a model: clean lines with repeats folded
// and, if that is still too long, its start, its end and what looks like a
// failure in between.
type Shaper struct {
	budget int
	lines  Lines

	// text is the end of the clean output so far, from offset base on.
	text []byte
	base int64
	head []byte // its start, once that has left text

	lastLength int // of the last line in text, with its ending; 0 if unknown
	repeats    int // of that line, not yet written
	// holes are where very long lines have lost their middles already.
	holes    []hole
	failures failures
	scanned  int // how much of text has been searched for failures
}

type hole struct{ offset, size int64 }

// NewShaper returns a shaper whose text has at most budget bytes.
func NewShaper(budget int) *Shaper {
	s := &Shaper{budget: max(budget, 64)}
	s.lines.Emit = s.add
	return s
}

// Shaped is a command's output for a model.
type Shaped struct {
	Text string
	// Cut means that some of it did not fit.
	Cut    bool
	Folded Folded
}

// Shape makes a text of at most budget bytes from the output that copyTo writes,
// without the lines that only say that a test ran or passed. It may call copyTo
// more than once.
func Shape(budget int, copyTo func(io.Writer)) Shaped {
	const worthFolding = 500 // bytes; less would not pay for the note that says so
	s := NewShaper(budget)
	tests := &folder{shaper: s}
	s.feed(copyTo, tests.add)
	if tests.redrawn {
		// Holding lines back costs a copy of each, so it is done only when it is needed.
		s = NewShaper(budget)
		tests = &folder{shaper: s}
		terminal := &screen{emit: tests.add}
		s.feed(copyTo, terminal.add)
		terminal.flush()
	}
	tests.release()
	fitsWhole := s.base+int64(len(s.text)+tests.folded.Bytes) <= int64(budget)
	if fitsWhole && tests.folded.Lines > 0 && tests.folded.Bytes < worthFolding {
		s = NewShaper(budget)
		tests.folded = Folded{}
		s.feed(copyTo, s.add)
	}
	text, cut := s.Text()
	return Shaped{Text: text, Cut: cut, Folded: tests.folded}
}

// feed splits the whole output into lines, and gives each to take.
func (s *Shaper) feed(copyTo func(io.Writer), take func(Line)) {
	s.lines.Emit = take
	copyTo(s)
	s.endLine()
}

// endLine takes in the last line if it has no ending.
func (s *Shaper) endLine() {
	open := s.lines.Open()
	if len(open.Text) > 0 || open.Erases > 0 {
		s.lines.Emit(open)
	}
	s.lines = Lines{Emit: s.add}
}

func (s *Shaper) Write(p []byte) (int, error) { return s.lines.Write(p) }

func (s *Shaper) add(l Line) {
	if l.Erases > 0 {
		s.erase(l.Erases)
	}
	if n := len(s.text); s.lastLength == len(l.Text)+1 && bytes.Equal(s.text[n-s.lastLength:n-1], l.Text) {
		s.repeats += l.Times
		return
	}
	if s.repeats > 0 {
		s.writeRepeats()
	}
	const block = 256 << 10
	if len(s.text) > block+2*s.budget {
		s.evict()
	}
	if l.Omitted > 0 {
		const most = 1024
		if len(s.holes) < most {
			s.holes = append(s.holes, hole{offset: s.base + int64(len(s.text)+len(l.Text)/2)})
		}
		s.holes[len(s.holes)-1].size += l.Omitted
	}
	s.text = append(append(s.text, l.Text...), '\n')
	s.lastLength = len(l.Text) + 1
	s.repeats = l.Times - 1
}

func (s *Shaper) erase(lines int) {
	unwritten := min(lines, s.repeats)
	s.repeats -= unwritten
	lines -= unwritten
	for ; lines > 0 && len(s.text) > s.scanned; lines-- {
		lastLine := s.scanned + bytes.LastIndexByte(s.text[s.scanned:len(s.text)-1], '\n') + 1
		s.text = s.text[:lastLine]
		s.lastLength = 0
	}
}

func (s *Shaper) writeRepeats() {
	const shortRun = 80 // bytes; a marker would save nothing
	if last := s.text[len(s.text)-s.lastLength:]; s.repeats < 3 || s.repeats*len(last) < shortRun {
		s.text = append(s.text, bytes.Repeat(last, s.repeats)...)
	} else {
		s.text = fmt.Appendf(s.text, "[… repeated %d more times …]\n", s.repeats)
	}
	s.repeats = 0
	s.lastLength = 0
}

// evict searches all but the end of text for failures, and drops it.
func (s *Shaper) evict() {
	if s.head == nil {
		s.head = bytes.Clone(s.text[:s.budget])
	}
	const lead = 4 << 10 // kept as context for what comes next
	end := max(s.scanned, bytes.LastIndexByte(s.text[:len(s.text)-s.budget], '\n')+1)
	s.failures.scan(s.text, s.base, s.scanned, end, s.budget/2)
	drop := max(end-lead, 0)
	s.text = s.text[:copy(s.text, s.text[drop:])]
	s.base += int64(drop)
	s.scanned = end - drop
}

// Text returns the text, and whether anything was cut from it. Call it once.
func (s *Shaper) Text() (text string, cut bool) {
	s.endLine()
	if s.repeats > 0 {
		s.writeRepeats()
	}
	if s.head == nil {
		if whole := textfile.Lossy(s.text); len(whole) <= s.budget {
			return whole, false
		}
		s.head = s.text
	}
	s.failures.scan(s.text, s.base, s.scanned, len(s.text), s.budget/2)

	// Invalid bytes grow when they are replaced, so the room may have to shrink.
	for room := s.budget; ; room = room * 2 / 3 {
		text = s.render(room)
		if len(text) <= s.budget || room < 100 {
			return words.Head(text, s.budget), true
		}
	}
}

const markerSize = 32

func (s *Shaper) render(room int) string {
	head := words.Head(s.head, room/5)
	if end := bytes.LastIndexByte(head, '\n'); end > len(head)/2 {
		head = head[:end+1]
	}
	total := s.base + int64(len(s.text))
	middle, used := s.failures.choose(int64(len(head)), total-int64(room/4), room/2)
	tail := words.Tail(s.text, min(room-len(head)-used-2*markerSize, int(total)-len(head)))
	if start := bytes.IndexByte(tail, '\n'); start >= 0 && start < len(tail)/2 {
		tail = tail[start+1:]
	}
	tailAt := total - int64(len(tail))
	middle = slices.DeleteFunc(middle, func(e excerpt) bool { return e.offset >= tailAt })

	var out strings.Builder
	out.WriteString(textfile.Lossy(head))
	if !bytes.HasSuffix(head, []byte("\n")) {
		out.WriteByte('\n')
	}
	done := int64(len(head))
	for _, e := range append(middle, excerpt{tailAt, total, textfile.Lossy(tail)}) {
		missing := e.offset - done
		for _, h := range s.holes {
			if done <= h.offset && h.offset < e.offset {
				missing += h.size
			}
		}
		if missing > 0 {
			out.WriteString(Omitted(missing) + "\n")
		}
		out.WriteString(e.text)
		done = e.end
	}
	return out.String()
}
