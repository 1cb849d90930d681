package clip

import (
	"bytes"
	"slices"
)

// Folded counts the lines that were left out because they only say that a test
// ran or passed.
type Folded struct {
	Lines, Bytes int
	// Passed counts the tests that those lines report as passed.
	Passed int
}

// role is what a line of output is to a test runner.
type role int

const (
	// other is kept: a failure, a warning, what a test printed, or no runner's line at all.
	other role = iota
	// started says that a test began. It is kept if something that is kept follows it.
	started
	// heading may name a group of tests, or may be anything else. It is left out
	// only if tests pass under it, and nothing there is kept.
	heading
	// passed says that tests passed, and ends the started or heading line at its depth.
	passed
	// noise, such as how long a test took, is always left out.
	noise
)

// reading is a runner's view of one line.
type reading struct {
	role role
	// depth orders a line among those before it: a heading covers the deeper ones.
	depth int
	// tests is how many passing tests it stands for.
	tests int
	// closes means that it ends the heading at its own depth, and is no sibling of it.
	closes bool
}

// folder passes on all lines but those that only say that a test ran or passed.
type folder struct {
	emit    func(Line)
	runners runners
	folded  Folded
	// held are the lines whose fate depends on what follows, outermost first.
	held []heldLine
	// fates covers the latest lines, so that one which is drawn over can be taken back.
	fates []fate
}

type heldLine struct {
	Line
	reading
}

// fate is what became of a line. The zero value is one that was passed on.
type fate struct{ bytes, tests int }

func (f *folder) add(l Line) {
	// Most output is no runner's, and the cost of each line tells on millions of short ones.
	if f.folded.Lines == 0 && len(f.held) == 0 && f.runners.tooShort(l.Text) {
		f.emit(l)
		return
	}
	if l.Erases > 0 {
		f.release()
		l.Erases = f.takeBack(l.Erases)
	}
	r := f.runners.read(l.Text)
	if l.Erases > 0 || l.Times > 1 && r.role != passed {
		r.role = other // the line must carry the erasure, or its count
	}
	switch r.role {
	case other:
		f.release()
		f.keep(l)
	case started, heading:
		f.settle(r.depth)
		l.Text = bytes.Clone(l.Text)
		f.held = append(f.held, heldLine{l, r})
	case passed:
		for i := range f.held {
			covers := f.held[i].depth < r.depth || f.held[i].depth == r.depth && r.closes
			if covers {
				f.held[i].role = started // it is now known to be the runner's
			}
		}
		f.settle(r.depth)
		f.drop(l, r.tests)
	case noise:
		f.drop(l, r.tests)
	}
}

// settle decides on the held lines at a depth or below it, which nothing more can follow.
func (f *folder) settle(depth int) {
	const mostHeld = 64
	if len(f.held) > mostHeld {
		f.release()
	}
	first := slices.IndexFunc(f.held, func(h heldLine) bool { return h.depth >= depth })
	if first < 0 {
		return
	}
	if slices.ContainsFunc(f.held[first:], func(h heldLine) bool { return h.role == heading }) {
		f.release()
		return
	}
	for _, h := range f.held[first:] {
		f.drop(h.Line, h.tests)
	}
	f.held = f.held[:first]
}

// release passes on the held lines.
func (f *folder) release() {
	for _, h := range f.held {
		f.keep(h.Line)
	}
	f.held = f.held[:0]
}

func (f *folder) keep(l Line) {
	if f.folded.Lines > 0 {
		f.remember(fate{}, l.Times)
	}
	f.emit(l)
}

func (f *folder) drop(l Line, tests int) {
	size := len(l.Text) + 1
	f.folded.Lines += l.Times
	f.folded.Bytes += l.Times * size
	f.folded.Passed += l.Times * tests
	f.remember(fate{size, tests}, l.Times)
}

func (f *folder) remember(what fate, times int) {
	const screen = 256 // lines; a cursor cannot go further up
	if len(f.fates) > 8*screen {
		f.fates = slices.Delete(f.fates, 0, len(f.fates)-screen)
	}
	for range min(times, screen) {
		f.fates = append(f.fates, what)
	}
}

// takeBack forgets the last lines, and returns how many of them were passed on.
func (f *folder) takeBack(lines int) int {
	first := max(0, len(f.fates)-lines)
	for _, what := range f.fates[first:] {
		if what.bytes > 0 {
			lines--
			f.folded.Lines--
			f.folded.Bytes -= what.bytes
			f.folded.Passed -= what.tests
		}
	}
	f.fates = f.fates[:first]
	return lines
}
