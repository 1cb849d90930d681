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

	// The verdict at the end of the text is kept under this byte, which is never fed.
	endOfText = 0xff
	// The first few states are those in which no match is under way.
	idleStates = 4
	maxStates  = 2000
	maxResets  = 20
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
	for _, last := range [idleStates]rune{-1, ' ', 'w', '\n'} {
		d.intern(dfaState{last: last})
	}
}

// makeRoom reports false if the expression has too many states to pay.
func (d *dfa) makeRoom() bool {
	if len(d.states) < maxStates {
		return true
	}
	d.resets++
	if d.resets > maxResets {
		return false
	}
	d.reset()
	return true
}

// match returns matched, unmatched or undecided.
func (d *dfa) match(line []byte) int32 {
	if !d.makeRoom() {
		return undecided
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
	return d.end(state)
}

// skip returns a place, from on, before which no match starts in a text of many
// lines, or -1 if none starts at all.
func (d *dfa) skip(text []byte, from int) int {
	if !d.makeRoom() {
		return from
	}
	state := int32(0)
	if from > 0 {
		state = d.intern(dfaState{last: kindOf(rune(text[from-1]))})
	}
	for at := from; at < len(text); at++ {
		next := d.table[state+int32(text[at])]
		if next <= 0 {
			next = d.step(state, text[at])
			if next < 0 {
				return from
			}
		}
		if next < idleStates*256 {
			from = at + 1
		}
		state = next
	}
	if d.end(state) == unmatched {
		return -1
	}
	return from
}

// kindOf returns a character that ^ and \b cannot tell from r.
func kindOf(r rune) rune {
	switch {
	case syntax.IsWordChar(r):
		return 'w'
	case r == '\n':
		return r
	}
	return ' '
}

func (d *dfa) end(state int32) int32 {
	if d.table[state+endOfText] == unknownYet {
		d.table[state+endOfText] = d.successor(d.states[state/256], -1)
	}
	return d.table[state+endOfText]
}

func (d *dfa) step(state int32, b byte) int32 {
	if b >= utf8.RuneSelf {
		return undecided
	}
	if next := d.table[state+int32(b)]; next != unknownYet {
		return next
	}
	if len(d.states) >= maxStates {
		return undecided
	}
	next := d.successor(d.states[state/256], rune(b))
	d.table[state+int32(b)] = next
	return next
}

func (d *dfa) successor(from dfaState, r rune) int32 {
	context := syntax.EmptyOpContext(from.last, r)
	next := dfaState{last: kindOf(r)}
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
