package linematch

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// dfa decides whether a line of ASCII matches, at one table look-up a byte where
// regexp takes tens of nanoseconds. It builds its states as it meets them, so it
// is not safe for concurrent use.
type dfa struct {
	prog   *syntax.Prog
	table  []int32 // 256 entries a state, each the offset of the next state
	states []dfaState
	known  map[string]int32
	marked []bool
	resets int
}

// dfaState is the instructions that wait for a byte, and the kind of the last.
type dfaState struct {
	waiting []uint32
	last    rune
}

// What a table entry holds instead of a state.
const (
	unknownYet = 0 // the first state is never a successor
	matched    = -1
	unmatched  = -2
	undecided  = -3 // ask regexp

	// The end of a line is fed as this byte, which no line holds.
	endOfLine = '\n'
	maxStates = 2000
	maxResets = 20
)

func newDFA(prog *syntax.Prog) *dfa {
	d := &dfa{prog: prog, marked: make([]bool, len(prog.Inst))}
	d.reset()
	return d
}

func (d *dfa) reset() {
	d.table = d.table[:0]
	d.states = nil
	d.known = make(map[string]int32)
	d.intern(dfaState{last: -1})
}

// match returns matched, unmatched or undecided.
func (d *dfa) match(line []byte) int32 {
	if len(d.states) >= maxStates {
		d.resets++
		if d.resets > maxResets {
			return undecided // this expression has too many states to pay
		}
		d.reset()
	}
	state := int32(0)
	table := d.table
	for _, b := range line {
		next := table[state+int32(b)]
		if next <= 0 {
			next = d.step(state, b)
			if next < 0 {
				return next
			}
			table = d.table
		}
		state = next
	}
	return d.step(state, endOfLine)
}

func (d *dfa) step(state int32, b byte) int32 {
	if next := d.table[state+int32(b)]; next != unknownYet {
		return next
	}
	if b >= utf8.RuneSelf || len(d.states) >= maxStates {
		return undecided
	}
	next := d.successor(d.states[state/256], rune(b))
	d.table[state+int32(b)] = next
	return next
}

func (d *dfa) successor(from dfaState, r rune) int32 {
	if r == endOfLine {
		r = -1
	}
	context := syntax.EmptyOpContext(from.last, r)
	next := dfaState{last: ' '}
	if syntax.IsWordChar(r) {
		next.last = 'w'
	}
	clear(d.marked)
	// A match may begin anywhere, so the start is always among the threads.
	for todo := append([]uint32{uint32(d.prog.Start)}, from.waiting...); len(todo) > 0; {
		pc := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		if d.marked[pc] {
			continue
		}
		d.marked[pc] = true
		switch inst := &d.prog.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return matched
		case syntax.InstAlt, syntax.InstAltMatch:
			todo = append(todo, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			todo = append(todo, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^context == 0 {
				todo = append(todo, inst.Out)
			}
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			if r >= 0 && inst.MatchRune(r) {
				next.waiting = append(next.waiting, inst.Out)
			}
		case syntax.InstFail:
		}
	}
	if r < 0 {
		return unmatched
	}
	slices.Sort(next.waiting)
	next.waiting = slices.Compact(next.waiting)
	return d.intern(next)
}

func (d *dfa) intern(s dfaState) int32 {
	key := []byte{byte(s.last)}
	for _, pc := range s.waiting {
		key = binary.AppendUvarint(key, uint64(pc))
	}
	offset, ok := d.known[string(key)]
	if !ok {
		offset = int32(len(d.table))
		d.known[string(key)] = offset
		d.states = append(d.states, s)
		d.table = append(d.table, make([]int32, 256)...)
	}
	return offset
}
