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
	shaper  *Shaper
	runners runners
	folded  Folded
	// held are the lines whose fate depends on what follows, outermost first.
	held []heldLine
	// redrawn means that a line was drawn over others, which were then already judged.
	redrawn bool
}

type heldLine struct {
	Line
	reading
	// covered means that a test has passed under it.
	covered bool
}

func (f *folder) add(l Line) {
	if l.Erases > 0 {
		f.redrawn = true
	}
	// Most output is no runner's, and the cost of each line tells on millions of short ones.
	if len(f.held) == 0 && f.runners.tooShort(l.Text) {
		f.shaper.add(l)
		return
	}
	r := f.runners.read(l.Text)
	if l.Times > 1 && r.role != passed {
		r.role = other // a repeated line is no heading
	}
	switch r.role {
	case other:
		f.dropFinished(r.depth)
		f.release()
		f.shaper.add(l)
	case started, heading:
		f.settle(r.depth)
		l.Text = bytes.Clone(l.Text)
		f.held = append(f.held, heldLine{Line: l, reading: r})
	case passed:
		for i := range f.held {
			covers := f.held[i].depth < r.depth || f.held[i].depth == r.depth && r.closes
			f.held[i].covered = f.held[i].covered || covers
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
	if slices.ContainsFunc(f.held[first:], func(h heldLine) bool { return h.role == heading && !h.covered }) {
		f.release()
		return
	}
	for _, h := range f.held[first:] {
		f.drop(h.Line, h.tests)
	}
	f.held = f.held[:first]
}

// dropFinished leaves out the groups of passed tests that a line at some depth is not part of.
func (f *folder) dropFinished(depth int) {
	for last := len(f.held) - 1; last >= 0 && f.held[last].covered && f.held[last].depth >= depth; last-- {
		f.drop(f.held[last].Line, 0)
		f.held = f.held[:last]
	}
}

// release passes on the held lines.
func (f *folder) release() {
	for _, h := range f.held {
		f.shaper.add(h.Line)
	}
	f.held = f.held[:0]
}

func (f *folder) drop(l Line, tests int) {
	f.folded.Lines += l.Times
	f.folded.Bytes += l.Times * (len(l.Text) + 1)
	f.folded.Passed += l.Times * tests
}
