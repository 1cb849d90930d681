// Package literal finds fixed strings in text at the speed of memory, with or
// without regard to ASCII case.
package literal

import (
	"bytes"
	"strings"
)

// Literal is a string to look for. Where Fold is 0x20 the byte of Text is a
// lower-case letter that matches either case; elsewhere Fold is 0.
type Literal struct{ Text, Fold string }

// Exactly returns the literal that matches only text.
func Exactly(text string) Literal { return Literal{text, strings.Repeat("\x00", len(text))} }

// AnyCase returns the literal that matches text in any ASCII case.
func AnyCase(text string) Literal {
	lower := []byte(text)
	fold := make([]byte, len(text))
	for i, b := range lower {
		if b|0x20 >= 'a' && b|0x20 <= 'z' {
			lower[i] = b | 0x20
			fold[i] = 0x20
		}
	}
	return Literal{string(lower), string(fold)}
}

// Finder looks for one literal. It compares its three rarest bytes first.
type Finder struct {
	probes
	Literal
}

// probes is laid out for the assembly code.
type probes struct {
	offset      [3]int
	value, fold [3]byte
}

// common lists bytes from the most to the least frequent in source code.
const common = " e\tt\nr0iasn_oc,dlxuEpmf)(SAC1TR;IDg*hP-MLN/vO=2b.F3kUB>yG4w#V68\"{}H5Xq:7&9KW][z"

func (l Literal) rarity(i int) int {
	rank := strings.IndexByte(common, l.Text[i])
	switch {
	case l.Text[i] >= 0xc0:
		return 0 // the lead bytes of a script are all alike
	case rank < 0:
		return len(common)
	}
	return rank
}

// NewFinder prepares a search for a literal that is not empty.
func NewFinder(l Literal) *Finder {
	f := &Finder{Literal: l}
	for p := range f.offset {
		best, bestScore := 0, -1<<20
		for i := range len(l.Text) {
			score := l.rarity(i)
			for _, taken := range f.offset[:p] {
				if taken == i {
					score -= 1000
				} else if l.Text[taken] == l.Text[i] || taken == i-1 || taken == i+1 {
					score -= 10 // it says less than an unrelated byte would
				}
			}
			if score > bestScore {
				best, bestScore = i, score
			}
		}
		f.offset[p] = best
		f.value[p] = l.Text[best]
		f.fold[p] = l.Fold[best]
	}
	return f
}

// Index returns where the literal first stands in text, or -1.
func (f *Finder) Index(text []byte) int { return f.index(text, candidate) }

func (f *Finder) index(text []byte, candidate func(*probes, []byte, int) int) int {
	starts := len(text) - len(f.Text) + 1
next:
	for at := 0; at < starts; at++ {
		skip := candidate(&f.probes, text[at:], starts-at)
		if skip < 0 {
			break
		}
		at += skip
		for i := range len(f.Text) {
			if text[at+i]|f.Fold[i] != f.Text[i] {
				continue next
			}
		}
		return at
	}
	return -1
}

// portableCandidate returns the first of the starts at which the probes match.
func portableCandidate(p *probes, text []byte, starts int) int {
	first := text[p.offset[0]:][:starts]
	second := text[p.offset[1]:][:starts]
	third := text[p.offset[2]:][:starts]
	for i := 0; i < starts; i++ {
		if p.fold[0] == 0 {
			skip := bytes.IndexByte(first[i:], p.value[0])
			if skip < 0 {
				break
			}
			i += skip
		}
		if first[i]|p.fold[0] == p.value[0] && second[i]|p.fold[1] == p.value[1] && third[i]|p.fold[2] == p.value[2] {
			return i
		}
	}
	return -1
}

// Set looks for several literals in one text, from its start to its end. It
// remembers where each stands next, and so is not safe for concurrent use.
type Set struct {
	finders []*Finder
	next    []int
	text    []byte
}

// NewSet prepares a search for any of the literals.
func NewSet(literals []Literal) *Set {
	s := &Set{next: make([]int, len(literals))}
	for _, l := range literals {
		s.finders = append(s.finders, NewFinder(l))
	}
	return s
}

// Reset starts on another text.
func (s *Set) Reset(text []byte) {
	s.text = text
	for i := range s.next {
		s.next[i] = -1
	}
}

// Next returns where the first literal at or after from stands, or -1. from may
// not decrease between calls.
func (s *Set) Next(from int) int {
	first := len(s.text)
	for i, f := range s.finders {
		if s.next[i] < from {
			s.next[i] = len(s.text)
			if from < len(s.text) {
				if at := f.Index(s.text[from:]); at >= 0 {
					s.next[i] = from + at
				}
			}
		}
		first = min(first, s.next[i])
	}
	if first == len(s.text) {
		return -1
	}
	return first
}
