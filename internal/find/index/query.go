package index

import (
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// query holds for a text that has all the grams, and passes one of each of the choices.
// No gram has a line ending, so each lies within one piece.
type query struct {
	grams   []uint16 // as hashes
	choices [][]query
}

func (q query) isEmpty() bool { return len(q.grams) == 0 && len(q.choices) == 0 }

// size is the most look-ups that the query takes.
func (q query) size() int {
	size := len(q.grams)
	for _, choice := range q.choices {
		size += sizeOf(choice)
	}
	return size
}

func sizeOf(choice []query) (size int) {
	for _, option := range choice {
		size += option.size()
	}
	return size
}

// Leaving out a gram or a choice only lets more pieces through, so these bounds cost
// speed at worst.
const (
	mostGrams    = 48 // in one AND; after so many, little is left to rule out
	mostLookups  = 4096
	mostBranches = 32
	largestClass = 10
)

// and returns a query that both hold for. It shares no room to grow with either.
func (q query) and(other query) query {
	grams := slices.Clip(q.grams)
	for _, gram := range other.grams {
		if len(grams) < mostGrams && !slices.Contains(grams, gram) {
			grams = append(grams, gram)
		}
	}
	both := query{grams, slices.Clip(q.choices)}
	for _, choice := range other.choices {
		if both.size()+sizeOf(choice) <= mostLookups {
			both.choices = append(both.choices, choice)
		}
	}
	return both
}

// anyOf returns a query that holds if one of the options does.
func anyOf(options []query) query {
	if len(options) == 1 {
		return options[0]
	}
	// What they all have is asked once.
	common := query{grams: slices.DeleteFunc(slices.Clone(options[0].grams), func(gram uint16) bool {
		return slices.ContainsFunc(options, func(option query) bool { return !slices.Contains(option.grams, gram) })
	})}
	choice := make([]query, len(options))
	for i, option := range options {
		option.grams = slices.DeleteFunc(slices.Clone(option.grams), func(gram uint16) bool {
			return slices.Contains(common.grams, gram)
		})
		if option.isEmpty() {
			return common
		}
		choice[i] = option
	}
	return common.and(query{choices: [][]query{choice}})
}

// branch is one way in which the expression so far can have been matched.
type branch struct {
	query
	// The last bytes of the match, as far as they are known.
	gram  uint32
	known int
	// sinceAnyCase counts the last bytes whose case is known.
	sinceAnyCase int
}

func (b branch) then(c byte, anyCase bool) branch {
	b.gram = b.gram>>8 | uint32(c)<<24
	b.known++
	b.sinceAnyCase++
	if anyCase {
		b.sinceAnyCase = 0
	}
	if b.known < gramSize || len(b.grams) >= mostGrams {
		return b
	}
	grams := []uint16{hashOf(uint32(lower(uint64(b.gram))))}
	if b.sinceAnyCase >= gramSize {
		grams = append(grams, hashOf(b.gram))
	}
	b.query = b.and(query{grams: grams})
	return b
}

// planner reads an expression from left to right.
type planner struct {
	settled  query    // holds for every match
	branches []branch // one of these does too
	*plan
}

// plan is what the planners of one expression share.
type plan struct {
	steps int
	// usesCase means that k or s was taken to have only its ASCII cases.
	usesCase bool
}

// queryOf returns what a text must have for the expression to match in it, unless
// usesCase and the text hasOddCase.
func queryOf(re *syntax.Regexp) (q query, usesCase bool) {
	p := planner{branches: []branch{{}}, plan: new(plan)}
	p.read(re.Simplify())
	p.gap()
	return p.settled, p.usesCase
}

// gap passes over text of which nothing is known.
func (p *planner) gap() {
	options := make([]query, len(p.branches))
	for i, b := range p.branches {
		options[i] = b.query
	}
	p.settled = p.settled.and(anyOf(options))
	p.branches = []branch{{}}
}

// isSpent counts a step. An enormous expression is taken as a gap from some point on.
func (p *planner) isSpent() bool {
	const mostSteps = 50_000
	p.steps += len(p.branches)
	return p.steps > mostSteps
}

func (p *planner) read(re *syntax.Regexp) {
	if p.isSpent() {
		p.gap()
		return
	}
	switch re.Op { //nolint:exhaustive // of the others nothing is known
	case syntax.OpEmptyMatch, syntax.OpBeginLine, syntax.OpEndLine, syntax.OpBeginText, syntax.OpEndText,
		syntax.OpWordBoundary, syntax.OpNoWordBoundary:
	case syntax.OpLiteral:
		for _, r := range re.Rune {
			p.character(r, re.Flags&syntax.FoldCase != 0)
		}
	case syntax.OpCharClass:
		p.class(re.Rune)
	case syntax.OpCapture, syntax.OpConcat:
		for _, sub := range re.Sub {
			p.read(sub)
		}
	case syntax.OpPlus:
		p.read(re.Sub[0])
		p.gap()
		if op := re.Sub[0].Op; op == syntax.OpLiteral || op == syntax.OpCharClass {
			p.read(re.Sub[0]) // it also comes just before what follows
		}
	case syntax.OpQuest:
		p.either([]*syntax.Regexp{re.Sub[0], {Op: syntax.OpEmptyMatch}})
	case syntax.OpAlternate:
		p.either(re.Sub)
	default:
		p.gap()
	}
}

func (p *planner) character(r rune, anyCase bool) {
	if p.isSpent() {
		p.gap()
		return
	}
	cases := []rune{r}
	for other := unicode.SimpleFold(r); anyCase && other != r; other = unicode.SimpleFold(other) {
		cases = append(cases, other)
	}
	first := slices.Min(cases)
	if len(cases) == 1 || first >= utf8.RuneSelf {
		p.oneOf(cases)
		return
	}
	p.usesCase = p.usesCase || len(cases) > 2
	for i, b := range p.branches {
		p.branches[i] = b.then(byte(first), true)
	}
}

func (p *planner) class(bounds []rune) {
	var members []rune
	for pair := range slices.Chunk(bounds, 2) {
		if len(members)+int(pair[1]-pair[0]) >= largestClass {
			p.gap()
			return
		}
		for r := pair[0]; r <= pair[1]; r++ {
			members = append(members, r)
		}
	}
	p.oneOf(members)
}

func (p *planner) oneOf(characters []rune) {
	// U+FFFD also stands for any invalid byte, and a line's ending may be LF or CRLF.
	isVague := func(r rune) bool { return r == utf8.RuneError || !utf8.ValidRune(r) || r == '\n' || r == '\r' }
	if len(characters) == 0 || slices.ContainsFunc(characters, isVague) {
		p.gap()
		return
	}
	if len(characters) > 1 && len(p.branches)*len(characters) > mostBranches {
		p.gap()
	}
	var next []branch
	for _, b := range p.branches {
		for _, r := range characters {
			longer := b
			for _, c := range utf8.AppendRune(nil, r) {
				longer = longer.then(c, false)
			}
			next = append(next, longer)
		}
	}
	p.branches = next
}

func (p *planner) either(options []*syntax.Regexp) {
	if len(p.branches) > 1 && len(p.branches)*len(options) > mostBranches {
		p.gap()
	}
	var next []branch
	for _, option := range options {
		inner := planner{branches: slices.Clone(p.branches), plan: p.plan}
		inner.read(option)
		for _, b := range inner.branches {
			b.query = inner.settled.and(b.query)
			next = append(next, b)
		}
	}
	p.branches = next
	if len(next) > mostBranches {
		p.gap()
	}
}
