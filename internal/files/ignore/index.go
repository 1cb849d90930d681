package ignore

import "strings"

// manyRules is the length of a file from which its rules are indexed by their grams.
const manyRules = 1000

// gramSize is the length of a gram, which is a piece of a rule's literal text.
const gramSize = 4

// index finds the few rules that can match a path. Each list is in the file's order.
type index struct {
	// In a long file, a rule is tried only on paths that hold one gram of it.
	byGram map[string][]int32
	// Most rules end in a literal byte, and need be tried only on names that do.
	byLastByte map[byte][]int32
	others     []int32
}

func newIndex(rules []rule, useGrams bool) index {
	ix := index{byLastByte: make(map[byte][]int32)}
	if useGrams {
		ix.byGram = make(map[string][]int32)
	}
	for i, r := range rules {
		if gram := ix.rarestGram(r); gram != "" {
			ix.byGram[gram] = append(ix.byGram[gram], int32(i))
		} else if r.suffix != "" {
			last := r.suffix[len(r.suffix)-1]
			ix.byLastByte[last] = append(ix.byLastByte[last], int32(i))
		} else {
			ix.others = append(ix.others, int32(i))
		}
	}
	return ix
}

// rarestGram returns, of the grams that every match of a rule holds, the one that has
// the fewest rules so far. It returns "" if there is none.
func (ix *index) rarestGram(r rule) (rarest string) {
	if ix.byGram == nil {
		return ""
	}
	beforeClasses := r.pattern[:strings.IndexAny(r.pattern+"[", `[\`)]
	runs := strings.FieldsFunc(beforeClasses, func(c rune) bool { return c == '*' || c == '?' })
	fewest := 0
	for _, run := range append(runs, r.suffix) {
		run = strings.TrimPrefix(run, "/") // the slash of **/ may match nothing
		for ; len(run) >= gramSize; run = run[1:] {
			if count := len(ix.byGram[run[:gramSize]]); rarest == "" || count < fewest {
				rarest, fewest = run[:gramSize], count
			}
		}
	}
	return rarest
}
