package clip

import "bytes"

// screen holds back the latest lines, as a terminal shows them, and passes on
// only those that were not drawn over.
type screen struct {
	emit  func(Line)
	lines []Line
}

// screenHeight is more lines than a cursor can go up.
const screenHeight = 256

func (s *screen) add(l Line) {
	for l.Erases > 0 && len(s.lines) > 0 {
		last := &s.lines[len(s.lines)-1]
		erased := min(l.Erases, last.Times)
		l.Erases -= erased
		last.Times -= erased
		if last.Times == 0 {
			s.lines = s.lines[:len(s.lines)-1]
		}
	}
	l.Erases = 0
	l.Text = bytes.Clone(l.Text)
	s.lines = append(s.lines, l)
	if len(s.lines) > screenHeight {
		s.emit(s.lines[0])
		s.lines = s.lines[1:]
	}
}

func (s *screen) flush() {
	for _, l := range s.lines {
		s.emit(l)
	}
	s.lines = nil
}
