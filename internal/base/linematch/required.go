package linematch

import (
	"math"
	"regexp/syntax"
	"unicode"
	"unicode/utf8"

	"example.com/loomtools/internal/base/literal"
)

const (
	maxExact    = 16 // the most strings that a cross product may have
	maxRequired = 64 // the most strings that are worth a pass each
	maxLength   = 64
)

// literals is a set of strings, one of which is present. nil means unknown.
type literals []literal.Literal

// analysis describes a part of an expression: exact is all that it can match,
// and required is what each match contains.
type analysis struct{ exact, required literals }

// requiredLiterals returns strings one of which every match contains, or nil.
func requiredLiterals(re *syntax.Regexp) literals {
	const worthwhile = 8000 // a few single characters would hit most lines
	if best := analyze(re.Simplify()).best(); best.cost() < worthwhile {
		return best
	}
	return nil
}

func (a analysis) best() literals { return cheaper(a.exact, a.required) }

func cheaper(a, b literals) literals {
	if a.cost() < b.cost() {
		return a
	}
	if math.IsInf(b.cost(), 1) {
		return nil
	}
	return b
}

// cost estimates the work: a pass for each string, and for each chance hit a run
// of the whole expression.
func (set literals) cost() float64 {
	if set == nil {
		return math.Inf(1)
	}
	total := 0.0
	for _, l := range set {
		if l.Text == "" {
			return math.Inf(1)
		}
		total += 1 + 20000*math.Pow(0.12, float64(len(l.Text)))
	}
	return total
}

var emptyOnly = literals{{}}

func analyze(re *syntax.Regexp) analysis {
	switch re.Op { //nolint:exhaustive // of the others nothing is known
	case syntax.OpEmptyMatch, syntax.OpBeginLine, syntax.OpEndLine, syntax.OpBeginText, syntax.OpEndText,
		syntax.OpWordBoundary, syntax.OpNoWordBoundary:
		return analysis{exact: emptyOnly}
	case syntax.OpLiteral, syntax.OpConcat:
		return sequence(flatten(nil, re))
	case syntax.OpCharClass:
		return analysis{exact: class(re.Rune)}
	case syntax.OpCapture:
		return analyze(re.Sub[0])
	case syntax.OpPlus:
		return analysis{required: analyze(re.Sub[0]).best()}
	case syntax.OpQuest:
		return analysis{exact: union(analyze(re.Sub[0]).exact, emptyOnly, maxExact)}
	case syntax.OpAlternate:
		all := analysis{literals{}, literals{}}
		for _, sub := range re.Sub {
			a := analyze(sub)
			all = analysis{union(all.exact, a.exact, maxExact), union(all.required, a.best(), maxRequired)}
		}
		return all
	}
	return analysis{}
}

// flatten analyses each character and subexpression of a concatenation.
func flatten(parts []analysis, re *syntax.Regexp) []analysis {
	switch re.Op { //nolint:exhaustive // the others are single parts
	case syntax.OpLiteral:
		for _, r := range re.Rune[:min(len(re.Rune), 4*maxLength)] {
			parts = append(parts, analysis{exact: character(r, re.Flags&syntax.FoldCase != 0)})
		}
		if len(re.Rune) > 4*maxLength {
			parts = append(parts, analysis{})
		}
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			parts = flatten(parts, sub)
		}
	default:
		parts = append(parts, analyze(re))
	}
	return parts
}

// sequence tries every run of adjacent parts as the required text.
func sequence(parts []analysis) (result analysis) {
	for i := range parts[:min(len(parts), 8*maxLength)] {
		result.required = cheaper(parts[i].required, result.required)
		run := emptyOnly
		for j := i; j < len(parts) && run != nil; j++ {
			run = cross(run, parts[j].exact)
			result.required = cheaper(run, result.required)
		}
		if i == 0 {
			result.exact = run
		}
	}
	return result
}

func character(r rune, anyCase bool) literals {
	if r == utf8.RuneError || !utf8.ValidRune(r) { // it also stands for any invalid byte
		return nil
	}
	if !anyCase {
		return literals{literal.Exactly(string(r))}
	}
	// The case of K includes the Kelvin sign, and that of S the long s.
	var set literals
	for other := unicode.SimpleFold(r); ; other = unicode.SimpleFold(other) {
		if other < 'A' || other > 'Z' {
			set = append(set, literal.AnyCase(string(other)))
		}
		if other == r {
			return set
		}
	}
}

func class(ranges []rune) literals {
	const maxSize = 10
	set := literals{}
	for i := 0; i < len(ranges) && set != nil; i += 2 {
		for r := ranges[i]; r <= ranges[i+1] && set != nil; r++ {
			set = union(set, character(r, false), maxSize)
		}
	}
	if len(set) == 0 {
		return nil
	}
	return set
}

func union(a, b literals, limit int) literals {
	if a == nil || b == nil || len(a)+len(b) > limit {
		return nil
	}
	return append(a[:len(a):len(a)], b...)
}

func cross(a, b literals) (product literals) {
	if len(a)*len(b) > maxExact {
		return nil
	}
	for _, x := range a {
		for _, y := range b {
			if len(x.Text)+len(y.Text) > maxLength {
				return nil
			}
			product = append(product, literal.Literal{Text: x.Text + y.Text, Fold: x.Fold + y.Fold})
		}
	}
	return product
}
